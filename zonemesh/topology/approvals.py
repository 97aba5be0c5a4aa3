"""What a provider's decisions amount to, for APIs and events alike.

A decision follows the application and the API or event type that it was about, whatever the subscription is called.
So a renamed subscription keeps its grant, and a re-created one its suspension.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import merge
from itertools import groupby
from typing import NamedTuple

from zonemesh import manifests as m
from zonemesh.manifests.parties import requestor_of, resource_of
from zonemesh.topology.draft import Draft, label
from zonemesh.topology.values import AccessRequest, ResolvedZone, State

LIFETIME = timedelta(days=360)
_LIFTS = {"Suspend": "Resume", "Deny": "Allow"}
About = tuple[str, str | None]
"""An event type or a base path, and the client ID that uses it."""


class Offer(NamedTuple):
    """An exposure that can be subscribed to."""

    exposure: m.AnyExposure
    provider: m.Application
    zone: ResolvedZone


class AgreedTerms(NamedTuple):
    """With the requestor, what a decision binds. All else in a subscription may change without a new one."""

    resource: str
    zone: str
    scopes: tuple[str, ...]
    delivery: str | None = None
    callback: str | None = None


def terms_of(spec: m.SubscriptionSpec) -> AgreedTerms:
    if isinstance(spec, m.EventSubscriptionSpec):
        scopes, delivery = tuple(sorted(spec.scopes)), spec.delivery
        return AgreedTerms(spec.event_type, spec.zone.name, scopes, delivery.type, delivery.callback)
    return AgreedTerms(spec.api_base_path, spec.zone.name, tuple(sorted(set(spec.m2m.scopes))) if spec.m2m else ())


@dataclass(frozen=True, slots=True, eq=False)
class Ruling:
    """A decision by someone who may make it."""

    approval: m.Approval
    index: int
    decision: m.Decision
    terms: AgreedTerms
    offer: Offer
    client_id: str | None
    requestor: m.Application | None
    """None once that application is gone."""

    @property
    def person(self) -> str:
        return self.decision.email.strip().casefold()

    @property
    def about(self) -> About:
        return self.terms.resource, self.client_id


@dataclass(slots=True)
class Standing:
    """Where the decisions on one application's use of one resource have led."""

    granted: Ruling | None = None
    last_granted: Ruling | None = None
    """Stays when the grant is revoked."""
    awaiting_second: Ruling | None = None
    denied: frozenset[AgreedTerms] = frozenset()


class Ledger:
    """The decisions on one kind of subscription."""

    def __init__(self, draft: Draft, kind: str, offers: Mapping[str, Offer], now: datetime) -> None:
        self._draft, self._offers, self._now = draft, offers, now
        self._approvals = [one for one in draft.manifests.of(m.Approval) if one.spec.subscription.kind == kind]
        self._by_use: dict[About, list[Ruling]] = defaultdict(list)
        self._by_name: dict[str, list[Ruling]] = defaultdict(list)
        self._used: set[int] = set()
        for approval in self._approvals:
            for entry in self._entries(approval):
                self._by_use[entry.about].append(entry)
                self._by_name[approval.spec.subscription.name].append(entry)
        self._bars: dict[str, list[Ruling]] = defaultdict(list)
        """By resource, the suspensions and denials that hold."""
        for entries in self._by_use.values():
            if any(entry.decision.action in _LIFTS for entry in entries):
                self._note_bars(_in_order(entries))

    def _note_bars(self, history: list[Ruling]) -> None:
        about, offer, requestor = history[0].about, history[0].offer, history[0].requestor
        config = offer.exposure.spec.approval
        for action, lift in _LIFTS.items():
            needs_two = lift == "Resume" and bool(requestor and self._needs_two(offer, requestor))
            if not (bar := _bars(history, about, action, lift, needs_two).get(about)):
                continue
            if bar.client_id:
                self._bars[bar.terms.resource].append(bar)
            elif config.strategy == "Auto" or config.trusted_teams:
                message = "its application is gone, and may be back under another name"
                fix = "add clientId: <team>--<application>, so that the decision holds for that team"
                self._draft.error(bar.approval, f"spec.decisions[{bar.index}]", message, fix)

    def _entries(self, approval: m.Approval) -> Iterator[Ruling]:
        draft, named = self._draft, approval.spec.subscription
        subscription = draft.manifests.find(m.KINDS[named.kind], named)
        for index, decision in enumerate(approval.spec.decisions):
            terms, path = terms_of(decision.spec), f"spec.decisions[{index}]"
            if not (offer := self._offers.get(terms.resource)):
                continue
            team = offer.provider.spec.team
            message = f"only the provider of {terms.resource} decides, which is team {team}"
            if approval.remote != offer.exposure.remote:
                fix = f"ask for it in the repository of zone {offer.zone.name}"
                draft.warn(approval, path, f"has no effect: {message}", fix)
                self._used.add(id(approval))
            elif approval.team not in (None, team):
                # A former provider's decisions must not keep the next one from exposing.
                fix = f"remove it, and ask that team to run zonemesh approve, into teams/{team}/"
                self._used.add(id(approval))
                if self._is_for_itself(approval, decision):
                    draft.error(approval, path, message, fix)
                else:
                    draft.warn(approval, path, f"has no effect: {message}", fix)
            else:
                namesakes = draft.manifests.named(m.Application, requestor_of(decision.spec).name)
                if client_id := decision.client_id:
                    requestor = next((one for one in namesakes if one.client_id == client_id), None)
                elif requestor := draft.manifests.find(m.Application, requestor_of(decision.spec), subscription):
                    client_id = requestor.client_id
                elif len(namesakes) > 1 and not requestor_of(decision.spec).namespace:
                    fix = f"add clientId: {' or '.join(one.client_id for one in namesakes)}"
                    draft.error(approval, path, "several teams have an application of that name", fix)
                yield Ruling(approval, index, decision, terms, offer, client_id, requestor)

    def _is_for_itself(self, approval: m.Approval, decision: m.Decision) -> bool:
        namesakes = self._draft.manifests.named(m.Application, requestor_of(decision.spec).name)
        return any(one.spec.team == approval.team and decision.client_id in (None, one.client_id) for one in namesakes)

    def _history(self, subscription: m.AnySubscription, requestor: m.Application, resource: str) -> list[Ruling]:
        """The decisions on this use, and those on what this subscription was before it was edited."""
        entries = self._by_use.get((resource, requestor.client_id), [])
        team, namespace = requestor.spec.team, subscription.metadata.namespace
        earlier = [
            entry
            for entry in self._by_name.get(subscription.name, ())
            if entry.about != (resource, requestor.client_id)
            and (not namespace or entry.approval.spec.subscription.namespace in (None, namespace))
            and _is_of(entry, team)
        ]
        self._used.update(id(entry.approval) for entry in (*entries, *earlier))
        return _in_order([*entries, *earlier])

    def _is_automatic(self, offer: Offer, requestor: m.Application) -> bool:
        config, team = offer.exposure.spec.approval, requestor.spec.team.casefold()
        if config.strategy == "Auto" or any(team == trusted.casefold() for trusted in config.trusted_teams):
            return True
        # Another repository names its teams itself, so it cannot pass for the provider's own.
        together = self._draft.together(offer.zone.name, requestor.spec.zone.name)
        return together and requestor.spec.team == offer.provider.spec.team

    def _has_lost_trust(self, resource: str, requestor: m.Application) -> bool:
        """A suspension or a denial holds for its whole team, or another name would get round it."""
        client_id = requestor.client_id
        return any(
            _is_of(bar, requestor.spec.team)
            and (not bar.requestor if bar.decision.spares is None else client_id not in bar.decision.spares)
            and all(own.decision.action != "Resume" for own in self._by_use.get((resource, client_id), ()))
            for bar in self._bars.get(resource, ())
            if bar.client_id != client_id
        )

    def _needs_two(self, offer: Offer, requestor: m.Application) -> bool:
        return offer.exposure.spec.approval.strategy == "FourEyes" and not self._is_automatic(offer, requestor)

    def _standing(self, resource: str, offer: Offer, requestor: m.Application) -> Standing:
        """Team `a` with application `b--c` has the client ID of team `a--b` with `c`, but none of its grants."""
        entries = self._by_use.get((resource, requestor.client_id), [])
        entries = [entry for entry in entries if requestor_of(entry.decision.spec).name == requestor.name]
        return _fold(_in_order(entries), self._needs_two(offer, requestor))

    def request(
        self, subscription: m.AnySubscription, spec: m.SubscriptionSpec, requestor: m.Application, offer: Offer
    ) -> AccessRequest:
        resource, automatic = resource_of(spec), self._is_automatic(offer, requestor)
        history = _by_team_of(offer, self._history(subscription, requestor, resource))
        state: State = "Granted" if automatic and not self._has_lost_trust(resource, requestor) else "Pending"
        if history:
            terms, standing = terms_of(spec), self._standing(resource, offer, requestor)
            about = resource, requestor.client_id
            if _bars(history, about, "Suspend", "Resume", self._needs_two(offer, requestor)):
                state = "Suspended"
            elif standing.granted and standing.granted.terms == terms:
                state = "Granted"
                if not automatic:
                    self._doubt(standing.granted, requestor)
            elif terms in standing.denied or (automatic and _bars(history, about, "Deny", "Allow")):
                state = "Rejected"
            elif standing.awaiting_second and standing.awaiting_second.terms == terms:
                state = "Semigranted"
        approval = history[-1].approval if history else None
        return AccessRequest(subscription, spec, requestor, offer.exposure, offer.provider, state, approval)

    def last_grant(self, subscription: m.AnySubscription, requestor: m.Application) -> Ruling | None:
        """The version of a subscription that was approved last, unless that was revoked.

        Any team can write that it once approved this subscription, so its present provider's word comes first.
        """
        history = self._history(subscription, requestor, resource := resource_of(subscription.spec))
        if offer := self._offers.get(resource):
            history = _by_team_of(offer, history) or history
        uses = {entry.about: entry for entry in history}.values()
        standings = [self._standing(use.terms.resource, use.offer, use.requestor) for use in uses if use.requestor]
        grants = [(one.last_granted.decision.timestamp, one.granted) for one in standings if one.last_granted]
        return max(reversed(grants), key=lambda grant: grant[0])[1] if grants else None

    def _doubt(self, grant: Ruling, requestor: m.Application) -> None:
        path, given = f"spec.decisions[{grant.index}]", grant.decision.timestamp
        if self._now - given > LIFETIME:
            message = f"this approval expired on {given + LIFETIME:%Y-%m-%d}, and the subscription keeps running"
            self._draft.warn(grant.approval, f"{path}.timestamp", message, "renew or deny it with zonemesh approve")
        if grant.person == _address(requestor) != _address(grant.offer.provider):
            message = f"this is the address of the requesting team, in {label(requestor)}"
            self._draft.warn(grant.approval, f"{path}.email", message, "let the provider's team decide")

    def close(self) -> None:
        """Report on the Approvals. One that bars a subscription from coming back still has an effect."""
        for approval in self._approvals:
            if id(approval) not in self._used and approval.spec.decisions[-1].action in ("Allow", "Resume"):
                message = "has no effect, since no subscription to an exposure fits its decisions"
                self._draft.warn(approval, "spec.subscription", message, "remove it")
            self._draft.report(approval, None, {})


def _by_team_of(offer: Offer, entries: list[Ruling]) -> list[Ruling]:
    return [entry for entry in entries if entry.offer.provider.spec.team == offer.provider.spec.team]


def _address(application: m.Application) -> str:
    return (application.spec.team_email or "").casefold()


def _is_of(entry: Ruling, team: str) -> bool:
    """Once an application is gone, a decision without a client ID may have been about any team's."""
    if entry.requestor:
        return entry.requestor.spec.team == team
    return entry.client_id in (None, f"{team}--{requestor_of(entry.decision.spec).name}")


def _in_order(entries: list[Ruling]) -> list[Ruling]:
    """As listed within one Approval, and by time between several."""
    if len(entries) < 2:
        return entries
    ordered = sorted(entries, key=lambda one: (one.approval.name, one.approval.metadata.namespace or "", one.index))
    lists = [list(group) for _, group in groupby(ordered, key=lambda one: id(one.approval))]
    return list(merge(*lists, key=lambda one: one.decision.timestamp))


def _fold(entries: Iterable[Ruling], needs_two: bool) -> Standing:
    standing = Standing()
    for entry in entries:
        agreeing = [one for one in (standing.awaiting_second, standing.granted) if one and one.terms == entry.terms]
        if entry.decision.action == "Allow":
            standing.denied -= {entry.terms}
            standing.awaiting_second = entry
            if not needs_two or any(one.person != entry.person for one in agreeing):
                standing.granted = standing.last_granted = entry
                standing.awaiting_second = None
        elif entry.decision.action == "Deny":
            standing.denied |= {entry.terms}
            standing.awaiting_second = None
            if standing.granted in agreeing:
                standing.granted = None
    return standing


def _bars(history: Iterable[Ruling], about: About, bar: str, lift: str, needs_two: bool = False) -> dict[About, Ruling]:
    """The decisions `bar` that still hold. Where two must agree, whoever made it cannot also lift it.

    A lift counts only for what it is about, or a subscription could take the name of one that was let back in.
    """
    bars: dict[About, Ruling] = {}
    for entry in history:
        if entry.decision.action == bar:
            bars[entry.about] = entry
        elif entry.decision.action == lift:
            bars = {
                barred: by
                for barred, by in bars.items()
                if entry.about not in (barred, about) or (needs_two and entry.person == by.person)
            }
    return bars
