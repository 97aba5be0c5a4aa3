"""What would stop `up` from going from one revision to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence

from zonemesh.desired.refusals import LARGE, LARGE_SHARE
from zonemesh.desired.stacks import is_split, own_zones
from zonemesh.entities import Estate
from zonemesh.errors import Problem
from zonemesh.manifests import Secret
from zonemesh.review.changes import Change, Key, inventory
from zonemesh.review.concerns import Concern
from zonemesh.review.words import named, quoted
from zonemesh.topology.addresses import server_of

_COUNTED = ("routes", "consumers", "subscriptions")


def refusals(base: Estate, head: Estate) -> Iterator[Problem]:
    """Two environments on servers of their own may be compared: neither is a revision of the other."""
    old, new = base.manifests.environment, head.manifests.environment
    if old.name != new.name:
        if _kongs(base) & _kongs(head):
            message = f"cannot change from {old.name} to {new.name}, since that environment's stacks own its gateways"
            yield new.error("metadata.name", message, f"write {old.name!r}, or destroy that environment first")
        return
    if old.realm_name != new.realm_name and own_zones(base):
        message = f"cannot change from {old.realm_name} to {new.realm_name}: every zone would get a new, empty realm"
        yield new.error("spec.realmName", message, f"write {old.realm_name!r}")


def _kongs(estate: Estate) -> set[object]:
    return {server_of(gateway.spec.admin.url) for gateway in estate.topology.gateways.values()}


def steps(base: Estate, head: Estate, edits: Sequence[Change]) -> Iterator[str]:
    """What someone must do before the deployment."""
    if is_split(base) != is_split(head) and own_zones(base):
        yield "The layout changes, so `up` refuses until `zonemesh move DIR` has moved the state."
    if type(base.runtime) is not type(head.runtime):
        yield "The runtime changes, so `up` refuses every Kong that serves a protected route: destroy them first."
    for edit in edits:
        for path, _, _ in edit.fields:
            if isinstance(secret := edit.new.get(path), Secret) and secret.form == "rotate" and not secret.generated:
                command = quoted(f"zonemesh secrets rotate DIR {secret.path}")
                yield f"A server's password rotates, so `up` refuses until {command} has changed it."


def confirmations(base: Estate, head: Estate, changes: Sequence[Change]) -> Iterator[Concern]:
    """The removals that `up` wants confirmed: a zone, or a large share of what a stack holds."""
    if zones := sorted(set(own_zones(base)) - set(own_zones(head))):
        how = "`zonemesh destroy DIR --zone`" if is_split(base) else "`--confirm-removal`"
        yield Concern("removed", f"removing {named('zone', zones)} needs {how}", tuple(zones))

    def share(key: Key) -> tuple[str, str]:
        return key.zone if is_split(base) else "", key.kind

    gone = Counter(share(change.key) for change in changes if change.op == "remove" and change.key.kind in _COUNTED)
    totals = Counter(map(share, inventory(base)) if gone else ())
    for (zone, kind), number in sorted(gone.items()):
        explained = zone in zones or (zones and not is_split(base))
        if number >= max(LARGE, totals[zone, kind] * LARGE_SHARE) and not explained:
            stack = quoted(f"{base.topology.environment}.{zone}".rstrip("."))
            text = f"removing {number} of {totals[zone, kind]} {kind} of stack {stack} needs `--confirm-removal`"
            yield Concern("removed", text, (zone,) if zone else ())
