"""Whether a stack's state can be trusted, and whether it is what the last complete run left."""

from datetime import UTC, datetime
from typing import Any

from zonemesh.operate.names import REVISION
from zonemesh.operate.state import REFERENCE, ROOT, Resource, State
from zonemesh.operate.work import Work


def is_dirty(state: State) -> bool:
    """A run without checkpoints began and did not end: the servers may hold what the state does not."""
    return bool(state.outputs.get("dirty"))


def needs_recovery(state: State) -> bool:
    return is_dirty(state) or bool(state.pending)


def marked(state: State, *, dirty: bool) -> State:
    outputs = {key: value for key, value in state.outputs.items() if key != "dirty"} | (
        {"dirty": True} if dirty else {}
    )
    return state.holding([{**r, "outputs": outputs} if r["type"] == ROOT else r for r in state.resources])


def is_untouched(state: State) -> bool:
    """The state is as the last complete run left it: no failed run or refresh has changed it since."""
    last = state.outputs.get("deployed")
    if not last or needs_recovery(state) or last["resources"] != len(_written(state)):
        return False
    finished = datetime.fromisoformat(last["at"])
    return all(datetime.fromisoformat(r["modified"]) <= finished for r in _written(state) if "modified" in r)


def is_current(work: Work, secrets: str | None) -> bool:
    """The last run deployed exactly this."""
    # A run with --target publishes its outputs as if it were complete, but leaves this resource alone.
    marker = work.state.get(REVISION, work.stack.name)
    if secrets is None or not marker or not is_untouched(work.state):
        return False
    deployed = marker["inputs"]["resources"], work.state.outputs["deployed"]["revision"]
    return deployed == (work.resources, work.revision(secrets))


def record(work: Work, secrets: str | None, resources: int) -> dict[str, Any]:
    """The output `deployed` of a run that has just finished."""
    if is_current(work, secrets or ""):
        return dict(work.state.outputs["deployed"])
    return {
        "revision": work.revision(secrets or ""),
        "foundation": work.foundation,
        "secrets": secrets or "",
        "resources": resources,
        "at": datetime.now(UTC).isoformat(),
    }


def _written(state: State) -> list[Resource]:
    return [r for r in state.resources if r.get("parent") and r["type"] != REFERENCE]
