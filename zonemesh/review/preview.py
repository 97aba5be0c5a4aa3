"""The report of `plan`, from the steps of Pulumi's real preview."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from zonemesh import manifests as m
from zonemesh.desired.items import properties_of
from zonemesh.desired.names import RECONCILED, SECRETS
from zonemesh.desired.order import Order, secrets_in
from zonemesh.entities import Encoded, Estate
from zonemesh.review import concerns, graph
from zonemesh.review.changes import Change, Key, Op, inventory
from zonemesh.review.report import Report
from zonemesh.review.words import quoted

type PulumiStep = Mapping[str, Any]

_OPS: Mapping[str, Op] = {
    "create": "create",
    "import": "create",
    "update": "change",
    "replace": "change",
    "delete": "remove",
}
_KEYS = {
    "consumers": ("username",),
    "acls": ("consumer", "group"),
    "targets": ("upstream", "target"),
    "plugins": ("service", "consumer", "name"),
}


def report(steps: Iterable[PulumiStep], estate: Estate, notes: Sequence[str] = (), *, complete: bool = True) -> Report:
    """A step has `stack`, `op`, `type`, `name`, the changed `paths`, and the inputs `old` and `new`."""
    steps = [step for step in steps if step["op"] in _OPS]
    before: dict[Key, Any] = {}
    after: dict[Key, Any] = {}
    kept = (step for step in steps if (step["type"], step["op"]) == (SECRETS, "update"))
    others, renewed = [], {path: how for step in kept for path, how in _renewed(step)}
    for step in steps:
        old, new = dict(_held(step["type"], step["old"], {})), dict(_held(step["type"], step["new"], renewed))
        before, after = before | old, after | ({} if step["op"] == "delete" else new)
        if step["type"] not in RECONCILED or (step["op"] == "update" and old == new):
            others.append((_OPS[step["op"]], step["type"], step["name"]))
    origins = {key: origin for key, (_, origin) in inventory(estate).items()}
    differing = (key for key in sorted(before.keys() | after.keys()) if before.get(key) != after.get(key))
    changes = [Change(key, before.get(key), after.get(key), origins.get(key)) for key in differing]
    rotations = (concerns.Concern("secret", f"{quoted(path)} {how}") for path, how in renewed.items())
    found = [*concerns.of_entities(changes, estate), *rotations, *concerns.blocked(None, estate)]
    stacks, environment = sorted({step["stack"] for step in steps}), estate.topology.environment
    picture = graph.mesh(estate)
    return Report(
        "Preview", environment, stacks, changes, found, picture, others=sorted(others), notes=notes, complete=complete
    )


def _renewed(step: PulumiStep) -> Iterator[tuple[str, str]]:
    old, new = step["old"]["holds"], step["new"]["holds"]
    for path in sorted(old.keys() & new.keys()):
        if set(new[path].split("; ")[1:]) - set(old[path].split("; ")):
            yield path, "rotates"
        elif new[path].startswith("given") and any(f'"{path}"' in one and "given" in one for one in step["paths"]):
            yield path, "gets another value"


def _held(token: str, inputs: PulumiStep, renewed: Mapping[str, str]) -> Iterator[tuple[Key, Any]]:
    """The entities in a reconciled resource's inputs, under the keys that `plan` gives them."""
    if token not in RECONCILED or not inputs:
        return
    order = Order.of(token, inputs).with_singles()
    zone = order.server["zone"]
    for item, body in order.items.items():
        noun, _, name = item.partition(" ")
        if noun in ("realm", "client"):
            secret = next(map(renewed.get, secrets_in(body)), None)
            yield Key(zone, "", f"{noun}s", name), body | {"secret": secret}
        elif noun == "subscription" and item not in order.waiting:
            yield Key(zone, "", "subscriptions", body["subscription"]["subscriptionId"]), properties_of(body)
        for kind, entities in body.items() if noun in ("route", "consumer") else ():
            for entity in entities:
                key = "/".join(entity.get(field) or "" for field in _KEYS.get(kind, ("name",)))
                yield Key(zone, order.server["gateway"], kind, key), _opened(entity)


def _opened(value: Any) -> Any:
    match value:
        case [None, str()]:
            return m.MASK
        case [None, str(header), content]:
            return Encoded(header, _opened(content))
        case list():
            return [_opened(member) for member in value]
        case dict():
            return {key: _opened(member) for key, member in value.items()}
    return value
