"""Which secrets a stack keeps, and where the value of a secret field comes from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from zonemesh.desired.order import Access, Records
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.topology import Client

_LONGEST = 4096
"""Of a team's credential. Those of all subscribers of an API travel in one header."""
LABEL, REVOCATION, NEXT = ".rotation", ".revocation", ".next"
"""Endings of config keys: a secret's latest rotation and revocation, and a password on its way to the server."""


def config_key(secret: Secret) -> str | None:
    """Where Pulumi's config holds the value, if it does."""
    if secret.reference:
        return secret.reference[1] if secret.reference[0] == "config" else None
    return None if secret.generated or secret.form == "clear" else secret.path


def _no_cluster(secret: Secret) -> str | None:
    raise Failure(f"{secret.path}: only `prepare` reads {secret} from its cluster; pass the value in `secrets`")


@dataclass(frozen=True)
class Sources:
    """The places that a secret field can name."""

    config: Callable[[str], str | None]
    environ: Mapping[str, str]
    cluster: Callable[[Secret], str | None] = _no_cluster
    instead: Callable[[Secret], str | None] = lambda secret: None

    def supplied(self, secret: Secret) -> str | None:
        """The value that the user supplies, or None where the stack's own is to be used."""
        if secret.form == "clear":
            return secret.written
        if not secret.reference:
            if secret.form == "rotate" and not secret.generated and self.config(secret.path + LABEL) != secret.written:
                fix = f"`zonemesh secrets rotate DIR {secret.path}`"
                raise Failure(f"{secret.path}: its server must learn it too: {fix}")
            return None if secret.generated else self.config(secret.path) or None
        if value := self.instead(secret):
            return value
        match secret.reference:
            case "env", key:
                value, fix = self.environ.get(key), f"set the environment variable {key}"
            case "config", key:
                value, fix = self.config(key), f"run `pulumi config set --secret {key}`"
            case _:
                value, fix = self.cluster(secret), "create that Secret with that key"
        if not value:
            raise Failure(f"{secret.path}: {secret} has no value: {fix}")
        if fault := secret.fault_in(value):
            raise Failure(f"{secret.path}: the value of {secret} {fault[0]}; {fault[1]}")
        if secret.path.startswith("teams/") and len(value) > _LONGEST:
            raise Failure(f"{secret.path}: the value of {secret} is longer than {_LONGEST} characters")
        return value

    def labels(self, secret: Secret) -> list[str]:
        """The rotations that the manifest and `zonemesh secrets` ask for."""
        labels = [secret.written if secret.form == "rotate" else None]
        labels += (self.config(secret.path + ending) for ending in (LABEL, REVOCATION))
        return [label[:6].lower() + label[6:] for label in labels if label and secret.generated]


@dataclass(frozen=True)
class SecretsPlan:
    secrets: Sequence[Secret]
    keycloaks: Mapping[str, Access]
    """By zone. A client that exists there already keeps its secret."""
    clients: Sequence[tuple[Client, Mapping[str, int] | None]]
    """Each with its rotation policy."""
    sources: Sources | None = None
    """Left out, Pulumi's config and the environment."""
    missing: Collection[str] = ()
    """The paths of teams' references that have no value. They keep what they had."""
    withheld: Collection[str] = ()
    """Those of them whose items stay as they are."""
    inherited: Records = field(default_factory=dict, repr=False)
    """What a state of release 0.1.0 holds."""

    def supplied(self, sources: Sources, but: Collection[str]) -> dict[str, str]:
        """By path, the values that the user supplies. Raises one Failure that names every reference without one."""
        values, faults = {}, []
        for secret in (one for one in self.secrets if one.path not in but and one.path not in self.missing):
            try:
                if value := sources.supplied(secret):
                    values[secret.path] = value
            except Failure as failure:
                faults.append(str(failure))
        if faults:
            raise Failure("\n".join(faults))
        return values

    def entries(self, sources: Sources) -> dict[str, dict[str, Any]]:
        """By path, what the plugin needs to know of each secret besides its value."""
        entries: dict[str, dict[str, Any]] = {
            one.path: {"generated": one.generated, "missing": one.path in self.missing, "labels": sources.labels(one)}
            | {"clients": [], "policies": {}}
            for one in self.secrets
        }
        for client, policy in self.clients:
            entries[client.secret.path]["clients"].append([client.zone, client.realm, client.client_id])
            entries[client.secret.path]["policies"] |= {client.zone: policy} if policy else {}
        return entries
