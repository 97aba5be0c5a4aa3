"""An event subscription in the words of Horizon's configuration API."""

from hashlib import sha1
from typing import Any

from zonemesh import manifests as m
from zonemesh.topology.triggers import Topic

_DELIVERY = {"Callback": "callback", "ServerSentEvent": "server_sent_event"}
_PAYLOAD = {"Data": "data", "DataRef": "data_ref"}
_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%&#+ "}


def subscription_id(environment: str, event_type: str, client_id: str) -> str:
    return sha1(f"{environment}--{event_type}--{client_id}".encode(), usedforsecurity=False).hexdigest()


def callback_url(ingress: str, callback: str) -> str:
    """Only what would end or alter the parameter is escaped, so that ordinary URLs stay readable.

    Jumper cuts a closing slash off its target and appends what follows the route's path, so the slash goes there.
    """
    slash = "/" if callback.endswith("/") and callback.count("/") > len("///") else ""
    return f"{ingress}{slash}?callback={callback.translate(_ESCAPES)}"


def payload(
    environment: str,
    spec: m.EventSubscriptionSpec,
    subscriber_id: str,
    exposure: m.EventExposureSpec,
    publisher_id: str,
    ingress: str | None,
    topic: Topic,
) -> dict[str, Any]:
    name, delivery = subscription_id(environment, spec.event_type, subscriber_id), spec.delivery
    subscription = _filled(
        subscriptionId=name,
        subscriberId=subscriber_id,
        publisherId=publisher_id,
        additionalPublisherIds=list(exposure.additional_publisher_ids),
        type=spec.event_type,
        deliveryType=_DELIVERY[delivery.type],
        payloadType=_PAYLOAD[delivery.payload],
        callback=ingress and delivery.callback and callback_url(ingress, delivery.callback),
        appliedScopes=list(spec.scopes),
        eventRetentionTime=delivery.event_retention_time,
        circuitBreakerOptOut=delivery.circuit_breaker_opt_out,
        enforceGetHttpRequestMethodForHealthCheck=delivery.enforce_get_http_request_method_for_health_check,
        retryableStatusCodes=list(delivery.retryable_status_codes),
        jsonSchema=topic.schema_text,
    )
    if delivery.redeliveries_per_second is not None:
        subscription["redeliveriesPerSecond"] = delivery.redeliveries_per_second
    return {
        "apiVersion": "subscriber.horizon.telekom.de/v1",
        "kind": "Subscription",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"environment": environment, "subscription": subscription | topic.sent(spec)},
    }


def _filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
