"""What follows from a provider's OpenAPI document and from its deprecations."""

from collections.abc import Iterator, Sequence
from typing import cast

from zonemesh import manifests as m
from zonemesh.manifests.base import Faults
from zonemesh.manifests.parties import resource_of
from zonemesh.topology.approvals import Offer
from zonemesh.topology.draft import Blocked, Draft


def deprecations(manifests: m.Manifests) -> Iterator[tuple[m.Manifest, str]]:
    """Each deprecated exposure and each subscription to one, with the words for it."""
    exposures: list[m.AnyExposure] = [*manifests.of(m.ApiExposure), *manifests.of(m.EventExposure)]
    days = {resource_of(one.spec): one.spec.deprecated for one in exposures if one.spec.deprecated}
    for one in manifests.all if days else ():
        if isinstance(one, m.AnyExposure | m.AnySubscription) and (day := days.get(resource := resource_of(one.spec))):
            yield one, f"{resource} is deprecated" + ("" if day == "true" else f", and may end on {day}")


def derive(draft: Draft) -> None:
    for one, words in deprecations(draft.manifests):
        if isinstance(one, m.AnySubscription):
            path = "spec.apiBasePath" if isinstance(one, m.ApiSubscription) else "spec.eventType"
            draft.warn(one, path, words, "ask its provider what replaces it")
    for exposure in draft.manifests.of(m.ApiExposure):
        if m2m := exposure.spec.m2m:
            draft.refuse(exposure, _unknown_scopes(exposure.spec, () if m2m.external_idp else m2m.scopes))


def unknown_scope(spec: m.ApiSubscriptionSpec, offer: Offer) -> Blocked | None:
    """It only blocks, or a provider could make a subscriber's folder invalid."""
    scopes = spec.m2m.scopes if spec.m2m else ()
    faults = _unknown_scopes(cast(m.ApiExposureSpec, offer.exposure.spec), scopes)
    return next((Blocked("AccessDenied", *fault) for fault in faults), None)


def _unknown_scopes(exposure: m.ApiExposureSpec, scopes: Sequence[str]) -> Faults:
    for index, scope in enumerate(scopes):
        if exposure.described and scope not in (known := exposure.described.scopes):
            message = f"the OpenAPI document of {exposure.api_base_path} has no scope {scope!r}"
            fix = m.suggest(scope, known) if known else "remove it, or have it declared there"
            yield f"spec.security.m2m.scopes[{index}]", message, fix
