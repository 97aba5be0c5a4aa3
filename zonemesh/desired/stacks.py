"""Which stack owns what."""

from dataclasses import dataclass

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.manifests import Manifest


@dataclass(frozen=True)
class Stack:
    name: str
    zones: tuple[str, ...]

    @property
    def is_root(self) -> bool:
        """The `<env>` stack, which also owns all that is in no zone."""
        return "." not in self.name

    @property
    def places(self) -> tuple[str | None, ...]:
        """Its zones, and None for what is outside any zone."""
        return (*self.zones, None) if self.is_root else self.zones

    def owns(self, zone: str | None) -> bool:
        return zone in self.zones if zone else self.is_root


def own_zones(estate: Estate) -> tuple[str, ...]:
    return tuple(name for name, zone in estate.topology.zones.items() if not zone.origin.remote)


def is_split(estate: Estate) -> bool:
    return estate.manifests.settings.layout == "perZone"


def stack_of(estate: Estate, zone: str | None) -> Stack:
    name, zones = estate.topology.environment, own_zones(estate)
    if is_split(estate):
        name, zones = (f"{name}.{zone}", (zone,)) if zone else (name, ())
    return Stack(name, zones)


def stacks_of(estate: Estate) -> list[Stack]:
    """The `<env>` stack comes last."""
    return [stack_of(estate, zone) for zone in (*(own_zones(estate) if is_split(estate) else ()), None)]


def stack_named(estate: Estate, name: str) -> Stack:
    stacks = stacks_of(estate)
    environment, _, zone = name.partition(".")
    if found := next((stack for stack in stacks if stack.name == name), None):
        return found
    if environment != estate.topology.environment:
        raise Failure(
            f"stack {name} does not fit these manifests; their stacks are {', '.join(s.name for s in stacks)}"
        )
    if zone in own_zones(estate):
        raise Failure(f"the layout is single, so stack {environment} owns zone {zone}; run `zonemesh move DIR` once")
    raise Failure(f"zone {zone} is not in the manifests; to remove it, run `zonemesh destroy DIR --zone {zone}`")


def label_of(manifest: Manifest, environment: str) -> str:
    """A manifest's name, with its namespace where that is not the environment's."""
    namespace = manifest.metadata.namespace
    return manifest.name if namespace in (None, "", environment) else f"{namespace}/{manifest.name}"
