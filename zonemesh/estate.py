"""The one way from a folder to its estate."""

from dataclasses import replace
from pathlib import Path

from zonemesh import entities, manifests, topology
from zonemesh.entities import Estate
from zonemesh.errors import Invalid, Problem, in_order
from zonemesh.manifests import Manifest, Manifests


def read(folder: Path) -> Estate:
    return derive(manifests.load(folder))


def derive(declared: Manifests) -> Estate:
    """A faulty object from another repository's contract is left out with a warning: it is not ours to mend."""
    left_out: list[Problem] = []
    while True:
        try:
            estate = entities.build(declared, topology.build(declared))
            return replace(estate, warnings=in_order([*estate.warnings, *left_out])) if left_out else estate
        except Invalid as invalid:
            faults = [problem for problem in invalid.problems if problem.severity == "error" and _is_theirs(problem)]
            if not faults:
                raise Invalid([*invalid.problems, *declared.warnings, *left_out]) from None
            left_out += [replace(fault, severity="warning", message=f"left out: {fault.message}") for fault in faults]
            faulty = {id(fault.subject) for fault in faults}
            declared = declared.replace([manifest for manifest in declared.all if id(manifest) not in faulty])


def _is_theirs(problem: Problem) -> bool:
    # Leaving out a peer's Zone or EventConfig would remove our routes to it and our trust in it.
    subject = problem.subject
    return isinstance(subject, Manifest) and bool(subject.remote) and subject.kind not in ("Zone", "EventConfig")
