"""What the entities of a stock Kong and the plugins that write them agree on."""

from base64 import b64encode
from collections.abc import Mapping

CALLER_CLAIM = "gatewayKey"
"""`<client>@<zone>#<algorithm>`, by which Kong finds the caller and the key."""
ALGORITHMS = ("RS256", "RS512")
"""A realm has a key for each. One signs, and the other waits in every Kong for the next rotation."""
UPSTREAM_SUFFIX = ".zonemesh.invalid"
"""Ends an upstream's name, which would otherwise take the calls to a host of that name."""


def basic_entry(login: Mapping[str, str]) -> str:
    return "Authorization:Basic " + b64encode(f"{login['username']}:{login['password']}".encode()).decode()
