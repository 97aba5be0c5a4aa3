"""A stack's state, as `pulumi stack export` gives it. It tells what was asked for, never what the servers hold."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from zonemesh.desired.names import ENVIRONMENT, OLD_SECRET, RECONCILED, SECRETS, ZONE
from zonemesh.desired.order import Order, Record

type Resource = Mapping[str, Any]
"""An entry of Pulumi's deployment format: `urn`, `type`, `id`, `inputs`, `outputs`, `provider` and more."""

ROOT = "pulumi:pulumi:Stack"
REFERENCE = "pulumi:pulumi:StackReference"


def name_of(resource: Resource) -> str:
    return str(resource["urn"].split("::", 3)[3])


def provider_of(resource: Resource) -> str:
    """The URN of its provider, or nothing for a component."""
    return str(resource.get("provider", "").rpartition("::")[0])


def unwrapped(value: Any) -> Any:
    """A part of a decrypted state, without the envelopes around its secrets."""
    if isinstance(value, dict):
        if "plaintext" in value and len(value) == 2:
            return unwrapped(json.loads(value["plaintext"]))
        return {key: unwrapped(item) for key, item in value.items()}
    return [unwrapped(item) for item in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class State:
    deployment: Mapping[str, Any] = field(default_factory=dict)

    def holding(self, resources: list[Resource]) -> State:
        return State({**self.deployment, "resources": resources})

    @property
    def resources(self) -> list[Resource]:
        return self.deployment.get("resources") or []

    @property
    def outputs(self) -> Mapping[str, Any]:
        return next((stack.get("outputs") or {} for stack in self.of_type(ROOT)), {})

    def of_type(self, *tokens: str) -> Iterator[Resource]:
        return (resource for resource in self.resources if resource["type"] in tokens and not resource.get("delete"))

    @property
    def environment(self) -> Mapping[str, Any]:
        """The inputs of its Environment component."""
        return next((resource.get("inputs", {}) for resource in self.of_type(ENVIRONMENT)), {})

    @property
    def is_of_own_program(self) -> bool:
        """Its program does not deploy a folder as it is, so the commands cannot tell what it wants."""
        return bool(self.resources) and not self.environment.get("fromFolder", bool(self.environment))

    @property
    def zones(self) -> set[str]:
        return {zone["inputs"]["zone"] for zone in self.of_type(ZONE)}

    @cached_property
    def orders(self) -> list[Order]:
        return [Order.of(resource["type"], unwrapped(resource["inputs"])) for resource in self.of_type(*RECONCILED)]

    @cached_property
    def dates(self) -> dict[str, Mapping[str, Any]]:
        """By path, `made` and `terms` of each secret. These are not encrypted."""
        found = {_path_of(old): old["outputs"] for old in self.of_type(OLD_SECRET)}
        for kept in self.of_type(SECRETS):
            found |= json.loads(kept["outputs"]["__dates"])
        return found

    @cached_property
    def records(self) -> dict[str, Record]:
        """Only a decrypted state has them."""
        outputs = {_path_of(old): unwrapped(old["outputs"]) for old in self.of_type(OLD_SECRET)}
        found: dict[str, Any] = {p: {key: old[key] for key in Record.__annotations__} for p, old in outputs.items()}
        for kept in self.of_type(SECRETS):
            found |= json.loads(unwrapped(kept["outputs"]["records"]))
        return found


def _path_of(old: Resource) -> str:
    return name_of(old).replace(":%3A", "::")
