"""ApiExposure and ApiSubscription: which are valid, and which may run."""

import re
from collections import defaultdict
from datetime import datetime
from functools import partial
from typing import cast
from urllib.parse import unquote

from zonemesh import manifests as m
from zonemesh.manifests.base import Faults
from zonemesh.topology import addresses, notices
from zonemesh.topology.access import Gate, can_call, make_offer
from zonemesh.topology.api_routes import Api, ApiUse, failover_zones, limit_of
from zonemesh.topology.approvals import Offer
from zonemesh.topology.draft import Blocked, Draft, label
from zonemesh.topology.zones import RESERVED_PATHS

_EVENT_PATHS = re.compile(r"/horizon(-[^/]+)?/(events|publish|sse|voyager|callback)/v1(/|$)")
_MOST_SECURITY = 2048


def derive(draft: Draft, now: datetime) -> None:
    offers: dict[str, Offer] = {}
    clients = {application.client_id for application in draft.manifests.of(m.Application)}
    for exposure in draft.manifests.of(m.ApiExposure):
        path = exposure.spec.api_base_path
        offer = make_offer(draft, exposure, "metadata.labels", exposure.provider)
        draft.refuse(exposure, _exposure_faults(draft, exposure))
        _check_overrides(draft, exposure, clients)
        name = addresses.route_name(path)
        fix = "keep one; paths that differ only in letter case, '/', '_' and '-' count as the same"
        if draft.claim(("api", name), exposure, "spec.apiBasePath", f"the route name {name} of {path}", fix) and offer:
            offers[path] = offer
    checks = partial(_faults, draft), partial(_absence, offers), partial(_obstacle, draft)
    outcomes = list(Gate(draft, m.ApiSubscription, "spec.apiBasePath", offers, *checks).admit(now))
    uses: dict[str, list[ApiUse]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.running:
            uses[outcome.running.spec.api_base_path].append(outcome.running)
    apis = {path: Api(draft, offer, uses[path]) for path, offer in offers.items()}
    for use, revoked in ((outcome.declared, outcome.revoked) for outcome in outcomes if outcome.blocked):
        api = apis.get(path := use.spec.api_base_path)
        below = (other for other in offers if other != path and addresses.is_below(other, path))
        # The guard route that bars a client would also take its calls to the APIs below this path.
        if api and api.may_lag(use, revoked) and not any(below):
            api.barred.add(use.requestor.client_id)
    for api in apis.values():
        api.derive()
    for outcome in outcomes:
        running = outcome.running
        outcome.report(draft, apis[running.spec.api_base_path].status_of(running) if running else {})


def _exposure_faults(draft: Draft, exposure: m.ApiExposure) -> Faults:
    spec, path = exposure.spec, unquote(exposure.spec.api_base_path)
    if _EVENT_PATHS.match(path) or any(addresses.is_below(path, reserved) for reserved in RESERVED_PATHS):
        yield "spec.apiBasePath", f"{spec.api_base_path} belongs to the platform's own routes", "choose another path"
    for index, upstream in enumerate(spec.upstreams):
        yield from draft.target_faults(exposure, f"spec.upstreams[{index}].url", upstream.url)
    home = draft.zones.get(spec.zone.name)
    if home and not draft.can_limit(home) and spec.traffic.rate_limit and not spec.traffic.rate_limit.provider:
        message = f"a rate limit needs Redis, and zone {home.name} has none"
        yield "spec.traffic.rateLimit", message, "configure redis there"
    if provider := spec.m2m and spec.m2m.external_idp:
        at = "spec.security.m2m.externalIDP.tokenEndpoint"
        draft.check_encrypted(exposure, at, provider.token_endpoint)
        yield from draft.target_faults(exposure, at, provider.token_endpoint)


def _check_overrides(draft: Draft, exposure: m.ApiExposure, clients: set[str]) -> None:
    limits = exposure.spec.traffic.rate_limit and exposure.spec.traffic.rate_limit.subscriber_rate_limit
    for index, override in enumerate(limits.overrides if limits else ()):
        if override.subscriber not in clients:
            path = f"spec.traffic.rateLimit.subscriberRateLimit.overrides[{index}].subscriber"
            message = f"no Application has the client ID {override.subscriber!r}"
            draft.warn(exposure, path, message, "write <team>--<application>, or remove it")


def _faults(draft: Draft, use: ApiUse) -> Faults:
    application = use.requestor
    yield from can_call("spec.requestor", application)
    if use.spec.security and len(use.spec.security.model_dump_json(exclude_defaults=True)) > _MOST_SECURITY:
        message = f"has more than {_MOST_SECURITY} characters, and all subscribers' must fit in one header"
        yield "spec.security", message, "use fewer or shorter scopes"
    if use.spec.traffic.failover.enabled:
        path = "spec.traffic.failover.enabled"
        if not application.spec.failover.enabled:
            yield path, f"{label(application)} has no clients in other zones", "set failover.enabled there too"
        if not use.zone.failover:
            fix = "switch failover off, or ask the platform team for an API preset with ConsumerFailover"
            yield path, f"zone {use.zone.name} has no failover preset", fix


def _absence(offers: dict[str, Offer], use: ApiUse) -> Blocked | None:
    if use.spec.organization:
        message = "subscriptions to another organization's APIs are not supported"
        return Blocked("PreconditionNotMet", "spec.organization", message, "remove the field to mean a local API")
    if use.spec.api_base_path not in offers:
        fix = "write the path exactly as in its ApiExposure, or ask its provider for one"
        return Blocked("PreconditionNotMet", "spec.apiBasePath", f"nobody exposes {use.spec.api_base_path}", fix)
    return None


def _obstacle(draft: Draft, use: ApiUse, offer: Offer) -> Blocked | None:
    m2m = use.spec.m2m
    if m2m and (m2m.client or m2m.basic) and not draft.together(use.zone.name, offer.zone.name):
        message = f"zone {offer.zone.name} would need these credentials, and no secret crosses a ZoneReference"
        return Blocked("PreconditionNotMet", "spec.security.m2m", message, "remove them, so that the provider's apply")
    if limit_of(cast(m.ApiExposureSpec, offer.exposure.spec), use.requestor.client_id):
        detours = failover_zones(draft, use, offer) if use.spec.traffic.failover.enabled else []
        if zone := next((zone for zone in (use.zone, *detours) if not draft.can_limit(zone)), None):
            message = f"its rate limit needs Redis, and zone {zone.name} has none"
            return Blocked("PreconditionNotMet", "spec.zone", message, "ask the platform team for one")
    return notices.unknown_scope(use.spec, offer)
