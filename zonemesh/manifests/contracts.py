"""A zone's manifests as they travel to another repository, and how far they are trusted there."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from zonemesh.errors import Invalid, Problem
from zonemesh.manifests.admin import Environment, Zone
from zonemesh.manifests.api import Application
from zonemesh.manifests.base import APPLICATION_LABEL, Manifest
from zonemesh.manifests.collection import Manifests, Names
from zonemesh.manifests.documents import convert
from zonemesh.manifests.event import EventConfig, EventType
from zonemesh.manifests.own import Approval, ZoneReference
from zonemesh.manifests.parties import AnyExposure, AnySubscription, application_of, resource_of
from zonemesh.manifests.reader import json_object, refusal
from zonemesh.manifests.secret import MASK, Secret
from zonemesh.manifests.source import Source

CONTRACT_FORMAT = 1
_SCHEMA = "specificationText"
_VITAL = ("Environment", "Zone", "EventConfig")
"""Leaving one of these out would remove our routes to the peer and our trust in it."""
_KINDS = (
    *_VITAL,
    *("Application", "EventType", "EventExposure", "EventSubscription", "ApiExposure", "ApiSubscription", "Approval"),
)
_Placed = EventConfig | Application | AnyExposure | AnySubscription


def snapshot_of(zone: str) -> str:
    """Where a zone's contract is committed, from the environment's folder."""
    return f"contracts/{zone}.json"


def contract_documents(manifests: Manifests, zone: str) -> list[dict[str, Any]]:
    """What a peer needs of one of our zones. A secret field only tells whether it is set."""
    ours = [one for one in manifests.all if not one.remote]
    exposed = {resource_of(one.spec) for one in ours if isinstance(one, AnyExposure) and one.spec.zone.name == zone}
    documents = []
    for one in ours:
        if part := _part_of(one, zone, exposed):
            document = part.with_secrets(lambda secret: Secret(secret.written and MASK)).document()
            if provider := document["metadata"].pop("labels", {}).get(APPLICATION_LABEL):
                document["metadata"]["labels"] = {APPLICATION_LABEL: provider}
            if isinstance(one, EventType) and one.spec.specification:
                document[_SCHEMA] = manifests.file(one.spec.specification)
            documents.append(document)
    return documents


def join(manifests: Manifests, contracts: Mapping[str, Mapping[str, Any]]) -> Manifests:
    """Our manifests with those of other repositories' zones. A contract replaces the earlier one of its zone."""
    known = {**manifests.contracts, **contracts}
    snapshots = set(map(snapshot_of, known))
    joined = _Joined(manifests)
    joined.warnings += (
        w for w in manifests.warnings if w.file not in snapshots and type(w.subject) is not ZoneReference
    )
    references = {reference.name: reference for reference in manifests.of(ZoneReference)}
    for zone in sorted(known.keys() | references.keys()):
        if zone not in known:
            message = f"nothing is known of zone {zone} yet, so it is in no mesh"
            joined.warnings.append(references[zone].warning("spec.stack", message, "run zonemesh contracts DIR"))
        elif zone not in references:
            message = f"has no effect, since no ZoneReference is named {zone}; remove it"
            joined.warnings.append(Problem("warning", snapshot_of(zone), 0, "", message))
        else:
            joined.add(zone, known[zone])
    return Manifests(joined.objects, joined.files, joined.warnings, known)


def _part_of(one: Manifest, zone: str, exposed: set[str]) -> Manifest | None:
    """As much of an object as a zone with these exposures may speak for."""
    if isinstance(one, Approval):
        decisions = tuple(decision for decision in one.spec.decisions if resource_of(decision.spec) in exposed)
        return one.with_spec(decisions=decisions) if decisions else None
    if isinstance(one, EventType):
        return one if resource_of(one.spec) in exposed else None
    if isinstance(one, _Placed):
        return one if one.spec.zone.name == zone else None
    return one if isinstance(one, Environment) or (isinstance(one, Zone) and one.name == zone) else None


class _Joined:
    """Our objects, then each contract's. Whatever is already here stays."""

    def __init__(self, manifests: Manifests) -> None:
        self.environment, self.runtime = manifests.environment, manifests.settings.runtime
        self.files = dict(manifests.files)
        self.warnings: list[Problem] = []
        self.objects: list[Manifest] = []
        self.names = Names()
        self.exposures: dict[str, Manifest] = {}
        self._keep(one for one in manifests.all if not one.remote)

    def add(self, zone: str, contract: Mapping[str, Any]) -> None:
        offered = list(self._read(zone, contract))
        for one in offered:
            if isinstance(one, Environment) and one.realm_name != self.environment.realm_name:
                message = f"its realm is {one.realm_name!r} and ours is {self.environment.realm_name!r}"
                raise _unusable(zone, message, "set one realmName in both repositories")
        if sum(isinstance(one, Zone) and one.name == zone for one in offered) != 1:
            raise _unusable(zone, f"it must hold Zone {zone} exactly once")
        self._keep(self._own(offered, Zone | EventConfig | Application, zone, set()))
        applications = Manifests([self.environment, *(o for o in self.objects if isinstance(o, Application))], {}, ())
        acting = []
        for one in self._own(offered, AnyExposure | AnySubscription, zone, set()):
            reference = application_of(one)
            assert reference
            application = applications.find(Application, reference, one)
            if application and application.remote == zone:
                acting.append(one)
            else:
                self._leave_out(one, f"zone {zone} has no Application {reference.name!r} of its own")
        exposed = {resource_of(one.spec) for one in self._keep(acting) if isinstance(one, AnyExposure)}
        self._keep(self._own(offered, EventType | Approval, zone, exposed))

    def _read(self, zone: str, contract: Mapping[str, Any]) -> Iterator[Manifest]:
        if contract.get("format") != CONTRACT_FORMAT:
            raise _unusable(zone, f"its format is not {CONTRACT_FORMAT}", "upgrade zonemesh")
        if (contract.get("environment"), contract.get("zone")) != (self.environment.name, zone):
            message = f"it is not that of zone {zone} in environment {self.environment.name}"
            raise _unusable(zone, message, "correct the ZoneReference's stack")
        if contract.get("runtime", "jumper") != self.runtime:
            message = f"its runtime is not {self.runtime}, and each side would expect another token from its peer"
            raise _unusable(zone, message, "set one runtime in both repositories")
        if not isinstance(documents := contract.get("manifests"), list):
            raise _unusable(zone, "it has no list of manifests")
        source = Source(snapshot_of(zone), remote=zone)
        for index, document in enumerate(documents):
            at, kind = f"manifests[{index}]", document.get("kind") if isinstance(document, dict) else None
            if kind not in _KINDS:
                self.warnings.append(Problem("warning", source.file, 0, at, "left out: no zone may declare this kind"))
                continue
            found = list(convert({key: value for key, value in document.items() if key != _SCHEMA}, source))
            if found and isinstance(one := found[0], Manifest):
                # Resolving a peer's reference would hand it our own environment or configuration.
                yield from self._with_schema(one.with_secrets(lambda secret: Secret(path=secret.path)), document)
                continue
            faults = [fault for fault in found if isinstance(fault, Problem)]
            if kind in _VITAL:
                details = "".join(f" ({fault.path}: {fault.message})" for fault in faults)
                raise _unusable(zone, f"its {kind} is faulty{details}")
            for fault in faults or [Problem("error", source.file, 0, "apiVersion", "is unknown")]:
                message = f"left out this {kind}: {fault.message}"
                self.warnings.append(replace(fault, severity="warning", path=f"{at}.{fault.path}", message=message))

    def _with_schema(self, one: Manifest, document: Mapping[str, Any]) -> Iterator[Manifest]:
        """The text travels with the type, so a peer's path is never opened here."""
        if not isinstance(one, EventType) or not one.spec.specification:
            yield one
            return
        name, text = f"{one.source.file}#{one.spec.type}", document.get(_SCHEMA)
        try:
            json_object(text if isinstance(text, str) else "")
        except ValueError as fault:
            self._leave_out(one, f"its schema {fault}")
        else:
            self.files[name] = str(text)
            yield one.with_spec(specification=name)

    def _own(self, offered: list[Manifest], kinds: Any, zone: str, exposed: set[str]) -> Iterator[Manifest]:
        for one in offered:
            if isinstance(one, kinds):
                part = _part_of(one, zone, exposed)
                if part != one:
                    self._leave_out(one, f"zone {zone} speaks only for itself and its own exposures")
                if part:
                    yield part

    def _keep(self, objects: Iterable[Manifest]) -> list[Manifest]:
        start = len(self.objects)
        for one in objects:
            rival: Manifest | None = None
            if isinstance(one, Application | AnySubscription):  # only these are referred to by name
                rival = self.names.claim(one)
            elif isinstance(one, AnyExposure):
                rival = self.exposures.setdefault(resource_of(one.spec), one)
            if rival is None or rival is one or not one.remote:
                self.objects.append(one)
            else:
                owner = f"zone {rival.remote}" if rival.remote else "this repository"
                self._leave_out(one, f"it collides with {rival.kind} {rival.name} of {owner}")
        return self.objects[start:]

    def _leave_out(self, one: Manifest, reason: str) -> None:
        self.warnings.append(one.warning("", f"left out: {reason}", f"tell the owners of zone {one.remote}"))


def _unusable(zone: str, reason: str, fix: str = "ask its owners to deploy it again") -> Invalid:
    advice = f"{fix}, then delete this snapshot and run zonemesh contracts DIR"
    return refusal(snapshot_of(zone), 0, f"the contract of zone {zone} cannot be used: {reason}; {advice}")
