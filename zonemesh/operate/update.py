"""Updates or destroys one stack, without checkpoints where that pays and is safe.

The engine rewrites the whole state around each step, so n steps cost n². Kong and Horizon writes are idempotent and
tagged, so those servers can be the journal instead: the stack is marked dirty first, and a dirty stack is refreshed,
deployed and swept by tag before it is trusted again. Keycloak's writes and new secrets always get checkpoints, in a run
of their own where that pays.
"""

from datetime import UTC, datetime

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.operate import tagged
from zonemesh.operate.engine import FOUNDATION, RECOVERY, UNRECORDED, Engine
from zonemesh.operate.revision import is_dirty, is_untouched, marked, needs_recovery
from zonemesh.operate.stacks import Stack
from zonemesh.operate.state import State
from zonemesh.operate.work import Work

WORTHWHILE = 10_000
"""Steps times resources: from about here, checkpoints cost more than the extra work of doing without."""
STEPS_PER_RUN = 16
"""A further run over a stack's resources costs as much as so many steps with checkpoints."""


def update(engine: Engine, work: Work, secrets: str | None, refresh: bool) -> None:
    recovering = needs_recovery(work.state)
    if recovering:
        from zonemesh.operate.sweep import sweep

        _mark(engine)
        engine.refresh()
        sweep(engine.folder, work.estate, work.stack, departed=True)
    elif refresh:
        engine.refresh()

    state = engine.state() if recovering or refresh else work.state
    idempotent = work.estate.manifests.settings.kong_plugin != "official"
    steps = tagged.steps(work, state) if idempotent else 0
    saved = steps * max(steps, len(state.resources))
    unrecorded = True
    if saved > WORTHWHILE and not refresh and _only_entities_change(work, secrets):
        _mark(engine)
    elif saved > WORTHWHILE + STEPS_PER_RUN * len(state.resources) and tagged.servers_stay(work, state):
        engine.up(FOUNDATION)
    else:
        unrecorded = False

    if recovering:
        engine.up(RECOVERY, checkpoints=not unrecorded)
        sweep(engine.folder, work.estate, work.stack)
        engine.write(State({**marked(engine.state(), dirty=False).deployment, "pending_operations": []}))
    elif unrecorded:
        _up_unrecorded(engine)
    else:
        engine.up()


def destroy(engine: Engine, estate: Estate, stack: Stack, state: State) -> None:
    if needs_recovery(state):
        from zonemesh.operate.sweep import sweep

        _mark(engine)
        engine.refresh()
        sweep(engine.folder, estate, stack, destroying=True)
    unrecorded = len(state.resources) ** 2 > WORTHWHILE
    if unrecorded:
        _mark(engine)
    engine.destroy(checkpoints=not unrecorded)


def _only_entities_change(work: Work, secrets: str | None) -> bool:
    last = work.state.outputs.get("deployed", {})
    return is_untouched(work.state) and (last["foundation"], last["secrets"]) == (work.foundation, secrets)


def _up_unrecorded(engine: Engine) -> None:
    began = datetime.now(UTC)
    try:
        engine.up(UNRECORDED, checkpoints=False)
    except Failure:
        state = engine.state()
        saved = datetime.fromisoformat(state.deployment["manifest"]["time"])
        if saved > began:  # it failed in good order and saved all that it did
            engine.write(marked(state, dirty=False))
        raise


def _mark(engine: Engine) -> None:
    if not is_dirty(state := engine.state()):
        engine.write(marked(state, dirty=True))
