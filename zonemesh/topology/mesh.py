"""EventConfig: each zone's event clients, its publish, callback and Voyager routes, and whom they trust."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from zonemesh import manifests as m
from zonemesh.hosts import is_loopback
from zonemesh.terms import ROVER
from zonemesh.topology import addresses
from zonemesh.topology.draft import MESH_CONSUMER, Blocked, Draft, Ref
from zonemesh.topology.values import Backend, Client, Preset, ResolvedZone

PUBLISH = "/horizon/events/v1"
_PUBLISH_ALIAS = "/horizon/publish/v1"
_VOYAGER = "/horizon/voyager/v1"
_STARLIGHT_PATH = re.compile(r"/v1/([^/]+)/events/?$")
_STARLIGHT_ISSUER = re.compile(r"https://[\w.-]+/auth/realms/(\w+)", re.ASCII)
"""Starlight takes the realm of any other issuer for `default`."""


@dataclass(frozen=True, slots=True, eq=False)
class Member:
    """A zone that takes part in the event mesh."""

    name: str
    zone: ResolvedZone
    config: m.EventConfig
    preset: Preset
    backend: str
    """The zone whose Horizon holds its events."""
    environment: str
    """What Horizon is told."""
    allowed: frozenset[str] | None

    def allows(self, zone: str) -> bool:
        return zone == self.name or self.allowed is None or zone in self.allowed

    def url(self, path: str) -> str:
        return addresses.join_url(self.preset.links.gateway_url, path)

    @property
    def voyager(self) -> str | None:
        return self.config.spec.local.voyager_api_url if self.config.spec.local else None


Members = dict[str, Member]


def callback_path(zone: str) -> str:
    return f"/horizon-{zone}/callback/v1"


def _voyager_path(zone: str) -> str:
    return f"/horizon-{zone}/voyager/v1"


def callback_ingress(mesh: Members, exposed_in: Member, zone: str) -> str | None:
    """Where Horizon sends the callbacks of one zone's events to another's subscribers, if both meshes allow it."""
    backend = mesh[exposed_in.backend]
    return backend.url(callback_path(zone)) if exposed_in.allows(zone) and backend.allows(zone) else None


def add_route(
    draft: Draft,
    at: Member,
    name: str,
    paths: Iterable[str],
    upstream: str,
    *,
    origin: m.Manifest | None = None,
    senders: Iterable[Member] = (),
    consumers: tuple[str, ...] = (),
    acl: bool = False,
    **spec: Any,
) -> Ref:
    """An event route. It trusts its own zone's tokens, and those that the gateways of `senders` sign."""
    issuers = [at.preset.links.gateway_issuer, *(sender.preset.links.gateway_lms_issuer for sender in senders)]
    draft.add_route(
        name,
        at.preset.gateway,
        origin or at.config,
        hostnames=addresses.hosts_of([at.preset.spec]),
        paths=addresses.paths_of([at.preset.spec], *paths),
        backend=addresses.backend(upstream),
        security=draft.security(issuers, default_consumers=consumers, disable_access_control=not acl),
        **spec,
    )
    return draft.ref(name, at.name)


def derive(draft: Draft) -> Members:
    members = {member.name: member for one in draft.manifests.of(m.EventConfig) if (member := _member(draft, one))}
    mesh = {name: members[name] for name in sorted(members) if _has_backend(draft, members[name], members)}
    for member in members.values():
        _check_zone_names(draft, member, members)
        fields = _clients(draft, member)
        if member.name not in mesh:
            message = f"zone {member.backend} has no local EventConfig that is known here"
            why = Blocked("PreconditionNotMet", "spec.proxy.targetZone", message, "deploy that zone with one first")
            draft.report(member.config, member.name, fields, blocked=why)
            continue
        _check_environment(draft, member, mesh[member.backend])
        peers = [peer for peer in mesh.values() if peer is not member]
        inbound = [peer for peer in peers if peer.allows(member.name)]
        outbound = [peer for peer in peers if member.allows(peer.name)]
        fields |= _publish(draft, mesh, member, peers)
        fields |= _callbacks(draft, mesh, member, inbound, outbound)
        fields |= _voyager(draft, mesh, member, inbound, outbound)
        draft.report(member.config, member.name, fields)
    return mesh


def _member(draft: Draft, config: m.EventConfig) -> Member | None:
    spec = config.spec
    zone = draft.zone(config, "spec.zone", spec.zone)
    if not zone or not draft.claim(("events", zone.name), config, "spec.zone", f"zone {zone.name}", "keep only one"):
        return None
    if not (preset := zone.preset("Event")):
        draft.error(config, "spec.zone", f"zone {zone.name} has no preset of type Event", "add one to the Zone")
        return None
    backend = spec.proxy.target_zone.name if spec.proxy else zone.name
    allowed = None if spec.mesh.full_mesh else frozenset(spec.mesh.zone_names)
    return Member(
        zone.name, zone, config, preset, backend, spec.overwrite_environment_name or draft.environment, allowed
    )


def _has_backend(draft: Draft, member: Member, members: Members) -> bool:
    """What another repository gets wrong only blocks a proxy zone, so that it cannot stop our deployment."""
    target, proxy = members.get(member.backend), member.config.spec.proxy
    runs_horizon, path = bool(target and target.config.spec.local), "spec.proxy.targetZone"
    ours = not member.config.remote and member.backend not in draft.referenced
    if proxy and ours and draft.zone(member.config, path, proxy.target_zone) and not runs_horizon:
        message = f"zone {member.backend} " + ("is a proxy zone itself" if target else "has no EventConfig")
        draft.error(member.config, path, message, "name a zone whose EventConfig is local")
    return runs_horizon


def _check_zone_names(draft: Draft, member: Member, members: Members) -> None:
    config = member.config
    for index, name in enumerate(() if config.remote else config.spec.mesh.zone_names):
        path = f"spec.mesh.zoneNames[{index}]"
        if name in members or name in draft.referenced:
            continue
        if name in draft.zones:
            draft.warn(config, path, f"has no effect, since zone {name} has no EventConfig", "add one, or remove it")
        else:
            draft.missing(config, path, "Zone", m.ObjectRef(name=name), [*draft.zones, *draft.referenced])


def _check_environment(draft: Draft, member: Member, backend: Member) -> None:
    """Starlight answers 401 unless its URL names the token's realm, and finds only subscriptions of that name."""
    config, issuer = member.config, backend.preset.links.gateway_lms_issuer
    if config.remote or is_loopback(addresses.host_of(issuer)):  # no other machine can publish there
        return
    realm = match[1] if (match := _STARLIGHT_ISSUER.fullmatch(issuer)) else "default"
    why = f"Horizon reads the realm {realm!r} from the issuer {issuer}"
    why += "" if match else ", as it does for a World zone, a port, a base path or a '-' in the realm"
    overwrite = f"set overwriteEnvironmentName: {realm} in zone {backend.name} and its proxy zones"
    path = _STARLIGHT_PATH.search(config.spec.local.publish_event_url) if config.spec.local else None
    if path and path[1] != realm:
        fix = f"end it in /v1/{realm}/events" + (f", and {overwrite}" if member.environment != realm else "")
        draft.error(config, "spec.local.publishEventUrl", f"every publish would get 401, since {why}", fix)
    elif member.environment != realm:
        message = f"no event of this zone is delivered: its subscriptions are for {member.environment!r}, but {why}"
        fix = overwrite + ("" if path or config.spec.proxy else f", and publish to Starlight's /v1/{realm}/events")
        draft.warn(config, "spec.overwriteEnvironmentName", message, fix)


def _clients(draft: Draft, member: Member) -> dict[str, Any]:
    config, zone = member.config, member.zone

    def add(client: m.EventClient, realm: str, path: str) -> Client:
        realm = client.realm.name if client.realm else realm
        name = addresses.route_name(client.client_id)
        what = f"the client name {name!r} in zone {zone.name}"
        draft.claim(("client name", zone.name, name), config, f"{path}.clientId", what, "give each its own ID")
        return draft.add_client(name, zone, realm, client.client_id, client.client_secret, config, f"{path}.clientId")

    def observed(client: Client) -> dict[str, Any]:
        return {**draft.ref(client.name, zone.name), "observedGeneration": 1}

    caller = add(config.spec.mesh.client, draft.realm, "spec.mesh.client")
    draft.add_consumer(caller.name, member.preset.gateway, caller.client_id, config)
    if caller.realm != draft.realm:
        message = f"the callback routes trust only realm {draft.realm}, so they refuse this client's tokens"
        draft.warn(config, "spec.mesh.client.realm", message, "leave the realm out")
    fields = {"meshClient": observed(caller), "eventStore": draft.ref(config.name, zone.name)}
    if local := config.spec.local:
        draft.check_encrypted(config, "spec.local.admin.url", local.admin.url)
        admin = add(local.admin.client, ROVER, "spec.local.admin.client")
        draft.backends[zone.name] = Backend(zone.name, local.admin.url, admin, config)
        fields["adminClient"] = observed(admin)
    return fields


def _publish(draft: Draft, mesh: Members, member: Member, peers: list[Member]) -> dict[str, Any]:
    paths = (PUBLISH, _PUBLISH_ALIAS)
    if local := member.config.spec.local:
        proxy_zones = [peer for peer in peers if peer.backend == member.name]
        route = add_route(draft, member, "publish", paths, local.publish_event_url, senders=proxy_zones)
    else:
        route = add_route(draft, member, "publish", paths, mesh[member.backend].url(PUBLISH), type="proxy")
    return {"publishRoute": route, "publishUrl": member.url(PUBLISH)}


def _callbacks(
    draft: Draft, mesh: Members, member: Member, inbound: list[Member], outbound: list[Member]
) -> dict[str, Any]:
    horizon = (member.config.spec.mesh.client.client_id,)
    primary = add_route(
        draft,
        member,
        f"callback--{member.name}",
        [callback_path(member.name)],
        "{}://{}:{}{}".format(*addresses.JUMPER),
        senders=inbound,
        consumers=(MESH_CONSUMER, *horizon) if inbound else horizon,
        acl=True,
        traffic=m.RouteTraffic.model_construct(
            dynamic_upstream=m.DynamicUpstream.model_construct(query_parameter="callback")
        ),
    )
    proxy_routes = []
    for peer in outbound if member.config.spec.local else ():
        name, path = f"callback--{peer.name}", callback_path(peer.name)
        route = add_route(draft, member, name, [path], peer.url(path), consumers=horizon, acl=True, type="proxy")
        proxy_routes.append(route)
    return {
        "callbackRoute": primary,
        "callbackUrl": callback_ingress(mesh, member, member.name),
        "proxyCallbackRoutes": proxy_routes,
        "proxyCallbackUrls": {
            peer.name: url for peer in outbound if (url := callback_ingress(mesh, member, peer.name))
        },
    }


def _voyager(
    draft: Draft, mesh: Members, member: Member, inbound: list[Member], outbound: list[Member]
) -> dict[str, Any]:
    backend = mesh[member.backend]
    if not backend.voyager:
        return {}
    name, paths = f"voyager--{member.name}", (_VOYAGER, _voyager_path(member.name))
    if member is backend:
        consumers = (MESH_CONSUMER,) if inbound else ()
        route = add_route(draft, member, name, paths, backend.voyager, senders=inbound, consumers=consumers)
    else:
        route = add_route(draft, member, name, paths, backend.url(_voyager_path(backend.name)), type="proxy")
    if not member.allows(backend.name):
        message = f"the mesh omits its target {backend.name}, whose Voyager route therefore refuses this zone"
        draft.warn(member.config, "spec.mesh.zoneNames", message, f"add {backend.name}")
    paths_to = {peer: _voyager_path(peer.name) for peer in outbound if peer.voyager}
    return {
        "voyagerRoute": route,
        "voyagerUrl": member.url(_VOYAGER),
        "proxyVoyagerRoutes": [
            add_route(draft, member, f"voyager--{peer.name}", [path], peer.url(path), type="proxy")
            for peer, path in paths_to.items()
        ],
        "proxyVoyagerUrls": {peer.name: member.url(path) for peer, path in paths_to.items()},
    }
