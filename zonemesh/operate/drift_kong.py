"""The Kong half of `drift`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from zonemesh.entities import Entity, Estate, as_json
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.operate.findings import Finding, Mendable, described
from zonemesh.operate.secrets import unwrapped
from zonemesh.operate.stacks import Stack
from zonemesh.operate.state import Resource, State, name_of
from zonemesh.providers import kong_mapping as mapping
from zonemesh.providers.kong_access import MARK, title_for
from zonemesh.providers.kong_admin import Holdings, Kong, Live, key_of
from zonemesh.providers.kong_mapping import KINDS, PARENTS
from zonemesh.providers.ownership import Claim
from zonemesh.providers.resource import Values


def changes_of(kind: str, wanted: Values, live: Values) -> tuple[str, ...]:
    """A line for each field that differs, with values only where they cannot be secrets."""
    hidden = kind == "plugins" and wanted["name"] not in mapping.CREDENTIAL_FREE
    return tuple(
        f"{change.path} differs" if hidden and change.path.startswith("config") else described(change)
        for change in mapping.differences(kind, wanted, live)
    )


def by_hand(kong: Kong, resources: list[Resource]) -> Iterator[Mendable]:
    """In an order in which mending opens nothing: plugins, then what leads traffic to them, then removals."""
    holdings, held, groups = kong.holdings(), set[str](), set[str]()
    late: list[Mendable] = []
    for resource in sorted(resources, key=lambda resource: mapping.RANK[KINDS[resource["type"]]]):
        kind, id, owner = KINDS[resource["type"]], mapping.uuid_in(resource["id"]), resource["outputs"].get("owner")
        body, live = _deployed(resource), holdings.by_id.get(id)
        finding = partial(Finding, kong.access.title, kind[:-1], mapping.place_of(name_of(resource))[1])
        mend = partial(kong.put, kind, id, body, owner, secret="config" in body)
        held.add(id)
        if kind == "plugins" and body["name"] == "acl":
            groups.update(body["config"].get("allow") or ())
        if not live and (twin := holdings.by_key.get(key_of(kind, body))):
            held.add(twin.id)
            yield finding("removed", ("another has taken its place; `zonemesh adopt` takes that over",)), None
        elif not live:
            yield finding("removed"), mend
        else:
            changes = changes_of(kind, body, live.body)
            if live.claim != Claim(kong.access.mark, owner):
                changes += ("our tags are gone or changed",)
            if changes and kind in ("services", "routes"):
                late.append((finding("changed", changes), mend))
            elif changes:
                yield finding("changed", changes), mend
    yield from late
    yield from _additions(kong, holdings, held, groups)


def _additions(kong: Kong, holdings: Holdings, held: set[str], groups: set[str]) -> Iterator[Mendable]:
    others = (live for id, live in holdings.by_id.items() if id not in held)
    for live in sorted(others, key=lambda live: -mapping.RANK[live.kind]):
        finding = partial(Finding, kong.access.title, live.kind[:-1], holdings.name(live), "added")
        parents = [parent for parent in PARENTS if live.body.get(parent) in held]
        if parents or live.claim.mark == kong.access.mark:
            place = f"on our {parents[0]}" if parents else "bears our mark"
            yield finding((place,)), partial(_remove, kong, live)
        elif live.kind == "acls" and live.body["group"] in groups:
            yield finding(("lets a consumer that is not ours call our routes; remove it yourself",)), None


def _remove(kong: Kong, live: Live) -> None:
    if live.id in kong.holdings().by_id:  # It may have gone with its parent.
        kong.delete(live)


def pending(estate: Estate, stack: Stack, state: State, reveal: Callable[[Secret], str]) -> Iterator[Finding]:
    deployed = {(KINDS[r["type"]], name_of(r)): r for r in state.resources if r["type"] in KINDS}

    def finding(kind: str, gateway: str, key: str, step: str) -> Finding:
        known = estate.topology.gateways.get(gateway)
        return Finding(title_for(gateway, known.zone if known else None), kind[:-1], key, "pending", (step,))

    for gateway in stack.gateways:
        for entity in estate.kong[gateway]:
            resource = deployed.pop((entity.kind, mapping.name_for(gateway, entity.key)), None)
            if not resource:
                yield finding(entity.kind, gateway, entity.key, "to be created")
            elif changes := _undeployed(entity, _deployed(resource), reveal):
                yield finding(entity.kind, gateway, entity.key, f"to be changed: {', '.join(changes)}")
    for kind, name in deployed:
        yield finding(kind, *mapping.place_of(name), "to be deleted")


def _undeployed(entity: Entity, deployed: Values, reveal: Callable[[Secret], str]) -> list[str]:
    wanted = {**entity.body, **{parent: deployed[parent] for parent in PARENTS if parent in deployed}}
    if "config" in wanted:
        try:
            wanted["config"] = as_json(wanted["config"], reveal)
        except Failure:  # A job that only watches need not be given every secret.
            wanted["config"] = deployed["config"]
    if entity.kind == "services" and not wanted["path"] and deployed["path"] == "/":
        wanted["path"] = "/"  # The official plugin's way to have none.
    return [change.path for change in mapping.differences(entity.kind, wanted, deployed)]


def _deployed(resource: Resource) -> dict[str, Any]:
    inputs = {key: value for key, value in unwrapped(resource["inputs"]).items() if key != "unmanaged"}
    body = mapping.body_of(KINDS[resource["type"]], inputs)
    return body | {"tags": [tag for tag in body["tags"] or () if not tag.startswith(MARK)]}
