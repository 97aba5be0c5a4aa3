"""`preview`, `up` and `destroy` on all stacks of an environment, in order and in parallel."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, Literal

from zonemesh.deploy.engine import Engine
from zonemesh.deploy.environment import Stacks
from zonemesh.deploy.preparation import check_owner
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired import refusals
from zonemesh.desired.order import BODY
from zonemesh.desired.stack_plan import StackPlan, peers_of
from zonemesh.desired.stacks import Stack
from zonemesh.errors import Failure

PARALLEL = max(4, os.cpu_count() or 1)
"""More than one for each core, since a run also waits for its servers and for Kong to settle."""


@dataclass
class Outcome:
    """How one stack stands in this command."""

    result: Literal["waiting", "running", "done", "failed"] = "waiting"
    runs: int = 0
    seconds: float = 0
    changes: Counter[str] = field(default_factory=Counter)
    error: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What the plugins found on the servers."""
    steps: list[Mapping[str, Any]] = field(default_factory=list)
    """Of a preview."""


@dataclass
class Runs:
    stacks: Stacks
    chosen: list[Stack]
    refresh: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    secrets_provider: str | None = None
    on_change: Callable[[str], None] = lambda stack: None

    def __post_init__(self) -> None:
        self.outcomes = {stack.name: Outcome() for stack in self.chosen}
        self._held_back: dict[str, set[str]] = {}
        """By stack, the subscriptions that waited in its last run."""

    def check(self) -> None:
        """Refuses what would harm the environment as a whole, before any stack runs."""
        confirmed = {**os.environ, **self.env}.get(refusals.CONFIRM) == self.stacks.environment
        for plan in self._due():
            if not plan.state.is_of_own_program:
                refusals.check_realm(plan)
                check_owner(self.stacks.workspace.cli, plan.estate, plan.stack, plan.state)
                if not confirmed and (removal := refusals.removal(plan)):
                    raise Failure(f"{removal}. If you mean it, add --confirm-removal")

    def preview(self) -> None:
        """A preview writes nothing, so a stack that does not exist shows what the manifests want of it."""

        def preview(engine: Engine) -> None:
            self.outcomes[engine.stack].steps = engine.preview(self.refresh)

        existing = []
        for plan in self._due():
            name, outcome = plan.stack.name, self.outcomes[plan.stack.name]
            if not plan.state.is_of_own_program and (removal := refusals.removal(plan)):
                outcome.notes.append(f"{removal}: `up` needs --confirm-removal")
            if self.stacks.reader.state(name):
                existing.append(plan.stack)
                continue
            outcome.notes.append(f"Stack {name} does not exist yet, so no server was read for it.")
            for order in plan.orders:
                new = {"server": order.server, BODY: order.body}
                outcome.steps.append({"stack": name, "op": "create", "type": order.type, "old": {}, "new": new})
            self._end(name)
        self._each(existing, preview)

    def up(self) -> None:
        running: dict[Future[None], StackPlan] = {}
        with ThreadPoolExecutor(PARALLEL) as pool:
            # All are made first: to tell that one is missing, a program would read the others while they are written.
            list(pool.map(self._create, [plan.stack.name for plan in self._due()]))
            while (due := self._due()) or running:
                for plan in self._next(due, list(running.values()))[: PARALLEL - len(running)]:
                    self._held_back[plan.stack.name] = {one.id for one in plan.waiting}
                    running[self._start(pool, plan.stack, lambda engine: engine.up(self.refresh))] = plan
                for finished in wait(running, return_when=FIRST_COMPLETED).done:
                    self._finish(running.pop(finished).stack, finished)

    def destroy(self) -> None:
        held = [stack for stack in self.chosen if (state := self.stacks.reader.state(stack.name)) and state.resources]
        # Backends go first, so that Horizon stops delivering before the routes that it uses are gone.
        backends = [stack for stack in held if self.stacks.estate.topology.backends.keys() & stack.zones]
        self._each(backends, Engine.destroy)
        self._each([stack for stack in held if stack not in backends], Engine.destroy)
        for stack in (stack for stack in self.chosen if stack not in held):
            self._end(stack.name)

    def notes(self) -> list[str]:
        return [
            note for outcome in self.outcomes.values() for note in dict.fromkeys([*outcome.notes, *outcome.warnings])
        ]

    def raise_failures(self, *more: str) -> None:
        if errors := [*(f"{name}: {one.error}" for name, one in self.outcomes.items() if one.error), *more]:
            raise Failure("\n".join(errors))

    def _due(self) -> list[StackPlan]:
        """Each stack runs once, and again when a peer has come to serve a subscription that it held back.

        One that cannot be read fails, and holds up no other.
        """
        due = []
        for stack in self.chosen:
            outcome = self.outcomes[stack.name]
            if outcome.result == "waiting" or (outcome.result != "running" and self._held_back.get(stack.name)):
                try:
                    plan = self.stacks.plan(stack)
                    outcome.notes = list(plan.notes())
                    if not outcome.runs or self._held_back[stack.name] > {one.id for one in plan.waiting}:
                        due.append(plan)
                except Failure as failure:
                    self._end(stack.name, str(failure))
        return due

    def _next(self, due: list[StackPlan], active: list[StackPlan]) -> list[StackPlan]:
        """Receivers before senders. Where they need each other, those go first that hold back no subscription."""
        unfinished = {zone for plan in (*active, *due) if not plan.stack.is_root for zone in plan.stack.zones}

        def subscribers(plan: StackPlan) -> set[str]:
            return unfinished if plan.stack.is_root else unfinished & {one.zone for one in plan.waiting}

        def receivers(plan: StackPlan) -> set[str]:
            contracts = {zone: self.stacks.contract(zone) for zone in unfinished}
            return {zone for sender in plan.stack.zones for zone in plan.serving.unready_receivers(sender, contracts)}

        free = [plan for plan in due if not subscribers(plan)]
        ready = [plan for plan in free if not receivers(plan)]
        return list(_apart(ready if ready or active else free or [p for p in due if not p.stack.is_root], active))

    def _create(self, name: str) -> None:
        try:
            if self.stacks.reader.state(name) is None:
                self.stacks.workspace.cli.create(name, self.secrets_provider)
        except Failure as failure:
            self._end(name, str(failure))

    def _each(self, stacks: list[Stack], action: Callable[[Engine], None]) -> None:
        with ThreadPoolExecutor(PARALLEL) as pool:
            for stack, future in [(stack, self._start(pool, stack, action)) for stack in stacks]:
                self._finish(stack, future)

    def _start(self, pool: ThreadPoolExecutor, stack: Stack, action: Callable[[Engine], None]) -> Future[None]:
        outcome, workspace = self.outcomes[stack.name], self.stacks.workspace
        outcome.result = "running"
        outcome.runs += 1
        self.on_change(stack.name)

        def run() -> None:
            started = time.monotonic()
            try:
                action(Engine(workspace, stack.name, self.env, outcome.changes, outcome.warnings))
            finally:
                outcome.seconds += time.monotonic() - started

        return pool.submit(run)

    def _finish(self, stack: Stack, future: Future[None]) -> None:
        try:
            future.result()
            self._end(stack.name)
        except Failure as failure:
            self._end(stack.name, str(failure))
        self.stacks.reader.outdate(stack.name)

    def _end(self, name: str, error: str = "") -> None:
        self.outcomes[name].result, self.outcomes[name].error = "failed" if error else "done", error
        self.on_change(name)


def _apart(plans: Iterable[StackPlan], active: list[StackPlan]) -> Iterable[StackPlan]:
    """No stack runs beside one that it reads: on a file backend, a state cannot be read while it is being written."""

    def reads(one: StackPlan, other: StackPlan) -> bool:
        return not set(peers_of(one.estate, one.stack, one.state)).isdisjoint(other.stack.zones)

    for plan in plans:
        if not any(reads(plan, other) or reads(other, plan) for other in active):
            active.append(plan)
            yield plan


def deploy(workspace: Workspace, env: Mapping[str, str] = frozendict()) -> None:
    """A whole `zonemesh up --yes`, for other commands."""
    stacks = Stacks(workspace)
    runs = Runs(stacks, stacks.chosen(), env=env)
    runs.check()
    runs.up()
    runs.raise_failures()
