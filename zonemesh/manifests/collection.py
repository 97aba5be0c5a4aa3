"""All manifests of one environment, and the rules about the folder as a whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from zonemesh.errors import Invalid, Problem, in_order, warnings_of
from zonemesh.manifests.admin import Environment, Zone
from zonemesh.manifests.api import Application
from zonemesh.manifests.base import ENVIRONMENT_LABEL, Manifest, ObjectRef
from zonemesh.manifests.keys import is_pem
from zonemesh.manifests.own import Settings, SettingsSpec, ZoneReference
from zonemesh.manifests.renames import follow_renames
from zonemesh.manifests.secret import MASK

MAX_ZONES = 200
TEAM_KINDS = (
    *("Application", "ApiExposure", "ApiSubscription"),
    *("EventType", "EventExposure", "EventSubscription", "Approval"),
    *("Team", "Group", "Values", "ApiSpecification"),
)
_NAMELESS = ("Group", "Values", "ApiSpecification")
"""Nothing refers to these by name, so several may share one."""
_NEVER_SHARED = ("Environment", "Settings", "Approval")
_NAMED_ALONE = ("Zone", "ZoneReference", "Gateway")
"""Stacks and URNs hold their names without a namespace."""


class Manifests:
    """The objects of an environment. `load`, `parse` and `from_objects` make one and check it."""

    def __init__(
        self,
        objects: Iterable[Manifest],
        files: Mapping[str, str],
        warnings: Iterable[Problem],
        contracts: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        ordered = tuple(sorted(objects, key=_rank))
        self.settings = next((one.spec for one in ordered if type(one) is Settings), SettingsSpec.model_construct())
        self.all = follow_renames(ordered, self.settings)
        self.files = files
        self.contracts = contracts or {}
        self.warnings = in_order(warnings)
        self._kinds: dict[type[Manifest], tuple[Any, ...]] = defaultdict(tuple)
        for kind, some in groupby(self.all, type):
            self._kinds[kind] += tuple(some)
        self._by_name: dict[type[Manifest], dict[str, dict[str | None, Any]]] = {}
        self.environment = self.of(Environment)[0]

    @classmethod
    def from_objects(cls, objects: Iterable[Manifest], files: Mapping[str, str] | None = None) -> Manifests:
        """Models built in Python. `files` has the text of the schemas and the CA bundle that they name."""
        given = list(objects)
        if not any(isinstance(one, Environment) for one in given):
            raise Invalid([no_environment("")])
        for one in given:
            if isinstance(one, Application) and one.spec.public_key and not is_pem(one.spec.public_key):
                raise Invalid([one.error("spec.publicKey", "names a file", "give the PEM text itself")])
        return cls(given, files or {}, warnings_of(check(given)))

    def of[Kind: Manifest](self, kind: type[Kind]) -> tuple[Kind, ...]:
        """Sorted by name, those of other repositories last."""
        return self._kinds[kind]

    def named[Kind: Manifest](self, kind: type[Kind], name: str) -> tuple[Kind, ...]:
        """Those of every namespace."""
        return tuple(self._named(kind, name).values())

    def _named[Kind: Manifest](self, kind: type[Kind], name: str) -> dict[str | None, Kind]:
        """By namespace. Few kinds are ever looked up, so each is indexed when it first is."""
        if kind not in self._by_name:
            self._by_name[kind] = {}
            for one in self.of(kind):
                self._by_name[kind].setdefault(one.name, {}).setdefault(one.metadata.namespace, one)
        return self._by_name[kind].get(name, {})

    def find[Kind: Manifest](
        self, kind: type[Kind], reference: ObjectRef | str, near: Manifest | None = None
    ) -> Kind | None:
        """The one object that a reference fits.

        Where several do, it is the one in the namespace of `near`, the referring object, or else our only one.
        """
        name, namespace = (reference, None) if isinstance(reference, str) else (reference.name, reference.namespace)
        named = self._named(kind, name)
        if namespace:
            return named.get(namespace) or named.get(None)
        if len(named) <= 1:
            return next(iter(named.values()), None)
        remote = near.remote if near else None
        neighbour = named.get(near.metadata.namespace) if near else None
        if near and neighbour and neighbour.remote == remote and neighbour.team in (None, near.team):
            return neighbour
        fitting = [one for one in named.values() if one.remote == remote]
        return fitting[0] if len(fitting) == 1 else None

    def file(self, path: str) -> str:
        """The text of a file that a manifest names."""
        if path not in self.files:
            raise Invalid([Problem("error", path, 0, "", "no such file was given; add its text to `files`")])
        return self.files[path]

    @property
    def ca_bundle(self) -> str | None:
        return self.file(self.settings.ca_bundle) if self.settings.ca_bundle else None

    def replace(self, objects: Iterable[Manifest], warnings: Iterable[Problem] = ()) -> Manifests:
        """The same folder with these objects in place of all of its own, and with further warnings."""
        return Manifests(objects, self.files, (*self.warnings, *warnings), self.contracts)


def _rank(one: Manifest) -> tuple[str, ...]:
    metadata = one.metadata
    return one.source.remote or "", one.kind, metadata.name, metadata.namespace or ""


def no_environment(folder: str) -> Problem:
    message = "there is no Environment; name an environment's folder, such as stacks/dev, or add one"
    return Problem("error", folder, 0, "", message)


def where(one: Manifest) -> str:
    line = one.source.line("metadata.name")
    return f"{one.source.file}:{line}" if line else one.source.file or "the same program"


class Names:
    """Finds the object that another one duplicates: of its kind and name, with no namespace to tell them apart."""

    def __init__(self) -> None:
        self._taken: dict[tuple[str, str], dict[str | None, Manifest]] = defaultdict(dict)

    def claim(self, one: Manifest) -> Manifest | None:
        taken = self._taken[one.kind, one.name]
        namespace = None if one.kind in _NAMED_ALONE else one.metadata.namespace
        other = (taken.get(namespace) or taken.get(None)) if namespace else next(iter(taken.values()), None)
        if other is None:
            taken[namespace] = one
        return other


def check(objects: list[Manifest]) -> Iterator[Problem]:
    yield from _duplicates(objects)
    zones = [one for one in objects if type(one) in (Zone, ZoneReference)]
    if len(zones) > MAX_ZONES:
        yield zones[MAX_ZONES].error("", f"an environment has at most {MAX_ZONES} zones", "split it")
    environment = next((one.name for one in objects if isinstance(one, Environment)), None)
    for one in objects:
        label = one.metadata.labels.get(ENVIRONMENT_LABEL, environment)
        if environment and label != environment:
            message = f"{ENVIRONMENT_LABEL} is {label!r}, but this is environment {environment!r}"
            yield one.error("metadata.labels", message, "correct the label, or move the object to its own folder")
        if one.kind in _NEVER_SHARED and one.source.included:
            yield one.error("kind", f"each environment has its own {one.kind}", "move it out of the included folder")
        if team := one.team:
            yield from _team_folder(one, team)
        for fault in one.doubts():
            yield one.warning(*fault)
        for path, secret in one.secrets():
            if secret.form == "clear" and one.source.file and (one.kind, secret.written) != ("Approval", MASK):
                fix = "use a reference such as $<env:NAME> or $<config:KEY>"
                yield one.warning(path, "a secret in clear text ends up in version control", fix)


def _duplicates(objects: list[Manifest]) -> Iterator[Problem]:
    names = Names()
    single: dict[str, Manifest] = {}
    for one in objects:
        if type(one) in (Environment, Settings) and (first := single.setdefault(one.kind, one)) is not one:
            yield one.error("kind", f"a folder has one {one.kind}, and there is one in {where(first)}", "keep one")
        elif one.kind not in _NAMELESS and (other := names.claim(one)):
            message = f"duplicate {one.kind} {one.name!r}: it is also declared in {where(other)}"
            yield one.error("metadata.name", message, "remove or rename one")
    zones = {one.name: one for one in objects if type(one) is Zone}
    for one in objects:
        if type(one) is ZoneReference and one.name in zones:
            message = f"zone {one.name!r} is our own, declared in {where(zones[one.name])}"
            yield one.error("metadata.name", message, "keep either the Zone or the ZoneReference")


def _team_folder(one: Manifest, team: str) -> Iterator[Problem]:
    if one.kind not in TEAM_KINDS:
        yield one.error("kind", f"kind {one.kind} belongs to the platform", f"move it out of teams/{team}/")
    if one.kind == "Team" and one.name != team:
        message = f"the folder names the team, and teams/{team}/ cannot hold Team {one.name!r}"
        yield one.error("metadata.name", message, f"write {team!r}, or move the team to teams/{one.name}/")
    if isinstance(one, Application) and one.spec.team != team:
        message = f"teams/{team}/ cannot hold an Application of team {one.spec.team!r}"
        yield one.error("spec.team", message, f"write {team!r}, or move it to teams/{one.spec.team}/")
