"""The Pulumi program: load, guard, provision, export. The only module that knows which stack it runs in."""

import asyncio
import atexit
import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pulumi

from zonemesh import manifests as m
from zonemesh.errors import Failure
from zonemesh.estate import derive
from zonemesh.operate import engine, guards, peers, revision
from zonemesh.operate.contract import Mesh, contract_in
from zonemesh.operate.names import REVISION
from zonemesh.operate.secrets import inputs_digest
from zonemesh.operate.stacks import stack_named
from zonemesh.operate.state import State
from zonemesh.operate.work import Work, peers_of

from .environment import Environment, EnvironmentArgs
from .peers import outputs_of

MAX_WARNINGS = 20


async def program() -> Mapping[str, Any]:
    """For `pulumi.run`: deploys `stacks/<env>` to the stack `<env>` or `<env>.<zone>`."""
    gc.disable()  # collection costs a quarter of the run and frees next to nothing
    atexit.register(gc.freeze)  # or Python's exit would collect after all
    pulumi.log.debug = lambda *_, **__: None  # the SDK makes several blocking calls of this for each resource
    folder = Path(os.environ.get(engine.MANIFESTS) or Path("stacks", pulumi.get_stack().partition(".")[0]))
    mode = os.environ.get(engine.MODE)
    resources: list[pulumi.Resource] = []
    with _as_message():
        work = await prepare(folder)
        secrets = inputs_digest(folder, work.estate, work.stack, work.secrets)
        Environment(
            work.estate.topology.environment,
            EnvironmentArgs(work, foundation_only=mode == engine.FOUNDATION),
            pulumi.ResourceOptions(transformations=[lambda args: resources.append(args.resource)]),
        )
    # Awaited here, since the SDK's own wait takes time that grows with the square of their number; and outputs
    # published only now never call something ready that has failed.
    if not all([await _is_deployed(resource) for resource in resources]):
        return work.state.outputs
    if mode == engine.FOUNDATION:
        return {**work.state.outputs, "dirty": True}
    marker = pulumi.ComponentResource(REVISION, work.stack.name, {"resources": work.resources})
    await marker.urn.future()
    deployed = revision.record(work, secrets, len(resources) + 1)
    return {**work.outputs(), "deployed": deployed, **({"dirty": True} if mode == engine.RECOVERY else {})}


async def prepare(source: Path | m.Manifests, stack_name: str | None = None) -> Work:
    """What the running stack should hold. Raises `Failure` for a run that must not go ahead."""
    project = Path.cwd()
    reading = asyncio.get_running_loop().run_in_executor(None, State.read, project, pulumi.get_stack())
    declared = source if isinstance(source, m.Manifests) else m.load(source)
    state = await reading
    if revision.is_dirty(state) and not os.environ.get(engine.MODE):
        _refuse("a run on this stack was cut short, so its state is incomplete. `zonemesh up DIR` mends it")

    theirs = await outputs_of(project, state, sorted(set(peers.remote_stacks(declared).values())))
    remote = peers.remote_contracts(declared, state, theirs)
    estate = derive(m.join(declared, remote) if remote else declared)
    stack = stack_named(estate, stack_name or pulumi.get_stack())
    guards.check_owner(project, estate, stack, state)

    environment = estate.topology.environment
    names = {zone: f"{environment}.{zone}" for zone in peers_of(estate, stack, state) if zone not in peers.left_out()}
    ours = await outputs_of(project, state, list(names.values()))
    contracts = {zone: contract_in(ours.get(name, {}), zone) for zone, name in names.items()}
    work = Work(estate, Mesh(estate), stack, state, {**remote, **contracts})

    if (removal := guards.removal(work)) and os.environ.get(guards.CONFIRM) != environment:
        _refuse(f"{removal}. If you mean it, set {guards.CONFIRM}={environment} or use `zonemesh up --confirm-removal`")
    _warn(work)
    return work


def _refuse(reason: str) -> None:
    """A preview changes nothing, and should show what is at stake."""
    if not pulumi.runtime.is_dry_run():
        raise Failure(reason)
    pulumi.log.warn(f"`pulumi up` will refuse: {reason}")


def _warn(work: Work) -> None:
    warnings = [str(warning).replace(" warning:", "", 1) for warning in work.estate.warnings[:MAX_WARNINGS]]
    if more := len(work.estate.warnings[MAX_WARNINGS:]):
        warnings.append(f"and {more} more; `zonemesh validate` lists them")
    for warning in (*warnings, *work.notes()):
        pulumi.log.warn(warning)


async def _is_deployed(resource: pulumi.Resource) -> bool:
    """False for one that `--target` skipped or that failed under `--continue-on-error`."""
    if isinstance(resource, pulumi.CustomResource):
        return await resource.id.is_known() or pulumi.runtime.is_dry_run()
    return bool(await resource.urn.future())


@contextmanager
def _as_message() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise pulumi.RunError(str(failure)) from None
