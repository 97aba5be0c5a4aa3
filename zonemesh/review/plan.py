"""What a change of the manifests does, worked out offline."""

from collections.abc import Sequence
from pathlib import Path

from zonemesh import manifests as m
from zonemesh.desired.stacks import is_split, own_zones, stacks_of
from zonemesh.entities import Estate
from zonemesh.errors import Invalid
from zonemesh.estate import derive
from zonemesh.review import concerns, graph, obstacles, reach, tenure
from zonemesh.review.base import derive_beside
from zonemesh.review.changes import Change, between, declared, inventory
from zonemesh.review.report import Report
from zonemesh.review.revision import base_of
from zonemesh.review.words import quoted


def plan(folder: Path, base: str) -> Report:
    """Raises Invalid for faults of the folder and for what `up` would refuse, but not for faults of the base."""
    parsed: m.Parsed = {}
    head = derive(m.load(folder, parsed))
    try:
        earlier = base_of(folder, base, parsed)
        before = derive_beside(earlier, head) if earlier else None
        notes = [] if before else [f"The base {quoted(base)} has no such environment, so everything is new."]
    except Invalid as invalid:
        first = next(problem for problem in invalid.problems if problem.severity == "error")
        before, notes = None, [f"The base {quoted(base)} is invalid, so everything shows as new: {quoted(str(first))}"]
    if before and (refusals := list(obstacles.refusals(before, head))):
        raise Invalid(refusals)
    return compare(before, head, notes)


def compare(base: Estate | None, head: Estate, notes: Sequence[str] = ()) -> Report:
    changes = between(inventory(base, head) if base else {}, inventory(head, base))
    edits = between(declared(base, head) if base else {}, declared(head, base))
    edits = [edit for edit in edits if not _only_reorders(edit)]
    known = {(problem.file, problem.path, problem.message) for problem in base.warnings} if base else set()
    picture = graph.mesh(head, base)
    return Report(
        "Plan",
        head.topology.environment,
        sorted({stack for estate in (base, head) if estate for stack in _stacks(estate, changes, edits)}),
        changes,
        [
            *(obstacles.confirmations(base, head, changes) if base else ()),
            *(reach.concerns(base, head, changes) if base else ()),
            *(tenure.concerns(base, head) if base else ()),
            *concerns.of_manifests(edits),
            *concerns.of_entities(changes, head),
            *concerns.api_subscriptions(base, head),
            *concerns.blocked(base, head),
        ],
        picture,
        redrawn=not base or picture != graph.mesh(head),
        manifests=edits,
        notes=[*notes, *(obstacles.steps(base, head, edits) if base else ())],
        warnings=[problem for problem in head.warnings if (problem.file, problem.path, problem.message) not in known],
    )


def _only_reorders(edit: Change) -> bool:
    return edit.op == "change" and all(
        isinstance(old, list) and isinstance(new, list) and sorted(old, key=str) == sorted(new, key=str)
        for _, old, new in edit.fields
    )


def _stacks(estate: Estate, changes: Sequence[Change], edits: Sequence[Change]) -> list[str]:
    """Those with a changed entity, and those that export the status of a changed manifest."""
    if not is_split(estate) or any(edit.key.kind in ("Environment", "Settings") for edit in edits):
        return [stack.name for stack in stacks_of(estate)] if changes or edits else []
    edited = {edit.origin for edit in edits}
    zones = {change.key.zone for change in changes}
    zones |= {s.zone or "" for s in estate.topology.statuses if s.origin in edited and s.origin.kind != "Approval"}
    if any(edit.key.kind in ("Zone", "EventConfig") for edit in edits):
        zones.add("")  # the environment's own stack exports the mesh
    return [f"{estate.topology.environment}.{zone}".rstrip(".") for zone in zones & {"", *own_zones(estate)}]
