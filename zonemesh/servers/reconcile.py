"""A reconciler reads its server, lists the steps that bring it in line with an order, and carries them out."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from zonemesh.desired.order import Order, Record, secrets_in, title_of
from zonemesh.errors import Failure

ADOPT = "ZONEMESH_ADOPT"
WITHDRAWING = 0
"""The first stage, which takes access away."""
_THREADS = 8
_TOLD = 10
_EMPTY: tuple[Any, ...] = (None, [], {})


@dataclass(frozen=True)
class Step:
    """One way in which a server departs from an order, and the write that ends it."""

    item: str
    kind: str
    """In the singular: "route", "plugin", "realm"."""
    name: str
    change: Literal["changed", "removed", "added", "expired", "outranking"]
    """What happened to the thing, seen from the order. A plugin is `outranking` where it hides one of ours."""
    act: Callable[[], object] | None
    stage: int
    details: tuple[str, ...] = ()
    """A line for each field, without secrets."""
    foreign: str = ""
    """Why the thing is not ours to write, unless it is adopted."""

    def __str__(self) -> str:
        said = {"removed": "is missing", "added": "is not wanted", "expired": "has expired"}.get(self.change, "differs")
        return f"{self.kind} {self.name} {self.foreign or said}" + "".join(f"; {detail}" for detail in self.details)


class Unfinished(Failure):
    """Some items failed, and all others are done."""

    def __init__(self, order: Order, failures: Mapping[str, str]) -> None:
        self.failures = failures
        lines = [
            f"{item}" + (f" ({source})" if (source := order.sources.get(item)) else "") + f": {cause}"
            for item, cause in sorted(failures.items())
        ]
        super().__init__("\n".join(lines[:_TOLD]) + (f"\nand {len(lines) - _TOLD} more" if lines[_TOLD:] else ""))


class Reconciler:
    """`records` has None for a secret whose items are to stay as they are. `deployed` are the items that this order's
    resource has written to this server before, which stay ours even if someone removes their mark."""

    def __init__(self, order: Order, records: Mapping[str, Record | None], deployed: Collection[str] = ()) -> None:
        self.order, self.deployed, self.title = order, deployed, title_of(order.server)
        self.records = {path: record for path, record in records.items() if record}
        self._withheld = records.keys() - self.records.keys()

    def steps(self) -> list[Step]:
        """Reads the server. Raises Failure if it cannot, and never takes a bad answer for an empty one."""
        raise NotImplementedError

    def strays(self) -> list[Step]:
        """What others have added to our things. It lacks our mark, so only `drift --prune` removes it."""
        return []

    def apply(self, steps: Iterable[Step], *, adopting: bool = False) -> None:
        """Stage by stage, and in parallel within one. An item that fails gets no later step, and holds up no other."""
        ordered = list(steps)
        fix = "`zonemesh adopt DIR` takes it over"
        failures = {s.item: f"{s.kind} {s.name} in {self.title} {s.foreign}; {fix}" for s in ordered if s.foreign}
        if adopting:
            failures.clear()

        def attempt(step: Step) -> None:
            try:
                if step.act:
                    step.act()
            except Failure as failure:
                failures.setdefault(step.item, str(failure))

        with ThreadPoolExecutor(_THREADS) as pool:
            for stage in sorted({step.stage for step in ordered}):
                list(pool.map(attempt, [step for step in ordered if step.stage == stage and step.item not in failures]))
        if failures:
            raise Unfinished(self.order, failures)

    def lacking(self) -> tuple[set[str], list[Step]]:
        """The items that lack a secret, and a failing step for each that is not withheld on purpose."""
        items, steps = set(), []
        for item, body in self.order.items.items() if set(self.order.secrets) - self.records.keys() else ():
            for path in set(secrets_in(body)) - self.records.keys():
                items.add(item)
                if path not in self._withheld:
                    kind, _, name = item.partition(" ")
                    why = Failure(f"{path} has no value yet, since a Keycloak that may have one could not be asked")
                    steps.append(Step(item, kind, name, "changed", partial(fail, why), WITHDRAWING + 1))
        return items, steps


def is_adopting() -> bool:
    return os.environ.get(ADOPT) == "1"


def told(server: str, steps: Sequence[Step], strays: Sequence[Step] = ()) -> str:
    """What a server really holds. Names come from it, and must not steer the terminal."""
    fix = "was added by hand; `zonemesh drift DIR --fix --prune` removes it"
    lines = list(dict.fromkeys([*map(str, steps), *(f"{stray.kind} {stray.name} {fix}" for stray in strays)]))
    lines[_TOLD:] = [f"and {len(lines) - _TOLD} more"] if lines[_TOLD:] else []
    return "\n  ".join([f"in {server}:", *("".join(c if c.isprintable() else "?" for c in line) for line in lines)])


def fail(failure: Failure) -> None:
    """The act of a step that cannot be taken."""
    raise failure


class Difference(NamedTuple):
    path: str
    wanted: Any
    live: Any

    def __str__(self) -> str:
        """From the wanted value to the one that the server has."""
        if isinstance(self.wanted, list) and isinstance(self.live, list):
            sides = ("+", self.live, self.wanted), ("-", self.wanted, self.live)
            told = [f"{sign}{json.dumps(one)}" for sign, these, those in sides for one in these if one not in those]
            return f"{self.path}: {' '.join(told) or 'an entry is repeated'}"
        return f"{self.path}: {json.dumps(self.wanted)[:200]} -> {json.dumps(self.live)[:200]}"


def compared(path: str, wanted: Any, live: Any) -> Iterator[Difference]:
    """The order of a list means nothing, and neither does the way in which a field is empty."""
    if wanted == live or (wanted in _EMPTY and live in _EMPTY):
        return
    if isinstance(wanted, dict) and isinstance(live, dict):
        for key in sorted(wanted.keys() | live.keys()):
            if key in wanted or live[key]:  # A newer server has more keys, switched off.
                yield from compared(f"{path}.{key}", wanted.get(key), live.get(key))
    elif not (isinstance(wanted, list) and isinstance(live, list) and sorted(wanted, key=str) == sorted(live, key=str)):
        yield Difference(path, wanted, live)
