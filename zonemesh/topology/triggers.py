"""The filters of each event subscription: its own, and those of the scopes that it asks for.

A faulty filter is an error for `validate`. A deployment leaves out only the subscriptions that would need it.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from zonemesh import manifests as m
from zonemesh.manifests.base import FieldFault
from zonemesh.topology.draft import Blocked, Draft
from zonemesh.topology.expressions import Node
from zonemesh.topology.filters import Filter, Told, told


class Topic:
    """The filters on one event type. Without an exposure, a subscriber's own can still be checked."""

    def __init__(self, draft: Draft, exposure: m.EventExposure | None = None, schema: str | None = None) -> None:
        self._draft, self._ours = draft, exposure and not exposure.remote
        self.schema_text, self._schema = schema, schema and json.loads(schema)
        self._scopes: dict[str, Filter] = {}
        """Those without a fault."""
        self._merged: dict[tuple[str, ...], Told] = {}
        for index, scope in enumerate(exposure.spec.scopes if exposure else ()):
            assert exposure
            one = Filter(scope.trigger, path := f"spec.scopes[{index}].trigger", self._schema)
            self._report(exposure, faults := [*told([one], path, as_scopes=True).faults, *one.misfits], one.doubts)
            if not faults:
                self._scopes[scope.name] = one

    def _report(self, one: m.Manifest, faults: Iterable[FieldFault], doubts: Iterable[FieldFault]) -> None:
        if not one.remote:
            self._draft.problems += [replace(one.error(*fault), confined=True) for fault in faults]
            self._draft.problems += [one.warning(*doubt) for doubt in doubts]

    def _of_scopes(self, spec: m.EventSubscriptionSpec) -> Told:
        if spec.scopes not in self._merged:
            filters = [one for name, one in self._scopes.items() if name in spec.scopes]
            merged = told(filters, "spec.scopes", as_scopes=True)
            self._merged[spec.scopes] = merged._replace(doubts=[*merged.doubts, *_side_effects(filters)])
        return self._merged[spec.scopes]

    def _own(self, trigger: m.Trigger) -> tuple[Filter, Told]:
        one = Filter(trigger, "spec.trigger", self._schema)
        return one, told([one], "spec.trigger", as_scopes=False)

    def check(self, subscription: m.EventSubscription) -> None:
        """A misfit with the provider's schema is no error, or a subscriber could keep it from being changed."""
        scopes = self._of_scopes(subscription.spec)
        self._report(subscription, scopes.faults if self._ours else (), scopes.doubts)
        if subscription.spec.trigger:
            one, own = self._own(subscription.spec.trigger)
            misfits = one.misfits if one.mode == "Include" else ()
            self._report(subscription, own.faults, [*one.doubts, *own.doubts, *misfits])

    def obstacle(self, spec: m.EventSubscriptionSpec) -> Blocked | None:
        for index, name in enumerate(spec.scopes):
            if name not in self._scopes:
                message, fix = f"the filter of scope {name!r} is faulty", "ask its provider to mend it"
                return Blocked("PreconditionNotMet", f"spec.scopes[{index}]", message, fix)
        faults = self._of_scopes(spec).faults
        if spec.trigger:
            one, own = self._own(spec.trigger)
            faults = [*faults, *own.faults, *(one.misfits if one.mode == "Exclude" else ())]
        for path, message, fix in faults:
            return Blocked("ValidationFailed", path, f"it is left out of Horizon: {message}", fix)
        return None

    def sent(self, spec: m.EventSubscriptionSpec) -> dict[str, Node]:
        """The fields of Horizon's subscription, if there is no obstacle."""
        fields = {"publisherTrigger": scopes} if (scopes := self._of_scopes(spec).trigger) else {}
        return fields | {"trigger": self._own(spec.trigger)[1].trigger} if spec.trigger else fields


def _side_effects(filters: list[Filter]) -> Iterator[FieldFault]:
    """Horizon takes one selection and one list of paths for all scopes together."""
    if len({(bool(one.paths), bool(one.forms)) for one in filters}) > 1:
        message = "beside a scope with a filter, one without it adds nothing, so the filter applies to all events"
        yield "spec.scopes", message, "request only the widest scope"
    keeping = [one for one in filters if one.forms and one.paths and one.mode == "Include"]
    if len({repr(one.forms) for one in keeping}) > 1 and len({frozenset(one.paths) for one in keeping}) > 1:
        yield "spec.scopes", "the events of each scope come with the fields of all of them", "request only one"
