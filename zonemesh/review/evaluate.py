"""What a Kong does with a call, judged from its entities alone. It counts nothing, so rate limits never refuse."""

import base64
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from ipaddress import ip_address, ip_network
from typing import Any, Literal
from urllib.parse import parse_qsl, quote, urlencode

from zonemesh.manifests.scalars import RESERVED
from zonemesh.review.router import Call, Router, Row, normalize

Check = Literal["request", "route", "token", "issuer", "consumer", "address", "acl", "termination", "config"]
Claims = Mapping[str, Any]

_ALGORITHMS = ("RS256", "RS384", "RS512", "ES256", "ES384", "ES512")
_BROKEN = "An unexpected error occurred"
_READ_HEADERS = 100
"""Kong's router and plugins see no more of a call's headers than this."""
_BAD_ESCAPE = re.compile("%(00|(?![0-9A-Fa-f]{2}))")
_LOOKUP = re.compile(r"""(query_params|headers)(?:\.(\w+)|\[["'](.+?)["']\])|""\Z""")


class Answer(Exception):
    """Kong answers by itself and forwards nothing."""

    def __init__(self, check: Check, status: int, message: str) -> None:
        self.check, self.status, self.message = check, status, message


@dataclass(slots=True)
class Verdict:
    """How far a call got. In the end it has either an `answer` or a `forwarded` call."""

    route: Row | None = None
    plugins: dict[str, Row] = field(default_factory=dict)
    """The config of each plugin that applies, by name."""
    claims: Claims = field(default_factory=dict)
    consumer: Row | None = None
    answer: Answer | None = None
    forwarded: Call | None = None
    others: tuple[str, ...] = ()
    """The origins of an upstream's further targets, the heaviest first."""


def decode(token: str) -> tuple[Claims, Claims]:
    """A JWT's header and claims, unverified."""
    try:
        header, claims = ({**json.loads(base64.urlsafe_b64decode(f"{part}=="))} for part in token.split(".")[:-1])
    except ValueError, TypeError:
        raise Answer("token", 401, "Bad token; invalid JSON") from None
    return header, claims


def unsigned(claims: Claims) -> str:
    """A token that has these claims and that no key signed."""
    parts = {"alg": "RS256", "typ": "JWT", "kid": "none"}, {"exp": 2**32, **claims}, "none"
    texts = (json.dumps(part, separators=(",", ":")) for part in parts)  # spelt as Jumper does
    return ".".join(base64.urlsafe_b64encode(text.encode()).decode().rstrip("=") for text in texts)


def _id(row: Any) -> Any:
    """What tells an entity or a reference apart. Before deployment there are names only."""
    return (row.get("id") or row.get("username") or row["name"]) if isinstance(row, Mapping) else row


class KongModel:
    """`verify(token, issuer)` raises an Answer unless one of the issuer's keys, or a PEM in its place, signed it.

    `text` spells out a transformer entry that is no string yet.
    """

    def __init__(
        self, rows: Mapping[str, Iterable[Row]], verify: Callable[[str, str], None], text: Callable[[Any], str] = str
    ) -> None:
        self._verify, self._text = verify, text
        self._services = {_id(row): row for row in rows.get("services", ()) if row.get("enabled", True)}
        self._router = Router(row for row in rows.get("routes", ()) if _id(row["service"]) in self._services)
        self._consumers = {
            (key, row.get(key)): row for row in rows.get("consumers", ()) for key in ("username", "custom_id")
        }
        by_id = {_id(row): row for row in rows.get("consumers", ())}
        self._keys = {row["key"]: (row, by_id[_id(row["consumer"])]) for row in rows.get("jwts", ())}
        names = {_id(row): row["name"] for row in rows.get("upstreams", ())}
        self._targets: dict[str, list[str]] = defaultdict(list)
        for row in sorted(rows.get("targets", ()), key=lambda row: -row["weight"]):
            self._targets[names[_id(row["upstream"])]] += [row["target"]] * bool(row["weight"])
        self._groups: dict[str, list[str]] = defaultdict(list)
        for row in rows.get("acls", ()):
            self._groups[_id(row["consumer"])].append(row["group"])
        self._plugins: dict[tuple[Any, ...], dict[str, Row]] = defaultdict(dict)
        for row in rows.get("plugins", ()):
            if row.get("enabled", True):
                scope = _id(row.get("route")), _id(row.get("service")), _id(row.get("consumer"))
                self._plugins[scope][row["name"]] = row["config"]

    def evaluate(self, call: Call) -> Verdict:
        verdict = Verdict()
        try:
            verdict.forwarded = self._forward(call, verdict)
        except Answer as answer:
            verdict.answer = answer
        return verdict

    def _forward(self, whole: Call, verdict: Verdict) -> Call:
        """The plugins run in the order of their priorities."""
        if len(whole.values("authorization")) > 1:
            raise Answer("token", 400, "Bad request")
        if _BAD_ESCAPE.search(whole.path):
            raise Answer("request", 400, "Bad request")
        if whole.method == "TRACE":
            raise Answer("request", 405, "Method not allowed")
        call = replace(whole, headers=whole.headers[:_READ_HEADERS])
        if whole.values("host") and not call.values("host"):  # Jumper sends it last.
            call = replace(call, origin="")
        if not (match := self._router.match(call)):
            raise Answer("route", 404, "no Route matched with those values")
        route, prefix = match
        service = self._services[_id(route["service"])]
        verdict.route, verdict.plugins = route, self._plugins_for(route, None)
        headers: dict[str, list[str]] = {}
        for name, value in call.headers:
            headers.setdefault(name, []).append(value)

        preflight = call.method == "OPTIONS" and call.values("origin") and call.values("access-control-request-method")
        if preflight and (config := verdict.plugins.get("cors")) and not config["preflight_continue"]:
            raise Answer("termination", 200, "")
        for name, authenticate in ("jwt", self._look_up), ("jwt-keycloak", self._authenticate):
            if (config := verdict.plugins.get(name)) and (call.method != "OPTIONS" or config["run_on_preflight"]):
                authenticate(config, _token(config, call), verdict)
        if consumer := verdict.consumer:
            verdict.plugins = self._plugins_for(route, consumer)
            headers |= {f"x-consumer-{key}".replace("_", "-"): [consumer[key]] for key in ("username", "custom_id")}
            headers |= {"x-consumer-id": [_id(consumer)], "x-anonymous-consumer": ["true"]}
            if config := verdict.plugins.get("jwt"):
                key = verdict.claims[config["key_claim_name"]]
                headers |= {"x-anonymous-consumer": [], "x-credential-identifier": [key]}
        if (config := verdict.plugins.get("ip-restriction")) and call.address:
            _restrict(config, call.address)
        if config := verdict.plugins.get("acl"):
            groups = self._groups.get(_id(consumer), [])
            _authorize(config, groups, known="jwt" in verdict.plugins and bool(consumer))
            headers |= {} if config["hide_groups_header"] else {"x-consumer-groups": [", ".join(groups)]}
        query = call.query
        if config := verdict.plugins.get("request-transformer"):
            query = _transform(config, call, headers, self._text)
        if config := verdict.plugins.get("request-termination"):
            usual = {400: "Bad request", 503: "Service unavailable"}.get(config["status_code"], "")
            raise Answer("termination", config["status_code"], config["message"] or usual)

        for name, value in whole.headers[_READ_HEADERS:]:  # Unseen, so they pass, unless a plugin has set that name.
            headers.setdefault(name, [value])
        for name in ("connection", *",".join(call.values("connection")).lower().split(",")):
            headers.pop(name.strip(), None)
        path = normalize(call.path)
        host, *others = self._targets.get(service["host"]) or [f"{service['host']}:{service['port']}"]
        verdict.others = tuple(f"{service['protocol']}://{other}" for other in others)
        stripped = prefix if route.get("strip_path", True) else ""
        headers |= {
            "host": [call.host if route.get("preserve_host") else host],
            "x-forwarded-host": [call.hostname],
            "x-forwarded-path": [call.path],
            "x-forwarded-prefix": [stripped] if stripped else [],
        }
        sent = tuple((name, value) for name, values in headers.items() for value in values)
        onward = quote(_join(service["path"], path, stripped), RESERVED)
        return Call(call.method, f"{service['protocol']}://{host}", onward, query, sent)

    def _plugins_for(self, route: Row, consumer: Row | None) -> dict[str, Row]:
        """Of several instances of a plugin, the most specific one replaces the others."""
        r, s, c = _id(route), _id(route["service"]), _id(consumer)
        scopes = [(None, None, None), (None, s, None), (r, None, None)]
        scopes += [(None, None, c), (r, s, None), (None, s, c), (r, None, c), (r, s, c)] if c else [(r, s, None)]
        return {name: config for scope in scopes for name, config in self._plugins.get(scope, {}).items()}

    def _look_up(self, config: Row, token: str, verdict: Verdict) -> None:
        header, verdict.claims = decode(token)
        if header.get("alg") in (None, "none"):
            raise Answer("token", 401, "Bad token; invalid alg")
        if (key := verdict.claims.get(name := config["key_claim_name"])) is None:
            raise Answer("token", 401, f"No mandatory '{name}' in claims")
        if not isinstance(key, str):
            raise Answer("token", 500, _BROKEN)
        if key not in self._keys:
            raise Answer("consumer", 401, f"No credentials found for given '{name}'")
        credential, consumer = self._keys[key]
        if header.get("alg") != credential["algorithm"]:
            raise Answer("token", 401, "Invalid algorithm")
        self._verify(token, credential["rsa_public_key"])
        if "exp" in (config["claims_to_verify"] or ()) and verdict.claims.get("exp", 0) <= time.time():
            raise Answer("token", 401, "token expired")
        verdict.consumer = consumer

    def _authenticate(self, config: Row, token: str, verdict: Verdict) -> None:
        header, claims = decode(token)
        verdict.claims = claims
        if claims.get("iss") not in config["allowed_iss"]:
            raise Answer("issuer", 401, "Token issuer not allowed")
        if header.get("alg") not in _ALGORITHMS:
            raise Answer("token", 401, "Invalid algorithm")
        self._verify(token, claims["iss"])
        if "exp" in config["claims_to_verify"] and claims.get("exp", 0) <= time.time():
            raise Answer("token", 401, 'Token claims invalid: ["exp"]="token expired"')
        if 0 < config["maximum_expiration"] < claims.get("exp", 0) - time.time():
            raise Answer("config", 500, _BROKEN)
        if config["consumer_match"]:
            if not isinstance(name := claims.get(config["consumer_match_claim"]), str):
                raise Answer("token", 500, _BROKEN)
            key = "custom_id" if config["consumer_match_claim_custom_id"] else "username"
            verdict.consumer = self._consumers.get((key, name))
            if not verdict.consumer and not config["consumer_match_ignore_not_found"]:
                raise Answer("consumer", 403, "Consumer match failed")
        if config["scope"] and set(config["scope"]).isdisjoint(claims.get("scope", "").split()):
            raise Answer("token", 403, "Access token does not have the required scope/role: Missing required scope")


def _token(config: Row, call: Call) -> str:
    if config["uri_param_names"] is None:
        raise Answer("config", 500, _BROKEN)
    if any(config.get(name) for name in ("anonymous", "cookie_names", "roles", "realm_roles", "client_roles")):
        raise Answer("config", 501, "zonemesh cannot judge anonymous access, cookies or roles")
    sent = [value for name in config["header_names"] for value in call.values(name.lower())]
    tokens = {found[1] for value in sent if (found := re.search(r"[Bb]earer\s+(.+)", value))}
    tokens |= {value for name, value in parse_qsl(call.query) if name in config["uri_param_names"]}
    if len(tokens) != 1:
        raise Answer("token", 401, "Multiple tokens provided" if tokens else "Unauthorized")
    return tokens.pop()


def _restrict(config: Row, address: str) -> None:
    def listed(name: str) -> bool:
        return any(ip_address(address) in ip_network(each, strict=False) for each in config[name] or ())

    if listed("deny") or (config["allow"] and not listed("allow")):
        raise Answer("address", config["status"] or 403, config["message"] or f"IP address not allowed: {address}")


def _authorize(config: Row, groups: list[str], known: bool) -> None:
    if not groups and not known:
        raise Answer("acl", 401, "Unauthorized")
    if any(group in (config["allow"] or config["deny"]) for group in groups) != bool(config["allow"]):
        raise Answer("acl", 403, "You cannot consume this service")


def _transform(config: Row, call: Call, headers: dict[str, list[str]], text: Callable[[Any], str]) -> str:
    """Change the headers in place, and return the new query."""
    parameters = parse_qsl(call.query, keep_blank_values=True)

    def run(template: re.Match[str]) -> str:
        for term in template[1].split(" or "):
            if not (lookup := _LOOKUP.fullmatch(term)):
                raise Answer("config", 500, _BROKEN)
            name = lookup[2] or lookup[3] or ""
            found = call.values(name.lower()) if lookup[1] == "headers" else [v for n, v in parameters if n == name]
            if found:
                return found[0] if len(found) == 1 else "table: 0x0"
        return ""

    def entries(step: str) -> Iterable[tuple[str, list[str]]]:
        for entry in config[step]["headers"]:
            name, _, value = text(entry).partition(":")
            yield name.lower(), [re.sub(r"\$\((.*?)\)", run, value)] if value else []

    steps = ("remove", "rename", "replace", "add", "append")
    if any(config[step]["querystring"] for step in steps[1:]):
        raise Answer("config", 501, "zonemesh cannot judge added query parameters")
    seen = list(headers)[:_READ_HEADERS]  # Those that other plugins set come last.
    for name, _ in entries("remove"):
        headers.pop(name, None)
    headers |= {new[0]: headers.pop(name) for name, new in entries("rename") if name in seen and name in headers}
    headers |= {name: value for name, value in entries("replace") if name in headers}
    headers |= {name: value for name, value in entries("add") if name not in headers}
    for name, value in entries("append"):  # Kong looks a missing a_b up as a-b.
        headers[name] = (headers.get(name) or headers.get(name.replace("_", "-"), [])) + value
    if not (removed := config["remove"]["querystring"]):
        return call.query
    return urlencode(sorted(pair for pair in parameters if pair[0] not in removed), quote_via=quote)


def _join(base: str | None, path: str, stripped: str) -> str:
    """The service's path, then what the route left of the call's."""
    rest, base = path.removeprefix(stripped).removeprefix("/"), base or "/"
    if rest or (path.endswith("/") and path != "/"):
        return f"{base.removesuffix('/')}/{rest}"
    return base.removesuffix("/") or "/" if path != "/" else base
