"""Teams and zones that Settings say were renamed: what others wrote under the former name keeps its meaning."""

from dataclasses import replace

from zonemesh.manifests.api import ApiExposure, ApiRateLimit, Application
from zonemesh.manifests.base import Manifest, ObjectRef
from zonemesh.manifests.event import EventExposure
from zonemesh.manifests.own import Approval, Decision, SettingsSpec


def follow_renames(objects: tuple[Manifest, ...], settings: SettingsSpec) -> tuple[Manifest, ...]:
    """An object that no rename touches stays the same object."""
    renames = _Renames(settings)
    if not renames.teams and not renames.zones:
        return objects
    return tuple(one if (renamed := renames.manifest(one)) == one else renamed for one in objects)


class _Renames:
    def __init__(self, settings: SettingsSpec) -> None:
        self.teams = {former: team.name for team in settings.teams for former in team.formerly}
        self.zones = {former: zone.name for zone in settings.zones for former in zone.formerly}
        self.first = {team.name: team.formerly[0] for team in settings.teams if team.formerly}

    def manifest(self, one: Manifest) -> Manifest:
        if one.remote:  # its own Settings have been applied
            return one
        if isinstance(one, Approval):
            return one.with_spec(decisions=tuple(map(self.decision, one.spec.decisions)))
        if isinstance(one, Application) and (first := self.first.get(one.spec.team)):
            return one.with_spec(secret=replace(one.spec.secret, path=f"applications/{first}--{one.name}/clientSecret"))
        if isinstance(one, ApiExposure | EventExposure):
            trusted = tuple(self.teams.get(team, team) for team in one.spec.approval.trusted_teams)
            one = one.with_spec(approval=one.spec.approval.but(trusted_teams=trusted))
        if isinstance(one, EventExposure):
            return one.with_spec(additional_publisher_ids=tuple(map(self.client, one.spec.additional_publisher_ids)))
        if isinstance(one, ApiExposure) and (limit := one.spec.traffic.rate_limit):
            return one.with_spec(traffic=one.spec.traffic.but(rate_limit=self.limit(limit)))
        return one

    def limit(self, limit: ApiRateLimit) -> ApiRateLimit:
        if not (each := limit.subscriber_rate_limit):
            return limit
        overrides = tuple(one.but(subscriber=self.client(one.subscriber)) for one in each.overrides)
        return limit.but(subscriber_rate_limit=each.but(overrides=overrides))

    def decision(self, decision: Decision) -> Decision:
        zone, client_id, spares = decision.spec.zone.name, decision.client_id, decision.spares
        return decision.but(
            spec=decision.spec.but(zone=ObjectRef(name=self.zones[zone])) if zone in self.zones else decision.spec,
            client_id=client_id and self.client(client_id),
            spares=spares and tuple(map(self.client, spares)),
        )

    def client(self, client_id: str) -> str:
        team, _, name = client_id.rpartition("--")
        return f"{self.teams[team]}--{name}" if team in self.teams else client_id
