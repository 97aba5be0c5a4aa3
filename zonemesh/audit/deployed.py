"""What is really deployed of each declared object."""

from collections.abc import Mapping

from zonemesh.audit.drift import Drift
from zonemesh.deploy.environment import Stacks
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired.items import source_of
from zonemesh.desired.stacks import stack_of
from zonemesh.entities import Estate
from zonemesh.errors import Failure


def deployed(workspace: Workspace, estate: Estate) -> Mapping[int, str] | None:
    """By `id` of the estate's manifests. It says yes only where the servers were read. None without the stacks."""
    try:
        drift = Drift(Stacks(workspace, decrypt=True))
    except Failure:
        return None
    doubts = {one.stack: "unknown; a server cannot be read" for one in drift.watched if one.failure}
    doubts |= {one.stack: "unknown; see `zonemesh drift`" for one in drift.watched if one.steps}
    doubts |= {stack: f"unknown; {stack} has changes to deploy" for stack, some in drift.pending.items() if some}
    unmade = {one.source for some in drift.pending.values() for one in some if one.step == "to be created"}
    open_in = {stack for stack, some in drift.pending.items() if any(one.withdraws for one in some)}
    backends = {id(one.origin): one.backend for one in estate.topology.subscriptions}
    deployed_stacks, found = {one.stack for one in drift.watched}, {}
    for status in estate.topology.statuses:
        stack = stack_of(estate, backends.get(id(status.origin), status.zone)).name
        if status.origin.remote:
            continue
        if not status.ready and open_in:
            found[id(status.origin)] = f"not yet in force: deploy {', '.join(sorted(open_in))}"
        elif not status.ready or source_of(status.origin) in unmade or not deployed_stacks:
            found[id(status.origin)] = "no"
        else:
            found[id(status.origin)] = doubts.get(stack, "yes")
    return found
