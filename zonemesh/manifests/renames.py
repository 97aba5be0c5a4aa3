"""Teams and zones that Settings say were renamed: what others wrote under the former name keeps its meaning."""

from dataclasses import replace

from zonemesh.manifests.api import ApiExposure, Application
from zonemesh.manifests.base import Manifest, Model, ObjectRef
from zonemesh.manifests.event import EventExposure
from zonemesh.manifests.own import Approval, Decision, SettingsSpec


def follow_renames(objects: tuple[Manifest, ...], settings: SettingsSpec) -> tuple[Manifest, ...]:
    renames = _Renames(settings)
    return tuple(map(renames.manifest, objects)) if renames.teams or renames.zones else objects


def _with[M: Model](model: M, **changes: object) -> M:
    changes = {name: value for name, value in changes.items() if value != getattr(model, name)}
    return model.model_copy(update=changes) if changes else model


class _Renames:
    def __init__(self, settings: SettingsSpec) -> None:
        self.teams = {former: team.name for team in settings.teams for former in team.formerly}
        self.zones = {former: zone.name for zone in settings.zones for former in zone.formerly}
        self.first = {team.name: team.formerly[0] for team in settings.teams if team.formerly}

    def manifest(self, one: Manifest) -> Manifest:
        if one.remote:  # its own Settings have been applied
            return one
        if isinstance(one, Approval):
            return _with(one, spec=_with(one.spec, decisions=tuple(map(self.decision, one.spec.decisions))))
        if isinstance(one, Application) and (first := self.first.get(one.spec.team)):
            path = f"applications/{first}--{one.name}/clientSecret"
            return _with(one, spec=_with(one.spec, secret=replace(one.spec.secret, path=path)))
        if isinstance(one, ApiExposure | EventExposure):
            trusted = tuple(self.teams.get(team, team) for team in one.spec.approval.trusted_teams)
            one = _with(one, spec=_with(one.spec, approval=_with(one.spec.approval, trusted_teams=trusted)))
        if isinstance(one, EventExposure):
            publishers = tuple(map(self.client, one.spec.additional_publisher_ids))
            return _with(one, spec=_with(one.spec, additional_publisher_ids=publishers))
        if (
            isinstance(one, ApiExposure)
            and (limit := one.spec.traffic.rate_limit)
            and (each := limit.subscriber_rate_limit)
        ):
            overrides = tuple(
                _with(override, subscriber=self.client(override.subscriber)) for override in each.overrides
            )
            limit = _with(limit, subscriber_rate_limit=_with(each, overrides=overrides))
            return _with(one, spec=_with(one.spec, traffic=_with(one.spec.traffic, rate_limit=limit)))
        return one

    def decision(self, decision: Decision) -> Decision:
        zone = decision.spec.zone.name
        spec = _with(decision.spec, zone=ObjectRef(name=self.zones[zone])) if zone in self.zones else decision.spec
        spared = decision.spares and tuple(map(self.client, decision.spares))
        return _with(
            decision, spec=spec, client_id=decision.client_id and self.client(decision.client_id), spares=spared
        )

    def client(self, client_id: str) -> str:
        team, _, name = client_id.rpartition("--")
        return f"{self.teams[team]}--{name}" if team in self.teams else client_id
