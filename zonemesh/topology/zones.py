"""The admin domain: what a Zone and a RemoteOrganization become."""

import re
from dataclasses import asdict
from typing import Any
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.hosts import in_url, is_loopback
from zonemesh.manifests.base import key_of
from zonemesh.terms import ROVER
from zonemesh.topology import addresses
from zonemesh.topology.draft import MESH_CONSUMER, Draft, Ref
from zonemesh.topology.values import (
    Client,
    GatewayRoute,
    KeycloakAdmin,
    Links,
    Preset,
    Realm,
    ResolvedGateway,
    ResolvedZone,
)

RESERVED_PATHS = ("/auth/realms", "/spacegate/auth/realms", addresses.HEALTH_PATH, addresses.ADMIN_PATH)

_IDENTITY_PATHS = {
    "issuer": "",
    "certs": "/protocol/openid-connect/certs",
    "discovery": "/.well-known/openid-configuration",
}
_KEYCLOAK_BASE = re.compile(r"(https?://[^/?]++.*?)(/admin/|(/admin)?(\?|$))")
_PROVIDER = "spec.identityProviders[0]"


def derive(draft: Draft) -> None:
    for manifest in draft.manifests.of(m.Zone):
        zone = draft.zones[manifest.name] = _zone(draft, manifest)
        _check(draft, zone)
        realms = _realms(draft, zone)
        secret = m.Secret(path=f"zones/{zone.name}/admin/rover/clientSecret", generated=True)
        name = f"{ROVER}-{zone.name}-{manifest.spec.identity_providers[0].name}"
        rover = draft.add_client(name, zone, ROVER, ROVER, secret, manifest, _PROVIDER)
        gateways = [_gateway(draft, zone, index, rover, realms) for index in range(len(manifest.spec.gateways))]
        _report(draft, zone, gateways, _managed_routes(draft, zone))
    for organization in draft.manifests.of(m.RemoteOrganization):
        _remote_organization(draft, organization)


def _zone(draft: Draft, manifest: m.Zone) -> ResolvedZone:
    admin = (provider := manifest.spec.identity_providers[0]).admin
    match = _KEYCLOAK_BASE.match(admin.url or "")
    base = match[1].rstrip("/") if match else _public_base(provider, "/auth")
    presets = tuple(
        Preset(
            preset,
            f"{manifest.name}-{preset.gateway_ref}",
            manifest.spec.features_of(preset),
            _links(manifest.spec, preset, base, draft.realm),
        )
        for preset in manifest.spec.presets
    )
    keycloak = KeycloakAdmin(base, admin.client_id, admin.user_name, admin.password)
    return ResolvedZone(manifest.name, f"{draft.environment}--{manifest.name}", keycloak, presets, manifest)


def _public_base(provider: m.IdentityProvider, admin_base: str) -> str:
    """Keycloak keeps its base path under every name. Without an issuerHostname it names itself as it is called."""
    host = provider.issuer_hostname
    return f"https://{in_url(host)}{urlsplit(admin_base).path}" if host else admin_base


def _lms_path(zone: m.ZoneSpec, realm: str) -> str:
    return f"{'/spacegate' if zone.visibility == 'World' else ''}/auth/realms/{realm}"


def _links(zone: m.ZoneSpec, preset: m.ZonePreset, base: str, realm: str) -> Links:
    provider = zone.identity_providers[0]
    url, realms = addresses.published(preset), f"{_public_base(provider, base)}/realms"
    return Links(
        gateway_url=url,
        gateway_issuer=f"{realms}/{realm}",
        gateway_lms_issuer=addresses.join_url(url, _lms_path(zone, realm)),
        internal_issuer=f"{base}/realms/{ROVER}",
        token_url=preset.token_url or provider.token_url or f"{realms}/{realm}/protocol/openid-connect/token",
        team_api_issuer=f"{realms}/team-{realm}" if any(one.type == "TeamAPI" for one in zone.routes) else None,
        permissions_url=addresses.join_url(url, zone.permissions.api_base_path) if zone.permissions else None,
    )


def _check(draft: Draft, zone: ResolvedZone) -> None:
    manifest, provider = zone.origin, zone.origin.spec.identity_providers[0]
    _claim_namespace(draft, manifest, "metadata.name", zone.namespace)
    fix = "give each zone a Keycloak of its own, or they overwrite each other's claims and secrets"
    server = ("keycloak", addresses.server_of(zone.keycloak.base_url))
    if draft.claim(server, manifest, f"{_PROVIDER}.admin.url", "this Keycloak", fix):
        issuer = zone.api.links.gateway_issuer
        draft.claim(("issuer", issuer), manifest, f"{_PROVIDER}.issuerHostname", f"the issuer {issuer}", fix)
    draft.check_encrypted(manifest, f"{_PROVIDER}.admin.url", provider.admin.url)
    draft.check_encrypted(manifest, f"{_PROVIDER}.tokenUrl", provider.token_url)
    reached = set()
    for index, preset in enumerate(zone.presets):
        draft.check_encrypted(manifest, f"spec.presets[{index}].tokenUrl", preset.spec.token_url)
        server = ("address", addresses.server_of(url := preset.links.gateway_url))
        if preset in (zone.api, zone.preset("Event")) and server not in reached:
            reached.add(server)
            fix = "peers reach a zone by its preset's first URL, so put one of its own first"
            draft.claim(server, manifest, f"spec.presets[{index}].urls", f"the address {url}", fix)


def _claim_namespace(draft: Draft, manifest: m.Manifest, path: str, namespace: str) -> None:
    draft.claim(("namespace", namespace), manifest, path, f"the namespace {namespace}", "choose another name")
    if len(namespace) > 63:
        draft.error(manifest, path, f"the namespace {namespace} is longer than 63 characters", "shorten the name")


def _realms(draft: Draft, zone: ResolvedZone) -> list[str]:
    spec, links = zone.origin.spec, zone.api.links
    provider = spec.identity_providers[0]
    claims = {"originZone": zone.name, "originStargate": links.gateway_url}
    frontend = _public_base(provider, zone.keycloak.base_url) if spec.visibility == "World" else None
    rotation = provider.secret_rotation if provider.secret_rotation and provider.secret_rotation.enabled else None
    realms = [
        Realm(zone.name, draft.realm, links.gateway_issuer, frontend, claims, rotation, zone.origin),
        Realm(zone.name, ROVER, links.internal_issuer, None, claims, None, zone.origin),
    ]
    if links.team_api_issuer:
        name = f"team-{draft.realm}"
        realms.append(Realm(zone.name, name, links.team_api_issuer, frontend, claims, None, zone.origin))
    draft.realms.update({(zone.name, realm.name): realm for realm in realms})
    return [realm.name for realm in realms]


def add_gateway(draft: Draft, gateway: ResolvedGateway, name_path: str, url_path: str) -> None:
    origin, url = gateway.origin, gateway.spec.admin.url
    draft.check_encrypted(origin, url_path, url)
    if draft.claim(("gateway", gateway.name), origin, name_path, f"the gateway name {gateway.name!r}", "rename one"):
        draft.gateways[gateway.name] = gateway
    fix = "declare each Kong once; one gateway can serve several presets"
    draft.claim(("kong", addresses.server_of(url), url.partition("?")[2]), origin, url_path, "this Kong", fix)


def _gateway(draft: Draft, zone: ResolvedZone, index: int, rover: Client, realms: list[str]) -> dict[str, Any]:
    """A gateway with its consumer, identity routes and health route. Gives its entry in the zone's status."""
    manifest, declared = zone.origin, zone.origin.spec.gateways[index]
    name, consumer = f"{zone.name}-{declared.name}", f"{MESH_CONSUMER}-{declared.name}"
    admin = m.GatewayAdmin.model_construct(
        url=declared.admin.url, issuer_url=zone.api.links.internal_issuer, client_id=ROVER, client_secret=rover.secret
    )
    gateway = ResolvedGateway(
        name, zone.name, m.GatewaySpec.model_construct(admin=admin, redis=manifest.spec.redis), manifest
    )
    add_gateway(draft, gateway, f"spec.gateways[{index}].name", f"spec.gateways[{index}].admin.url")
    draft.add_consumer(consumer, name, MESH_CONSUMER, manifest)
    presets = [preset.spec for preset in zone.presets if preset.gateway == name]

    def pass_through(suffix: str, path: str, upstream: str, **more: Any) -> None:
        draft.add_route(
            f"{name}--{suffix}",
            name,
            manifest,
            hostnames=addresses.hosts_of(presets),
            paths=addresses.paths_of(presets, path),
            backend=addresses.backend(f"{addresses.ISSUER_SERVICE}/api/v1/{upstream}"),
            pass_through=True,
            security=draft.security(),
            **more,
        )

    for realm in realms:
        for role, path in _IDENTITY_PATHS.items():
            pass_through(f"{realm}--{role}", _lms_path(manifest.spec, realm) + path, f"{role}/{realm}")
    pass_through(
        "zone-health", addresses.HEALTH_PATH, "zone-health", traffic=m.RouteTraffic.model_construct(health_probe=True)
    )
    return {
        "name": declared.name,
        "gateway": draft.ref(name, zone.name),
        "adminClient": draft.ref(rover.name, zone.name),
        "consumer": draft.ref(consumer, zone.name),
        "types": sorted({preset.type for preset in presets}),
    }


def is_own_route(route: GatewayRoute) -> bool:
    """Whether it is one of the open routes that every gateway has, to the issuer service or for health probes."""
    zone = route.origin
    return isinstance(zone, m.Zone) and all(route.name != f"{route.gateway}--{one.name}" for one in zone.spec.routes)


def _managed_routes(draft: Draft, zone: ResolvedZone) -> list[Ref]:
    preset, made = zone.api, []
    for index, entry in enumerate(zone.origin.spec.routes):
        if reserved := next((path for path in RESERVED_PATHS if addresses.is_below(entry.path, path)), None):
            at = f"spec.managedRoutes.routes[{index}].path"
            draft.error(zone.origin, at, f"{reserved} belongs to the platform's own routes", "choose another path")
        issuer = preset.links.team_api_issuer if entry.type == "TeamAPI" else None
        route = draft.add_route(
            f"{preset.gateway}--{entry.name}",
            preset.gateway,
            zone.origin,
            hostnames=addresses.hosts_of([preset.spec]),
            paths=addresses.paths_of([preset.spec], entry.path),
            backend=addresses.backend(entry.url),
            pass_through=not issuer,
            security=draft.security([issuer], disable_access_control=True) if issuer else draft.security(),
        )
        made.append((route.spec.pass_through, route.name))
    return [draft.ref(name, zone.name) for _, name in sorted(made)]


def _report(draft: Draft, zone: ResolvedZone, gateways: list[dict[str, Any]], managed: list[Ref]) -> None:
    spec = zone.origin.spec
    provider = draft.ref(f"{zone.name}-{spec.identity_providers[0].name}", zone.name)
    features: dict[str, bool] = {feature.name: feature.enabled for feature in spec.features}
    features["SecretRotation"] = bool(draft.realms[zone.name, draft.realm].rotation)
    features["RateLimiting"] = draft.can_limit(zone)
    features["Permissions"] = bool(spec.permissions)
    presets = [
        {
            "name": preset.spec.name,
            "gatewayRef": draft.ref(preset.gateway, zone.name),
            "identityProviderRef": provider,
            "links": {key_of(link): url for link, url in asdict(preset.links).items() if url},
        }
        for preset in sorted(zone.presets, key=lambda preset: preset.spec.name)
    ]
    fields = {
        "namespace": zone.namespace,
        "realmName": draft.realm,
        "identityProvider": provider,
        "identityRealm": draft.ref(draft.realm, zone.name),
        "internalIdentityRealm": draft.ref(ROVER, zone.name),
        "teamApiIdentityRealm": zone.api.links.team_api_issuer and draft.ref(f"team-{draft.realm}", zone.name),
        "gateways": gateways,
        "presets": presets,
        "managedRoutes": managed,
        "features": [{"name": name, "enabled": features[name]} for name in sorted(features)],
    }
    draft.report(zone.origin, zone.name, fields)


def check_signers(draft: Draft) -> None:
    """Jumper signs with one fixed issuer, so peers that expect two of one gateway refuse half of its calls."""
    trusted = {
        issuer for route in draft.routes if route.spec.security for issuer in route.spec.security.trusted_issuers
    }
    for zone in draft.zones.values():
        api, events = zone.api, zone.preset("Event")
        for preset in filter(None, (api, events)):
            if preset.links.gateway_lms_issuer in trusted:
                _check_keys(draft, zone, preset)
        if events and events.gateway == api.gateway:
            issuers = {api.links.gateway_lms_issuer, events.links.gateway_lms_issuer}
            if len(issuers & trusted) == 2:
                message = f"peers trust gateway {api.gateway} as {' and '.join(sorted(issuers))}, but it signs as one"
                fix = "give its API and Event presets the same first URL, or a gateway each"
                draft.warn(zone.origin, f"spec.presets[{zone.presets.index(events)}].urls", message, fix)


def _check_keys(draft: Draft, zone: ResolvedZone, preset: Preset) -> None:
    """The issuer service always points to its keys with https, and Kong asks for them on the issuer's own port."""
    url = urlsplit(preset.links.gateway_url)
    if url.scheme == "http" and url.port and not is_loopback(url.hostname or ""):
        message = f"peers will ask port {url.port} for this gateway's keys with TLS, and refuse its calls without them"
        draft.warn(zone.origin, f"spec.presets[{zone.presets.index(preset)}].urls", message, "put an https URL first")


def _remote_organization(draft: Draft, organization: m.RemoteOrganization) -> None:
    namespace = f"{draft.environment}--{organization.spec.id}"
    if organization.spec.id in draft.referenced:
        draft.error(organization, "spec.id", f"{organization.spec.id} is the name of a zone", "choose another id")
    else:
        _claim_namespace(draft, organization, "spec.id", namespace)
    draft.check_encrypted(organization, "spec.issuerUrl", organization.spec.issuer_url)
    if zone := draft.zone(organization, "spec.zone", organization.spec.zone):
        draft.report(organization, zone.name, {"namespace": namespace})
