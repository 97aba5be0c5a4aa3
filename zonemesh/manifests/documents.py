"""From one YAML document to a manifest, or to problems in the user's terms."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from zonemesh.errors import Problem
from zonemesh.manifests import admin, api, event, gateway, own, route
from zonemesh.manifests.base import Broken, Manifest, Model, key_of, unwrap
from zonemesh.manifests.reader import shown
from zonemesh.manifests.scalars import PATTERNS
from zonemesh.manifests.source import Location, Source, path_of

KINDS: dict[str, type[Manifest]] = {
    kind.kind: kind
    for kind in (
        *(admin.Environment, own.Settings, admin.Zone, own.ZoneReference, admin.RemoteOrganization),
        *(event.EventConfig, api.Application, event.EventType, event.EventExposure, event.EventSubscription),
        *(api.ApiExposure, api.ApiSubscription, own.Approval),
        *(gateway.Gateway, route.Route, gateway.Consumer, gateway.ConsumeRoute),
    )
}
SERVER_SIDE = frozenset(
    {"annotations", "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers"}
    | {"generateName", "generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"}
)
_GROUPS = frozenset(kind.api_version.partition("/")[0] for kind in KINDS.values())
_IGNORED = ("Api", "ApiCategory", "RemoteApiSubscription")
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


@lru_cache(maxsize=1024)
def _nearest(word: str, choices: tuple[str, ...], cutoff: float) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    return next((folded[match] for match in get_close_matches(word[:100].lower(), folded, 1, cutoff)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is none of the choices."""
    known = tuple(choices)
    if near := _nearest(word, known, 0.6):
        return f"did you mean {near!r}?" + (" Letter case matters" if near.lower() == word.lower() else "")
    return f"use one of {', '.join(known)}"


def convert(document: Any, source: Source) -> Iterator[Manifest | Problem]:
    """The manifests in a document, and what is wrong with it. An empty or foreign one yields nothing."""
    if document is None:
        return
    if not isinstance(document, dict):
        yield _problem(source, "", "a document must be a mapping with apiVersion, kind, metadata and spec")
        return
    kind, version = document.get("kind"), document.get("apiVersion")
    if not isinstance(kind, str) or not kind:
        yield _problem(source, "kind", "is required; add it, or move a file that is no manifest out of the folder")
    elif kind == "List" or (kind.endswith("List") and "items" in document):
        items = document.get("items", "")
        if not isinstance(items, list | None):
            yield _problem(source, "items", f"must be {_EXPECTED['tuple']}")
            return
        for index, item in enumerate(items or ()):
            yield from convert(
                item, Source(source.file, source.outline, (*source.within, "items", index), source.remote)
            )
    elif kind in KINDS and version == KINDS[kind].api_version:
        yield from _validate(KINDS[kind], document, source)
    else:
        yield from _stranger(kind, version, source)


def _stranger(kind: str, version: Any, source: Source) -> Iterator[Problem]:
    """Skipping a misspelt manifest would delete what it deployed, so only what is clearly foreign is skipped."""
    group = version.rpartition("/")[0] if isinstance(version, str) else ""
    sibling = group.endswith(".cp.ei.telekom.de")
    if (group == "api.cp.ei.telekom.de" and kind in _IGNORED) or group == "approval.cp.ei.telekom.de":
        yield _problem(source, "kind", f"nothing is deployed for this {kind[:64]}; remove it", "warning")
    elif kind in KINDS and (not group or sibling or _nearest(group, tuple(_GROUPS), 0.75)):
        yield _problem(source, "apiVersion", f"does not fit kind {kind}; write {KINDS[kind].api_version}")
    elif group in _GROUPS or (not group and _nearest(kind, tuple(KINDS), 0.9)):
        yield _problem(source, "kind", f"unknown kind {kind[:64]!r}; {suggest(kind, KINDS)}")
    elif sibling:
        yield _problem(source, "kind", f"nothing is deployed for this {kind[:64]}; remove it", "warning")
    elif not version and kind != "Kustomization":
        yield _problem(source, "apiVersion", "is required; add it")


def _validate(kind: type[Manifest], document: dict[str, Any], source: Source) -> Iterator[Manifest | Problem]:
    fields = {"source": source} | document
    del fields["apiVersion"], fields["kind"]
    fields.pop("status", None)
    if isinstance(metadata := fields.get("metadata"), dict) and not SERVER_SIDE.isdisjoint(metadata):
        fields["metadata"] = {key: value for key, value in metadata.items() if key not in SERVER_SIDE}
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
                yield Problem("error", source.file, source.line(path), path, message, document)


def _drop_blank(kind: type[Manifest], fields: Any, error: ErrorDetails) -> bool:
    """As in Kubernetes, a field that is null or empty counts as left out. Few are, so this waits for the error."""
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


def _problem(source: Source, path: str, message: str, severity: Literal["error", "warning"] = "error") -> Problem:
    return Problem(severity, source.file, source.line(path), path, message)
