"""The Kongs and Horizons of a stack: how the manifests say to reach them, and what its state holds for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.operate.secrets import unwrapped
from zonemesh.operate.state import Resource, State, name_of
from zonemesh.providers import horizon, kong_mapping
from zonemesh.providers.horizon import Horizon
from zonemesh.providers.kong_access import Access, is_ours
from zonemesh.providers.kong_admin import Kong
from zonemesh.topology import Backend, Gateway


def access_to(gateway: Gateway, environment: str, settings: m.SettingsSpec, ca_bundle: str | None) -> Access:
    admin, static = gateway.spec.admin, any(entry.name == gateway.name for entry in settings.gateways)
    token_url = None if static else f"{admin.issuer_url.rstrip('/')}/protocol/openid-connect/token"
    settle = settings.settle_time.seconds
    return Access(admin.url.rstrip("/"), environment, gateway.zone, gateway.name, settle, token_url, ca_bundle)


def credentials_of(
    gateway: Gateway, settings: m.SettingsSpec, reveal: Callable[[m.Secret], Any], client_secret: Callable[[], Any]
) -> dict[str, Any]:
    """As inputs of a Kong provider."""
    static = next((entry for entry in settings.gateways if entry.name == gateway.name), None)
    if not static:
        return {"kongAdminUsername": gateway.spec.admin.client_id, "kongAdminPassword": client_secret()}
    if static.basic:
        return {"kongAdminUsername": static.basic.username, "kongAdminPassword": reveal(static.basic.password)}
    if static.api_key.written:
        return {"kongApiKey": reveal(static.api_key)}
    return {"kongAdminToken": reveal(static.admin_token)}


def horizon_inputs(environment: str, backend: Backend, client_secret: Any, ca_bundle: str | None) -> dict[str, Any]:
    return {
        "environment": environment,
        "zone": backend.zone,
        "url": backend.url,
        "tokenUrl": backend.admin.token_url,
        "clientId": backend.admin.client_id,
        "clientSecret": client_secret,
        "caBundle": ca_bundle,
    }


def kongs_in(state: State, estate: Estate) -> Iterator[tuple[Kong, list[Resource]]]:
    """Each Kong of a decrypted state, reached as its last deployment did, with its resources."""
    for name, inputs, resources in _providers(state, kong_mapping.PROVIDER):
        if is_ours(inputs):
            access = Access.of(inputs)
        elif gateway := estate.topology.gateways.get(name):
            manifests = estate.manifests
            access = access_to(gateway, estate.topology.environment, manifests.settings, manifests.ca_bundle)
            access = replace(access, url=inputs["kongAdminUri"])
        else:
            continue
        yield Kong(access, access.server(inputs)), resources


def horizons_in(state: State) -> Iterator[tuple[Horizon, list[Resource]]]:
    return ((Horizon(inputs), resources) for _, inputs, resources in _providers(state, horizon.PROVIDER))


def _providers(state: State, token: str) -> Iterator[tuple[str, dict[str, Any], list[Resource]]]:
    served = defaultdict(list)
    for resource in state.resources:
        served[resource.get("provider")].append(resource)
    for provider in state.of_type(token):
        yield name_of(provider), unwrapped(provider["inputs"]), served[f"{provider['urn']}::{provider['id']}"]
