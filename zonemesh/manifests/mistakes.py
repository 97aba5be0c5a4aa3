"""Well-formed values that would not mean what their author meant.

These checks judge what people write. An Approval or a peer's contract only records what was once accepted, and must
stay readable.
"""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, ValidationInfo

ON_RECORD = "on record"
"""The context in which an Approval or a contract is validated."""

_TEMPLATE = re.compile(r"\$\{.{1,99}\}|\$\([A-Za-z_][\w.]*\)|\$<\w+:|\{\{.{1,99}\}\}|#\{\w.{0,99}\}")
_OTHER_TOOLS = re.compile(
    r"""
    (<%.+%> | \$(env:)?[A-Z_][A-Z0-9_]+ | %[A-Z_][A-Z0-9_]+% | __[A-Z][A-Z0-9_]*__)\Z  # a variable
    | (\{vault:// | \{cipher\} | ENC\[ | \$ANSIBLE_VAULT | ref\+\w+:// | op:// | vault:\w+/  # another tool's store
        | arn:aws:(secretsmanager|ssm): | @Microsoft\.KeyVault\( | <(path|env|config|k8s):)
    | (?i:[*•]{3,} | redacted | %!\w\(.*\)  # what a tool prints in place of a value
        | [\[<(]+(secret|redacted|masked|hidden|sensitive(\ value)?|no\ value|nil)[\]>)]+)\Z
    """,
    re.VERBOSE,
)
_PATTERN = re.compile(r"[*{}^|\[\]<>]|/:|\.\+|\$\Z")
_BELOW_ISSUER = re.compile(r"/\.well-known/.*|/protocol/openid-connect(/.*)?")
_REALM = re.compile(r".*/realms/[^/]+/?")


def is_placeholder(text: str) -> bool:
    return bool(_TEMPLATE.search(text) or _OTHER_TOOLS.match(text))


def unless_on_record(check: Callable[[Any], None]) -> AfterValidator:
    def validate(value: Any, info: ValidationInfo) -> Any:
        if info.context != ON_RECORD:
            check(value)
        return value

    return AfterValidator(validate)


def verbatim(text: str) -> None:
    """Text that a server gets as it stands."""
    if is_placeholder(text):
        raise ValueError("is a placeholder, and only secret fields take references; write the value itself")
    if text != text.strip():
        raise ValueError("starts or ends with a space; remove it")


def one_client(client_id: str) -> None:
    if "*" in client_id:
        raise ValueError("is no pattern, so '*' would be taken literally; list each client ID")


def prefix(path: str) -> None:
    if found := _PATTERN.search(path):
        fix = f"write {path[: found.start()].rstrip('/.(') or '/'!r}, which also covers every path below it"
        sign = found[0].lstrip("/")
        raise ValueError(f"paths are prefixes, not patterns, so {sign!r} would match only itself; {fix}")


def destination(address: str) -> None:
    """A URL or a path to which calls go."""
    verbatim(address)
    if "/*" in address.partition("?")[0]:
        raise ValueError("is no pattern, so '*' would be taken literally; remove it and what follows")


def issuer(url: str) -> None:
    """Some providers' issuers end in a slash, but none of Keycloak's does."""
    if (meant := _BELOW_ISSUER.sub("", url)) != url or (_REALM.fullmatch(url) and url.endswith("/")):
        raise ValueError(f"is not an issuer as tokens name it; write {meant.rstrip('/')!r}")


def token_endpoint(url: str) -> None:
    if _REALM.fullmatch(realm := url.removesuffix(".well-known/openid-configuration")):
        meant = f"{realm.rstrip('/')}/protocol/openid-connect/token"
        raise ValueError(f"names a realm and not its token endpoint; write {meant!r}")


def keycloak_admin(url: str) -> None:
    if found := re.search(r"(?<!/admin)/realms(/|\Z)", path := urlsplit(url).path):
        meant = urlsplit(url)._replace(path=f"{path[: found.start()]}/admin/realms", query="").geturl()
        raise ValueError(f"names a realm and not Keycloak's admin API; write {meant!r}")


def whole_network(text: str) -> None:
    if text in ("0.0.0.0", "::"):
        raise ValueError(f"is one address, from which nobody calls; write '{text}/0' for every address")
