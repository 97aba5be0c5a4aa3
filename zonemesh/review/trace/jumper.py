"""What Jumper, the sidecar behind Kong, does with a call: where it sends it, and with which credential."""

import base64
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from zonemesh.review.evaluate import Answer, decode, unsigned
from zonemesh.review.router import Call
from zonemesh.topology.addresses import uncallable

_CONSUMED = (
    *("jumper_config", "routing_config", "remote_api_url", "api_base_path", "access_token_forwarding", "issuer"),
    *("token_endpoint", "client_id", "client_secret", "authorization", "host"),
)
_METHODS = ("DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT")
_BARRED_PATH = re.compile(r"/\.\.?(/|\Z)|[\\\n\r\u2028\u2029]")
"""What its firewall refuses, once the path is decoded."""
_BROKEN_ESCAPE = re.compile("%(?![0-9A-Fa-f]{2})")


@dataclass(frozen=True, slots=True)
class Onward:
    call: Call
    credential: str
    """In words."""
    others: tuple[str, ...]
    """The further servers that take a share of such calls."""


def is_for_jumper(call: Call) -> bool:
    """With a circuit breaker the host is a Kong upstream, whose name has no fixed form."""
    return call.origin.endswith(":8080") and f"{call.path}/".startswith("/proxy/") and bool(call.values("realm"))


def forward(call: Call, realms_url: str, down: Collection[str] = ()) -> Onward:
    """`realms_url` is Jumper's JUMPER_ISSUER_URL, and `down` the zones that it has been told are unhealthy."""

    def last(header: str) -> str:
        return ",".join(call.values(header)).rpartition(",")[2].strip()  # It also splits one value at its commas.

    def decoded(header: str) -> Any:
        try:
            return json.loads(base64.b64decode(last(header) or "e30="))
        except ValueError:
            raise Answer("config", 500, f"Jumper cannot decode {header}") from None

    if call.method not in _METHODS:
        raise Answer("request", 400, f"Jumper refuses the method {call.method}")
    if uncallable(call.url) or _BROKEN_ESCAPE.search(call.query) or _BARRED_PATH.search(unquote(call.path)):
        raise Answer("request", 400, "Jumper refuses a character or a segment of this URL")
    if not last("authorization"):
        raise Answer("token", 500, "Jumper needs a token")
    caller = decode(last("authorization").rpartition(" ")[2])[1]
    if call.values("routing_config"):
        skipped = {*down, last("x-failover-skip-zone") or "-"}
        config = next(
            (entry for entry in decoded("routing_config") if entry.get("targetZoneName") not in skipped), None
        )
        if not config:
            raise Answer("config", 503, "Jumper has no healthy zone to send it to")
    else:
        plain = {"remoteApiUrl": "remote_api_url", "issuer": "issuer", "externalTokenEndpoint": "token_endpoint"}
        config = decoded("jumper_config") | {key: last(header) for key, header in plain.items()}
    servers = [server["upstream"] for server in config.get("loadBalancing", {}).get("servers", ())]
    target, *others = [config["remoteApiUrl"]] if config.get("remoteApiUrl") or not servers else servers
    parts = urlsplit(target.removesuffix("/") + call.url.removeprefix(f"{call.origin}/proxy"))
    if not parts.netloc:
        raise Answer("config", 500, "Jumper was given no URL to call")
    if character := uncallable(target):
        raise Answer("config", 500, f"Jumper cannot call a URL that has {character!r} there")

    issuer, token = f"{realms_url}/{last('realm') or 'default'}", {"clientId": caller.get("clientId")}
    headers = [(name, value) for name, value in call.headers if name not in _CONSUMED]
    internet_facing = realms_url.endswith("/spacegate/auth/realms")  # as a World zone's is
    if config.get("mesh") or config.get("issuer"):
        credential, token = f"a mesh token of {issuer}", token | {"iss": issuer, "azp": "gateway"}
        headers += [("x-spacegate-token", last("authorization"))] * internet_facing
    elif internet_facing and call.values("x-token-exchange"):
        credential, token = "the caller's X-Token-Exchange as its Authorization", {}
    elif {caller.get("clientId"), "default"} & config.get("basicAuth", {}).keys():
        credential, token = "basic authentication", {}
    elif config.get("externalTokenEndpoint"):
        if not {caller.get("clientId"), "default"} & config.get("oauth", {}).keys():
            raise Answer("config", 401, "Jumper has no credentials of this caller for the external identity provider")
        credential, token = f"a token from {config['externalTokenEndpoint']}", {}
    else:
        credential, token = f"a provider token of {issuer}", token | {"iss": issuer, "azp": "stargate"}
    kept = [("authorization", f"Bearer {unsigned(token)}")] if token else []
    kept += [*headers, ("host", parts.netloc)]
    if call.values("x-spacegate-token"):
        credential += ", and the caller's own token in X-Spacegate-Token"
    onward = Call(call.method, f"{parts.scheme}://{parts.netloc}", parts.path or "/", parts.query, tuple(kept))
    return Onward(onward, credential, tuple(others))
