"""Updates or destroys one stack, without checkpoints where that pays and is safe.

The engine rewrites the whole state around each step, so n steps cost n². Kong and Horizon writes are idempotent and
tagged, so those servers can be the journal instead: the stack is marked dirty first, and a dirty stack is refreshed,
deployed and swept by tag before it is trusted again. Keycloak's writes and new secrets always get checkpoints.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

from zonemesh.entities import Entity, Estate, as_json
from zonemesh.errors import Failure
from zonemesh.operate.engine import FOUNDATION, RECOVERY, UNRECORDED, Engine
from zonemesh.operate.revision import is_dirty, is_untouched, marked, needs_recovery
from zonemesh.operate.stacks import Stack
from zonemesh.operate.state import State, name_of
from zonemesh.operate.work import Work
from zonemesh.providers import horizon
from zonemesh.providers.kong_mapping import KINDS, PARENTS, properties_of
from zonemesh.providers.resource import Values
from zonemesh.topology import Subscription

WORTHWHILE = 10_000
"""Steps times resources: from about here, checkpoints cost more than the extra work of doing without."""


def update(engine: Engine, work: Work, secrets: str | None, refresh: bool) -> None:
    state, recovering = work.state, needs_recovery(work.state)
    if recovering:
        from zonemesh.operate.sweep import sweep

        _mark(engine)
        engine.refresh()
        sweep(engine.folder, work.estate, work.stack, departed=True)
    elif refresh:
        engine.refresh()

    tokens = {*KINDS, horizon.SUBSCRIPTION}
    held = {(r["type"], name_of(r)): r["inputs"] for r in state.resources if r["type"] in tokens}
    idempotent = work.estate.manifests.settings.kong_plugin != "official"
    unrecorded = idempotent and _steps(work, held) * max(len(work.tagged), len(state.resources)) > WORTHWHILE
    if unrecorded and not held:
        engine.up(FOUNDATION)
    elif unrecorded and not refresh and _only_entities_change(work, secrets):
        _mark(engine)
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


def _steps(work: Work, held: Mapping[tuple[str, str], Values]) -> int:
    """About how many Kong entities and subscriptions the run writes or deletes. IDs and secrets are not compared."""
    changed = (
        any(type(old := held[key].get(name)) is type(new) and old != new for name, new in _inputs(one).items())
        for key, one in work.tagged.items()
        if key in held
    )
    return len(work.tagged.keys() ^ held.keys()) + sum(changed)


def _inputs(one: Entity | Subscription) -> Values:
    if isinstance(one, Subscription):
        return horizon.properties_of(one.payload)
    return properties_of(one.kind, {key: value for key, value in as_json(one.body, str).items() if key not in PARENTS})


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
