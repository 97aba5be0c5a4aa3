"""What is really deployed of each declared object."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.operate.fleet import Fleet
from zonemesh.operate.revision import is_current
from zonemesh.operate.work import Work, key_of


def deployed(folder: Path, estate: Estate) -> Mapping[int, str] | None:
    """By `id` of the estate's manifests. None without access to the stacks."""
    try:
        fleet = Fleet(folder)
        works = [fleet.work(stack) for stack in fleet.stacks()]
        found = {key: text for work in works for key, text in _in_stack(work, is_current(work, fleet.secrets(work)))}
    except Failure:
        return None
    keys = {id(manifest): key_of(manifest, fleet.environment) for manifest in estate.manifests.all}
    return {identity: found[key] for identity, key in keys.items() if key in found}


def _in_stack(work: Work, current: bool) -> Iterator[tuple[str, str]]:
    outputs = work.state.outputs
    for status in work.statuses:
        key = key_of(status.origin, work.estate.topology.environment)
        group = {"Zone": "zones", "EventConfig": "eventConfigs"}.get(status.origin.kind)
        before = outputs.get(group, {}).get(status.zone) if group else outputs.get("objects", {}).get(key)
        if current:
            yield key, "yes" if status.ready else "no"
        elif before and before["conditions"][0]["status"] == "True":
            yield key, f"yes; {work.stack.name} has changes to deploy"
        else:
            yield key, "no"
