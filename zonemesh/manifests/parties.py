"""What the kinds for APIs and for events have in common: a resource, and an application that offers or uses it."""

from zonemesh.manifests.api import ApiExposure, ApiExposureSpec, ApiSubscription, ApiSubscriptionSpec
from zonemesh.manifests.base import Manifest, ObjectRef
from zonemesh.manifests.event import (
    EventExposure,
    EventExposureSpec,
    EventSubscription,
    EventSubscriptionSpec,
    EventTypeSpec,
)

AnyExposure = EventExposure | ApiExposure
AnySubscription = EventSubscription | ApiSubscription
SubscriptionSpec = EventSubscriptionSpec | ApiSubscriptionSpec


def resource_of(spec: SubscriptionSpec | EventExposureSpec | ApiExposureSpec | EventTypeSpec) -> str:
    """The event type or the base path. Only the latter has a slash, so the two never meet."""
    match spec:
        case EventSubscriptionSpec() | EventExposureSpec():
            return spec.event_type
        case ApiSubscriptionSpec() | ApiExposureSpec():
            return spec.api_base_path
    return spec.type


def requestor_of(spec: SubscriptionSpec) -> ObjectRef:
    return spec.requestor if isinstance(spec, EventSubscriptionSpec) else spec.requestor.application


def application_of(one: Manifest) -> ObjectRef | None:
    """The one for which an exposure or a subscription speaks."""
    if isinstance(one, AnySubscription):
        return requestor_of(one.spec)
    if isinstance(one, AnyExposure):
        return one.provider if isinstance(one, ApiExposure) else one.spec.provider
    return None
