"""An environment's stacks, as the command line sees them."""

from collections.abc import Iterable
from pathlib import Path

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.estate import derive
from zonemesh.operate import peers
from zonemesh.operate.contract import Contract, Mesh, contract_in
from zonemesh.operate.secrets import inputs_digest
from zonemesh.operate.stacks import Stack, is_split, own_zones, stack_of, stacks_of
from zonemesh.operate.state import Reader, State
from zonemesh.operate.work import Work, digest, peers_of
from zonemesh.operate.workspace import project_of


class Fleet:
    def __init__(self, folder: Path, reader: Reader | None = None) -> None:
        self.folder = folder
        self.reader = reader or Reader(project_of(folder))
        self.project, self.state = self.reader.project, self.reader.state
        self._derived: dict[str, tuple[Estate, Mesh]] = {}
        self._secrets: dict[str, str | None] = {}
        self._declared = m.load(folder)
        self.environment = self._declared.environment.name
        self.reader.start([self.environment])
        self.estate = self._derive(self.remote_contracts(State()))[0]

    @property
    def peers(self) -> set[str]:
        """The zones that other stacks can only know by their contract."""
        references = {reference.name for reference in self._declared.of(m.ZoneReference)}
        return references | set(own_zones(self.estate) if is_split(self.estate) else ())

    def stacks(self, zone: str | None = None) -> list[Stack]:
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

    def work(self, stack: Stack) -> Work:
        state = self.state(stack.name) or State()
        remote = self.remote_contracts(state)
        estate, mesh = self._derive(remote)
        contracts = {zone: self.contract(zone) for zone in peers_of(estate, stack, state)}
        return Work(estate, mesh, stack, state, {**remote, **contracts})

    def secrets(self, work: Work) -> str | None:
        """A digest of the values behind the stack's secret fields, or None where that cannot be told."""
        if work.stack.name not in self._secrets:
            self._secrets[work.stack.name] = inputs_digest(self.folder, work.estate, work.stack, work.secrets)
        return self._secrets[work.stack.name]

    def contract(self, zone: str) -> Contract | None:
        if zone in peers.left_out():
            return None
        return contract_in(self._peer(zone, f"{self.environment}.{zone}").outputs, zone)

    def remote_contracts(self, state: State) -> dict[str, Contract]:
        stacks = peers.remote_stacks(self._declared)
        outputs = {name: self._peer(zone, name).outputs for zone, name in stacks.items()}
        return peers.remote_contracts(self._declared, state, outputs)

    def _peer(self, zone: str, name: str) -> State:
        try:
            return self.state(name) or State()
        except Failure as failure:
            raise Failure(
                f"{failure}\nTo go on with what was last known of zone {zone}, add --without {zone}"
            ) from None

    def _derive(self, remote: dict[str, Contract]) -> tuple[Estate, Mesh]:
        if (key := digest(remote)) not in self._derived:
            estate = derive(m.join(self._declared, remote) if remote else self._declared)
            self._derived[key] = estate, Mesh(estate)
        return self._derived[key]
