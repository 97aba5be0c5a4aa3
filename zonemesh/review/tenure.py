"""What a change does to who holds what: moved and renamed applications, lost approvals, and new providers."""

from collections.abc import Iterator

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.manifests.parties import resource_of
from zonemesh.review.concerns import Concern
from zonemesh.review.words import quoted


def concerns(base: Estate, head: Estate) -> Iterator[Concern]:
    heirs, moved = {}, set()
    for old, new in _successors(base, head):
        heirs[old.client_id] = new.client_id
        if len({(one.client_id, one.spec.zone.name, one.spec.secret.path) for one in (old, new)}) > 1:
            moved.add(new.client_id)
            yield _moved(old, new, head.manifests.settings.layout == "perZone")
    shared = {*map(id, base.topology.requests)} & {*map(id, head.topology.requests)}
    before, after = ([one for one in each.topology.requests if id(one) not in shared] for each in (base, head))
    granted = (one for one in before if one.state == "Granted")
    providers = {(resource_of(one.spec), heirs.get(one.requestor.client_id)): one.provider for one in granted}
    for one in after:
        resource, client_id, team = resource_of(one.spec), one.requestor.client_id, one.provider.spec.team
        if not (former := providers.get((resource, client_id))):
            continue
        if former.spec.team != team and former.spec.secret.path != one.provider.spec.secret.path:
            text = f"{quoted(resource)} and its subscribers pass from team {quoted(former.spec.team)} to {quoted(team)}"
            yield Concern("destination", text)
        if one.state == "Pending" and (client_id in moved or former.spec.team != team):
            command = quoted(f"zonemesh approve DIR {one.subscription.name}")
            where = "in its own repository" if one.exposure.remote else "in this pull request"
            text = f"{quoted(client_id)} loses its approval for {quoted(resource)}"
            yield Concern("subscription", f"{text}; team {quoted(team)} can give it {where}, with {command}")
    yield from (Concern("subscription", quoted(lag.message), (lag.zone,)) for lag in head.topology.lags)


def _successors(base: Estate, head: Estate) -> Iterator[tuple[m.Application, m.Application]]:
    """An application goes on under its client ID, or else as a new one with its secret or its name."""
    before, after = ({one.client_id: one for one in estate.manifests.of(m.Application)} for estate in (base, head))
    new = [one for client_id, one in after.items() if client_id not in before]
    heirs = {one.name: one for one in new} | {one.spec.secret.path: one for one in new}
    for client_id, old in before.items():
        if heir := after.get(client_id) or heirs.get(old.spec.secret.path) or heirs.get(old.name):
            yield old, heir


def _moved(old: m.Application, new: m.Application, per_zone: bool) -> Concern:
    facts, secret, zones = [], new.spec.secret, (old.spec.zone.name, new.spec.zone.name)
    if old.client_id != new.client_id:
        facts.append(f"its client ID becomes {quoted(new.client_id)}, and its event subscriptions start afresh")
    if zones[0] != zones[1]:
        facts.append(f"it moves from zone {quoted(zones[0])} to {quoted(zones[1])}, and must use that zone's URLs")
    if secret.generated and new.spec.needs_client and not new.spec.public_key and not new.remote:
        if secret.form in ("reference", "clear"):
            facts.append("its secret is the one that its manifest gives")
        elif secret.path != old.spec.secret.path:
            facts.append("its secret is replaced, unless Settings list the team's old name under `formerly`")
        elif per_zone and zones[0] != zones[1]:
            facts.append("its secret is replaced, unless you first make it a reference that both stacks resolve")
        else:
            facts.append("its secret is kept")
    return Concern("secret", f"application {quoted(old.client_id)}: {'; '.join(facts)}", zones)
