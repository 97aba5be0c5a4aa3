"""When each secret was made and expires, and which reminders are due. Nothing is decrypted for this."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from zonemesh import manifests as m
from zonemesh.deploy.cli import Reader
from zonemesh.deploy.secrets import Stores
from zonemesh.desired.stacks import stacks_of
from zonemesh.errors import Failure

Sent = dict[str, dict[str, float]]
"""By secret and expiry, when each threshold was last reminded of."""


@dataclass(frozen=True)
class Entry:
    secret: m.Secret
    stacks: tuple[str, ...]
    made: int | None
    """None until it is deployed."""
    terms: Mapping[str, Mapping[str, int]]
    """By zone, `expires` and `graceEnds`."""

    def document(self, now: float) -> dict[str, Any]:
        secret = self.secret
        kept = "generated" if secret.generated else "stored"
        grace_ends = max((terms["graceEnds"] for terms in self.terms.values()), default=0)
        return {
            "path": secret.path,
            "source": {"clear": "clear text", "reference": secret.written}.get(secret.form, kept),
            "stacks": list(self.stacks),
            "made": date_of(self.made),
            "expires": date_of(min((terms["expires"] for terms in self.terms.values()), default=None)),
            "graceEnds": date_of(grace_ends) if grace_ends > now else None,
        }


def inventory(stores: Stores) -> list[Entry]:
    states = Reader(stores.workspace.cli).states([stack.name for stack in stacks_of(stores.estate)])
    entries = []
    for secret, stacks in stores.users.items():
        records = [dates for stack in stacks if (dates := states[stack.name].dates.get(secret.path))]
        terms = {zone: dates for record in records for zone, dates in record["terms"].items()}
        made = min((record["made"] for record in records), default=None)
        entries.append(Entry(secret, tuple(stack.name for stack in stacks), made, terms))
    return entries


def due(
    thresholds: Sequence[m.NotificationThresholds], left: float, sent: Mapping[str, float], now: float
) -> str | None:
    """The `before` of the one threshold to remind of, when a secret has `left` seconds to live."""
    ordered = sorted(thresholds, key=lambda threshold: threshold.before.seconds)
    if left <= 0:
        return next((t.before for t in reversed(ordered) if t.before not in sent), None)
    tightest = next((t for t in ordered if t.before.seconds >= left), None)
    if tightest is None:
        return None
    again = tightest.repeat and now - sent.get(tightest.before, 0) >= tightest.repeat.seconds
    return tightest.before if again or tightest.before not in sent else None


def reminders(stores: Stores, entries: Sequence[Entry], sent: Sent, now: float) -> Iterator[dict[str, Any]]:
    """At most one for each secret, by the zone where it expires first. Notes each in `sent`."""
    topology = stores.estate.topology
    rotations = {realm.zone: realm.rotation for realm in topology.realms if realm.rotation}
    clients = {(client.secret.path, client.zone): client for client in topology.clients}
    history = dict(sent)
    sent.clear()  # what belongs to a replaced secret is forgotten
    for entry in entries:
        path = entry.secret.path
        dates = [
            (t["expires"], zone) for zone, t in entry.terms.items() if zone in rotations and (path, zone) in clients
        ]
        if not dates:
            continue
        expires, zone = min(dates)
        key, client = f"{path} {date_of(expires)}", clients[path, zone]
        times = history.get(key, {})
        if threshold := due(rotations[zone].notification_thresholds, expires - now, times, now):
            times[threshold] = now
            spec = client.origin.spec if isinstance(client.origin, m.Application) else None
            yield {
                "path": path,
                "zone": zone,
                "clientId": client.client_id,
                "team": spec and spec.team,
                "email": spec and spec.team_email,
                "expires": date_of(expires),
                "expired": expires <= now,
                "threshold": threshold,
            }
        if times:
            sent[key] = times


def read_sent(file: Path) -> Sent:
    try:
        text = file.read_text() if file.exists() else ""
        return {key: {k: float(at) for k, at in times.items()} for key, times in json.loads(text or "{}").items()}
    except OSError, ValueError, TypeError, AttributeError:
        raise Failure(f"{file} is not a record of sent reminders: remove it, or name another file") from None


def date_of(seconds: float | None) -> str | None:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}" if seconds else None
