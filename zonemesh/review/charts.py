"""The values of Telekom's Helm charts that must agree with a zone."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

import yaml

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.manifests.secret import MASK
from zonemesh.terms import ROVER
from zonemesh.topology import ResolvedZone, addresses

type Values = dict[str, Any]
type Reveal = Callable[[m.Secret], str | None]
"""None keeps a secret masked."""

_CHART_TIMER = 10
_MESH_JUMPER = "4.12.2"
"""The last release before 5 that signs its own token for another zone. Chart 9 comes with a later 4."""


def kong(estate: Estate, zone: ResolvedZone, gateway: str) -> Values:
    """For telekom/gateway-kong-charts."""
    topology, name = estate.topology, f"{zone.name}-{gateway}"
    presets = [one for one in (zone.api, zone.preset("Event"), *zone.presets) if one and one.gateway == name]
    links, admin = presets[0].links, urlsplit(topology.gateways[name].spec.admin.url)
    rover = [links.internal_issuer]
    if not _admin_hostname(zone):
        rover.append(f"{_realms(links.gateway_issuer)}/{ROVER}")
    prefix = urlsplit(links.gateway_lms_issuer).path.rpartition("/auth/realms/")[0]
    settle = estate.manifests.settings.settle_time
    timer = max(1, min(_CHART_TIMER, int(settle.seconds - 1) // 2)) if settle else _CHART_TIMER
    return {
        "global": {"zone": zone.name, "environment": topology.environment},
        "proxy": _ingress(addresses.hosts_of(one.spec for one in presets), "/"),
        "adminApi": _ingress([admin.hostname], admin.path.rstrip("/") or "/"),
        "plugins": {"jwtKeycloak": {"allowedIss": list(dict.fromkeys(rover))}},
        "jumper": {
            "issuerUrl": _realms(links.gateway_lms_issuer),
            "stargateUrl": links.gateway_url,
            "internetFacingZones": [one.name for one in topology.zones.values() if _faces_internet(one)],
            **({"image": {"tag": _MESH_JUMPER}} if len(topology.zones) > 1 else {}),
        },
        "issuerService": {"environment": [{"name": "PATH_PREFIX", "value": prefix}] if prefix else []},
        "dbUpdateFrequency": timer,
        "workerStateUpdateFrequency": timer,
    }


def keycloak(zone: ResolvedZone, reveal: Reveal) -> Values:
    """For telekom/identity-iris-keycloak-charts."""
    public, admin = map(addresses.host_of, (zone.api.links.gateway_issuer, zone.keycloak.base_url))
    named, password = _admin_hostname(zone) or public, reveal(zone.keycloak.password)

    def hosts(first: str) -> Values:
        return {"hostname": first} | ({"altHostname": admin if first == public else public} if admin != public else {})

    return {
        "ingress": hosts(public) | {"adminHostname": named, "default": hosts(named)},  # Chart 5 reads only `default`.
        "adminUsername": _pasted(zone.keycloak.user_name),
        "adminPassword": _pasted(password) if password else MASK,
    }


def horizon(estate: Estate, zone: ResolvedZone, reveal: Reveal) -> Values:
    """For each of telekom/pubsub-horizon-helm-charts. They lack Quasar, so `quasar` is in the form of its own file."""
    topology, preset = estate.topology, zone.preset("Event")
    if not preset or not (backend := topology.backends.get(zone.name)):
        raise Failure(f"zone {zone.name} runs no Horizon; zones that do: {', '.join(topology.backends) or 'none'}")
    (caller,) = (one for one in topology.clients if one.origin is backend.origin and one is not backend.admin)
    secret = reveal(caller.secret) or MASK
    if "=" in secret or "," in secret:
        raise Failure(f"Horizon would cut {caller.secret.path} at its '=' or ','; give the client another secret")
    environment = backend.origin.spec.overwrite_environment_name or topology.environment
    iris = {"tokenEndpoint": caller.token_url, "clientId": caller.client_id, "clientSecret": f"{environment}={secret}"}
    keys = f"{backend.admin.token_url.removesuffix('/token')}/certs"
    resource = {"group": "subscriber.horizon.telekom.de", "version": "v1", "resource": "subscriptions"}
    return {
        "commonHorizon": {"issuerUrl": preset.links.gateway_lms_issuer, "defaultEnvironment": "default"},
        **{service: {"iris": dict(iris)} for service in ("comet", "polaris", "golaris")},
        "quasar": {
            "provisioning": {"security": {"trustedIssuers": [keys], "trustedClients": [backend.admin.client_id]}},
            "store": {"hazelcast": {"clusterName": "dev"}},  # whatever the environment: the Java services hard-code it
            "resources": [
                {"kubernetes": resource | {"kind": "Subscription", "namespace": "default"}, "mongoId": "metadata.name"}
            ],
        },
    }


def _faces_internet(zone: ResolvedZone) -> bool:
    return zone.origin.spec.visibility == "World"


def _admin_hostname(zone: ResolvedZone) -> str | None:
    """It enters the issuer of each realm without a `frontendUrl`, and only a World zone gives its realms one."""
    return addresses.host_of(zone.keycloak.base_url) if _faces_internet(zone) else None


def _realms(issuer: str) -> str:
    return issuer.rpartition("/")[0]


def _ingress(hosts: Iterable[str | None], path: str) -> Values:
    return {"ingress": {"hosts": [{"host": host, "paths": [{"path": path, "pathType": "Prefix"}]} for host in hosts]}}


def _pasted(text: str) -> str:
    """For a value that a chart pastes into YAML as it is."""
    plain = re.fullmatch(r"[A-Za-z][\w.@-]*", text) and yaml.safe_load(text) == text and len(text) > 1
    return text if plain else json.dumps(text)
