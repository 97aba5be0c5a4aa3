"""From one YAML document to manifests, or to problems in the user's terms."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from zonemesh.errors import Problem
from zonemesh.manifests import admin, api, event, gateway, openapi, organization, own, route, rover
from zonemesh.manifests.base import Broken, Manifest, Model, key_of, unwrap
from zonemesh.manifests.reader import shown
from zonemesh.manifests.rover import Document, Expanded
from zonemesh.manifests.scalars import PATTERNS
from zonemesh.manifests.source import Location, Source, is_hidden, path_of
from zonemesh.manifests.spelling import nearest, suggest

KINDS: dict[str, type[Manifest]] = {
    kind.kind: kind
    for kind in (
        *(admin.Environment, own.Settings, admin.Zone, own.ZoneReference, admin.RemoteOrganization),
        *(event.EventConfig, api.Application, event.EventType, event.EventExposure, event.EventSubscription),
        *(api.ApiExposure, api.ApiSubscription, own.Approval),
        *(gateway.Gateway, route.Route, gateway.Consumer, gateway.ConsumeRoute),
    )
}
ADDITIONS: dict[str, type[Manifest]] = {
    kind.kind: kind for kind in (organization.Team, organization.Group, organization.Values, openapi.ApiSpecification)
}
"""The loader works these into the other kinds, so that no later stage meets them."""
SERVER_SIDE = frozenset(
    {"annotations", "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers"}
    | {"generateName", "generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"}
)
_MODELS = KINDS | ADDITIONS
_SHORT_FORMS = {
    "Rover": rover.rover,
    "EventSpecification": rover.event_specification,
    "ApiSpecification": openapi.api_specification,
}
VERSIONS = {name: (kind.api_version,) for name, kind in _MODELS.items()} | dict.fromkeys(
    _SHORT_FORMS, (rover.WRITTEN, rover.EXPORTED)
)
"""Every kind that is read, with its values of `apiVersion`."""
_GROUPS = tuple({version.partition("/")[0] for versions in VERSIONS.values() for version in versions})
_NOT_DEPLOYED = (
    *("Api", "ApiCategory", "ApiChangelog", "ApiRoadmap", "Roadmap", "RemoteApiSubscription", "PermissionSet"),
    *("AgentCard", "AgentSpecification", "AgenticExposure", "AgenticSubscription", "McpServer", "McpSpecification"),
    *("ApprovalRequest", "ApprovalExpiration", "Notification", "NotificationChannel", "NotificationTemplate"),
    *("IdentityProvider", "Realm", "Client", "EventStore", "Publisher", "Subscriber"),
)
"""The Control Plane's other kinds."""
_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "bool": "true or false",
    "tuple": "a list, with '- ' before each entry",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "datetime": "a time such as 2026-01-31T12:00:00Z",
}
_MESSAGES = {
    "missing": "is required; add it",
    "too_short": "needs at least {min_length} entry; add one",
    "too_long": "has too many entries; keep at most {max_length}",
    "string_too_long": "is too long; use at most {max_length} characters",
    "greater_than_equal": "must be {ge} or more",
    "less_than_equal": "must be {le} or less",
    "value_error": "{error}",
}


def holds_manifests(name: str) -> bool:
    stem, suffix = posixpath.splitext(posixpath.basename(name).lower())
    return suffix in (".yaml", ".yml") and not is_hidden(name) and stem != "kustomization"


def convert(document: Any, source: Source) -> Iterator[Manifest | Problem]:
    """The manifests in a document, and what is wrong with it. An empty or foreign one yields nothing."""
    for found in ours(document, source):
        yield from (found,) if isinstance(found, Problem) else manifests_of(*found)


def items(document: Any, source: Source) -> Expanded:
    """A document that has a kind, or those of a List."""
    if document is None:
        return
    if not isinstance(document, dict):
        yield source.error("", "a document must be a mapping with apiVersion, kind, metadata and spec")
    elif openapi.is_openapi(document):
        yield openapi.gist(document, source)
    elif not isinstance(kind := document.get("kind"), str) or not kind:
        yield source.error("kind", "is required; add it, or move a file that is no manifest out of the folder")
    elif kind != "List" and not (kind.endswith("List") and "items" in document):
        yield document, source
    elif not isinstance(listed := document.get("items", ""), list | None):
        yield source.error("items", f"must be {_EXPECTED['tuple']}")
    else:
        for index, item in enumerate(listed or ()):
            yield from items(item, replace(source, within=(*source.within, "items", index)))


def ours(document: Any, source: Source) -> Expanded:
    """As `items`, for the kinds that are read, and without what a Kubernetes server adds."""
    for found in items(document, source):
        if isinstance(found, Problem):
            yield found
        elif found[0].get("apiVersion") in VERSIONS.get(found[0]["kind"], ()):
            yield as_written(found[0]), found[1]
        else:
            yield from _stranger(found[0]["kind"], found[0].get("apiVersion"), found[1])


def as_written(document: Document) -> Document:
    kept = document.copy()
    kept.pop("status", None)
    if isinstance(metadata := kept.get("metadata"), dict) and not SERVER_SIDE.isdisjoint(metadata):
        kept["metadata"] = {key: value for key, value in metadata.items() if key not in SERVER_SIDE}
    return kept


def manifests_of(document: Document, source: Source) -> Iterator[Manifest | Problem]:
    """For a document that `ours` gave."""
    if expand := _SHORT_FORMS.get(document["kind"]):
        for found in expand(document, source):
            yield from (found,) if isinstance(found, Problem) else _validate(*found)
    else:
        if document["kind"] == "Application" and source.team and isinstance(spec := document.get("spec"), dict):
            document = document | {"spec": {"team": source.team} | spec}
        yield from _validate(document, source)


def _stranger(kind: str, version: Any, source: Source) -> Iterator[Problem]:
    """Skipping a misspelt manifest would delete what it deployed, so only what is clearly foreign is skipped."""
    group = version.rpartition("/")[0] if isinstance(version, str) else ""
    sibling = f".{group}".endswith(".ei.telekom.de")
    if (sibling and kind in _NOT_DEPLOYED) or (group, kind) == ("approval.cp.ei.telekom.de", "Approval"):
        yield source.warning("kind", f"nothing is deployed for this {kind}; remove it")
    elif kind in VERSIONS and (not group or sibling or nearest(group, _GROUPS, 0.75)):
        yield source.error("apiVersion", f"does not fit kind {kind}; write {VERSIONS[kind][0]}")
    elif sibling or group in _GROUPS or (not group and nearest(kind, tuple(VERSIONS), 0.9)):
        yield source.error("kind", f"unknown kind {kind[:64]!r}; {suggest(kind, VERSIONS)}")
    elif not version and kind != "Kustomization":
        yield source.error("apiVersion", "is required; add it")


def _validate(document: Document, source: Source) -> Iterator[Manifest | Problem]:
    fields = {"source": source} | document
    kind = _MODELS[document["kind"]]
    del fields["kind"]
    fields.pop("apiVersion", None)
    while True:
        try:
            yield kind.model_validate(fields, by_name=False)
            return
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        if not [error for error in errors if _drop_blank(kind, fields, error)]:
            break
    for error in errors:
        if error["type"] != "too_short" or not error["input"]:  # pydantic does not count a faulty entry
            for path, message in _explain(kind, error):
                yield source.error(path, message, document)


def _drop_blank(kind: type[Manifest], fields: Any, error: ErrorDetails) -> bool:
    """As in Kubernetes, a field that is null or empty counts as left out. That is rare, so only an error leads here."""
    location, model = _locate(kind, error["loc"])
    if error["input"] not in (None, "") or error["type"] == "extra_forbidden" or model is None:
        return False
    for step in location[:-1]:
        fields = fields[step]
    fields.pop(location[-1], None)
    return True


def _locate(kind: type[Model], steps: Location) -> tuple[Location, type[Model] | None]:
    """An error's location without the tags of unions, and the model that has its last step as a field."""
    location: list[str | int] = []
    owner, models = None, [kind]
    for step in steps:
        if len(models) > 1:
            models = [model for model in models if model.__name__ == f"{step}Spec"]
            continue
        location.append(step)
        owner = models[0] if models and isinstance(step, str) else None
        if owner:
            types = [field.annotation for name, field in owner.model_fields.items() if key_of(name) == step]
            models = [model for annotation in types for model in unwrap(annotation) if issubclass(model, Model)]
    return tuple(location), owner


def _explain(kind: type[Manifest], error: ErrorDetails) -> Iterator[tuple[str, str]]:
    location, model = _locate(kind, error["loc"])
    path, code, value, context = path_of(location), error["type"], error["input"], error.get("ctx", {})
    if isinstance(broken := context.get("error"), Broken):
        for below, message, fix in broken.faults:
            yield f"{path}.{below}".strip("."), f"{message}; {fix}"
    elif model and code in ("extra_forbidden", "is_instance_of"):
        key = shown(str(location[-1]))
        keys = [key_of(name) for name, field in model.model_fields.items() if not field.exclude]
        fix = "put a space after its colon" if ":" in str(location[-1]) else suggest(key, keys)
        fix = "it has a no-break space, so type its indentation again" if "\xa0" in key else fix
        yield path_of((*location[:-1], key)), f"unknown field {key!r}; {fix}"
    elif code == "literal_error":
        choices = context["expected"].split("'")[1::2]
        if isinstance(value, str):
            yield path, f"{value[:64]!r} is not allowed; {suggest(value, choices)}"
        else:
            yield path, f"must be one of {', '.join(choices)}"
    elif code == "string_pattern_mismatch":  # never the value: a header, for one, may hold a secret
        yield path, f"must be {PATTERNS[context['pattern']]}"
    elif code in _MESSAGES:
        yield path, _MESSAGES[code].format(**context)
    else:
        expected = _EXPECTED.get(code.partition("_")[0])
        yield path, f"must be {expected}" if expected else error["msg"]
