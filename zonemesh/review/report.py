"""What `plan` and `preview` find, in the domain's words, and its forms for a terminal and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import typer

from zonemesh.entities import GUARD
from zonemesh.errors import Problem
from zonemesh.review.changes import SYSTEMS, Change, FieldChange, Op
from zonemesh.review.concerns import TITLES, Concern, callback, destinations, subscriber
from zonemesh.review.words import counted, listed, named, plain, problem_json, quoted
from zonemesh.stock_kong import UPSTREAM_SUFFIX

SIGNS: dict[Op, str] = {"create": "+", "change": "~", "remove": "-"}
NOUNS = ("realm", "client", "consumer", "route", "subscription")

_COLOURS = {"+": "green", "~": "yellow", "-": "red", "!": "magenta"}
_PLUGINS = {
    "acl": "access list",
    "ip-restriction": "IP restriction",
    "jwt": "token check",
    "jwt-keycloak": "token check",
    "rate-limiting": "rate limit",
    "rate-limiting-merged": "rate limit",
    "request-termination": "health probe",
    "request-transformer": "headers",
}
_FIELDS = {
    "token check: allowed_iss": "trusted issuers",
    "access list: allow": "consumers",
    "headers: remote_api_url": "upstream",
}


@dataclass(frozen=True)
class Item:
    """One thing that people talk about, such as a route with its service and plugins."""

    op: Op
    noun: str
    headline: str
    lines: list[str]


@dataclass(frozen=True)
class Report:
    title: str
    environment: str
    stacks: Sequence[str]
    changes: Sequence[Change]
    concerns: Sequence[Concern]
    picture: str
    """Mermaid."""
    redrawn: bool = False
    """The change shows in the picture."""
    manifests: Sequence[Change] = ()
    others: Sequence[tuple[Op, str, str]] = ()
    """Op, type and name of the Pulumi resources that are no entities."""
    notes: Sequence[str] = ()
    warnings: Sequence[Problem] = ()
    complete: bool = True
    """False where the preview of a stack failed."""

    @property
    def changed(self) -> bool:
        return bool(self.changes or self.manifests or self.others)

    @property
    def summary(self) -> str:
        if not self.complete:
            return "The preview failed, so this is not all that would change."
        if not self.changes:
            return "Nothing changes in Kong, Keycloak or Horizon." if self.changed else "No changes."
        ops = Counter(change.op for change in self.changes)
        counts = ", ".join(f"{ops[op]:,} to {op}" for op in ("create", "change", "remove") if ops[op])
        return f"{counted(len(self.changes), 'entity')} ({counts}) in {named('stack', self.stacks, 6)}."

    @cached_property
    def careful(self) -> dict[str, list[str]]:
        """The lines under each title."""
        lines = {title: [c.text for c in self.concerns if c.category == category] for category, title in TITLES.items()}
        return {title: list(dict.fromkeys(texts)) for title, texts in lines.items() if texts}

    @cached_property
    def edits(self) -> list[Item]:
        def said(edit: Change) -> list[FieldChange]:  # not the zeros that a new block brings along
            return [one for one in edit.fields if one.before or one.after] or edit.fields

        return [
            Item(c.op, c.key.kind, f"{c.key.kind} {quoted(c.key.name)}", [_line(f.path, f) for f in said(c)])
            for c in self.manifests
        ]

    @cached_property
    def places(self) -> dict[tuple[str, str], list[Item]]:
        """By zone, or by gateway where that is in no zone."""
        groups: dict[tuple[str, str, str, str], list[Change]] = defaultdict(list)
        for change in self.changes:
            if not change.key.name.startswith(GUARD):  # the guards only follow the routes
                groups[change.key.zone, change.key.gateway, *_subject(change)].append(change)
        gateways = Counter(zone for zone, _ in {key[:2] for key in groups if key[1]})
        places: dict[tuple[str, str], list[Item]] = defaultdict(list)
        for (zone, gateway, noun, name), group in groups.items():
            on = f" on {quoted(gateway)}" if zone and gateway and gateways[zone] > 1 else ""
            places[("zone", zone) if zone else ("gateway", gateway)].append(_item(noun, name, on, group))
        return {
            place: sorted(items, key=lambda i: (NOUNS.index(i.noun), i.headline)) for place, items in places.items()
        }

    @property
    def sections(self) -> Iterator[tuple[str, str, list[Item]]]:
        """The details: each section's title, the name of its zone or gateway, and its items."""
        if self.edits:
            yield "Manifests", "", self.edits
        yield from ((kind.capitalize(), name, items) for (kind, name), items in self.places.items())
        if self.others:
            yield (
                "Other resources",
                "",
                [Item(op, "", f"{quoted(kind)} {quoted(n)}", []) for op, kind, n in self.others],
            )

    def json(self) -> dict[str, Any]:
        ops = Counter(change.op for change in self.changes)
        return {
            "environment": self.environment,
            "changed": self.changed,
            "summary": {op: ops[op] for op in ("create", "change", "remove")},
            "stacks": list(self.stacks),
            "careful": [
                {"category": category, "message": plain(concern.text), "zones": list(concern.zones)}
                for category in TITLES
                for concern in self.concerns
                if concern.category == category
            ],
            "manifests": [{"kind": c.key.kind, "name": c.key.name, **_json(c)} for c in self.manifests],
            "changes": [
                {"system": SYSTEMS[c.key.kind], "zone": c.key.zone or None, "gateway": c.key.gateway or None}
                | {"kind": c.key.kind, "key": c.key.name, **_json(c)}
                for c in self.changes
            ],
            "others": [{"op": op, "type": kind, "name": name} for op, kind, name in self.others],
            "notes": [plain(note) for note in self.notes],
            "problems": [problem_json(problem) for problem in self.warnings],
        }

    def text(self) -> str:
        """With colours, which `typer.echo` drops for a pipe."""
        lines = [typer.style(f"{self.title} for {self.environment}: ", bold=True) + self.summary, *self.notes]
        if self.careful:
            lines += ["", typer.style("Needs a careful eye", bold=True)]
        for title, texts in self.careful.items():
            lines += [f"  {title}", *(f"    {_sign('!')} {text}" for text in texts)]
        for title, name, items in self.sections:
            lines += ["", typer.style(f"{title} {name}".strip(), bold=True)]
            for item in items:
                lines += [f"  {_sign(SIGNS[item.op])} {item.headline}", *(f"      {line}" for line in item.lines)]
        if self.warnings:
            lines += ["", typer.style("New warnings", bold=True), *(f"  {quoted(str(p))}" for p in self.warnings)]
        return plain("\n".join(lines))


def _sign(sign: str) -> str:
    return typer.style(sign, fg=_COLOURS[sign])


def _json(change: Change) -> dict[str, Any]:
    origin = change.origin and {
        "kind": change.origin.kind,
        "name": change.origin.name,
        "file": change.origin.source.file,
    }
    return {"op": change.op, "origin": origin, "fields": [one._asdict() for one in change.fields]}


def _subject(change: Change) -> tuple[str, str]:
    kind, parts = change.key.kind, change.key.name.split("/")
    if SYSTEMS[kind] != "kong":
        return kind[:-1], change.key.name
    if kind in ("consumers", "acls", "jwts") or not parts[0]:
        return "consumer", parts[0] or parts[1]
    return "route", parts[0].removesuffix(UPSTREAM_SUFFIX)


def _item(noun: str, name: str, on: str, group: list[Change]) -> Item:
    main = next((change for change in group if change.key.kind == f"{noun}s"), None)
    headline = f"{noun} {quoted(name)}{on}"
    if main and noun == "subscription":
        headline = f"subscription of {subscriber(main.new or main.old)}"
    if not main or main.op == "change":
        return Item("change", noun, headline, [line for change in group for line in _lines(change)])
    if main.op == "create" and noun == "subscription":
        headline += f", by {callback(main.new)}"
    elif main.op == "create" and noun == "route":
        paths = [path.rstrip("/") or "/" for path in main.new["paths"] if path[0] == "/"]
        targets = [target for change in group for target in destinations(change.key.kind, change.new)]
        probe = any(change.key.name.endswith("request-termination") for change in group)
        headline += f": {listed(paths)}" + (" answers HEAD" if probe else f" → {listed(targets)}" if targets else "")
    return Item(main.op, noun, headline, [])


def _lines(change: Change) -> Iterator[str]:
    part = {"upstreams": "upstream", "targets": "upstream's target", "acls": "group"}.get(change.key.kind)
    if change.key.kind == "plugins":
        service, consumer, plugin = change.key.name.split("/")
        part = _PLUGINS.get(plugin, f"plugin {quoted(plugin)}") + (
            f" of {quoted(consumer)}" if service and consumer else ""
        )
    if change.op != "change":
        kept = ("config.limits.", "config.allow", "config.deny")
        values = [
            f"{quoted(p.removeprefix('config.'))} {_value(v)}" for p, v in change.new.items() if p.startswith(kept)
        ]
        yield f"{part or change.key.kind[:-1]} {'added' if change.after else 'removed'}" + "".join(
            f"; {v}" for v in values
        )
    for one in change.fields:
        path = one.path.removeprefix("config.").removeprefix("append.headers.")
        label = _FIELDS.get(f"{part}: {path}")
        yield _line(path, one, label or (part and f"{part}, {quoted(path)}"))


def _value(value: Any) -> str:
    return "unset" if value is None else listed(value) if isinstance(value, list) else quoted(value)


def _line(path: str, change: FieldChange, label: str | None = None) -> str:
    label, (_, before, after) = label or quoted(path), change
    if isinstance(before or after, list) and isinstance(after or before, list):
        old, new = ({quoted(value): None for value in values or ()} for values in (before, after))
        if moves := [f"+{value}" for value in new if value not in old] + [f"-{v}" for v in old if v not in new]:
            return f"{label}: {', '.join(moves)}"
    return f"{label}: changes" if before == after else f"{label}: {_value(before)} → {_value(after)}"
