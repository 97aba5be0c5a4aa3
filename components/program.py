"""The Pulumi program: load, refuse, provision, export. The only module that knows which stack it runs in."""

import asyncio
import atexit
import gc
import json
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pulumi

from zonemesh import manifests as m
from zonemesh.deploy import peers, preparation
from zonemesh.deploy.workspace import HEEDS_ERRORS, MANIFESTS, Workspace
from zonemesh.desired import refusals
from zonemesh.desired.contract import contract_in
from zonemesh.desired.plans import Mesh
from zonemesh.desired.stack_plan import Prepared, StackPlan, peers_of
from zonemesh.desired.stacks import stack_named
from zonemesh.desired.state import REFERENCE, State, name_of
from zonemesh.desired.surroundings import SURROUNDINGS
from zonemesh.errors import Failure

from .environment import Environment, EnvironmentArgs
from .secrets import config

MAX_WARNINGS = 20


async def program() -> Mapping[str, Any]:
    """For `pulumi.run`: deploys `stacks/<env>` to the stack `<env>` or `<env>.<zone>`."""
    gc.disable()  # collection costs a quarter of the run and frees next to nothing
    atexit.register(gc.freeze)  # or Python's exit would collect after all
    try:
        prepared = await prepare(
            Path(os.environ.get(MANIFESTS) or Path("stacks", pulumi.get_stack().partition(".")[0]))
        )
        environment = Environment(prepared.mesh.estate.topology.environment, EnvironmentArgs(prepared))
    except Failure as failure:
        raise pulumi.RunError(str(failure)) from None
    deployed = await environment.ready.future()  # Pulumi publishes outputs even when a resource fails.
    if pulumi.runtime.is_dry_run():
        return prepared.stack.state.outputs
    outputs = prepared.stack.outputs() if deployed else prepared.stack.outputs_after_failure()
    if prepared.faults and not os.environ.get(HEEDS_ERRORS):
        for name, value in outputs.items():
            pulumi.export(name, value)
        raise pulumi.RunError("all else is deployed; until this is mended, only `zonemesh up` deletes whole resources")
    return outputs


async def prepare(source: Path | m.Manifests, stack_name: str | None = None) -> Prepared:
    """What the running stack should hold. Raises `Failure` for a run that must not go ahead."""
    workspace = Workspace(Path.cwd(), Path.cwd(), SURROUNDINGS.get(), pulumi.get_organization())
    if root := pulumi.runtime.get_root_resource():
        await root.urn.future()  # On a file backend, the state cannot be read while this is written to it.
    reading = asyncio.get_running_loop().run_in_executor(None, workspace.cli.state, pulumi.get_stack())
    declared = source if isinstance(source, m.Manifests) else m.load(source)
    state = await reading or State()

    theirs = await _outputs_of(workspace, state, set(peers.remote_stacks(declared).values()))
    remote = peers.remote_contracts(declared, state, theirs)
    mesh = Mesh.of(m.join(declared, remote) if remote else declared)
    stack = stack_named(mesh.estate, stack_name or pulumi.get_stack())
    preparation.check_owner(workspace.cli, mesh.estate, stack, state)

    environment = mesh.estate.topology.environment
    zones = set(peers_of(mesh.estate, stack, state)) - peers.left_out()
    ours = await _outputs_of(workspace, state, [f"{environment}.{zone}" for zone in zones])
    contracts = {zone: contract_in(ours.get(f"{environment}.{zone}", {}), zone) for zone in zones}
    work = StackPlan(mesh, stack, state, {**remote, **contracts})

    refusals.check_realm(work)
    if (removal := refusals.removal(work)) and os.environ.get(refusals.CONFIRM) != environment:
        fix = f"If you mean it, set {refusals.CONFIRM}={environment} or use `zonemesh up --confirm-removal`"
        if not pulumi.runtime.is_dry_run():
            raise Failure(f"{removal}. {fix}")
        pulumi.log.warn(f"`pulumi up` will refuse: {removal}. {fix}")  # A preview should show what is at stake.
    prepared = preparation.prepared(workspace, pulumi.get_stack(), work, config)
    _report(prepared)
    return replace(prepared, from_folder=isinstance(source, Path))


async def _outputs_of(workspace: Workspace, state: State, stacks: Collection[str]) -> dict[str, Mapping[str, Any]]:
    """The contracts that each stack exports. A stack that was never seen and does not exist is left out."""
    seen = {name_of(reference) for reference in state.of_type(REFERENCE)}
    # A reference to a missing stack ends the run. That is right only for a peer that we have read before.
    there = [name for name in sorted(stacks) if name in seen or await asyncio.to_thread(workspace.cli.exists, name)]
    references = {
        name: pulumi.StackReference(name, workspace.cli.reference_to(name, pulumi.get_project())) for name in there
    }
    texts = {name: json.dumps((await one.get_output_details("contracts")).value) for name, one in references.items()}
    return {name: {"contracts": json.loads(text, parse_float=_number)} for name, text in texts.items()}


def _number(text: str) -> float:
    """A reference gives 1 as 1.0."""
    return int(number) if (number := float(text)).is_integer() else number


def _report(prepared: Prepared) -> None:
    found = prepared.mesh.estate.warnings
    warnings = [str(warning).replace(" warning:", "", 1) for warning in found[:MAX_WARNINGS]]
    if more := len(found[MAX_WARNINGS:]):
        warnings.append(f"and {more} more; `zonemesh validate` lists them")
    lags = (lag.message for lag in prepared.mesh.estate.topology.lags)
    unsaid = [lag for lag in lags if not any(lag in warning for warning in warnings)]
    for warning in (*warnings, *unsaid, *prepared.stack.notes()):
        pulumi.log.warn(warning)
    for fault in prepared.faults:
        (pulumi.log.warn if pulumi.runtime.is_dry_run() else pulumi.log.error)(fault)
