"""From an environment's folder, or a revision of it, to its manifests."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zonemesh.errors import Invalid, Problem
from zonemesh.manifests import openapi
from zonemesh.manifests.attachments import attach
from zonemesh.manifests.base import Manifest
from zonemesh.manifests.collection import Manifests, check, no_environment
from zonemesh.manifests.contracts import join, snapshot_of
from zonemesh.manifests.documents import ADDITIONS, holds_manifests, manifests_of, ours
from zonemesh.manifests.folder import Folder
from zonemesh.manifests.includes import includes
from zonemesh.manifests.organization import told_apart, with_addresses
from zonemesh.manifests.own import Settings, ZoneReference
from zonemesh.manifests.reader import decode, json_object, read, refusal
from zonemesh.manifests.source import Outline, Source, team_of
from zonemesh.manifests.values import LITERAL_KINDS, fill, values_of

_HAS_VALUES = re.compile(rb"\$\0*\{")
_IS_NO_SCHEMA = re.compile(rb'"(openapi|swagger|apiVersion)"')


@dataclass(slots=True)
class _Template:
    """A document that waits for its environment's values."""

    document: dict[str, Any]
    source: Source
    values: Mapping[str, str] | None = None
    found: list[Manifest | Problem] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return str(self.document["kind"])

    def filled(self, values: Mapping[str, str]) -> list[Manifest | Problem]:
        if values != self.values:
            document, problems = fill(self.document, self.source, values)
            self.values, self.found = values, [*(problems or manifests_of(document, self.source))]
        return self.found


Parsed = dict[tuple[str, bytes], list[Manifest | Problem | _Template]]
"""What each file gave, by its name and content. Share one between revisions to read equal files once."""


class Incomplete(Invalid):
    """Some objects are at fault. The later stages can still look at the rest, so that all problems come together."""

    def __init__(self, rest: Manifests) -> None:
        super().__init__(rest.warnings)
        self.rest = rest

    def independent(self, later: Iterable[Problem]) -> list[Problem]:
        """Those of the rest's errors that cannot come from the absence of a faulty object."""
        absent = {_name(problem.subject) for problem in self.problems if problem.severity == "error"}
        if len(absent) > 100:  # enough to mend for one round
            return []
        texts = ((p, f"{p.message} {p.subject.document()}") for p in later if isinstance(p.subject, Manifest))
        return [p for p, text in texts if p.severity == "error" and not any(name in text for name in absent)]


def _name(subject: object) -> str:
    """The name by which others refer to a faulty document. Empty, and so found in every text, if any may need it."""
    document = subject.document() if isinstance(subject, Manifest) else subject
    if not isinstance(document, dict) or document["kind"] in ("Environment", "Settings", "ZoneReference"):
        return ""
    paths = {"EventConfig": "spec.zone.name", "EventType": "spec.type", "Consumer": "spec.name"}
    value: Any = document
    for key in paths.get(document["kind"], "metadata.name").split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value.lower() if isinstance(value, str) else ""


def load(folder: Path | str, parsed: Parsed | None = None) -> Manifests:
    """The manifests below a folder. Raises Invalid with all problems, whose files are relative to the folder."""
    if not os.path.isdir(folder):
        raise refusal(".", 0, f"there is no folder {folder}; name an environment's folder, such as stacks/dev")
    return parse(Folder(Path(folder)), parsed)


def parse(files: Mapping[str, bytes], parsed: Parsed | None = None) -> Manifests:
    """As `load`, for a folder's files and those that it includes, by their paths relative to it."""
    found, included = _read(files, {} if parsed is None else parsed)
    problems = [one for one in found if isinstance(one, Problem)]
    # A team's OpenAPI document may seem unused only because its exposure failed to load.
    unsure = {team_of(one.file) for one in problems if one.severity == "error"}
    objects: list[Manifest] = []
    texts: dict[str, str] = {}
    for one in openapi.describe(told_apart(with_addresses([one for one in found if isinstance(one, Manifest)]))):
        if isinstance(one, Problem):
            problems += [one] if team_of(one.file) not in unsure else []
            continue
        try:
            objects.append(attach(one, files, included, texts))
        except Invalid as invalid:
            objects.append(one)
            problems += invalid.problems
    if all(one.kind != "Environment" for one in objects):
        broken = any(problem.severity == "error" for problem in problems)  # the Environment may be what broke
        raise Invalid([*problems, *check(objects), *([] if broken else [no_environment(".")])])
    problems += check(objects)
    faulty = {id(problem.subject) for problem in problems if problem.severity == "error"}
    kept = (
        one for one in objects if one.kind not in ADDITIONS and (one.kind == "Environment" or id(one) not in faulty)
    )
    manifests = Manifests(kept, texts, problems)
    try:
        snapshots = dict(_snapshots(files, files.keys() - texts.keys()))
        manifests = join(manifests, snapshots) if snapshots or manifests.of(ZoneReference) else manifests
    except Invalid as invalid:
        raise Invalid([*problems, *invalid.problems]) from None
    if faulty:
        raise Incomplete(manifests)
    return manifests


def _read(files: Mapping[str, bytes], parsed: Parsed) -> tuple[list[Manifest | Problem], list[str]]:
    """What the files hold, with values filled in, and the included folders."""
    names = sorted(files)
    found = [one for name in names if not name.startswith("../") for one in _parse_file(name, files, parsed)]
    settings = next((one for one in found if isinstance(one, Settings) and not one.team), None)
    broken = any(isinstance(one, Problem) and one.severity == "error" and not team_of(one.file) for one in found)
    kinds = {one.kind for one in found if not isinstance(one, Problem)}
    if not settings and (broken or "Environment" not in kinds):
        # Without Settings every `${NAME}` would be reported as unknown, which would bury the cause.
        return [one for one in found if not isinstance(one, _Template)], []
    included = dict(includes(settings))
    for prefix, path in included.items():
        shared = [one for name in names if name.startswith(prefix) for one in _parse_file(name, files, parsed)]
        if settings and not shared:
            found.append(settings.error(path, f"there are no manifests in {prefix}", "correct or remove the entry"))
        found += shared
    values, problems = values_of(one for one in found if isinstance(one, Manifest))
    filled = (one.filled(values[one.source.team]) if isinstance(one, _Template) else (one,) for one in found)
    return [*problems, *(one for part in filled for one in part)], list(included)


def _parse_file(name: str, files: Mapping[str, bytes], parsed: Parsed) -> list[Manifest | Problem | _Template]:
    if name.endswith(".json") and holds_manifests(f"{name}.yaml"):
        return list(_json_file(name, files))
    if not holds_manifests(name):
        return []
    try:
        if (key := (name, files[name])) not in parsed:
            documents, problems = read(*key)
            has_values = bool(_HAS_VALUES.search(key[1]))
            found = (one for held, outline in documents for one in _convert(held, Source(name, outline), has_values))
            parsed[key] = [*problems, *found]
    except Invalid as invalid:
        return list(invalid.problems)
    return parsed[key]


def _convert(document: Any, source: Source, has_values: bool) -> Iterator[Manifest | Problem | _Template]:
    for found in ours(document, source):
        if isinstance(found, Problem):
            yield found
        elif has_values and found[0]["kind"] not in LITERAL_KINDS:
            yield _Template(*found)
        else:
            yield from manifests_of(*found)


def _json_file(name: str, files: Mapping[str, bytes]) -> Iterator[Manifest | Problem | _Template]:
    """Most are schemas, whose faults are reported where a manifest names them."""
    document, source = {}, Source(name, Outline(1))
    with suppress(Invalid, ValueError):
        if _IS_NO_SCHEMA.search(data := files[name]):
            document = json_object(decode(name, data))
    if openapi.is_openapi(document):
        yield from _convert(document, source, has_values=True)
    elif "apiVersion" in document and any(ours(document, source)):
        yield source.warning("", "has no effect, since manifests are read from YAML files; end its name in .yaml")


def _snapshots(files: Mapping[str, bytes], names: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in sorted(names):
        if name == snapshot_of(zone := posixpath.basename(name).removesuffix(".json")):
            try:
                yield zone, json_object(decode(name, files[name]))
            except ValueError as fault:
                raise refusal(name, 0, f"{fault}; delete it and run zonemesh contracts DIR") from None
