"""From an environment's folder, or a revision of it, to its manifests."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from zonemesh.errors import Invalid, Problem
from zonemesh.manifests.base import Manifest
from zonemesh.manifests.collection import Manifests, check, no_environment
from zonemesh.manifests.contracts import join, snapshot_of
from zonemesh.manifests.documents import convert
from zonemesh.manifests.event import EventType
from zonemesh.manifests.own import Settings, ZoneReference
from zonemesh.manifests.reader import MAX_BYTES, TOO_LARGE, decode, json_object, read, refusal
from zonemesh.manifests.source import Source

Parsed = dict[tuple[str, bytes], list[Manifest | Problem]]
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
    """What others may call a faulty document. The empty name, which every text has, means that anything may need it."""
    document = subject.document() if isinstance(subject, Manifest) else subject
    if not isinstance(document, dict) or document["kind"] in ("Environment", "Settings", "ZoneReference"):
        return ""
    paths = {"EventConfig": "spec.zone.name", "EventType": "spec.type", "Consumer": "spec.name"}
    value: Any = document
    for key in paths.get(document["kind"], "metadata.name").split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value.lower() if isinstance(value, str) else ""


class Folder(Mapping[str, bytes]):
    """The files below a folder by their relative paths, read on demand. Nothing outside it can be read."""

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._names: dict[str, None] = {}
        for parent, folders, files in os.walk(self._root, onerror=self._unreadable):
            folders[:] = [name for name in folders if not name.startswith(".")]
            prefix = f"{parent}/".removeprefix(f"{self._root}/")
            for name in folders:
                if os.path.islink(os.path.join(parent, name)):
                    raise refusal(prefix + name, 0, "a link to a folder is not followed; copy the files")
            self._names.update(dict.fromkeys(prefix + name for name in files))

    def _unreadable(self, error: OSError) -> None:
        raise refusal(os.path.relpath(error.filename, self._root), 0, f"cannot be read: {error.strerror}")

    def __getitem__(self, name: str) -> bytes:
        if name not in self._names:
            raise KeyError(name)
        path = f"{self._root}/{name}"
        if os.path.islink(path) and not Path(os.path.realpath(path)).is_relative_to(self._root):
            raise refusal(name, 0, "the link leaves the environment's folder; copy the file in")
        if not os.path.isfile(path):
            raise refusal(name, 0, "is neither a file nor a link to one; remove it")
        if os.path.getsize(path) > MAX_BYTES:
            raise refusal(name, 1, TOO_LARGE)
        try:
            with open(path, "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            raise refusal(name, 0, f"cannot be read: {error.strerror}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def load(folder: Path | str, parsed: Parsed | None = None) -> Manifests:
    """The manifests below a folder. Raises Invalid with all problems, whose files are relative to the folder."""
    if not os.path.isdir(folder):
        raise refusal(".", 0, f"there is no folder {folder}; name an environment's folder, such as stacks/dev")
    return parse(Folder(Path(folder)), parsed)


def parse(files: Mapping[str, bytes], parsed: Parsed | None = None) -> Manifests:
    """As `load`, for a folder's files by their relative paths."""
    objects: list[Manifest] = []
    problems: list[Problem] = []
    texts: dict[str, str] = {}
    for name in sorted(filter(_holds_manifests, files)):
        try:
            found = _parse_file(name, files[name], {} if parsed is None else parsed)
        except Invalid as invalid:
            found = list(invalid.problems)
        for one in found:
            if isinstance(one, Problem):
                problems.append(one)
                continue
            try:
                objects.append(_attach(one, files, texts))
            except Invalid as invalid:
                objects.append(one)
                problems += invalid.problems
    if all(one.kind != "Environment" for one in objects):
        broken = any(problem.severity == "error" for problem in problems)  # the Environment may be what broke
        raise Invalid([*problems, *check(objects), *([] if broken else [no_environment(".")])])
    problems += check(objects)
    faulty = {id(problem.subject) for problem in problems if problem.severity == "error"}
    manifests = Manifests((o for o in objects if o.kind == "Environment" or id(o) not in faulty), texts, problems)
    try:
        snapshots = dict(_snapshots(files, files.keys() - texts.keys()))
        manifests = join(manifests, snapshots) if snapshots or manifests.of(ZoneReference) else manifests
    except Invalid as invalid:
        raise Invalid([*problems, *invalid.problems]) from None
    if faulty:
        raise Incomplete(manifests)
    return manifests


def _holds_manifests(name: str) -> bool:
    hidden = name.startswith(".") or "/." in name
    stem, suffix = posixpath.splitext(posixpath.basename(name).lower())
    return suffix in (".yaml", ".yml") and not hidden and stem != "kustomization"


def _parse_file(name: str, data: bytes, parsed: Parsed) -> list[Manifest | Problem]:
    if (name, data) not in parsed:
        documents, problems = read(name, data)
        found = (one for document, outline in documents for one in convert(document, Source(name, outline)))
        parsed[name, data] = [*problems, *found]
    return parsed[name, data]


def _attach(one: Manifest, files: Mapping[str, bytes], texts: dict[str, str]) -> Manifest:
    """Read the file that a manifest names into `texts`, and make its path relative to the folder."""
    if isinstance(one, EventType) and one.spec.specification:
        attribute, path, written = "specification", "spec.specification", one.spec.specification
    elif isinstance(one, Settings) and one.spec.ca_bundle:
        attribute, path, written = "ca_bundle", "spec.caBundle", one.spec.ca_bundle
    else:
        return one
    places = [posixpath.normpath(posixpath.join(base, written)) for base in (posixpath.dirname(one.source.file), "")]
    name = next((place for place in places if place in files), None)
    if places[0].startswith(("/", "../")):
        raise Invalid([one.error(path, "the path leaves the environment's folder", "move the file into it")])
    if name is None:
        message = f"there is no file {written!r} beside this manifest or in the environment's folder"
        raise Invalid([one.error(path, message, "add it, or correct the path")])
    text = texts[name] = texts.get(name) or decode(name, files[name])
    try:
        (json_object if isinstance(one, EventType) else _check_certificates)(text)
    except ValueError as fault:
        raise Invalid([one.error(path, f"{name} {fault}", "correct the file")]) from None
    return one.with_spec(**{attribute: name})


def _check_certificates(text: str) -> None:
    import ssl

    if "PRIVATE KEY-----" in text:
        raise ValueError("holds a private key, where only certificates belong")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text.encode("ascii", "ignore").decode())
    except ssl.SSLError, ValueError:
        raise ValueError("holds no valid PEM certificate") from None


def _snapshots(files: Mapping[str, bytes], names: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in sorted(names):
        if name == snapshot_of(zone := posixpath.basename(name).removesuffix(".json")):
            try:
                yield zone, json_object(decode(name, files[name]))
            except ValueError as fault:
                raise refusal(name, 0, f"{fault}; delete it and run zonemesh contracts DIR") from None
