"""What a deployment that may take things over would find in Keycloak, Kong and Horizon."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from zonemesh.entities import Entity, Estate, as_json
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.operate import identity, keycloak
from zonemesh.operate.drift import subscription_changes, title_of
from zonemesh.operate.drift_kong import changes_of
from zonemesh.operate.findings import Finding
from zonemesh.operate.gateways import access_to, credentials_of, horizon_inputs
from zonemesh.operate.secrets import Stores
from zonemesh.operate.stacks import stack_of, stacks_of
from zonemesh.operate.state import Reader
from zonemesh.operate.workspace import project_of
from zonemesh.providers.horizon import Horizon, claim_of, properties_of
from zonemesh.providers.kong_admin import Holdings, Kong, Live, key_of
from zonemesh.providers.kong_mapping import PARENTS
from zonemesh.topology import Client, Subscription

_UNSEEN = "cannot be read until its client exists; whatever it holds under our names is taken over"


def adoptable(folder: Path, estate: Estate) -> list[Finding]:
    """Raises Failure where adoption would not be safe."""
    topology, settings, trust = estate.topology, estate.manifests.settings, estate.manifests.ca_bundle
    if settings.kong_plugin == "official":
        raise Failure("the official Kong plugin cannot take entities over: remove kongPlugin from the Settings")
    states = Reader(project_of(folder), decrypt=True).states([stack.name for stack in stacks_of(estate)])
    stores, found = Stores(folder, estate, states), identity.adoptable(folder, estate, states)

    def live_secret(client: Client) -> str | None:
        zone = topology.zones[client.zone]
        admin = keycloak.admin_of(zone, stores.of(stack_of(estate, zone.name)))
        return (
            admin.clients(client.realm).get(client.client_id, {}).get("secret") if admin.realm(client.realm) else None
        )

    clients = {(client.zone, client.secret.path): client for client in topology.clients}
    for stack in stacks_of(estate):
        for gateway in (topology.gateways[name] for name in stack.gateways if estate.kong[name]):
            access, secret = access_to(gateway, topology.environment, settings, trust), gateway.spec.admin.client_secret
            client = clients.get((gateway.zone or "", secret.path))
            login = partial(live_secret, client) if client else partial(stores.value, secret)
            if all((credentials := credentials_of(gateway, settings, stores.value, login)).values()):
                found += in_kong(Kong(access, access.server(credentials)), estate.kong[gateway.name], stores.value)
            else:
                found.append(Finding(access.title, "gateway", gateway.name, "adopt", (_UNSEEN,)))
        for backend in (backend for backend in topology.backends.values() if stack.owns(backend.zone)):
            if subscriptions := [s for s in topology.subscriptions if s.backend == backend.zone]:
                password = live_secret(backend.admin)
                horizon = Horizon(horizon_inputs(topology.environment, backend, password, trust))
                unseen = Finding(horizon.title, "backend", backend.zone, "adopt", (_UNSEEN,))
                found += _in_horizon(horizon, subscriptions) if password else [unseen]
    return sorted(found)


def in_kong(kong: Kong, entities: Sequence[Entity], reveal: Callable[[Secret], str]) -> Iterator[Finding]:
    holdings, mark, matched = kong.holdings(), kong.access.mark, dict[tuple[str, str], Live]()
    bodies: dict[tuple[str | None, ...], dict[str, Any]] = {}
    for entity in entities:
        body = as_json(entity.body, reveal)
        for parent in (parent for parent in PARENTS if body.get(parent)):
            body[parent] = live.id if (live := matched.get((f"{parent}s", body[parent]))) else f"new {body[parent]}"
        bodies[key_of(entity.kind, body)] = body
        if live := holdings.by_key.get(key_of(entity.kind, body)):
            matched[entity.kind, entity.key] = live

    def finding(live: Live) -> partial[Finding]:
        return partial(Finding, kong.access.title, live.kind[:-1], holdings.name(live))

    for live in (live for live in matched.values() if live.claim.mark != mark):
        changes = changes_of(live.kind, live.body, bodies[key_of(live.kind, live.body)])
        yield finding(live)("adopt", changes)
        if live.kind == "services" and changes and _becomes_protected(holdings, live, bodies):
            raise Failure(
                f"service {live.body['name']} is open in {kong.server} and protected in the manifests, and would lead "
                "anyone to Jumper in between: adopt it as it is, and protect it in the next deployment"
            )
        for plugin in holdings.children(live.id, "plugins") if live.kind == "routes" else ():
            on_service = {**plugin.body, "route": None, "service": live.body.get("service")}
            if ours := bodies.get(key_of("plugins", on_service)):
                yield finding(plugin)("replace", changes_of("plugins", on_service, ours))
            else:
                yield finding(plugin)("keep", ("the manifests have none like it, so `drift` will report it",))
    taken = {live.id for live in matched.values()}
    for live in holdings.by_id.values():
        theirs = f"env--{kong.access.environment}" in live.body["tags"] and not live.claim.mark
        if theirs and live.kind in ("routes", "consumers") and live.id not in taken:
            yield finding(live)("keep", ("not in the manifests",))


def _becomes_protected(holdings: Holdings, service: Live, bodies: dict[tuple[str | None, ...], dict[str, Any]]) -> bool:
    def checks_tokens(live: Live) -> bool:
        return any(plugin.body["name"] == "jwt-keycloak" for plugin in holdings.children(live.id, "plugins"))

    wanted = key_of("plugins", {"service": service.id, "name": "jwt-keycloak"}) in bodies
    routes = holdings.children(service.id, "routes")
    return wanted and not checks_tokens(service) and not all(map(checks_tokens, routes))


def _in_horizon(horizon: Horizon, subscriptions: Sequence[Subscription]) -> Iterator[Finding]:
    for subscription in subscriptions:
        if (live := horizon.holdings().get(subscription.id)) and not claim_of(live).mark:
            wanted = properties_of(subscription.payload)
            changes = subscription_changes(properties_of(live), wanted)
            yield Finding(horizon.title, "subscription", title_of(wanted), "adopt", changes)
