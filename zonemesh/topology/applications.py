"""The application domain: each Application's clients and consumers."""

lazy import re2

from zonemesh import manifests as m
from zonemesh.manifests.base import Faults
from zonemesh.topology.draft import Blocked, Draft
from zonemesh.topology.values import ResolvedZone


def derive(draft: Draft) -> None:
    failover_zones = [zone for zone in draft.zones.values() if zone.failover]
    for application in draft.manifests.of(m.Application):
        home, client_id = draft.zone(application, "spec.zone", application.spec.zone), application.client_id
        what = f"the client ID {client_id!r}"
        if home and draft.claim(("application", client_id), application, "metadata.name", what, "rename one"):
            _application(draft, application, home, failover_zones)


def _application(
    draft: Draft, application: m.Application, home: ResolvedZone, failover_zones: list[ResolvedZone]
) -> None:
    spec, client_id = application.spec, application.client_id
    others = [zone for zone in failover_zones if zone is not home] if spec.failover.enabled else []
    zones = [home, *(zone for zone in others if draft.together(zone.name, home.name))]
    draft.refuse(application, _external_ids(application, home))
    if len(zones) > 1 and spec.needs_client and not spec.public_key and not application.remote:
        draft.refuse(application, _shared_secret(draft, spec.secret))
    clients, consumers = [], []
    for zone in zones:
        name = f"{client_id}--{zone.name}"
        if spec.needs_client:
            draft.add_client(name, zone, draft.realm, client_id, spec.secret, application, "metadata.name")
            clients.append(draft.ref(name, zone.name))
        presets = [one for one in zone.presets if zone is home or one.is_for_failover]
        gateways = {preset.spec.gateway_ref: preset.gateway for preset in presets if spec.needs_consumer}
        for short, gateway in sorted(gateways.items()):
            draft.add_consumer(f"{name}--{short}", gateway, client_id, application, spec.security)
            consumers.append(draft.ref(f"{name}--{short}", zone.name))
    fields = {
        "clientId": client_id,
        "clientSecret": f"$<{spec.secret.path}>" if spec.needs_client and not spec.public_key else "NOT_NEEDED",
        "clients": clients,
        "consumers": consumers,
        "tokenUrl": ((spec.failover.enabled and home.failover) or home.api).links.token_url,
    }
    why = None
    if spec.failover.enabled and len(zones) == 1:
        message = f"it lives only in {home.name}, since no other zone of its repository has a failover preset"
        if others:
            message += f" and its secret cannot cross a ZoneReference to {others[0].name}"
        fix = "enable ConsumerFailover on another zone's API preset, or switch failover off"
        why = Blocked("PreconditionNotMet", "spec.failover.enabled", message, fix)
    draft.report(application, home.name, fields, application, why)


def _shared_secret(draft: Draft, secret: m.Secret) -> Faults:
    if draft.manifests.settings.layout == "perZone" and secret.form in ("empty", "rotate"):
        message = "with failover, several zones' stacks need this secret, and each would generate another"
        yield "spec.secret", message, "give a reference that each can resolve, such as $<env:NAME>"


def _external_ids(application: m.Application, zone: ResolvedZone) -> Faults:
    given = {external.scheme: (index, external.id) for index, external in enumerate(application.spec.external_ids)}
    for policy in zone.origin.spec.external_id_policies:
        index, value = given.get(policy.scheme, (0, None))
        if value is None and policy.required:
            yield "spec.externalIds", f"zone {zone.name} requires an ID of scheme {policy.scheme!r}", "add one"
        elif value is not None and not re2.search(policy.pattern, value):
            message = f"{value!r} does not match {policy.pattern!r}, the policy of zone {zone.name}"
            yield f"spec.externalIds[{index}].id", message, "correct the ID"
