"""The shapes that earlier releases of the Control Plane gave a Zone and an EventConfig, in today's."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from zonemesh.manifests.rover import Document, slug

_LOCAL = ("admin", "publishEventUrl", "serverSendEventUrl", "voyagerApiUrl")
_GATEWAYS = {"gateway": ("standard", "API"), "aiGateway": ("ai", "AI")}


def event_config(spec: Document) -> Document:
    local = {key: spec.pop(key) for key in _LOCAL if key in spec}
    return spec | {"local": local} if local else spec


def zone(spec: Document, events: bool, drop: Callable[[str, str], None]) -> Document:
    """`drop` is told of each field that has no place any more, and why."""
    if provider := spec.pop("identityProvider", None):
        if url := provider.pop("url", None):
            provider["issuerHostname"] = urlsplit(url).hostname
            provider.setdefault("admin", {}).setdefault("url", f"{url.rstrip('/')}/auth/admin/realms")
        spec["identityProviders"] = [{"name": "primary", **provider}]
    for key, (name, type) in _GATEWAYS.items():
        if gateway := spec.pop(key, None):
            admin = gateway.get("admin") or {}
            for field in sorted(admin.keys() - {"url"}):
                drop(f"{key}.admin.{field}", "the zone's rover client is used")
            presets = gateway.get("presets") or [{"name": "default", "urls": [_address(gateway["url"])]}]
            prefix = "ai-" * (type == "AI")
            presets = [one | {"name": prefix + slug(one["name"]), "type": type, "gatewayRef": name} for one in presets]
            if events and type == "API":  # events took the default preset
                urls = next((one for one in presets if str(one.get("default")) == "true"), presets[0])["urls"]
                free = "horizon" if any(one["name"] == "events" for one in presets) else "events"
                presets.append({"name": free, "type": "Event", "gatewayRef": name, "urls": urls})
            url = admin.get("url") or f"{gateway['url'].rstrip('/')}/admin-api"
            spec.setdefault("gateways", []).append({"name": name, "admin": {"url": url}})
            spec.setdefault("presets", []).extend(presets)
    if redis := spec.get("redis"):
        redis["host"] = redis["host"].rpartition("://")[2]
        if redis.get("port") == "0":
            del redis["port"]
    return spec


def _address(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    port = {"port": parts.port} if parts.port else {}
    return {"hostname": parts.hostname, "scheme": parts.scheme, "basePath": parts.path or "/", **port}
