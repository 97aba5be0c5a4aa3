"""A provider's decision, written into the environment's folder."""

import codecs
import textwrap
from collections import ChainMap
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from zonemesh import estate as estates
from zonemesh import manifests as m
from zonemesh.errors import Failure, Invalid
from zonemesh.manifests.folder import Folder
from zonemesh.review.status import Choice
from zonemesh.topology import AccessRequest, Status, Topology

_APPLIES_TO = {
    "Allow": ("Pending", "Semigranted", "Rejected", "Granted"),
    "Deny": ("Pending", "Semigranted", "Granted"),
    "Suspend": ("Granted", "Suspended"),
    "Resume": ("Suspended",),
}
"""The states that an action can follow. Where a subscription has two versions, the earlier state is meant."""


class Decided(NamedTuple):
    file: str
    request: AccessRequest
    """What was decided on, in its new state."""
    status: Status
    """The subscription's, which may have another version."""


def waiting(topology: Topology, team: str | None = None) -> list[AccessRequest]:
    """What the providers of this repository, or one of them, have to decide."""
    Choice(team=team).check(topology)
    undecided = (one for one in topology.requests if one.state in ("Pending", "Semigranted"))
    return [one for one in undecided if not one.exposure.remote and team in (None, one.provider.spec.team)]


def choose(topology: Topology, name: str, action: str) -> AccessRequest:
    """`name` is `[KIND/][NAMESPACE/]NAME`."""
    *qualifiers, short = name.casefold().split("/")

    def fits(one: m.Manifest) -> bool:
        known = one.kind.casefold(), one.metadata.namespace
        return one.name == short and all(qualifier in known for qualifier in qualifiers)

    statuses = [status for status in topology.statuses if status.origin.kind.endswith("Subscription")]
    named = [status for status in statuses if fits(status.origin)]
    if not named:
        names = sorted({status.origin.name for status in statuses})
        raise Failure(f"there is no subscription {name!r}" + (f"; {m.suggest(short, names)}" if names else ""))
    if len(named) > 1:
        full = ("/".join(filter(None, (s.origin.kind, s.origin.metadata.namespace, short))) for s in named)
        raise Failure(f"several subscriptions are named {name!r}; write one of {', '.join(full)}")
    (status,) = named
    requests = [one for one in topology.requests if one.subscription is status.origin]
    if not requests:
        raise Failure(f"no decision would help {name}, since {status.message}; {status.remedy}")
    request = next((one for state in _APPLIES_TO[action] for one in requests if one.state == state), None)
    if request is None:
        fix = "; lift that first with --resume" if requests[0].state == "Suspended" else ""
        raise Failure(f"cannot {action.lower()} {name}, which is {requests[0].state}{fix}")
    if request.exposure.remote:
        raise Failure(f"only the provider decides on {name}; ask in the repository of zone {request.exposure.remote}")
    return request


def decide(folder: Path, name: str, action: str, person: str, email: str, comment: str) -> Decided:
    """Writes only what leaves the folder valid."""
    files, parsed = Folder(folder), m.Parsed()
    estate = estates.derive(m.load(folder, parsed))
    request = choose(estate.topology, name, action)
    decision = {
        "action": action,
        "name": person,
        "email": email,
        **({"comment": comment} if comment else {}),
        "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "clientId": request.requestor.client_id,
        **({"spares": _siblings(estate.topology, request)} if action in ("Suspend", "Deny") else {}),
        "spec": request.spec.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True),
    }
    expected, problem = _count(estate.manifests) + 1, ""
    for file, data in _drafts(files, estate.manifests, request, decision):
        try:
            after = estates.derive(m.parse(ChainMap({file: data}, files), parsed))  # type: ignore[arg-type]
        except Invalid as invalid:
            problem = str(invalid)
            continue
        if _count(after.manifests) == expected:
            # An earlier version that this decision stops is no request any more.
            stopped = request._replace(state="Suspended" if action == "Suspend" else "Rejected")
            result = next((one for one in after.topology.requests if _same(one, request)), stopped)
            if action in ("Allow", "Resume") and result.state == request.state != "Granted":
                raise Failure(f"{name} needs two people, and {email} was the first; ask another to run this")
            try:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).write_bytes(data)
            except OSError as error:
                raise Failure(f"cannot write {folder / file}: {error.strerror}") from None
            return Decided(file, result, next(s for s in after.topology.statuses if s.origin == request.subscription))
    raise Failure(f"nothing was written, since the decision would not be valid:\n{problem}")


def _siblings(topology: Topology, request: AccessRequest) -> list[str]:
    """The team's other applications that use the same exposure now."""
    running = (
        one.requestor for one in topology.requests if one.exposure is request.exposure and one.state == "Granted"
    )
    team = request.requestor.spec.team
    return sorted({one.client_id for one in running if one.spec.team == team and one is not request.requestor})


def _count(manifests: m.Manifests) -> int:
    return sum(len(approval.spec.decisions) for approval in manifests.of(m.Approval))


def _same(one: AccessRequest, other: AccessRequest) -> bool:
    return one.subscription == other.subscription and one.spec.document() == other.spec.document()


def _drafts(
    files: Folder, manifests: m.Manifests, request: AccessRequest, decision: dict[str, Any]
) -> Iterator[tuple[str, bytes]]:
    """The Approval's file with one more decision. Where there is none, or its YAML is too unusual, a new one."""
    if request.approval and (data := _appended(files[request.approval.source.file], request.approval, decision)):
        yield request.approval.source.file, data
    one, team = request.subscription, request.exposure.team
    stem, place = (
        f"{one.kind.lower()}--{one.name[:200].rstrip('.-')}",
        f"teams/{team}/approvals" if team else "approvals",
    )
    taken = {approval.name for approval in manifests.of(m.Approval)}
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    name = next(name for name in names if name not in taken and f"{place}/{name}.yaml" not in files)
    reference = {"kind": one.kind, "name": one.name} | one.metadata.model_dump(include={"namespace"}, exclude_none=True)
    document = {
        "apiVersion": m.Approval.api_version,
        "kind": m.Approval.kind,
        "metadata": {"name": name},
        "spec": {"subscription": reference, "decisions": [decision]},
    }
    yield f"{place}/{name}.yaml", _as_yaml(document).encode()


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, width=120)


def _appended(data: bytes, approval: m.Approval, decision: dict[str, Any]) -> bytes | None:
    """Only adds lines, so comments and the file's other documents stay as they are."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    lines, first = data.splitlines(keepends=True), approval.source.line("spec.decisions[0]") - 1
    indent, dash, _ = lines[first].partition(b"- ")
    if not dash or indent.strip():
        return None
    end = first + 1
    for number, line in enumerate(lines[end:], end):
        if (text := line.strip()) and not text.startswith(b"#"):
            if not line.startswith((indent + b" ", indent + b"- ")):
                break
            end = number + 1
    newline = b"\r\n" if lines[first].endswith(b"\r\n") else b"\n"
    added = textwrap.indent(_as_yaml([decision]), indent.decode()).encode().replace(b"\n", newline)
    return b"".join([*lines[: end - 1], lines[end - 1].rstrip(b"\r\n"), newline, added, *lines[end:]])
