"""Secret fields as Outputs. Each value is kept in the encrypted state before anything uses it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pulumi

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.operate.secrets import LABEL, SECRET, Store, name_of_secret, nothing_stored
from zonemesh.operate.state import State
from zonemesh.providers.resource import Values


class Kept(pulumi.CustomResource):
    """A `Secret` of the `zonemesh` plugin."""

    value: pulumi.Output[str]
    previous: pulumi.Output[str]
    made: pulumi.Output[int]
    terms: pulumi.Output[Values]

    def __init__(self, name: str, inputs: Values, opts: pulumi.ResourceOptions) -> None:
        outputs = dict.fromkeys(("value", "previous", "made", "terms"))
        super().__init__(SECRET, name, {**outputs, **inputs}, opts)


def _config(key: str) -> str | None:
    value: str | None = pulumi.runtime.get_config(key if ":" in key else f"{pulumi.get_project()}:{key}")
    return value


class Secrets:
    """One stack's secrets. Nothing is registered until a value is asked for, so `parent` may still be unborn."""

    def __init__(
        self, estate: Estate, state: State, given: Mapping[str, pulumi.Input[str]], parent: pulumi.Resource
    ) -> None:
        self.store = Store(estate, Path.cwd(), pulumi.get_stack(), _config)
        self.given = dict(given)
        """Values by path, in place of what the manifests say."""
        self._state, self._parent = state, parent
        self._kept: dict[str, Kept] = {}
        self._policies: dict[str, dict[str, Values]] = {}
        self._found: dict[str, Values] = {}

    @cached_property
    def provider(self) -> pulumi.ProviderResource:
        return pulumi.ProviderResource("zonemesh", "zonemesh", {}, pulumi.ResourceOptions(parent=self._parent))

    def check(self, secrets: Iterable[Secret]) -> None:
        """Raise one Failure that names every secret without a value."""
        faults = []
        for secret in secrets:
            try:
                self.supplied(secret)
            except Failure as failure:
                faults.append(str(failure))
        if faults:
            raise Failure("\n".join(dict.fromkeys(faults)))

    def supplied(self, secret: Secret) -> pulumi.Input[str] | None:
        """None where the state has the value, or will generate it."""
        value = self.given[secret.path] if secret.path in self.given else self.store.supplied(secret)
        if value is None and not secret.generated and not self.is_kept(secret):
            raise nothing_stored(secret)
        return value

    def is_kept(self, secret: Secret) -> bool:
        return self._state.get(SECRET, name_of_secret(secret)) is not None

    def expect(self, secret: Secret, zone: str, policy: Values | None, found: Values | None) -> None:
        """Before its first use, tell a client secret of its zone's rotation policy, and what Keycloak has now."""
        if policy:
            self._policies.setdefault(secret.path, {})[zone] = policy
        if found and (first := self._found.setdefault(secret.path, found))["value"] == found["value"]:
            first["terms"].update(found["terms"])

    def labels(self, secret: Secret) -> list[str]:
        """The rotations that the manifest and `zonemesh secrets rotate` ask for."""
        labels = [secret.written if secret.form == "rotate" else None, _config(secret.path + LABEL)]
        return [label[:6].lower() + label[6:] for label in labels if label and secret.generated]

    def value(self, secret: Secret) -> pulumi.Output[str]:
        return self.kept(secret).value

    def kept(self, secret: Secret, after: Sequence[pulumi.Resource] = ()) -> Kept:
        if secret.path not in self._kept:
            supplied, found = self.supplied(secret), self._found.get(secret.path)
            inputs: dict[str, Any] = {
                "given": None if supplied is None else pulumi.Output.secret(supplied),
                "labels": self.labels(secret) or None,
                "policies": self._policies.get(secret.path),
                "found": pulumi.Output.secret(found) if found and not self.is_kept(secret) else None,
            }
            opts = pulumi.ResourceOptions(
                parent=self._parent, provider=self.provider, depends_on=after, additional_secret_outputs=["value"]
            )
            self._kept[secret.path] = Kept(name_of_secret(secret), inputs, opts)
        return self._kept[secret.path]
