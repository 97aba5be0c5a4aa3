"""The one way from a folder to its estate."""

from pathlib import Path

from zonemesh import entities, manifests, topology
from zonemesh.entities import Estate


def derive(declared: manifests.Manifests) -> Estate:
    return entities.build(declared, topology.build(declared))


def read(folder: Path) -> Estate:
    return derive(manifests.load(folder))
