"""A stack's secrets as the commands reach them: in Pulumi's config, in clusters, and in the encrypted state."""

import base64
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from zonemesh.deploy.workspace import Workspace, project_settings
from zonemesh.desired.order import Access, Record, nothing_stored
from zonemesh.desired.plans import Mesh
from zonemesh.desired.secrets import NEXT, Sources, config_key
from zonemesh.desired.stacks import Stack, stack_of, stacks_of
from zonemesh.desired.state import State
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
lazy from zonemesh.deploy import cluster
lazy from zonemesh.servers.keycloak import Admin


def sources_of(workspace: Workspace, estate: Estate, config: Callable[[str], str | None]) -> Sources:
    return Sources(config, os.environ, partial(_from_cluster, estate), workspace.surroundings.instead)


def incoming_password(sources: Sources, secret: Secret, keycloak: Access) -> str | None:
    """The new admin password of an unfinished rotation, if the server has it already."""
    if (key := config_key(secret)) and (password := sources.config(key + NEXT)):
        with suppress(Failure):
            Admin(keycloak, password).token.get()
            return password
    return None


def _from_cluster(estate: Estate, secret: Secret) -> str | None:
    """From the cluster of the secret's zone; for one that is in no zone, from the only cluster there is."""
    contexts = {z.name: z.kubernetes.context for z in estate.manifests.settings.zones if z.kubernetes}
    holders = (s for s in estate.topology.statuses if any(one.path == secret.path for _, one in s.origin.secrets()))
    zone = next((status.zone for status in holders), None)
    candidates = {context for name, context in contexts.items() if zone in (name, None)}
    if len(candidates) != 1 or not secret.reference:
        whose = f"zone {zone}" if zone else "exactly one zone"
        raise Failure(f"{secret.path}: {secret} needs a cluster: give {whose} a kubernetes.context in Settings")
    name, _, key = secret.reference[1].rpartition("/")
    found = cluster.read(candidates.pop(), name)
    try:
        return base64.b64decode(((found and found.data) or {}).get(key, "")).decode()
    except UnicodeDecodeError:
        raise Failure(f"{secret.path}: {secret} is not text") from None


@dataclass
class Store:
    """One stack's secrets. Config and state are each read once, when they are first needed."""

    workspace: Workspace
    estate: Estate
    stack: str

    @cached_property
    def sources(self) -> Sources:
        return sources_of(self.workspace, self.estate, self.config)

    @cached_property
    def records(self) -> Mapping[str, Record]:
        return (self.workspace.cli.state(self.stack, decrypt=True) or State()).records

    def config(self, key: str) -> str | None:
        full = key if ":" in key else f"{project_settings(self.workspace.cli.project)['name']}:{key}"
        return self._config.get(full, {}).get("value")

    def set(self, key: str, value: str | None, *, secret: bool = True) -> None:
        """None removes the key. The value travels on standard input, never on a command line."""
        cli, action = self.workspace.cli, ["rm"] if value is None else ["set", "--secret" if secret else "--plaintext"]
        if not (self._config or cli.exists(self.stack)):
            cli.create(self.stack)
        cli.output("config", *action, "--stack", cli.full(self.stack), "--", key, stdin=f"{value}\n")
        del self._config

    def value(self, secret: Secret) -> str:
        if value := self.sources.supplied(secret):
            return value
        if record := self.records.get(secret.path):
            return record["value"]
        generated = f"{secret.path} has no value yet: the first `up` generates it"
        raise Failure(generated if secret.generated else nothing_stored(secret.path))

    @cached_property
    def _config(self) -> Mapping[str, Mapping[str, str]]:
        cli = self.workspace.cli
        try:
            return dict(json.loads(cli.output("config", "--json", "--show-secrets", "--stack", cli.full(self.stack))))
        except Failure:
            if cli.exists(self.stack):
                raise
            return {}


class Stores:
    """The secrets of a whole environment."""

    def __init__(self, workspace: Workspace, estate: Estate) -> None:
        self.workspace, self.estate = workspace, estate
        self._stores = {stack.name: Store(workspace, estate, stack.name) for stack in stacks_of(estate)}

    def of(self, stack: Stack) -> Store:
        return self._stores[stack.name]

    @cached_property
    def users(self) -> Mapping[Secret, list[Stack]]:
        """Every secret, declared or derived, and the stacks that need it."""
        users: dict[Secret, list[Stack]] = {}
        mesh = Mesh(self.estate)
        for stack in stacks_of(self.estate):
            for secret in mesh.secrets(stack.places).secrets:
                users.setdefault(secret, []).append(stack)
        for status in self.estate.topology.statuses:
            for _, secret in () if status.origin.remote else status.origin.secrets():
                if secret not in users and (secret.written or status.origin.kind == "Zone"):
                    users[secret] = [stack_of(self.estate, status.zone)]
        return dict(sorted(users.items(), key=lambda item: item[0].path))

    def holding(self, secret: Secret) -> list[Store]:
        return [self.of(stack) for stack in self.users.get(secret) or [stack_of(self.estate, None)]]

    def value(self, secret: Secret) -> str:
        """Raises a Failure that says how to supply it."""
        return self.holding(secret)[0].value(secret)
