"""`${NAME}` in a manifest. It is replaced in parsed text, once, so a value can become neither YAML nor another name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from zonemesh.errors import Problem
from zonemesh.manifests.base import Manifest
from zonemesh.manifests.organization import Values
from zonemesh.manifests.own import Settings
from zonemesh.manifests.reader import MAX_BYTES
from zonemesh.manifests.source import Location, Source, path_of
from zonemesh.manifests.spelling import nearest

LITERAL_KINDS = ("Settings", "Values", "Approval")
"""These give the values, or record what was decided on after they were filled in."""
SECRET_KEYS = ("secret", "clientSecret", "clientKey", "refreshToken", "password", "apiKey", "adminToken")
_NAME = "[A-Za-z_][A-Za-z0-9_]{0,127}"
_USE = re.compile(rf"\$\$\{{|\$\{{(?:({_NAME})\}})?")
_LONGEST = 8192


def escaped(text: str) -> str:
    return text.replace("${", "$${")


def values_of(objects: Iterable[Manifest]) -> tuple[Mapping[str | None, Mapping[str, str]], list[Problem]]:
    """What each team's files see. Those of the platform, under None, see no team's values."""
    layers: dict[tuple[bool, str | None], dict[str, str]] = defaultdict(dict)
    problems = []
    for one in (one for one in objects if one.kind in ("Settings", "Values")):
        if isinstance(one, Values) and not one.team:
            problems.append(one.error("kind", "Values belong to a team", "put the platform's values into Settings"))
        elif isinstance(one, Values) or (isinstance(one, Settings) and not one.team):
            layer = layers[not one.source.included, one.team]
            for name, value in one.spec.values.items():
                path = f"spec.values.{name[:128]}"
                if not re.fullmatch(_NAME, name):
                    problems.append(one.error(path, "a name has letters, digits and '_', and no digit first"))
                elif len(value) > _LONGEST:
                    problems.append(one.error(path, "is too long", f"use at most {_LONGEST} characters"))
                elif layer.setdefault(name, value) != value:
                    problems.append(one.error(path, "another file gives this name another value", "keep one"))
    shared = layers[True, None]
    seen: dict[str | None, dict[str, str]] = defaultdict(lambda: shared)
    for (_, team), layer in sorted(layers.items(), key=lambda item: item[0][0]):
        seen[team] = seen[team] | layer
    return seen, problems


def fill(document: Any, source: Source, values: Mapping[str, str]) -> tuple[Any, list[Problem]]:
    problems: list[Problem] = []
    room = MAX_BYTES

    def value_of(use: re.Match[str], location: Location) -> str:
        nonlocal room
        if use[0] == "$${":
            return "${"
        if not (name := use[1]):
            message = "has '${' without a name and '}' after it; write '$${' to mean these two signs"
        elif name not in values:
            near = nearest(name, tuple(values), 0.7)
            place = f"the Values in teams/{source.team}/ of this environment" if source.team else "values in Settings"
            message = f"no value is named {name}; " + (f"did you mean {near}?" if near else f"add it to {place}")
            if location[-1] in SECRET_KEYS:
                message = f"no value is named {name}; a secret is written as a reference, such as $<env:NAME>"
        elif (room := room - len(values[name])) >= 0:
            return values[name]
        else:
            message = f"values expand the manifest beyond {MAX_BYTES >> 20} MiB; use fewer of them"
        if len(problems) < 100:
            problems.append(source.error(path_of(location), message))
        return ""

    def filled(node: Any, location: Location) -> Any:
        if isinstance(node, dict):
            return {key: filled(value, (*location, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [filled(item, (*location, index)) for index, item in enumerate(node)]
        return _USE.sub(lambda use: value_of(use, location), node) if isinstance(node, str) and "${" in node else node

    return filled(document, ()), problems
