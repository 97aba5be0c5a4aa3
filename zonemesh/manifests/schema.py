"""The JSON Schema and the reference page. Both come from the models and the docstrings under their fields."""

import ast
import inspect
import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from zonemesh.manifests import rover
from zonemesh.manifests.base import Model, key_of, unwrap
from zonemesh.manifests.documents import ADDITIONS, KINDS, SERVER_SIDE, VERSIONS
from zonemesh.manifests.scalars import PATTERNS, Duration
from zonemesh.manifests.secret import Secret
from zonemesh.manifests.shapes import Shape, To, Unused
from zonemesh.manifests.source import location_of

_INTRODUCTION = """\
# Reference

Every kind and field, but for the short forms on [the page for teams](teams.md).
`zonemesh schema --markdown` generates this page from the models, so edit those.
[Manifests](manifests.md) has the rules about files and folders.

A **bold** field is required. A `secret` takes `$<env:NAME>`, `$<config:KEY>`, `$<k8s:namespace/name/key>` or, with a
warning, clear text. One that zonemesh generates also takes `rotate` or `rotate:<label>`. A `duration` is written like
`90s`, `1h30m` or `720h`. Every object has `apiVersion`, `kind`, [`metadata`](#metadata) and `spec`; a kind's table
lists the fields of its `spec`."""
_KINDS = KINDS | {name: kind for name, kind in ADDITIONS.items() if name != "ApiSpecification"}
_BOUNDS = {
    "minItems": "at least {}",
    "maxItems": "at most {}",
    "maxLength": "at most {} characters",
    "minimum": "from {}",
    "maximum": "up to {}",
}


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and attribute. Pydantic could read them itself, but would then do so on every start."""
    return {
        (model.name, ast.unparse(field.target)): str(text.value.value)
        for model in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(model, ast.ClassDef)
        for field, text in pairwise(model.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr) and isinstance(text.value, ast.Constant)
    }


class _Described(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        owners = [owner for owner in model.__mro__ if issubclass(owner, Model)]
        for name, field in model.model_fields.items():
            if (member := result["properties"].get(key_of(name))) is None:
                continue
            texts = (_docstrings(owner.__module__).get((owner.__name__, name)) for owner in owners)
            if text := next(filter(None, texts), None):
                member["description"] = text
            if member.get("default") in (None, "", []) or isinstance(member["default"], dict):
                member.pop("default", None)
            for special in {Secret, Duration}.intersection(unwrap(field.annotation)):
                member["title"] = special.__name__.lower()
        return result


def _definitions() -> dict[str, Any]:
    _, schema = models_json_schema([(kind, "validation") for kind in _KINDS.values()], schema_generator=_Described)
    schema["$defs"]["ApplicationSpec"]["required"].remove("team")  # the folder may supply it
    return dict(schema["$defs"])


def _field(definitions: dict[str, Any], kind: str, rule: To) -> dict[str, Any]:
    """The schema of what a short form's field becomes. A short form may spell a value otherwise."""
    node = definitions[f"{kind}Spec"]
    for step in location_of(rule.field.replace("[]", "[0]")):
        node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        node = node["items"] if isinstance(step, int) else node["properties"][step]
    if rule.change or "enum" in node:
        return {"description": node["description"]} | ({"examples": node["enum"]} if "enum" in node else {})
    return dict(node)


def _short(definitions: dict[str, Any], shape: Shape, tree: Any) -> dict[str, Any]:
    match tree:
        case To():
            return _field(definitions, shape.kind, tree)
        case Unused(why):
            return {"description": f"Has no effect: {why}."}
        case list([item]):
            return {"type": "array", "items": _short(definitions, shape, item)}
        case dict():
            properties = {key: _short(definitions, shape, rule) for key, rule in tree.items()}
            return {"type": "object", "properties": properties, "additionalProperties": False}
    return {}


def _rover(definitions: dict[str, Any]) -> dict[str, Any]:
    shape = rover.APPLICATIONS[rover.WRITTEN]
    spec = _short(definitions, shape, shape.tree)
    for section in ("exposures", "subscriptions"):
        entries = [rover.ENTRIES[rover.WRITTEN, section, type] for type in ("api", "event")]
        spec["properties"][section] = {"items": {"anyOf": [_short(definitions, one, one.tree) for one in entries]}}
    return {"properties": {"metadata": {"$ref": "#/$defs/Metadata"}, "spec": spec}, "required": ["metadata", "spec"]}


def json_schema() -> dict[str, Any]:
    """One schema for a document of any kind. Those of foreign API groups pass."""
    definitions = _definitions()
    definitions["Metadata"]["properties"] |= {key: {"description": "Ignored."} for key in sorted(SERVER_SIDE)}
    identity = {"apiVersion": {"const": rover.WRITTEN}, "kind": {"const": "Rover"}}
    cases = [{"if": {"properties": identity, "required": [*identity]}, "then": _rover(definitions)}]
    for name, kind in _KINDS.items():
        identity = {"apiVersion": {"const": kind.api_version}, "kind": {"const": name}}
        definitions[name]["properties"] |= {**identity, "status": {"description": "Ignored."}}
        cases.append({"if": {"properties": identity, "required": [*identity]}, "then": {"$ref": f"#/$defs/{name}"}})
    versions = sorted({version for versions in VERSIONS.values() for version in versions})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "zonemesh manifest",
        "anyOf": [{"required": keys} for keys in (["apiVersion", "kind"], ["openapi"], ["swagger"])],
        "properties": {
            "apiVersion": {"type": "string", "examples": versions},
            "kind": {"type": "string", "examples": [*VERSIONS]},
            "items": {"items": {"$ref": "#"}},
        },
        "allOf": cases,
        "$defs": definitions,
    }


def reference() -> str:
    """The page docs/reference.md: the kinds, then the types that they use."""
    definitions = _definitions()
    sections = [_INTRODUCTION, ", ".join(_link(name) for name in _KINDS) + "."]
    for name, kind in _KINDS.items():
        heading = f"## {name}\n\n`apiVersion: {kind.api_version}`. {definitions.pop(name)['description']}"
        spec = definitions.pop(f"{name}Spec")
        sections += [heading, _table(spec)] if spec["properties"] else [heading]
    sections.append("## Types")
    for name, model in definitions.items():
        sections += [f"### {name}\n\n{model['description']}", _table(model)]
    return "\n\n".join(sections) + "\n"


def _table(model: dict[str, Any]) -> str:
    rows = ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]
    for key, field in sorted(model["properties"].items(), key=lambda item: item[0] not in model.get("required", ())):
        name = f"**`{key}`**" if key in model.get("required", ()) else f"`{key}`"
        default = f"`{json.dumps(field['default']).replace(chr(34), '')}`" if "default" in field else ""
        cells = (name, "; ".join(_type(field)), default, " ".join(field["description"].split()))
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(rows)


def _type(field: dict[str, Any]) -> Iterator[str]:
    if "$ref" in field:
        yield _link(field["$ref"].rpartition("/")[2])
    elif "oneOf" in field:
        yield " or ".join(next(_type(choice)) for choice in field["oneOf"])
    elif "enum" in field or "const" in field:
        yield ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    elif "items" in field:
        yield f"list, each {', '.join(_type(field['items']))}"
    elif keys := field.get("propertyNames", {}).get("enum"):
        yield "map with the keys " + ", ".join(f"`{key}`" for key in keys)
    elif isinstance(values := next(iter(field.get("patternProperties", {}).values()), None), dict):
        yield f"map, whose values are a {', '.join(_type(values))}"
    else:
        words = re.sub(r"\$<.*>", r"'\g<0>'", PATTERNS.get(field.get("pattern", ""), "")).replace("'", "`")
        yield field.get("title") or words or field.get("type", "any")
    yield from (text.format(field[key]) for key, text in _BOUNDS.items() if field.get(key, 2**31) < 2**31 - 1)


def _link(name: str) -> str:
    return f"[{name}](#{name.removesuffix('Spec').lower()})"
