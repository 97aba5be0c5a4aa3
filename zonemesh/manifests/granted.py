"""The Control Plane's Approval as ours, so that access after an import is what it was before."""

import copy
import re

from zonemesh.manifests.own import Approval
from zonemesh.manifests.rover import Document, slug, team_name

APPROVALS = "approval.cp.ei.telekom.de/v1"
_LAST_ACTION = {"Granted": "Allow", "Semigranted": "Allow", "Suspended": "Suspend", "Rejected": "Deny"}


def resource_of(document: Document) -> str:
    return str(document["spec"].get("apiBasePath") or document["spec"].get("eventType"))


def approval_of(
    theirs: Document, subscription: Document, team: str, application: str, exposure: Document, provider: str
) -> Document | str:
    """Ours, or why none is needed."""
    spec, rule = theirs["spec"], exposure["spec"].get("approval") or {}
    state = theirs.get("status", {}).get("lastState") if spec["state"] == "Expired" else spec["state"]
    strategy = str(rule.get("strategy")).lower()
    if state not in _LAST_ACTION:
        return "nothing is decided yet, so the subscription waits for zonemesh approve"
    automatic = strategy == "auto" or team in (provider, *map(team_name, rule.get("trustedTeams") or ()))
    if automatic and _LAST_ACTION[state] == "Allow":
        return "the exposure admits this team without a decision"

    def people(*states: str) -> list[Document]:
        """The latest first. The Control Plane's own decisions have no address, and ours need one for each person."""
        made = [one for one in spec.get("decisions") or () if one.get("resultingState") in states]
        named = [one for one in reversed(made) if re.fullmatch(r"[^@\s<>]+@[^@\s<>]+", one.get("email") or "")]
        stand_ins = ({"name": "Control Plane", "email": f"import-{number}@control-plane.invalid"} for number in (1, 2))
        distinct: dict[str, Document] = {}
        for one in (*named, *stand_ins):
            distinct.setdefault(one["email"].casefold(), one)
        return list(distinct.values())

    agreeing = people("Granted", "Semigranted")[: 2 if strategy == "foureyes" and state != "Semigranted" else 1]
    steps = [] if automatic or state == "Rejected" else [("Allow", one) for one in reversed(agreeing)]
    if _LAST_ACTION[state] != "Allow":
        steps.append((_LAST_ACTION[state], people(state)[0]))
    if state == "Semigranted" and strategy != "foureyes":
        return "only one of two people had agreed, so the subscription waits for zonemesh approve"
    terms = _as_approved(subscription, spec.get("requester", {}).get("properties"))
    decisions = [
        {
            "action": action,
            "name": one.get("name") or one["email"],
            "email": one["email"],
            "comment": one.get("comment") or "Imported from the Control Plane",
            "timestamp": one.get("timestamp") or theirs["metadata"].get("creationTimestamp") or "1970-01-01T00:00:00Z",
            "clientId": f"{team}--{application}",
            "spec": terms,
        }
        for action, one in steps
    ]
    kind, name = subscription["kind"], subscription["metadata"]["name"]
    return {
        "apiVersion": Approval.api_version,
        "kind": Approval.kind,
        "metadata": {"name": f"{kind.lower()}--{slug(team)}--{slug(name)}"[:240].rstrip("-")},
        "spec": {"subscription": {"kind": kind, "name": name}, "decisions": decisions},
    }


def _as_approved(subscription: Document, properties: Document | None) -> Document:
    """A subscription may ask for other scopes by now. Those still wait."""
    spec: Document = copy.deepcopy(subscription["spec"])
    if properties:
        scopes = properties.get("scopes") or []
        if subscription["kind"] == "EventSubscription":
            spec["scopes"] = scopes
        else:
            m2m = (spec.pop("security", None) or {}).get("m2m") or {}
            if m2m := {key: value for key, value in (m2m | {"scopes": scopes}).items() if value}:
                spec["security"] = {"m2m": m2m}
    return spec
