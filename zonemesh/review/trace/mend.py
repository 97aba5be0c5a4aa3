"""From a gateway's refusal back to the line in the manifests that would mend it."""

import re
from functools import cached_property

from zonemesh import manifests as m
from zonemesh.errors import Problem
from zonemesh.review.trace.hops import Hop, Journey, Network
from zonemesh.topology import Status

_ZONE_PATH = re.compile(r"/horizon-([^/]+)/(callback|voyager)/v1")


class Mender:
    def __init__(self, network: Network) -> None:
        self._network, self._estate = network, network.estate
        self.configs = {config.spec.zone.name: config for config in self._estate.manifests.of(m.EventConfig)}

    @cached_property
    def exposures(self) -> dict[str, m.EventExposure]:
        return {exposure.spec.event_type: exposure for exposure in self._estate.manifests.of(m.EventExposure)}

    def backend_of(self, zone: str) -> str:
        proxy = self.configs[zone].spec.proxy
        return proxy.target_zone.name if proxy else zone

    def blocked(self, status: Status) -> Problem:
        """The topology reports at the blocked object, but a missing permission is mended in the sender's mesh."""
        one = status.origin
        if isinstance(one, m.EventSubscription) and "mesh" in status.message:
            source = self.exposures[one.spec.event_type].spec.zone.name
            for sender in (source, self.backend_of(source)):
                if problem := self._mesh(sender, one.spec.zone.name):
                    return problem
        warnings = self._estate.topology.warnings
        return next(w for w in warnings if w.subject is one and status.message in w.message)

    def refused(self, journey: Journey) -> Problem | None:
        assert journey.answer
        hop, check = journey.hops[-1], journey.answer.check
        zone, client = self._estate.topology.gateways[hop.gateway].zone, hop.verdict.claims.get("azp")
        if check == "address" and hop.verdict.consumer:
            consumer = self._network.origin_of(hop.gateway, "consumers", hop.verdict.consumer["username"])
            visitor = "jwt" in hop.verdict.plugins and not hop.verdict.consumer["username"].endswith(f"@{zone}")
            fix = "call the gateway of its own zone" if visitor else "allow the address"
            return consumer.error("spec.security.ipRestrictions", f"{client} may not call from there", fix)
        if check not in ("route", "issuer", "consumer", "acl"):
            return None
        if len(journey.hops) == 1 and (status := self._blocked_use(hop)):
            return self.blocked(status)
        if zone and (problem := self._of_events(journey, zone, check)):
            return problem
        if not hop.verdict.route:
            return None
        origin = self._network.origin_of(hop.gateway, "routes", hop.verdict.route["name"])
        if check == "consumer":
            if application := self._application(client):
                message = f"{client} has no consumer on gateway {hop.gateway}"
                if not application.spec.needs_consumer:
                    return application.error("spec.needsConsumer", message, "switch this on")
                return application.error("spec.zone", message, "call this zone's gateway")
            return origin.error(
                "spec", f"gateway {hop.gateway} has no consumer {client}", "declare an Application or a Consumer"
            )
        if check == "issuer":
            message = f"the route trusts only {', '.join(hop.verdict.plugins['jwt-keycloak']['allowed_iss'])}"
            if isinstance(origin, m.Route):
                return origin.error("spec.security.trustedIssuers", message, f"add {hop.verdict.claims['iss']}")
            if application := self._application(client):
                return application.error("spec.zone", message, "subscribe, and call the gateway of this zone")
            return origin.error("spec", message, "use a token of one of them")
        message = f"the route's ACL lacks {client}"
        if isinstance(origin, m.Route):
            return origin.error("spec.security.defaultConsumers", message, "add it here, or declare a ConsumeRoute")
        return origin.error("spec.apiBasePath", message, "give that application an ApiSubscription to this path")

    def _application(self, client: str | None) -> m.Application | None:
        return next((one for one in self._estate.manifests.of(m.Application) if one.client_id == client), None)

    def _blocked_use(self, hop: Hop) -> Status | None:
        """The caller's subscription to what it called, if that is held up."""
        for status in self._estate.topology.statuses:
            one = status.origin
            if not status.ready and isinstance(one, m.ApiSubscription | m.EventSubscription) and status.application:
                resource = one.spec.api_base_path if isinstance(one, m.ApiSubscription) else f"/{one.spec.event_type}"
                theirs = status.application.client_id == hop.verdict.claims.get("azp") or not hop.verdict.route
                if theirs and f"{resource.rstrip('/')}/" in f"{hop.call.path}/":
                    return status
        return None

    def _of_events(self, journey: Journey, zone: str, check: str) -> Problem | None:
        hop = journey.hops[-1]
        if not (config := self.configs.get(zone)):
            return None
        if check == "issuer" and len(journey.hops) > 1:
            sender = self._estate.topology.gateways[journey.hops[-2].gateway].zone
            return self._mesh(sender, zone) if sender in self.configs else None
        named = _ZONE_PATH.search(hop.call.path)
        if check == "route" and named and named[1] in self.configs:
            if named[2] == "callback" and config.spec.proxy:
                message = f"a proxy zone forwards no callbacks; Horizon sends them from {self.backend_of(zone)}"
                return config.error("spec.proxy.targetZone", message, "call that zone's gateway")
            if problem := self._mesh(zone, named[1]):
                return problem
        if check == "route" and (named[2] == "voyager" if named else "/horizon/voyager/v1" in hop.call.path):
            target = named[1] if named and named[1] in self.configs else zone
            backend = self.configs.get(self.backend_of(target), config)
            if backend.spec.local and not backend.spec.local.voyager_api_url:
                return backend.error("spec.local", f"zone {backend.spec.zone.name} has no Voyager", "set voyagerApiUrl")
        if check != "route" and named and named[2] == "callback":
            wanted, claims = config.spec.mesh.client.client_id, hop.verdict.claims
            message = (
                f"callbacks enter zone {zone} as its own client {wanted}, not as {claims['azp']} of {claims['iss']}"
            )
            return config.error("spec.mesh.client.clientId", message, "give Horizon this client, or change the ID")
        return None

    def _mesh(self, sender: str, receiver: str) -> Problem | None:
        config = self.configs[sender]
        if config.spec.mesh.full_mesh or receiver in (sender, *config.spec.mesh.zone_names):
            return None
        return config.error(
            "spec.mesh.zoneNames", f"the mesh of zone {sender} does not allow {receiver}", f"add {receiver}"
        )
