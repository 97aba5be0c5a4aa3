"""The timeouts and further plugins that Settings give to routes."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from zonemesh import manifests as m
from zonemesh.entities.draft import RouteDraft
from zonemesh.entities.runtime import Runtime
from zonemesh.manifests.base import Faults
from zonemesh.topology.zones import is_own_route

_LUA = "custom_fields_by_lua"


@cache
def _defaults() -> dict[str, dict[str, Any]]:
    """By plugin, the whole config that Kong 3.9 makes of an empty one."""
    found: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("further.json").read_bytes())
    return found


def apply(runtime: Runtime, drafts: Sequence[RouteDraft]) -> None:
    chosen: dict[int, dict[str, dict[str, Any]]] = {id(draft): {} for draft in drafts}
    for settings in runtime.manifests.of(m.Settings):
        for index, entry in enumerate(settings.spec.routes):
            at = f"spec.routes[{index}]"
            timeouts = {f"{key}_timeout": round(value.seconds * 1000) for key, value in entry.timeouts if value}
            configs: dict[str, dict[str, Any]] = {}
            for name, given in entry.plugins.items():
                configs[name] = _merged(_defaults()[name], given)
                faults = _faults(f"{at}.plugins.{name}", _defaults()[name], given)
                runtime.problems += (settings.error(*fault) for fault in faults)
                if _LUA in configs[name]:
                    configs[name][_LUA] = {f"request.headers.{one}": "return nil" for one in runtime.unlogged} or None
            fitting = [draft for draft in drafts if _fits(draft, entry.gateway, entry.api)]
            for draft in fitting:
                draft.service |= timeouts
                chosen[id(draft)] |= configs
            if entry.gateway and entry.gateway not in runtime.topology.gateways:
                fix = m.suggest(entry.gateway, runtime.topology.gateways)
                runtime.problems.append(settings.error(f"{at}.gateway", f"there is no gateway {entry.gateway!r}", fix))
            elif not fitting:  # only a warning, or Settings would keep a team from removing its API
                runtime.problems.append(settings.warning(at, "has no effect, since it fits no route", "remove it"))
    for draft in drafts:
        for plugin, config in chosen[id(draft)].items():
            draft.plug(plugin, config)


def _fits(draft: RouteDraft, gateway: str | None, api: str | None) -> bool:
    origin = draft.route.origin
    name = origin.spec.api_base_path if isinstance(origin, m.ApiExposure) else draft.route.name
    return gateway in (None, draft.gateway.name) and api in (None, name) and not is_own_route(draft.route)


def _merged(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    return {**defaults} | {
        key: _merged(inner, value) if isinstance(inner := defaults.get(key), dict) and type(value) is dict else value
        for key, value in given.items()
    }


def _faults(path: str, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> Faults:
    for key, value in given.items():
        if key not in defaults:
            yield f"{path}.{key}", "is no field of this plugin", m.suggest(key, defaults)
        elif key == _LUA:
            yield f"{path}.{key}", "runs code that sees every token and credential", "remove it"
        elif isinstance(defaults[key], dict) and isinstance(value, dict):
            yield from _faults(f"{path}.{key}", defaults[key], value)
        elif "$<" in json.dumps(value):
            yield f"{path}.{key}", "no secret reference is looked up here", "use one of Kong's {vault://...} references"
