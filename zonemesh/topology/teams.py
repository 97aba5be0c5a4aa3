"""Only a team reviews `teams/<team>/`, so nothing there may name, reach or take what is another's."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.hosts import in_url
from zonemesh.topology import addresses
from zonemesh.topology.draft import Draft, at_fault, label
from zonemesh.topology.territory import Claim, Key, Territory, audience_key, backend_key, event_key, host_key, path_key

_ENTRIES = {"backend": "backends", "path": "paths", "event": "eventTypes", "audience": "audiences"}
_TOKEN_PATH = re.compile(r".*/realms/(?!master/|rover/)[\w.-]+/protocol/openid-connect/token")


def application_of(draft: Draft, one: m.Manifest, path: str, reference: m.ObjectRef) -> m.Application | None:
    """The Application for which an exposure or a subscription speaks."""
    application = draft.manifests.find(m.Application, reference, near=one)
    if application is None and not reference.namespace and draft.manifests.named(m.Application, reference.name):
        draft.error(one, path, f"several Applications are named {reference.name!r}", "add the namespace of one")
    elif application is None:
        draft.missing(one, path, "Application", reference)
    elif one.team not in (None, application.spec.team):
        message = f"{label(application)} belongs to team {application.spec.team}, not to teams/{one.team}/"
        draft.error(one, path, message, "name one of your own team's applications")
    elif not draft.together(one.remote, application.remote):
        draft.error(one, path, f"{label(application)} belongs to another repository", "name one of your own")
    else:
        return application
    return None


def keep_apart(draft: Draft) -> None:
    _check_secrets(draft)
    _check_names(draft)
    for claim in *_of_platform(draft), *_of_teams(draft):
        if claim.one.team and (owner := draft.territory.kept_for(claim.key, claim.team)):
            draft.error(claim.one, claim.path, f"Settings keep {claim.text} for team {owner}", _ask(claim))
        else:
            draft.territory.add(claim)
    reported = set()
    for outer, inner in draft.territory.overlaps():
        for claim in _intruders(outer, inner):
            other = inner if claim is outer else outer
            if (place := (id(claim.one), claim.path)) not in reported:
                reported.add(place)
                whose = f"team {other.team}" if other.team else "the platform"
                message = f"{claim.text} overlaps {other.text} of {whose}, in {label(other.one)}"
                draft.error(claim.one, claim.path, message, _ask(claim), confined=bool(other.one.remote))
    _check_token_endpoints(draft)


def _ask(claim: Claim) -> str:
    entry = _ENTRIES[claim.key[0]] if claim.owns else "audiences"
    return (
        f"choose another, or ask the platform team to list it in Settings, under {entry} of each team that may use it"
    )


def _intruders(outer: Claim, inner: Claim) -> list[Claim]:
    """Those of two overlapping claims that must give way. What the platform wrote has been reviewed."""
    is_path = inner.key[0] == "path"
    if not (outer.owns and inner.owns):
        return [claim for claim in (outer, inner) if not claim.owns and (outer.owns or inner.owns) and claim.one.team]
    are_apis = isinstance(outer.one, m.ApiExposure) and isinstance(inner.one, m.ApiExposure)
    if is_path and are_apis and outer.text == inner.text:
        return []  # they clash as routes
    # The longest path wins, except that Kong prefers any route with a hostname to one without.
    loses_calls = isinstance(inner.one, m.Route) and not inner.one.spec.hostnames
    if is_path and not (inner.one.team or inner.one.remote or loses_calls):
        return []
    claims = [claim for claim in (outer, inner) if claim.team and (claim.one.team or claim.one.remote)]
    if len(claims) == 2:
        claims = [claims[index] for index in at_fault(outer.text, outer.team, inner.team)]
        claims = claims[-1:] if is_path and outer.key != inner.key else claims
    # Another repository's Settings decide about its backends.
    return [claim for claim in claims if claim.one.team or (is_path and not (outer.one.remote and inner.one.remote))]


def _check_secrets(draft: Draft) -> None:
    """A gateway sends what a team names to that team's backend."""
    granted = {entry.name: entry for entry in draft.manifests.settings.teams}
    for kind in m.Application, m.ApiExposure, m.ApiSubscription:
        for one in draft.manifests.of(kind):
            for path, secret in one.secrets() if one.team else ():
                team, entry = str(one.team), granted.get(str(one.team))
                names = (team, *entry.formerly) if entry else (team,)
                if secret.reference and not (_is_own(draft, secret, names) or (entry and entry.grants(secret))):
                    fix = f"write $<config:teams/{team}/NAME>, or ask the platform team to grant it in Settings"
                    draft.error(one, path, f"{secret} is not among the secrets of team {team}", fix)


def _is_own(draft: Draft, secret: m.Secret, names: tuple[str, ...]) -> bool:
    match secret.reference:
        case "config", key:
            return key == secret.path or key.startswith(tuple(f"teams/{name}/" for name in names))
        case "env", key:  # any other name could be spelt in capitals like another team's
            plain = (name for name in names if re.fullmatch("[a-z0-9-]+", name))
            return key.rpartition("__")[0] in (f"TEAM_{name.upper().replace('-', '_')}" for name in plain)
        case _, key:
            spaces = (f"{zone.namespace}--{name}/" for zone in draft.zones.values() for name in names)
            return key.startswith(tuple(spaces))
    return False


def _check_names(draft: Draft) -> None:
    """Grants, limits and audiences name a client ID, so no team may have or mention one that reads as another's."""
    applications, settings = draft.manifests.of(m.Application), draft.manifests.settings
    teams = {one.spec.team.casefold(): one.spec.team for one in applications if not one.remote}
    heirs = {name.casefold(): entry.name for entry in settings.teams for name in entry.formerly}
    teams |= heirs

    def owner(client_id: str) -> str | None:
        parts = client_id.casefold().split("--")
        return next(filter(None, (teams.get("--".join(parts[:end])) for end in range(len(parts) - 1, 0, -1))), None)

    for one in applications:
        if not one.remote and (heir := heirs.get(one.spec.team.casefold())):
            message = f"Settings say that team {one.spec.team} is now {heir}"
            draft.error(one, "spec.team", message, f"move it to teams/{heir}/")
        elif one.team and "--" in one.name and (other := owner(one.client_id)) != teams[one.spec.team.casefold()]:
            draft.error(one, "metadata.name", f"{one.client_id} reads as a client of team {other}", "rename it")
    clients = {client.client_id.casefold(): client.origin for client in draft.clients}
    for exposure in draft.manifests.of(m.ApiExposure):
        audience = _audience(exposure)
        if audience and exposure.team and exposure.team not in draft.territory.given_to(audience_key(audience)):
            holder = clients.get(audience.casefold())
            other = holder.spec.team if isinstance(holder, m.Application) else owner(audience)
            if (holder or other) and other != exposure.team:
                message = f"{audience} is a client of " + (f"team {other}" if other else "the platform")
                fix = "write valueFrom: ProviderClientId, or a value of your own"
                draft.error(exposure, _AUDIENCE, message, fix, confined=bool(holder and holder.remote))


_AUDIENCE = "spec.security.m2m.claims.aud.value"


def _audience(exposure: m.ApiExposure) -> str | None:
    m2m = exposure.spec.m2m
    return m2m.claims.aud.value if m2m and m2m.claims else None


def _of_teams(draft: Draft) -> Iterator[Claim]:
    def team_of(one: m.Manifest, reference: m.ObjectRef) -> str | None:
        application = None if one.team else draft.manifests.find(m.Application, reference, near=one)
        return application.spec.team if application else one.team

    gateways = {url.hostname for zone in draft.zones.values() for preset in zone.presets for url in preset.spec.urls}
    for one in draft.manifests.of(m.ApiExposure):
        team, path = team_of(one, one.provider), one.spec.api_base_path
        owner = f"{team} in zone {one.remote}" if one.remote else team
        yield Claim(path_key(path), owner, one, "spec.apiBasePath", path)
        for index, upstream in enumerate(one.spec.upstreams):
            yield Claim(backend_key(upstream.url), team, one, f"spec.upstreams[{index}].url", upstream.url)
        if (audience := _audience(one)) and team not in draft.territory.given_to(audience_key(audience)):
            yield Claim(audience_key(audience), team, one, _AUDIENCE, audience)
            if url := re.fullmatch(r"(https?://([a-z0-9.-]+)(:[0-9]{1,4})?)?(/[^?#]*)?", audience.lower()):
                key = backend_key(url[0]) if url[1] and url[2] not in gateways else path_key(url[4] or "")
                if len(key) > 1:
                    yield Claim(key, team, one, _AUDIENCE, audience, owns=False)
    for use in draft.manifests.of(m.EventSubscription):
        if callback := use.spec.delivery.callback:
            team = team_of(use, use.spec.requestor)
            yield Claim(backend_key(callback), team, use, "spec.delivery.callback", callback)
    types = [(one, "spec.type", one.spec.type) for one in draft.manifests.of(m.EventType)]
    exposed = [(one, "spec.eventType", one.spec.event_type) for one in draft.manifests.of(m.EventExposure)]
    for typed, at, name in *types, *exposed:
        if typed.team and draft.territory.kept_for(event_key(name), typed.team):  # equal types clash by themselves
            yield Claim(event_key(name), typed.team, typed, at, name)


def _server(url: str) -> Key:
    """The platform owns all ports of a server's hostname, but of an IP address only the port that it uses."""
    parts = urlsplit(url)
    key = host_key(addresses.host_of(url))
    return backend_key(f"//{parts.netloc}") if len(key) == 3 else key  # that of an address, or of a single label


def _of_platform(draft: Draft) -> Iterator[Claim]:
    servers: list[tuple[m.Manifest, str]] = []
    for zone in draft.zones.values():
        servers += [(zone.origin, url) for url in (zone.keycloak.base_url, zone.api.links.gateway_issuer)]
        urls = [url for preset in zone.presets for url in preset.spec.urls]
        servers += [(zone.origin, _url(url.hostname, url.port)) for url in urls]
        bases = {url.base_path.rstrip("/") for url in urls}
        for path in {inner[len(outer) :] for inner in bases for outer in bases if inner.startswith(f"{outer}/")}:
            # An API at this path would take the calls of all others.
            yield Claim(path_key(path), None, zone.origin, "", path)
        for route in zone.origin.spec.routes:
            yield Claim(backend_key(route.url), None, zone.origin, "", route.url)
    gateways = [(one.origin, one.spec) for one in draft.gateways.values()]
    for one, gateway in *gateways, *((one, one.spec) for one in draft.manifests.of(m.Gateway)):
        servers += [(one, gateway.admin.url), (one, gateway.admin.issuer_url)]
        servers += [(one, _url(gateway.redis.host, gateway.redis.port))] if gateway.redis else []
    for config in draft.manifests.of(m.EventConfig):
        if local := config.spec.local:
            horizon = local.admin.url, local.publish_event_url, local.server_send_event_url, local.voyager_api_url
            servers += [(config, url) for url in horizon if url]
    yield from (Claim(_server(url), None, one, "", f"the server {addresses.host_of(url)}") for one, url in servers)
    for declared in draft.manifests.of(m.Route):
        yield from _of_route(draft, declared)


def _of_route(draft: Draft, route: m.Route) -> Iterator[Claim]:
    spec = route.spec
    for upstream in *spec.backend.upstreams, *(spec.traffic.failover.targets if spec.traffic.failover else ()):
        url = f"{upstream.scheme}:{_url(upstream.hostname, upstream.port)}{upstream.path}"
        yield Claim(backend_key(url), None, route, "", url)
    gateway = draft.gateways.get(spec.gateway_ref.name)
    preset = draft.zones[gateway.zone].api if gateway and gateway.zone else None
    for served in preset.spec.urls if preset and preset.gateway == spec.gateway_ref.name else ():
        base = path_key(served.base_path)
        for path in spec.paths if not spec.hostnames or served.hostname in spec.hostnames else ():
            # A route at the base path itself gets only the calls that no API serves, so it claims nothing.
            if (key := path_key(path))[: len(base)] == base != key:
                yield Claim(("path", *key[len(base) :]), None, route, "", path)


def _url(host: str, port: int | None) -> str:
    return f"//{in_url(host)}:{port or 443}"


def _server_of_another(territory: Territory, endpoint: str, team: str) -> str | None:
    """Teams may share a token endpoint, and use the platform's ordinary realms. But it must not be a backend."""
    if team in (owners := territory.given_to(key := backend_key(endpoint))):
        return None
    others = [*owners, *(claim.team for claim in territory.covering(key, team) if claim.owns and not claim.one.remote)]
    if other := next(filter(None, others), None):
        return f"team {other}"
    return "the platform" if others and not _TOKEN_PATH.fullmatch(endpoint) else None


def _check_token_endpoints(draft: Draft) -> None:
    """Jumper finds a cached token by endpoint, ID and client secret alone. It compares no password and no key."""
    endpoints = {}
    logins: list[tuple[m.Manifest, str, str, m.ExternalIDP | m.M2M]] = []
    for one in draft.manifests.of(m.ApiExposure):
        if idp := one.spec.m2m and one.spec.m2m.external_idp:
            url = endpoints[one.spec.api_base_path] = idp.token_endpoint
            logins.append((one, "spec.security.m2m.externalIDP", url, idp))
            if one.team and (whose := _server_of_another(draft.territory, url, one.team)):
                fix = "name your identity provider, or ask the platform team to share it in Settings, under backends"
                draft.error(one, "spec.security.m2m.externalIDP.tokenEndpoint", f"{url} belongs to {whose}", fix)
    for use in draft.manifests.of(m.ApiSubscription) if endpoints else ():
        if (m2m := use.spec.m2m) and use.spec.api_base_path in endpoints:
            logins.append((use, "spec.security.m2m", endpoints[use.spec.api_base_path], m2m))
    for holder, path, url, login in logins:
        keyed = login.client.client_id if login.client and login.client.client_key.written else None
        if (name := login.basic.username if login.basic else keyed) and not holder.remote:
            fix = "use an account of your own, since the gateway would hand out the other's token"
            draft.claim(("login", url, name), holder, path, f"the account {name!r} at {url}", fix, by_team=True)
