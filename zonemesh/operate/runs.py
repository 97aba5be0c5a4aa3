"""`preview`, `up` and `destroy` on all stacks of an environment: in order, in parallel, and only where needed."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from zonemesh.errors import Failure
from zonemesh.operate import guards
from zonemesh.operate.engine import Engine
from zonemesh.operate.fleet import Fleet
from zonemesh.operate.revision import is_current
from zonemesh.operate.stacks import Stack
from zonemesh.operate.update import destroy, update
from zonemesh.operate.work import Work

PARALLEL = max(4, os.cpu_count() or 1)
"""More than one for each core, since a run also waits for its servers and for Kong to settle."""


@dataclass
class Outcome:
    """How one stack stands in this command."""

    result: Literal["skipped", "waiting", "running", "done", "failed"] = "skipped"
    runs: int = 0
    seconds: float = 0
    changes: Counter[str] = field(default_factory=Counter)
    error: str = ""
    notes: list[str] = field(default_factory=list)
    steps: list[Mapping[str, Any]] = field(default_factory=list)
    """Of a preview."""


@dataclass
class Runs:
    fleet: Fleet
    stacks: list[Stack]
    everything: bool = False
    """Also run the stacks that are current."""
    refresh: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    secrets_provider: str | None = None
    on_change: Callable[[str], None] = lambda stack: None
    outcomes: dict[str, Outcome] = field(init=False)

    def __post_init__(self) -> None:
        self.outcomes = {stack.name: Outcome() for stack in self.stacks}
        self._ran: dict[str, str] = {}

    def due(self) -> list[Work]:
        """The stacks that need a run now. One that cannot be read fails, and holds up no other."""
        due = []
        for stack in self.stacks:
            outcome = self.outcomes[stack.name]
            if outcome.result in ("running", "failed") or (outcome.runs and not self.fleet.peers):
                continue
            try:
                work = self.fleet.work(stack)
                outcome.notes = list(work.notes())
                if self._is_due(work):
                    due.append(work)
                elif outcome.result == "waiting":
                    outcome.result = "done" if outcome.runs else "skipped"
            except Failure as failure:
                self._end(stack.name, str(failure))
        return due

    def check(self) -> list[Work]:
        """The due stacks. Refuses what would harm the environment as a whole, before any of them runs."""
        due = self.due()
        for work in due:
            guards.check_realm(work.estate, work.state)
            guards.check_owner(self.fleet.project, work.estate, work.stack, work.state)
        if {**os.environ, **self.env}.get(guards.CONFIRM) != self.fleet.environment:
            for work in due:
                if removal := guards.removal(work):
                    raise Failure(f"{removal}. If you mean it, add --confirm-removal")
        return due

    def preview(self) -> None:
        def preview(engine: Engine) -> None:
            self.outcomes[engine.stack].steps = engine.preview(self.refresh)

        due = self.due()
        for work in due:
            if removal := guards.removal(work):
                self.outcomes[work.stack.name].notes.append(f"{removal}: `up` needs --confirm-removal")
        self._each([work.stack for work in due], preview)

    def up(self) -> None:
        running: dict[Future[None], Stack] = {}
        with ThreadPoolExecutor(PARALLEL) as pool:
            while (due := self.due()) or running:
                for work in due:
                    self.outcomes[work.stack.name].result = "waiting"
                for work in self._next(due, running.values())[: PARALLEL - len(running)]:
                    self._ran[work.stack.name] = work.revision("")
                    running[self._start(pool, work.stack, self._updater(work))] = work.stack
                for finished in wait(running, return_when=FIRST_COMPLETED).done:
                    self._finish(running.pop(finished), finished)

    def destroy(self) -> None:
        def remove(engine: Engine) -> None:
            stack = next(stack for stack in self.stacks if stack.name == engine.stack)
            destroy(engine, self.fleet.estate, stack, engine.state())

        held = [stack for stack in self.stacks if (state := self.fleet.state(stack.name)) and state.resources]
        # Backends go first, so that Horizon stops delivering before the routes that it uses are gone.
        backends = [stack for stack in held if any(zone in self.fleet.estate.topology.backends for zone in stack.zones)]
        self._each(backends, remove)
        self._each([stack for stack in held if stack not in backends], remove)

    def notes(self) -> list[str]:
        return [note for outcome in self.outcomes.values() for note in outcome.notes]

    def raise_failures(self) -> None:
        if errors := [f"{name}: {outcome.error}" for name, outcome in self.outcomes.items() if outcome.error]:
            raise Failure("\n".join(errors))

    def _is_due(self, work: Work) -> bool:
        if work.stack.name in self._ran:
            return self._ran[work.stack.name] != work.revision("") and not is_current(work, self.fleet.secrets(work))
        return self.everything or self.refresh or not is_current(work, self.fleet.secrets(work))

    def _next(self, due: list[Work], running: Iterable[Stack]) -> list[Work]:
        """Receivers before senders. Where they need each other, those go first that hold back no subscription."""
        active = list(running)
        unfinished = {s.zones[0] for s in (*active, *(work.stack for work in due)) if not s.is_root}

        def subscribers(work: Work) -> set[str]:
            return unfinished if work.stack.is_root else unfinished & {s.zone for s in work.waiting.values()}

        def receivers(work: Work) -> set[str]:
            contracts = {zone: self.fleet.contract(zone) for zone in unfinished}
            return {zone for sender in work.stack.zones for zone in work.mesh.unready_receivers(sender, contracts)}

        free = [work for work in due if not subscribers(work)]
        ready = [work for work in free if not receivers(work)]
        return ready if ready or active else free or [work for work in due if not work.stack.is_root]

    def _updater(self, work: Work) -> Callable[[Engine], None]:
        refresh = self.refresh and not self.outcomes[work.stack.name].runs
        return lambda engine: update(engine, work, self.fleet.secrets(work), refresh)

    def _each(self, stacks: list[Stack], action: Callable[[Engine], None]) -> None:
        with ThreadPoolExecutor(PARALLEL) as pool:
            for stack, future in [(stack, self._start(pool, stack, action)) for stack in stacks]:
                self._finish(stack, future)

    def _start(self, pool: ThreadPoolExecutor, stack: Stack, action: Callable[[Engine], None]) -> Future[None]:
        outcome = self.outcomes[stack.name]
        outcome.result = "running"
        outcome.runs += 1
        self.on_change(stack.name)
        engine = Engine(self.fleet.project, self.fleet.folder, stack.name, self.env, outcome.changes)
        missing = self.fleet.state(stack.name) is None

        def run() -> None:
            started = time.monotonic()
            try:
                if missing:
                    engine.create(self.secrets_provider)
                action(engine)
            finally:
                outcome.seconds += time.monotonic() - started

        return pool.submit(run)

    def _finish(self, stack: Stack, future: Future[None]) -> None:
        try:
            future.result()
            self._end(stack.name)
        except Failure as failure:
            self._end(stack.name, str(failure))
        self.fleet.reader.outdate(stack.name)

    def _end(self, name: str, error: str = "") -> None:
        self.outcomes[name].result, self.outcomes[name].error = "failed" if error else "done", error
        self.on_change(name)


def deploy(folder: Path, *, everything: bool = False, refresh: bool = False, env: Mapping[str, str] = {}) -> None:
    """A whole `zonemesh up --yes`, for other commands."""
    fleet = Fleet(folder)
    runs = Runs(fleet, fleet.stacks(), everything, refresh, env)
    runs.check()
    runs.up()
    runs.raise_failures()
