"""Fixed names that both the early stages and the plugins need. It imports nothing, so that plugins start quickly."""

ROVER = "rover"
"""The realm and the client with which a zone's own servers are administered."""
DENY_ALL = "__deny_all__"
"""The only group in an ACL that admits nobody, since Kong refuses an empty list."""
