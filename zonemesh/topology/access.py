"""Which version of each subscription runs, if any. APIs and events differ only in their own checks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, cast

from zonemesh import manifests as m
from zonemesh.manifests.base import Faults
from zonemesh.manifests.parties import requestor_of, resource_of
from zonemesh.topology import teams
from zonemesh.topology.approvals import Ledger, Offer, terms_of
from zonemesh.topology.draft import Blocked, Draft
from zonemesh.topology.values import AccessRequest, ResolvedZone

S = TypeVar("S", m.EventSubscriptionSpec, m.ApiSubscriptionSpec)


@dataclass(frozen=True, slots=True)
class Use[S: (m.EventSubscriptionSpec, m.ApiSubscriptionSpec)]:
    """A version of a subscription, with what it names."""

    subscription: m.AnySubscription
    spec: S
    requestor: m.Application
    zone: ResolvedZone


class Judgement[S: (m.EventSubscriptionSpec, m.ApiSubscriptionSpec)](NamedTuple):
    declared: Use[S]
    running: Use[S] | None
    blocked: Blocked | None
    approval: m.Approval | None
    revoked: bool
    """Its provider has suspended or rejected it."""

    def report(self, draft: Draft, fields: dict[str, Any]) -> None:
        use = self.declared
        if self.approval:
            namespace = self.approval.metadata.namespace or draft.environment
            fields["approval"] = {"name": self.approval.name, "namespace": namespace}
        draft.report(use.subscription, use.zone.name, fields, use.requestor, self.blocked)


def make_offer(draft: Draft, exposure: m.AnyExposure, path: str, provider: m.ObjectRef) -> Offer | None:
    zone = draft.zone(exposure, "spec.zone", exposure.spec.zone)
    application = teams.application_of(draft, exposure, path, provider)
    if zone and application and isinstance(exposure, m.ApiExposure):
        draft.refuse(exposure, at_home(zone, application))
    return Offer(exposure, application, zone) if zone and application else None


def is_visible(offer: Offer, zone: ResolvedZone) -> bool:
    match offer.exposure.spec.visibility:
        case "Enterprise":
            return zone.origin.spec.visibility == "Enterprise"
        case "Zone":
            return zone is offer.zone
    return True


def at_home(zone: ResolvedZone, application: m.Application) -> Faults:
    """Naming another zone would get round visibility, and the application has no client there."""
    if zone.name != (home := application.spec.zone.name):
        yield "spec.zone", f"Application {application.name!r} lives in zone {home}", f"write {home}"


def can_call(path: str, application: m.Application) -> Faults:
    if not (application.spec.needs_client and application.spec.needs_consumer):
        message = f"gateways refuse {application.client_id} unless it has both a client and a consumer"
        yield path, message, "switch needsClient and needsConsumer on in its Application"


@dataclass(frozen=True)
class Gate[S: (m.EventSubscriptionSpec, m.ApiSubscriptionSpec)]:
    """The checks that one kind of subscription must pass, approval last."""

    draft: Draft
    kind: type[m.AnySubscription]
    resource_path: str
    offers: Mapping[str, Offer]
    faults: Callable[[Use[S]], Faults]
    """What makes a subscription invalid, whatever is exposed."""
    absence: Callable[[Use[S]], Blocked | None]
    """Why there is nothing to subscribe to."""
    obstacle: Callable[[Use[S], Offer], Blocked | None]

    def admit(self, now: datetime) -> Iterator[Judgement[S]]:
        subscriptions = cast(Sequence[m.AnySubscription], self.draft.manifests.of(self.kind))
        uses = [use for subscription in subscriptions if (use := self._declared(subscription))]
        ledger = Ledger(self.draft, self.kind.kind, self.offers, now)
        taken = {_key(use) for use in uses}
        for use in uses:
            blocked, request = self._judge(use, ledger)
            running = None if blocked else use
            if request:
                self.draft.requests.append(request)
            if blocked and not (request and request.state == "Suspended"):
                running = self._approved_version(use, ledger, taken)
                if running:
                    blocked = blocked._replace(message=f"{blocked.message} (the approved version keeps running)")
            if blocked:
                self._tell_provider(use, blocked)
            revoked = bool(request and request.state in ("Suspended", "Rejected"))
            yield Judgement(use, running, blocked, request.approval if request else None, revoked)
        ledger.close()
        self._check_trusted_teams()

    def _declared(self, subscription: m.AnySubscription) -> Use[S] | None:
        draft, spec = self.draft, cast(S, subscription.spec)
        zone = draft.zone(subscription, "spec.zone", spec.zone)
        requestor = teams.application_of(draft, subscription, "spec.requestor", requestor_of(spec))
        if not zone or not requestor:
            return None
        use = Use(subscription, spec, requestor, zone)
        what = f"the subscription of {requestor.client_id} to {resource_of(spec)}"
        unique = draft.claim(_key(use), subscription, self.resource_path, what, "keep one for each application")
        invalid = draft.refuse(subscription, at_home(zone, requestor)) or draft.refuse(subscription, self.faults(use))
        return use if unique and not invalid else None

    def _judge(self, use: Use[S], ledger: Ledger) -> tuple[Blocked | None, AccessRequest | None]:
        if absence := self.absence(use):
            return absence, None
        offer = self.offers[resource_of(use.spec)]
        if blocked := _invisible(offer, use.zone) or self.obstacle(use, offer):
            return blocked, None
        request = ledger.request(use.subscription, use.spec, use.requestor, offer)
        return _undecided(request), request

    def _approved_version(self, use: Use[S], ledger: Ledger, taken: set[object]) -> Use[S] | None:
        """What runs while changed terms wait: the recorded spec, if it still passes every check."""
        grant = ledger.last_grant(use.subscription, use.requestor)
        if not grant or not grant.requestor or (grant.terms, grant.requestor) == (terms_of(use.spec), use.requestor):
            return None
        spec, zone = self._with_secrets(cast(S, grant.decision.spec), use), self.draft.zones.get(grant.terms.zone)
        if not spec or not zone or not self.draft.together(zone.name, use.zone.name):
            return None
        earlier = Use(use.subscription, spec, grant.requestor, zone)
        if _key(earlier) != _key(use) and _key(earlier) in taken:
            return None
        # Only a callback can stay in a zone that its application has left, since it needs no client there.
        callback, team = grant.terms.callback, use.requestor.spec.team
        if (not callback and any(at_home(zone, grant.requestor))) or any(self.faults(earlier)):
            return None
        if callback and not self.draft.territory.may_call_back(team, callback, terms_of(use.spec).callback):
            return None
        blocked, request = self._judge(earlier, ledger)
        if request:
            self.draft.requests.append(request)
        taken.add(_key(earlier))
        return None if blocked else earlier

    def _with_secrets(self, recorded: S, use: Use[S]) -> S | None:
        """The provider writes the record, and must not pick the secrets that it is sent. So the declared ones count."""
        if not isinstance(recorded, m.ApiSubscriptionSpec):
            return recorded
        old, new = recorded.m2m, use.spec.m2m
        if not old or not (old.client or old.basic):
            return recorded
        if not new or not self._same_provider(recorded, use.spec):
            return None
        security = m.ConsumeRouteSecurity.model_construct(m2m=new.but(scopes=old.scopes))
        return recorded.but(security=security)

    def _same_provider(self, recorded: S, declared: S) -> bool:
        old, new = (self.offers.get(resource_of(spec)) for spec in (recorded, declared))
        return bool(old and new and old.provider.spec.team == new.provider.spec.team)

    def _tell_provider(self, use: Use[S], blocked: Blocked) -> None:
        """Of another repository's subscription that waits here."""
        offer, one = self.offers.get(resource_of(use.spec)), use.subscription
        if offer and one.remote and not offer.exposure.remote:
            self.draft.problems.append(one.warning(blocked.path, f"{blocked.reason}: {blocked.message}", blocked.fix))

    def _check_trusted_teams(self) -> None:
        known = {application.spec.team.casefold() for application in self.draft.manifests.of(m.Application)}
        for exposure, _, _ in self.offers.values():
            for index, team in enumerate(exposure.spec.approval.trusted_teams):
                if team.casefold() not in known:
                    path = f"spec.approval.trustedTeams[{index}]"
                    self.draft.warn(exposure, path, f"no Application belongs to team {team!r}", "correct or remove it")


def _key(use: Use[Any]) -> object:
    organization = use.spec.organization if type(use.spec) is m.ApiSubscriptionSpec else None
    return "subscription", resource_of(use.spec), organization, use.requestor.client_id


def _invisible(offer: Offer, zone: ResolvedZone) -> Blocked | None:
    if is_visible(offer, zone):
        return None
    message = f"the exposure's visibility {offer.exposure.spec.visibility} excludes zone {zone.name}"
    wider = "World" if zone.origin.spec.visibility == "World" else "Enterprise"
    return Blocked("AccessDenied", "spec.zone", message, f"ask team {offer.provider.spec.team} for visibility {wider}")


def _undecided(request: AccessRequest) -> Blocked | None:
    if request.state == "Granted":
        return None
    team, command = request.provider.spec.team, f"zonemesh approve DIR {request.subscription.name}"
    match request.state:
        case "Pending":
            return Blocked("ApprovalPending", "spec", f"it waits for team {team}", f"ask that team to run {command}")
        case "Semigranted":
            message = f"it waits for a second person of team {team}"
            return Blocked("ApprovalPending", "spec", message, f"ask one to run {command}")
        case "Rejected":
            return Blocked("AccessDenied", "spec", f"team {team} rejected it", f"only that team can run {command}")
    return Blocked("AccessDenied", "spec", f"team {team} suspended it", f"only that team can run {command} --resume")
