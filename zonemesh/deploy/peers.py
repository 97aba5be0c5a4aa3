"""Where each peer's contract comes from. Nothing is ever removed because a peer is silent."""

import os
from collections.abc import Mapping
from typing import Any

from zonemesh import manifests as m
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired.contract import Contract, contract_in, opened
from zonemesh.desired.state import State

WITHOUT = "ZONEMESH_WITHOUT"


def left_out() -> set[str]:
    """The zones whose stacks the user has told us not to read."""
    return set(filter(None, os.environ.get(WITHOUT, "").split(",")))


def remote_stacks(declared: m.Manifests) -> dict[str, str]:
    return {r.name: r.spec.stack for r in declared.of(m.ZoneReference) if r.name not in left_out()}


def remote_contracts(
    declared: m.Manifests, state: State, outputs: Mapping[str, Mapping[str, Any]]
) -> dict[str, Contract]:
    """Each ZoneReference's contract from the `outputs` of its stack, else as this stack last knew it."""
    last_known = state.outputs.get("lastKnown", {})
    return {
        r.name: contract
        for r in declared.of(m.ZoneReference)
        if (contract := _opened_in(outputs.get(r.spec.stack, {}), r.name) or last_known.get(r.name))
    }


def live_contracts(workspace: Workspace) -> dict[str, Contract | None]:
    stacks = remote_stacks(m.load(workspace.folder))
    states = {zone: workspace.cli.state(name) or State() for zone, name in stacks.items()}
    return {zone: _opened_in(state.outputs, zone) for zone, state in states.items()}


def _opened_in(outputs: Mapping[str, Any], zone: str) -> Contract | None:
    contract = contract_in(outputs, zone)
    return opened(contract) if contract else None
