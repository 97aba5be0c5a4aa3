"""The kinds of single value that fields share. Patterns run in pydantic's linear-time engine."""

import ipaddress
import math
import re
import string
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo, WithJsonSchema
from pydantic_core import core_schema

from zonemesh.hosts import ip_of
from zonemesh.manifests import mistakes
from zonemesh.manifests.mistakes import ON_RECORD, unless_on_record

MAX_DEPTH = 64
TOO_DEEP = f"values are nested deeper than {MAX_DEPTH} levels; flatten them"
PATTERNS: dict[str, str] = {}
"""Each pattern, in the words of an error message."""


def matching(pattern: str, words: str, longest: int | None = None) -> StringConstraints:
    PATTERNS[f"^{pattern}$"] = words
    return StringConstraints(pattern=f"^{pattern}$", max_length=longest)


Text = Annotated[str, matching(r"[^\x00-\x1f\x7f]+", "text on one line")]
Verbatim = Annotated[Text, unless_on_record(mistakes.verbatim)]
ClientId = Annotated[Verbatim, unless_on_record(mistakes.one_client)]
NAME, NAME_IN_WORDS = "[a-z0-9]+(-[a-z0-9]+)*", "lower-case letters and digits with single '-' between"
LONGEST_NAME = 63
Name = Annotated[str, matching(NAME, NAME_IN_WORDS, LONGEST_NAME)]
OBJECT_NAME = "[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
OBJECT_NAME_IN_WORDS = "lower-case letters, digits, '-' and '.', with neither sign at an end"
ObjectName = Annotated[str, matching(OBJECT_NAME, OBJECT_NAME_IN_WORDS, 253)]
Identifier = Annotated[str, matching("[A-Za-z0-9_][A-Za-z0-9_.@~-]*", "letters, digits and '_.@~-'", 255)]
Team = Annotated[Identifier, Field(max_length=64)]
Email = Annotated[str, matching(r"[^@\s<>]+@[^@\s<>]+", "an email address", 254)]
Port = Annotated[int, Field(ge=1, le=65535)]


def _without_exponent(value: Any) -> Any:
    """Helm prints a million as `1e+06`."""
    return float(value) if isinstance(value, str) and "e" in value.lower() and _NUMBER.fullmatch(value) else value


Count = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(_without_exponent)]

_LABEL = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?")
_NUMBER = re.compile(r"[-+]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][-+]?[0-9]++)?")
_MAYBE_TEXT = re.compile(r"\+.*|-?0[0-9].*|[0-9]+[eE][0-9]+|-?[0-9]{17,}")
"""Phone numbers, postal codes, hashes and long IDs, which lose digits as numbers."""
_STRAY_SPACE = re.compile(r"\A | \Z| /|/ | http")
RESERVED = "!#$%&'()*+,/:;=?@[]"
"""The characters that mean something else in a URL when they are escaped."""
_ESCAPES = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_ORIGIN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?")
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PERIOD = re.compile(rf"([0-9]++(?:\.[0-9]*+)?|\.[0-9]++)({'|'.join(_UNITS)})")


@lru_cache(maxsize=1024)
def _host(text: str) -> str:
    host = text.lower()
    if not text.isascii():
        raise ValueError("must be a hostname in ASCII; write an international one in its xn-- form")
    if len(host) > 253 or not all(map(_LABEL.fullmatch, host.removesuffix(".").split("."))):
        try:
            ipaddress.IPv6Address(host.replace("%", "?"))  # an address with a scope names no server
        except ValueError:
            raise ValueError("must be a hostname or an IP address, without scheme, port, path or wildcard") from None
    return host.removesuffix(".")


def _dns_name(host: str) -> str:
    if "_" in host:
        raise ValueError("must be a DNS name, which has no '_'")
    return host


def _dotted_quad(host: str) -> None:
    if host.replace(".", "").isdigit() and not ip_of(host):
        raise ValueError("is no IP address; write four numbers from 0 to 255, without leading zeros")


def decoded(path: str) -> str:
    """A path as Kong matches it. Only reserved characters stay escaped, and in capitals."""

    def spelled(escapes: re.Match[str]) -> str:
        return "".join(f"%{ord(sign):02X}" if sign in RESERVED else sign for sign in unquote(escapes[0]))

    return _ESCAPES.sub(spelled, path)


def _encoded(text: str) -> str:
    """A URL or a path as it is sent: with its spaces and all that is not ASCII escaped."""
    return quote(text, safe=string.punctuation)


def _spelled_safely(text: str) -> None:
    if not text.isprintable() or "\\" in text or "\ufffd" in text:
        raise ValueError("has a backslash, a control character or an invisible one; remove it")
    if _STRAY_SPACE.search(text):
        raise ValueError("has a stray space; remove it, and give each address an entry of its own")
    if "%" in text and "%" in _ESCAPES.sub("", text):
        raise ValueError("has a broken '%' escape; write a percent sign as %25")


def _not_a_template(text: str) -> None:
    if "$(" in text:
        raise ValueError("has '$(', which Kong would run as a template; remove it")


def _url(*, query: bool = False, fragment: bool = False, trim: bool = False) -> Callable[[str], str]:
    """No message repeats the URL, since it may hold a password."""

    @lru_cache(maxsize=1024)
    def check(text: str) -> str:
        _spelled_safely(text)
        try:
            url = urlsplit(text)
            host, port = url.hostname, url.port
        except ValueError:
            raise ValueError("has a malformed host, or a port that is not from 1 to 65535") from None
        if url.scheme not in ("http", "https") or not host:
            raise ValueError("must be an absolute http or https URL, such as https://example.com/path")
        if "@" in url.netloc:
            raise ValueError("must not have user information; remove what stands before '@'")
        if port == 0:
            raise ValueError("has a port that is not from 1 to 65535")
        if "#" in text and not fragment:
            raise ValueError("must not have a fragment; remove '#' and what follows")
        if "?" in text and not query:
            raise ValueError("must not have a query; remove '?' and what follows")
        try:
            _host(host)
        except ValueError:
            raise ValueError("has a host that is neither a hostname in ASCII nor an IP address") from None
        if not fragment:  # only a callback may have one, and it reaches no template
            _not_a_template(text)
        end = len(url.scheme) + len("://") + len(url.netloc)
        return text[:end].lower() + _encoded(text[end:].rstrip("/") if trim and not url.query else text[end:])

    return check


def _absolute(text: str) -> str:
    if text.startswith(("~", "^")):
        raise ValueError("paths are prefixes, not regular expressions; write the part that is fixed, from its '/' on")
    if not text.startswith("/"):
        raise ValueError("must start with '/'")
    if "?" in text or "#" in text:
        raise ValueError("must be a path alone, without '?' or '#'")
    _spelled_safely(text)
    _not_a_template(text)
    return text


def _upstream_path(text: str) -> str:
    return text and _encoded(_absolute(text))


def _base_path(text: str) -> str:
    """Checked twice, since an escape may hide what is refused."""
    return _absolute(decoded(text)) if "%" in _absolute(text) else text


@lru_cache(maxsize=1024)
def _path(text: str) -> str:
    if "//" in (path := _base_path(text)) or {".", ".."} & set(path.split("/")):
        raise ValueError("must not have '//' or a segment '.' or '..'; write the path that is meant")
    return path


def _origin(text: str) -> str:
    if text != "*":
        if len(text) > 255 or not (match := _ORIGIN.fullmatch(text)):  # Keycloak stores no longer one
            raise ValueError("must be '*' or scheme://host[:port] in 255 characters, with no trailing slash or path")
        if not 0 < int(match[2] or 1) <= 65535:
            raise ValueError("has a port that is not from 1 to 65535")
        _host(match[1].strip("[]"))
    return text.lower()


def _network(text: str) -> str:
    try:
        ipaddress.ip_network(text.replace("%", "?"), strict=False)
        if text.partition("/")[2].count("."):
            raise ValueError
    except ValueError:
        raise ValueError("must be an IP address or a CIDR range, such as 192.0.2.0/24") from None
    return text


def _titled(title: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "title": title})


_ADDRESS, _PREFIX = unless_on_record(mistakes.destination), unless_on_record(mistakes.prefix)

Host = Annotated[str, AfterValidator(_host), unless_on_record(_dotted_quad), _titled("host")]
Hostname = Annotated[Host, AfterValidator(_dns_name)]
Url = Annotated[str, AfterValidator(_url()), _ADDRESS, _titled("URL without a query")]
BaseUrl = Annotated[str, AfterValidator(_url(trim=True)), _ADDRESS, _titled("URL without a query")]
AdminUrl = Annotated[str, AfterValidator(_url(query=True, trim=True)), _ADDRESS, _titled("URL")]
QueryUrl = Annotated[str, AfterValidator(_url(query=True)), _ADDRESS, _titled("URL")]
CallbackUrl = Annotated[str, AfterValidator(_url(query=True, fragment=True)), _ADDRESS, _titled("URL")]
BasePath = Annotated[str, AfterValidator(_base_path), _PREFIX, _titled("path")]
UpstreamPath = Annotated[str, AfterValidator(_upstream_path), _ADDRESS, _titled("path")]
RoutePath = Annotated[str, AfterValidator(_path), _PREFIX, _titled("path")]
Origin = Annotated[str, AfterValidator(_origin), _titled("origin")]
Network = Annotated[
    str, AfterValidator(_network), unless_on_record(mistakes.whole_network), _titled("IP address or CIDR range")
]
ISSUER, TOKEN_ENDPOINT = unless_on_record(mistakes.issuer), unless_on_record(mistakes.token_endpoint)


class Duration(str):
    """A period in Go's syntax, such as `720h` or `1h30m`."""

    @property
    def seconds(self) -> float:
        return sum(float(number) * _UNITS[unit] for number, unit in _PERIOD.findall(self))

    @classmethod
    def parse(cls, text: str) -> Duration:
        if text != "0" and (not 0 < len(text) <= 64 or _PERIOD.sub("", text)):
            raise ValueError("must be a duration such as 90s, 1h30m or 720h, with the units h, m, s and ms (no days)")
        if cls(text).seconds > 2**63 / 1e9:
            raise ValueError("must be shorter than 292 years")
        return cls(text)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls.parse, core_schema.str_schema())


def _positive(duration: Duration) -> Duration:
    if duration.seconds < 1:
        raise ValueError("must be one second or longer")
    return duration


Period = Annotated[Duration, AfterValidator(_positive)]


def _day(text: str) -> str:
    try:
        return "true" if text.lower() == "true" else date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("must be a date such as 2030-01-31, or true while there is none") from None


Deprecated = Annotated[
    str, AfterValidator(_day), WithJsonSchema({"type": ["string", "boolean"], "title": "date, or true"})
]


class Unquoted(str):
    """A YAML scalar that looks like a number or a boolean. It stays text unless its field wants otherwise."""

    LOOK = re.compile(f"true|True|TRUE|false|False|FALSE|{_NUMBER.pattern}")


def _json(value: Any, info: ValidationInfo, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        return {str(key): _json(item, info, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json(item, info, depth + 1) for item in value]
    if isinstance(value, Unquoted):
        if value[0] in "tTfF":
            return value[0] in "tT"
        if _MAYBE_TEXT.fullmatch(value) and info.context != ON_RECORD:
            raise ValueError(f"has {value[:40]}, which would not stay so as a number; put it in quotes if it is text")
        value = int(value) if len(value) < 300 and value.lstrip("+-").isdigit() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("has a number too large for JSON; put it in quotes")
    # A stack output gives every number as a float, and must give the same filter as the file.
    return int(value) if isinstance(value, float) and value.is_integer() else value


JsonObject = Annotated[dict[str, Any], AfterValidator(lambda value, info: _json(value, info))]
