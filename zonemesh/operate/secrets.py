"""Where the value of a secret field comes from, for the program and the commands alike."""

import base64
import hashlib
import hmac
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.operate.contract import Mesh
from zonemesh.operate.names import component_type
from zonemesh.operate.stacks import Stack, stack_of, stacks_of
from zonemesh.operate.state import NoSuchStack, State, pulumi
from zonemesh.operate.work import Work
from zonemesh.operate.workspace import config_file, project_of, project_settings, throwaway

SECRET = component_type("Secret")
LABEL, NEXT = ".rotation", ".next"
"""Endings of config keys: a secret's latest rotation by command, and a password that is on its way to the server."""


def name_of_secret(secret: Secret) -> str:
    return secret.path.replace("::", ":%3A")


def config_key(secret: Secret) -> str | None:
    """Where Pulumi's config holds the value, if it does."""
    if secret.reference:
        return secret.reference[1] if secret.reference[0] == "config" else None
    return None if secret.generated or secret.form == "clear" else secret.path


def unwrapped(value: Any) -> Any:
    """A part of a decrypted state, without the envelopes around its secrets."""
    if isinstance(value, dict):
        if "plaintext" in value and len(value) == 2:
            return unwrapped(json.loads(value["plaintext"]))
        return {key: unwrapped(item) for key, item in value.items()}
    return [unwrapped(item) for item in value] if isinstance(value, list) else value


@dataclass
class Store:
    """One stack's secrets. Config, state and clusters are each read once, when they are first needed."""

    estate: Estate
    project: Path
    stack: str
    lookup: Callable[[str], str | None] | None = None
    """Reads a config key inside the program, where the engine has decrypted them already."""
    state: State | None = None
    """Decrypted."""
    _objects: dict[tuple[str, str, str], Mapping[str, str | bytes]] = field(default_factory=dict, repr=False)

    def config(self, key: str) -> str | None:
        if self.lookup:
            return self.lookup(key)
        full = key if ":" in key else f"{project_settings(self.project)['name']}:{key}"
        return self._config.get(full, {}).get("value")

    def set(self, key: str, value: str | None, *, secret: bool = True) -> None:
        """None removes the key. The value travels on standard input, never on a command line."""
        action = ["rm"] if value is None else ["set", "--secret" if secret else "--plaintext"]
        try:
            pulumi(self.project, "config", *action, "--stack", self.stack, "--", key, stdin=f"{value}\n")
        except NoSuchStack:
            pulumi(self.project, "stack", "init", "--no-select", "--", self.stack)
            pulumi(self.project, "config", *action, "--stack", self.stack, "--", key, stdin=f"{value}\n")
        self.__dict__.pop("_config", None)

    def supplied(self, secret: Secret) -> str | None:
        """The value that the user supplies, or None where the stack's own is to be used."""
        if secret.form == "clear":
            return secret.written
        if not secret.reference:
            if secret.form == "rotate" and not secret.generated and self.config(secret.path + LABEL) != secret.written:
                raise Failure(
                    f"{secret.path}: its server must learn it too: `zonemesh secrets rotate DIR {secret.path}`"
                )
            return None if secret.generated else self.config(secret.path) or None
        if (value := throwaway(secret)) is not None:
            return value
        source, key = secret.reference
        if source == "env":
            value, fix = os.environ.get(key), f"set the environment variable {key}"
        elif source == "config":
            value, fix = self.config(key), f"run `pulumi config set --secret --stack {self.stack} {key}`"
        else:
            value, fix = self._from_cluster(secret, key), "create that Secret with that key"
        if not value:
            raise Failure(f"{secret.path}: {secret} has no value: {fix}")
        return value

    def record(self, secret: Secret) -> Mapping[str, Any] | None:
        """The outputs of its deployed Secret resource, decrypted."""
        self.state = self.state or State.find(self.project, self.stack, decrypt=True) or State()
        resource = self.state.get(SECRET, name_of_secret(secret))
        return unwrapped(resource["outputs"]) if resource else None

    def value(self, secret: Secret) -> str:
        if value := self.supplied(secret) or (self.record(secret) or {}).get("value"):
            return str(value)
        if secret.generated:
            raise Failure(f"{secret.path} has no value yet: the first `up` generates it")
        raise nothing_stored(secret)

    @cached_property
    def _config(self) -> Mapping[str, Mapping[str, str]]:
        try:
            return dict(json.loads(pulumi(self.project, "config", "--json", "--show-secrets", "--stack", self.stack)))
        except NoSuchStack:
            return {}

    @cached_property
    def _zones(self) -> dict[str, str | None]:
        return {s.path: status.zone for status in self.estate.topology.statuses for _, s in status.origin.secrets()}

    def _from_cluster(self, secret: Secret, reference: str) -> str | None:
        """From the cluster of the secret's zone; for one that is in no zone, from the only cluster there is."""
        contexts = {z.name: z.kubernetes.context for z in self.estate.manifests.settings.zones if z.kubernetes}
        zone = self._zones.get(secret.path)
        candidates = {context for name, context in contexts.items() if zone in (name, None)}
        if len(candidates) != 1:
            whose = f"zone {zone}" if zone else "exactly one zone"
            raise Failure(f"{secret.path}: {secret} needs a cluster: give {whose} a kubernetes.context in Settings")
        namespace, name, key = reference.split("/", 2)
        place = candidates.pop(), namespace, name
        if place not in self._objects:
            self._objects[place] = _kubernetes_secret(*place)
        try:
            return base64.b64decode(self._objects[place].get(key, "")).decode()
        except UnicodeDecodeError:
            raise Failure(f"{secret.path}: {secret} is not text") from None


def nothing_stored(secret: Secret) -> Failure:
    return Failure(
        f"{secret.path} is empty and none is stored: `zonemesh secrets set DIR {secret.path}` stores the one that "
        "its server has, and `zonemesh secrets generate` makes one to install the server with"
    )


def _kubernetes_secret(context: str, namespace: str, name: str) -> Mapping[str, str | bytes]:
    from kubernetes import client, config
    from urllib3.exceptions import HTTPError

    place = f"Secret {namespace}/{name} in Kubernetes context {context}"
    try:
        settings = client.Configuration()
        config.load_kube_config(os.environ.get("KUBECONFIG"), context, settings, persist_config=False)  # type: ignore[no-untyped-call]
        settings.retries = 0
        with client.ApiClient(settings) as api:
            return client.CoreV1Api(api).read_namespaced_secret(name, namespace, _request_timeout=15).data or {}
    except client.ApiException as error:
        if error.status == 404:
            return {}
        raise Failure(f"cannot read {place}: {error.status} {error.reason}") from None
    except config.ConfigException, yaml.YAMLError:  # their text can quote the kubeconfig
        raise Failure(f"cannot read {place}: the kubeconfig has no such context, or cannot be used") from None
    except HTTPError:
        raise Failure(f"cannot read {place}: no trusted server answers at {settings.host}") from None


class Stores:
    """The secrets of a whole environment."""

    def __init__(self, folder: Path, estate: Estate, states: Mapping[str, State] | None = None) -> None:
        """`states` are those that the caller has decrypted already, by stack."""
        self.folder, self.estate, self._states = folder, estate, states or {}
        self._stores: dict[str, Store] = {}

    def of(self, stack: Stack) -> Store:
        if (name := stack.name) not in self._stores:
            self._stores[name] = Store(self.estate, project_of(self.folder), name, state=self._states.get(name))
        return self._stores[name]

    @cached_property
    def users(self) -> Mapping[Secret, list[Stack]]:
        """Every secret, declared or derived, and the stacks that need it."""
        users: dict[Secret, list[Stack]] = {}
        mesh = Mesh(self.estate)
        for stack in stacks_of(self.estate):
            for secret in Work(self.estate, mesh, stack, State(), {}).secrets:
                users.setdefault(secret, []).append(stack)
        for status in self.estate.topology.statuses:
            for _, secret in () if status.origin.remote else status.origin.secrets():
                if secret not in users and (secret.written or status.origin.kind == "Zone"):
                    users[secret] = [stack_of(self.estate, status.zone)]
        return dict(sorted(users.items(), key=lambda item: item[0].path))

    def holding(self, secret: Secret) -> list[Store]:
        return [self.of(stack) for stack in self.users.get(secret) or [stack_of(self.estate, None)]]

    def value(self, secret: Secret) -> str:
        if secret.form == "clear":  # needs no Pulumi project
            return secret.written
        return self.holding(secret)[0].value(secret)


def revealer(folder: Path, estate: Estate, states: Mapping[str, State] | None = None) -> Callable[[Secret], str]:
    """Gives the value of any secret of the estate, or raises a Failure that says how to supply it."""
    return cache(Stores(folder, estate, states).value)


def inputs_digest(folder: Path, estate: Estate, stack: Stack, secrets: Iterable[Secret]) -> str | None:
    """Changes with the source of any of these secrets, and is None where that cannot be told cheaply and safely.

    Config counts as it is stored, encrypted. Other values count under a key made from the stack's passphrase, so
    that the digest does not let its readers test guesses.
    """
    project = project_of(folder)
    settings, file = project_settings(project), config_file(project, stack.name)
    own = (yaml.load(file.read_bytes(), yaml.CSafeLoader) if file.exists() else None) or {}
    if "environment" in own:  # Pulumi ESC can supply any key
        return None
    store = Store(estate, project, stack.name)
    try:
        values = {s.path: store.supplied(s) for s in secrets if s.form in ("clear", "reference") and not config_key(s)}
    except Failure:
        return None
    passphrase = os.environ.get("PULUMI_CONFIG_PASSPHRASE", "")
    if not passphrase and os.path.isfile(name := os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE", "")):
        passphrase = Path(name).read_text().strip()
    if values and not passphrase:
        return None
    key = _key(passphrase, estate.topology.environment) if values else b""
    text = json.dumps([settings.get("config"), own.get("config"), values], sort_keys=True, default=str)
    return hmac.new(key, text.encode(), "sha256").hexdigest()[:32]


@cache
def _key(passphrase: str, salt: str) -> bytes:
    return hashlib.scrypt(passphrase.encode(), salt=f"zonemesh {salt}".encode(), n=2**15, r=8, p=1, maxmem=2**26)
