"""From what `kubectl get -o yaml` gives for a Control Plane to the files of an environment's folder."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from zonemesh.errors import Failure, Problem, warnings_of
from zonemesh.manifests import older
from zonemesh.manifests.admin import Environment
from zonemesh.manifests.base import APPLICATION_LABEL, ENVIRONMENT_LABEL
from zonemesh.manifests.documents import VERSIONS, items
from zonemesh.manifests.granted import APPROVALS, approval_of, resource_of
from zonemesh.manifests.reader import read
from zonemesh.manifests.rover import Document, rover, slug
from zonemesh.manifests.scalars import Unquoted
from zonemesh.manifests.source import Source
from zonemesh.manifests.values import LITERAL_KINDS, SECRET_KEYS, escaped

DERIVED = "the operators derive it"
_MOST_VALUES = 2_000_000
"""An export is only sorted into files, which takes little memory."""
_ALWAYS_DERIVED = ("Api", "IdentityProvider", "Realm", "Client", "EventStore", "Publisher", "Subscriber")
_ON_A_GATEWAY = ("Gateway", "Route", "Consumer", "ConsumeRoute")
_OF_A_TEAM = ("Rover", "Team", "ApiSpecification", "EventSpecification", "EventType")
_ADOPTED = "zonemesh adopt keeps the secret that the client has"
_FILTERS = ("trigger", "scopes", "specification")
"""Their keys are the user's, so one may be called `password` and hold none."""


class Dropped(NamedTuple):
    kind: str
    name: str
    field: str
    """Empty for the whole object."""
    reason: str


@dataclass
class Imported:
    files: dict[str, list[Document]] = field(default_factory=lambda: defaultdict(list))
    dropped: list[Dropped] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    """The secret references that need a value."""


@dataclass(eq=False)
class _Object:
    document: Document
    kind: str
    name: str
    namespace: str
    spec: Document
    labels: Document

    @property
    def is_approval(self) -> bool:
        return (self.document.get("apiVersion"), self.kind) == (APPROVALS, "Approval")


def convert(export: Mapping[str, bytes], folder_name: str) -> Imported:
    """Raises Invalid for a file that cannot be read."""
    objects, problems = [], list[Problem]()
    for file, data in sorted(export.items()):
        documents, faults = read(file, data, _MOST_VALUES)
        problems += faults
        for found in (one for held, outline in documents for one in items(held, Source(file, outline))):
            if isinstance(found, Problem):
                problems.append(found)
                continue
            metadata, spec = (one if isinstance(one := found[0].get(key), dict) else {} for key in ("metadata", "spec"))
            name, namespace = (str(metadata.get(key) or "") for key in ("name", "namespace"))
            labels = metadata["labels"] if isinstance(metadata.get("labels"), dict) else {}
            objects.append(_Object(found[0], found[0]["kind"], name, namespace, spec, labels))
    warnings_of(problems)
    if not any(".ei.telekom.de/" in str(one.document.get("apiVersion")) for one in objects):
        raise Failure("the export holds no object of the Control Plane; make it with kubectl get ... -A -o yaml")
    return _Import(objects, folder_name).result


class _Import:
    def __init__(self, objects: list[_Object], folder_name: str) -> None:
        self.result = Imported()
        self.index: dict[tuple[str, str, str], _Object] = {}
        self.environment = self._choose(objects, folder_name)
        self.kinds: dict[str, list[_Object]] = defaultdict(list)
        for one in self.index.values():
            self.kinds[one.kind].append(one)
        self.parts: dict[tuple[str, str, str], tuple[Document, str, str]] = {}
        """Each exposure and subscription by kind, namespace and name, with its team and application."""
        self.specified = {str(one.spec.get("type")) for one in self.kinds["EventSpecification"]}
        for one in self.index.values():
            if not one.is_approval:
                with self._reading(one):
                    self._add(one)
        exposures = {resource_of(part[0]): part for key, part in self.parts.items() if key[0].endswith("Exposure")}
        for one in self.index.values():
            if one.is_approval:
                with self._reading(one):
                    self._approve(one, exposures)
        if not self.kinds["Environment"]:
            made: Document = {"apiVersion": Environment.api_version, "kind": "Environment"}
            self.result.files["environment.yaml"].append(made | {"metadata": {"name": self.environment}})

    def _drop(self, one: _Object, reason: str, field: str = "") -> None:
        self.result.dropped.append(Dropped(one.kind, f"{one.namespace}/{one.name}".lstrip("/"), field, reason))

    @contextmanager
    def _reading(self, one: _Object) -> Iterator[None]:
        try:
            yield
        except KeyError as key:
            self._drop(one, f"it lacks the field {key}, which the Control Plane requires")
        except AttributeError, IndexError, TypeError, ValueError:
            self._drop(one, "a field has another type than the Control Plane gives it")

    def _choose(self, objects: list[_Object], folder_name: str) -> str:
        """One cluster may serve several environments. Fills the index with the objects of one."""
        stated = [one.name if one.kind == "Environment" else one.labels.get(ENVIRONMENT_LABEL) for one in objects]
        names = {str(name) for name in stated if name} or {folder_name}
        if len(names) > 1 and folder_name not in names:
            raise Failure(f"the export has the environments {', '.join(sorted(names))}; name DIR after one of them")
        chosen = folder_name if len(names) > 1 else next(iter(names))
        for one, name in zip(objects, stated, strict=True):
            if (its := str(name or one.namespace.partition("--")[0])) in names - {chosen}:
                self._drop(one, f"it belongs to environment {its}")
            elif self.index.setdefault((one.kind, one.namespace, one.name), one) is not one:
                self._drop(one, "the export has it twice")
        return chosen

    def _owner(self, one: _Object) -> _Object | None:
        """The Rover or Application behind an Application, an exposure or a subscription."""
        reference: Any = one.spec.get("requestor") or one.spec.get("provider") or {}
        reference = reference.get("application", reference)
        name = one.name if one.kind == "Application" else reference.get("name") or one.labels.get(APPLICATION_LABEL)
        place = reference.get("namespace") or one.namespace, str(name)
        return self.index.get(("Rover", *place)) or self.index.get(("Application", *place))

    def _team(self, one: _Object) -> str | None:
        if one.kind in ("Team", "Application"):
            return one.name if one.kind == "Team" else one.spec.get("team")
        teams = self.kinds["Team"]
        return one.namespace.partition("--")[2] or (teams[0].name if len(teams) == 1 else None)

    def _why_not(self, one: _Object, owner: _Object | None) -> str | None:
        zones = (f"{self.environment}--{zone.name}" for zone in self.kinds["Zone"])
        owned = one.document["metadata"].get("ownerReferences")
        if (
            one.kind in _ALWAYS_DERIVED
            or (owner and owner.kind == "Rover" and owner is not one)
            or (one.kind == "EventType" and one.spec.get("type") in self.specified)
            or (one.kind in _ON_A_GATEWAY and (owned or one.namespace in zones))
        ):
            return DERIVED
        if one.kind == "ApprovalRequest":
            return "a subscription without an Approval waits for zonemesh approve"
        if one.document.get("apiVersion") not in VERSIONS.get(one.kind, ()):
            return "zonemesh deploys nothing for this kind"
        return "it is being deleted" if one.document["metadata"].get("deletionTimestamp") else None

    def _add(self, one: _Object) -> None:
        acts = one.kind.endswith(("Application", "Exposure", "Subscription"))
        owner = self._owner(one) if acts else one if one.kind in _OF_A_TEAM else None
        if reason := self._why_not(one, owner):
            return self._drop(one, reason)
        team = owner and self._team(owner)
        if (acts or one.kind == "Rover" or team) and not re.fullmatch(r"\w[\w.@~-]*", team or "", re.ASCII):
            lacks = "its namespace, <environment>--<team>, names no team" if owner else "its application is missing"
            return self._drop(one, lacks)
        spec, file = one.spec, slug(owner.name if owner and (acts or one.kind == "Rover") else one.kind)
        if one.kind == "Zone":
            events = any(config.spec["zone"]["name"] == one.name for config in self.kinds["EventConfig"])
            spec = older.zone(spec, events, lambda field, why: self._drop(one, why, field))
            file = f"zones/{slug(one.name)}"
        elif one.kind == "EventConfig":
            spec, file = older.event_config(spec), f"zones/{slug(spec['zone']['name'])}"
        self._prune(one, spec)
        metadata: Document = {"name": one.name} | ({"namespace": one.namespace} if one.namespace and not team else {})
        if one.kind == "ApiExposure":
            metadata["labels"] = {APPLICATION_LABEL: one.labels[APPLICATION_LABEL]}
        home = f"teams/{team}/{one.name}" if team else f"{one.kind.lower()}/{one.name}"
        document = {"apiVersion": one.document["apiVersion"], "kind": one.kind, "metadata": metadata}
        document["spec"] = self._without_secrets(spec, home)
        path = f"teams/{team}/{file}.yaml" if team else f"{file}.yaml"
        self.result.files[path].append(document)
        if team and owner:
            for found in rover(document, Source(path)) if one.kind == "Rover" else [(document, Source())]:
                if not isinstance(found, Problem):
                    key = found[0]["kind"], one.namespace, slug(found[0]["metadata"]["name"])
                    self.parts[key] = found[0], team, owner.name
                elif found.severity == "warning":
                    self._drop(one, f"it is in {path}, but {found.message}", found.path)
        return None

    def _prune(self, one: _Object, spec: Document) -> None:
        """Take out what zonemesh would ignore, and the secrets that Keycloak has."""

        def take(holder: Any, key: str, why: str) -> None:
            if holder and holder.pop(key, None):
                self._drop(one, why, key)

        if one.kind in ("Rover", "Application", "Team"):
            for key in ("clientSecret", "secret", "rotatedSecret", "teamToken"):
                take(spec, key, "a team needs no login" if one.kind == "Team" else _ADOPTED)
            take(spec, "authentication", "a client may send its secret in either way")
        elif one.kind == "EventConfig":
            for holder in spec.get("mesh"), spec.get("local", {}).get("admin"):
                take(holder and holder.get("client"), "clientSecret", _ADOPTED)
        elif one.kind in ("EventType", "EventSpecification") and "{" not in str(spec.get("specification")):
            take(spec, "specification", "the schema is in the Control Plane's file store; add it to have it checked")
        for reference in spec.get("provider"), spec.get("requestor"), spec.get("requestor", {}).get("application"):
            if reference:  # the team's folder takes the namespace's place
                reference.pop("namespace", None)

    def _without_secrets(self, node: Any, path: str) -> Any:
        if isinstance(node, list):
            return [self._without_secrets(item, f"{path}/{index}") for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        kept = {}
        for key, value in node.items():
            if key in SECRET_KEYS and value:
                kept[key] = f"$<config:{re.sub(r'[^\w./-]', '-', f'{path}/{key}', flags=re.ASCII)}>"
                self.result.references.append(kept[key])
            elif key != "uid":
                kept[key] = value if key in _FILTERS else self._without_secrets(value, f"{path}/{key}")
        return kept

    def _approve(self, one: _Object, exposures: Mapping[str, tuple[Document, str, str]]) -> None:
        target = one.spec["target"]
        found = self.parts.get((target["kind"], target.get("namespace") or one.namespace, slug(target["name"])))
        if not found or not (offer := exposures.get(resource_of(found[0]))):
            return self._drop(one, f"the export lacks its {'exposure' if found else 'subscription'}")
        made = approval_of(one.document, *found, offer[0], offer[1])
        if isinstance(made, str):
            return self._drop(one, made)
        return self.result.files[f"teams/{offer[1]}/approvals/{made['metadata']['name']}.yaml"].append(made)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _plain(dumper: Any, text: Unquoted) -> Any:
    return dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, str(text), (True, False)), str(text))


_Dumper.add_representer(Unquoted, _plain)


def _escaped(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _escaped(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_escaped(item) for item in node]
    return escaped(node) if type(node) is str else node


def as_yaml(documents: list[Document]) -> str:
    written = (one if one["kind"] in LITERAL_KINDS else _escaped(one) for one in documents)
    return yaml.dump_all(written, Dumper=_Dumper, sort_keys=False, width=120, allow_unicode=True)
