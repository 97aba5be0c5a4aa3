"""Kong's defaults and validation, driven by the schemas that a real Kong 3.9 gave (recorded.json)."""

import ipaddress
import json
import re
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import re2

from zonemesh.review.router import normalize

Json = dict[str, Any]

RECORDED: Json = json.loads(Path(__file__).with_name("recorded.json").read_text())
ENTITIES: dict[str, Json] = RECORDED["entities"]
PLUGINS: dict[str, Json] = {
    name: {**own, "fields": ENTITIES["plugins"]["fields"] | own["fields"]} for name, own in RECORDED["plugins"].items()
}
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
HOSTNAME = re.compile(r"(?!-)[\w-]+(?<!-)(\.(?!-)[\w-]+(?<!-))*\.?", re.ASCII)
TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "a string"),
    "integer": ((int,), "an integer"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "a boolean"),
    "array": ((list,), "an array"),
    "set": ((list,), "a set"),
    "map": ((dict,), "a map"),
    "record": ((dict,), "a record"),
    "foreign": ((dict,), "a record"),
}


def schema_of(kind: str, body: Json) -> Json:
    return PLUGINS.get(str(body.get("name")), ENTITIES[kind]) if kind == "plugins" else ENTITIES[kind]


def filled(rule: Json, value: Any) -> Any:
    """The value with the defaults of what it leaves out. An explicit null stays."""
    if isinstance(value, list) and rule.get("type") == "set":
        return [item for index, item in enumerate(value) if item not in value[:index]]
    if isinstance(value, dict) and "values" in rule:
        return {key: filled(rule["values"], item) for key, item in value.items()}
    if isinstance(value, dict) and "fields" in rule:
        return value | {
            name: filled(field, value.get(name, {} if "fields" in field else field.get("default")))
            for name, field in rule["fields"].items()
        }
    return value


def merged(rule: Json, old: Any, patch: Any) -> Any:
    """What PATCH makes: records merge at every depth, while lists and maps are replaced."""
    if "fields" not in rule or not isinstance(old, dict) or not isinstance(patch, dict):
        return patch
    return old | {name: merged(rule["fields"].get(name, {}), old.get(name), item) for name, item in patch.items()}


def violations(kind: str, entity: Json, updating: bool = False) -> Json:
    """The `fields` of Kong's answer; empty for a valid entity."""
    if kind == "plugins" and str(name := entity["name"]) not in PLUGINS:
        unknown = f"plugin '{name}' not enabled; add it to the 'plugins' configuration property"
        return {"name": "required field missing" if name is None else unknown}
    found = _record(schema_of(kind, entity), entity, entity["name"] if kind == "plugins" else kind, updating)
    if kind == "routes" and not found:
        matchers = ["methods", "hosts", "headers", "paths"] + ["snis"] * ("https" in entity["protocols"])
        if not any(entity[name] for name in matchers):
            protocol = "https" if "snis" in matchers else "http"
            return {"@entity": [f"must set one of {_quoted(matchers)} when 'protocols' is '{protocol}'"]}
    return found


def messages(found: Any, path: str = "") -> Iterator[str]:
    if isinstance(found, str):
        yield f"{path}: {found}" if path else found
    elif isinstance(found, list):
        for index, item in enumerate(found, 1):
            yield from messages(item, path and f"{path}.{index}")
    elif found:
        for name, item in sorted(found.items()):
            yield from messages(item, path if name == "@entity" else f"{path}.{name}".lstrip("."))


def _record(rule: Json, value: Json, path: str, updating: bool = False) -> Json:
    found: Json = dict.fromkeys(value.keys() - rule["fields"].keys(), "unknown field")
    for name, field in rule["fields"].items():
        if fault := _field(field, value.get(name), f"{path}.{name}"):
            found[name] = fault
    if found:
        return found

    def at(dotted: str) -> Any:
        return reduce(lambda record, name: record.get(name), dotted.split("."), cast(Any, value))

    for check in rule.get("entity_checks", ()):
        fault = None
        if (names := check.get("only_one_of")) and sum(bool(at(name)) for name in names) != 1:
            fault = f"exactly one of these fields must be non-empty: {_quoted(names)}"
        elif (names := check.get("at_least_one_of")) and not any(at(name) for name in names):
            fault = "when updating, " * updating + f"at least one of these fields must be non-empty: {_quoted(names)}"
        elif (names := check.get("distinct")) and at(names[0]) and at(names[0]) == at(names[1]):
            fault = f"values of these fields must be distinct: {_quoted(names)}"
        elif when := check.get("conditional"):
            applies = not _field(when["if_match"], at(when["if_field"]))
            if applies and (then := _field(when["then_match"], at(when["then_field"]))):
                found[when["then_field"]] = when.get("then_err", then)
                fault = f"failed conditional validation given value of field '{when['if_field']}'"
        if fault:
            found.setdefault("@entity", []).append(fault)
    return found


def _field(rule: Json, value: Any, path: str = "") -> Any:
    """The first fault of a value, in the shape of the value."""
    if value is None:
        return "required field missing" if rule.get("required") else None
    if value != rule.get("eq", value):
        return f"value must be {rule['eq'] or 'null'}"
    if kind := rule.get("type"):
        if kind == "foreign":
            key = value.get("id") if isinstance(value, dict) else None
            return (
                None if UUID.fullmatch(str(key)) else {"id": "expected a valid UUID" if key else "missing primary key"}
            )
        if type(value) not in TYPES[kind][0]:
            return f"expected {TYPES[kind][1]}"
    if fault := next(_broken_rules(rule, value), None):
        return fault
    if "fields" in rule and (faults := _record(rule, value, path)):
        return faults
    if "elements" in rule:
        each = [_field({**rule["elements"], "required": True}, item, f"{path}[]") for item in value]
        while each and not each[-1]:
            each.pop()
        return each
    if "values" in rule:
        for key, item in value.items():
            if fault := _field(rule["keys"], key) or _field(rule["values"], item):
                return fault
    check = CHECKS.get(path) or CHECKS.get(path.rpartition(".")[2])
    return check(value) if check else None


def _broken_rules(rule: Json, value: Any) -> Iterator[str]:
    least = rule.get("len_min", int(rule.get("type") == "string"))
    if least and len(value) < least:
        yield f"length must be at least {least}"
    if "len_eq" in rule and len(value) != rule["len_eq"]:
        yield f"length must be {rule['len_eq']}"
    if rule.get("uuid") and not UUID.fullmatch(value):
        yield "expected a valid UUID"
    if "between" in rule and not rule["between"][0] <= value <= rule["between"][1]:
        yield "value should be between {} and {}".format(*rule["between"])
    if "gt" in rule and value <= rule["gt"]:
        yield f"value must be greater than {rule['gt']}"
    if "one_of" in rule and value not in rule["one_of"]:
        yield "expected one of: " + ", ".join(map(str, rule["one_of"]))
    if value in rule.get("not_one_of", ()):
        yield "must not be one of: " + ", ".join(rule["not_one_of"])
    if "contains" in rule and rule["contains"] not in value:
        yield f"expected to contain: {rule['contains']}"
    if "starts_with" in rule and not value.startswith(rule["starts_with"]):
        yield f"should start with: {rule['starts_with']}"
    if "match" in rule and not _matches(rule["match"], value):
        yield f"invalid value: {value}"
    yield from (each["err"] for each in rule.get("match_all", ()) if not _matches(each["pattern"], value))
    if "match_any" in rule and not any(_matches(pattern, value) for pattern in rule["match_any"]["patterns"]):
        yield rule["match_any"].get("err", f"invalid value: {value}")
    yield from (each["err"] for each in rule.get("match_none", ()) if _matches(each["pattern"], value))
    touched = [group for group in rule.get("mutually_exclusive_subsets", ()) if any(item in value for item in group)]
    if len(touched) > 1:
        yield "these sets are mutually exclusive: " + ", ".join(f"({_quoted(group)})" for group in touched)


def _matches(lua_pattern: str, value: str) -> bool:
    return bool(re.search(lua_pattern.replace("%u", "[A-Z]").replace("%", "\\"), value, re.DOTALL))


def _quoted(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return False
    return True


def name_fault(value: str) -> str | None:
    if re.fullmatch(r"[\w.~\x80-\U0010ffff-]+", value):
        return None
    return f"invalid value '{value}': the only accepted ascii characters are alphanumerics or ., -, _, and ~"


def _tag(value: str) -> str | None:
    if re.search(r"[\x00-\x1f\x7f,/]", value):
        return f"invalid tag '{value}': expected printable ascii (except `,` and `/`) or valid utf-8 sequences"
    return None


def _is_host(value: str) -> bool:
    """A name or an address, with or without a port."""
    host = re.sub(r":\d{1,5}$", "", value)
    return bool(HOSTNAME.fullmatch(host)) or ("/" not in value and (_is_address(value) or _is_address(host[1:-1])))


def _service_host(value: str) -> str | None:
    if not _is_host(value):
        return f"invalid value: {value}"
    return "must not have a port" if re.fullmatch(r"([^:]+|\[.*]):\d+", value) else None


def _service_path(value: str) -> str | None:
    if re.fullmatch(r"([\w.~!$&'()*+,;=:@/-]|%[0-9a-fA-F]{2})*", value, re.ASCII):
        return None
    return f"invalid path: '{value}' (characters outside of the reserved list of RFC 3986 found)"


def _route_path(value: str) -> str | None:
    if not value.startswith("~"):
        return None if normalize(value) == value else f"non-normalized path, consider use '{normalize(value)}' instead"
    try:
        re2.compile(value[1:])
    except re2.error:
        return f"invalid regex: '{value[1:]}'"
    return None


def _upstream_name(value: str) -> str | None:
    fault = "no ip addresses allowed" if _is_address(value) else "no port allowed" if ":" in value else None
    fault = fault if _is_host(value) else "must be a valid hostname"
    return fault and f"Invalid name ('{value}'); {fault}"


def _header(value: str) -> str | None:
    name = value.partition(":")[0]
    return None if re.fullmatch(r"[\w-]+", name, re.ASCII) else f"'{name}' is not a valid header"


def _range(value: str) -> str | None:
    return None if _is_address(value) else f"invalid ip or cidr range: '{value}'"


def _limits(value: Json) -> str | None:
    for limits in value.values():
        given = [(period, float(limits[period])) for period in ("second", "minute", "hour") if limits[period]]
        for (short, low), (long, high) in pairwise(given):
            if high < low:
                return f"The limit for {long}({high}) cannot be lower than the limit for {short}({low})"
    return None


CHECKS: dict[str, Callable[[Any], str | None]] = {
    "tags[]": _tag,
    "instance_name": name_fault,
    "services.name": name_fault,
    "services.host": _service_host,
    "services.path": _service_path,
    "routes.name": name_fault,
    "routes.hosts[]": lambda host: None if _is_host(host.replace("*", "x")) else f"invalid hostname: {host}",
    "routes.paths[]": _route_path,
    "upstreams.name": _upstream_name,
    "targets.target": lambda target: None if _is_host(target) else f"Invalid target ('{target}')",
    "limits": _limits,
    "rate-limiting.config": lambda config: _limits({"": config}),
    "rsa_public_key": lambda key: None if key.startswith("-----BEGIN PUBLIC KEY-----") else "invalid key",
    "headers[]": _header,
    "ip-restriction.config.allow[]": _range,
    "ip-restriction.config.deny[]": _range,
}
"""The validators that Kong has in code, so that its schemas do not show them: by path or by field name."""
