"""The resource that keeps secrets in the encrypted state, and the Outputs that come from it."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import pulumi

from zonemesh.desired.names import SECRETS, UNKNOWN
from zonemesh.desired.order import Records
from zonemesh.desired.secrets import SecretsPlan, Sources
from zonemesh.desired.surroundings import SURROUNDINGS


def config(key: str) -> str | None:
    value: str | None = pulumi.runtime.get_config(key if ":" in key else f"{pulumi.get_project()}:{key}")
    return value


class Secrets(pulumi.CustomResource):
    """Zones whose applications fail over to each other need the same one.

    `given` holds values by path, in place of what the manifests say. Raises `Failure` for a reference without a value.
    """

    records: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        plan: SecretsPlan,
        given: Mapping[str, pulumi.Input[str]] = frozendict(),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        sources = plan.sources or Sources(config, os.environ, instead=SURROUNDINGS.get().instead)
        values = {**plan.supplied(sources, but=given), **given}
        entries = plan.entries(sources)
        inputs = {
            "holds": {path: _described(entry, path in values) for path, entry in entries.items()},
            "given": {path: pulumi.Output.secret(value) for path, value in values.items()},
            "__plan": json.dumps(entries),
            "__keycloaks": plan.keycloaks,
            "__inherited": pulumi.Output.secret(json.dumps(plan.inherited)) if plan.inherited else None,
        }
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(additional_secret_outputs=["records"]))
        super().__init__(SECRETS, name, {**inputs, "records": None}, opts)
        self.withheld = plan.withheld
        self._records: pulumi.Output[Records] = self.records.apply(json.loads)

    def value(self, path: str) -> pulumi.Output[str]:
        def of(records: Records) -> Any:
            known = path in records and records[path]["value"] != UNKNOWN
            return records[path]["value"] if known else pulumi.UNKNOWN

        return self._records.apply(of)

    def subset(self, paths: Iterable[str]) -> pulumi.Output[str]:
        """The input `secrets` of a resource that needs these."""

        def of(records: Records) -> str:
            chosen = {path: records[path] for path in paths if path in records}
            return json.dumps(chosen | {path: None for path in paths if path in self.withheld})

        return self._records.apply(of)


def _described(entry: Mapping[str, Any], is_given: bool) -> str:
    source = (
        "has no value" if entry["missing"] else "given" if is_given else "generated" if entry["generated"] else "kept"
    )
    return "; rotation ".join([source, *entry["labels"]])
