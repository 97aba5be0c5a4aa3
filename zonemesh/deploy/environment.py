"""An environment's stacks, as the commands see them."""

import json
from collections.abc import Iterable

from zonemesh import manifests as m
from zonemesh.deploy import peers
from zonemesh.deploy.cli import Reader
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired import upgrade
from zonemesh.desired.contract import Contract, contract_in
from zonemesh.desired.pending import Pending, pending
from zonemesh.desired.plans import Mesh
from zonemesh.desired.stack_plan import StackPlan, peers_of
from zonemesh.desired.stacks import Stack, is_split, own_zones, stack_of, stacks_of
from zonemesh.desired.state import State
from zonemesh.errors import Failure


class Stacks:
    def __init__(self, workspace: Workspace, *, decrypt: bool = False) -> None:
        self.workspace, self.reader = workspace, Reader(workspace.cli, decrypt=decrypt)
        self._theirs = Reader(workspace.cli)
        self._meshes: dict[str, Mesh] = {}
        self._declared = m.load(workspace.folder)
        self.environment = self._declared.environment.name
        self.reader.start([self.environment])
        self.estate = self._mesh(self._remote_contracts(State())).estate

    @property
    def peers(self) -> set[str]:
        """The zones that other stacks can only know by their contract."""
        references = {reference.name for reference in self._declared.of(m.ZoneReference)}
        return references | set(own_zones(self.estate) if is_split(self.estate) else ())

    def chosen(self, zone: str | None = None) -> list[Stack]:
        """All that may be acted on, or one zone's."""
        if zone and zone not in own_zones(self.estate):
            raise Failure(f"there is no zone {zone}; the zones are {', '.join(own_zones(self.estate))}")
        if zone and not is_split(self.estate):
            raise Failure("--zone needs `layout: perZone` in Settings: this environment is one stack")
        stacks = [stack_of(self.estate, zone)] if zone else stacks_of(self.estate)
        stacks = [stack for stack in stacks if stack.is_root or stack.zones[0] not in peers.left_out()]
        self.reader.start(stack.name for stack in stacks)
        return stacks

    def abandoned(self, in_use: Iterable[str]) -> list[str]:
        """The zones of these stacks that are not in the manifests."""
        names = (name.partition(".") for name in in_use)
        return sorted({zone for env, _, zone in names if env == self.environment and zone} - {*own_zones(self.estate)})

    def plan(self, stack: Stack) -> StackPlan:
        state = self.reader.state(stack.name) or State()
        remote = self._remote_contracts(state)
        mesh = self._mesh(remote)
        contracts = {zone: self.contract(zone) for zone in peers_of(mesh.estate, stack, state)}
        return StackPlan(mesh, stack, state, {**remote, **contracts})

    def pending(self, stack: Stack) -> list[Pending]:
        """Nothing where the state cannot tell."""
        state = self.reader.state(stack.name) or State()
        if state.is_of_own_program or upgrade.is_old(state):
            return []
        return list(pending(state.orders, self._mesh(self._remote_contracts(state)).orders(stack.places)))

    def contract(self, zone: str) -> Contract | None:
        if zone in peers.left_out():
            return None
        return contract_in(_peer(self.reader, zone, f"{self.environment}.{zone}").outputs, zone)

    def _remote_contracts(self, state: State) -> dict[str, Contract]:
        stacks = peers.remote_stacks(self._declared)
        outputs = {name: _peer(self._theirs, zone, name).outputs for zone, name in stacks.items()}
        return peers.remote_contracts(self._declared, state, outputs)

    def _mesh(self, remote: dict[str, Contract]) -> Mesh:
        if (key := json.dumps(remote, sort_keys=True)) not in self._meshes:
            self._meshes[key] = Mesh(
                self.workspace.derive(m.join(self._declared, remote) if remote else self._declared)
            )
        return self._meshes[key]


def _peer(reader: Reader, zone: str, name: str) -> State:
    try:
        return reader.state(name) or State()
    except Failure as failure:
        raise Failure(f"{failure}\nTo go on with what was last known of zone {zone}, add --without {zone}") from None
