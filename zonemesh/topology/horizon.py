"""An event subscription in the words of Horizon's configuration API."""

from collections.abc import Sequence
from hashlib import sha1
from typing import Any

from zonemesh import manifests as m

_DELIVERY = {"Callback": "callback", "ServerSentEvent": "server_sent_event"}
_PAYLOAD = {"Data": "data", "DataRef": "data_ref"}
_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%&#+ "}


def subscription_id(environment: str, event_type: str, client_id: str) -> str:
    return sha1(f"{environment}--{event_type}--{client_id}".encode(), usedforsecurity=False).hexdigest()


def callback_url(ingress: str, callback: str) -> str:
    """Only what would end or alter the parameter is escaped, so that ordinary URLs stay readable.

    Jumper cuts a closing slash off its target, and then adds what follows the route's path. So that brings it back.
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
    schema: str | None,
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
        publisherTrigger=_publisher_trigger(scope_triggers(exposure, spec.scopes)),
        jsonSchema=schema,
    )
    if delivery.redeliveries_per_second is not None:
        subscription["redeliveriesPerSecond"] = delivery.redeliveries_per_second
    if spec.trigger:
        subscription["trigger"] = _trigger(spec.trigger)
    return {
        "apiVersion": "subscriber.horizon.telekom.de/v1",
        "kind": "Subscription",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"environment": environment, "subscription": subscription},
    }


def scope_triggers(exposure: m.EventExposureSpec, requested: Sequence[str]) -> list[m.Trigger]:
    """In the exposure's order."""
    wanted = set(requested)
    return [scope.trigger for scope in exposure.scopes if scope.name in wanted]


def narrow_each_other(triggers: Sequence[m.Trigger]) -> bool:
    """Whether the merged trigger lets less through than one of its parts."""
    alone = [_publisher_trigger([trigger]) for trigger in triggers]
    return any(len({key in one for one in alone}) > 1 for key in ("responseFilter", "advancedSelectionFilter"))


def _filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _trigger(trigger: m.Trigger) -> dict[str, Any]:
    response, selection = trigger.response_filter, trigger.selection_filter
    return _filled(
        responseFilter=response and list(response.paths),
        responseFilterMode=response and response.mode.upper(),
        selectionFilter=selection and dict(sorted(selection.attributes.items())),
        advancedSelectionFilter=selection and selection.expression,
    )


def _publisher_trigger(triggers: list[m.Trigger]) -> dict[str, Any]:
    responses = [trigger.response_filter for trigger in triggers if trigger.response_filter]
    selections = [_expression(trigger.selection_filter) for trigger in triggers if trigger.selection_filter]
    return _filled(
        responseFilter=list(dict.fromkeys(path for response in responses for path in response.paths)),
        responseFilterMode=responses and responses[-1].mode.upper(),
        advancedSelectionFilter=_combined("or", [selection for selection in selections if selection]),
    )


def _expression(selection: m.SelectionFilter) -> dict[str, Any] | None:
    equalities = [{"eq": {"field": field, "value": value}} for field, value in sorted(selection.attributes.items())]
    return selection.expression or _combined("and", equalities)


def _combined(operator: str, parts: list[dict[str, Any]]) -> dict[str, Any] | None:
    return {operator: parts} if len(parts) > 1 else next(iter(parts), None)
