"""Kong entities as `pulumi_kong` resources."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pulumi
import pulumi_kong as kong

from zonemesh import manifests as m
from zonemesh.entities import Entity, as_json, secrets_in
from zonemesh.operate.gateways import access_to, credentials_of
from zonemesh.operate.secrets import unwrapped
from zonemesh.operate.state import State, name_of, provider_of
from zonemesh.providers import kong_mapping as mapping
from zonemesh.providers.kong_access import MARK, Access, is_ours
from zonemesh.providers.kong_mapping import PARENTS, PROPERTY, PROVIDER, TYPES, is_guard
from zonemesh.topology import Gateway

from .secrets import Secrets

_CLASSES: Mapping[str, type[pulumi.CustomResource]] = {
    "consumers": kong.Consumer,
    "upstreams": kong.Upstream,
    "targets": kong.Target,
    "services": kong.Service,
    "plugins": kong.Plugin,
    "acls": kong.ConsumerAcl,
    "routes": kong.Route,
}
_DESTINATION = ("protocol", "host", "port", "path")

Made = dict[tuple[str, str], pulumi.CustomResource]


class KongWriter:
    """All Kongs of one stack. Call it in one synchronous pass, so that the run waits only once for them."""

    def __init__(
        self, environment: str, settings: m.SettingsSpec, ca_bundle: str | None, secrets: Secrets, state: State
    ) -> None:
        self._environment, self._settings, self._ca_bundle = environment, settings, ca_bundle
        self._secrets, self._state = secrets, state
        self._official = settings.kong_plugin == "official"
        self._providers: dict[str, tuple[kong.Provider, Access]] = {}
        self._made: dict[str, Made] = defaultdict(dict)
        self._plugins: list[pulumi.Resource] = []
        self._gate: asyncio.Future[None] | None = None
        self._adds_route = False
        self._logins: set[str] = set()

    def connect(self, gateway: Gateway, client_secret: pulumi.Output[str], parent: pulumi.Resource) -> None:
        access = access_to(gateway, self._environment, self._settings, self._ca_bundle)
        inputs = {"kongAdminUri": access.url} if self._official else access.inputs()
        credentials = credentials_of(gateway, self._settings, self._secrets.value, lambda: client_secret)
        self._providers[gateway.name] = _provider(gateway.name, {**inputs, **credentials}, parent), access
        if gateway.zone and access.token_url and gateway.zone not in self._logins:
            self._logins.add(gateway.zone)
            client_secret.apply(lambda secret: self._keep_departing(access, secret, client_secret, parent))

    def write(self, gateway_name: str, entities: Iterable[Entity], parent: pulumi.Resource) -> Made:
        """A service's routes, guards and targets come in the same call as the service."""
        ordered = sorted(entities, key=lambda entity: mapping.RANK[entity.kind])
        known, first = self._made[gateway_name], self._before_their_services(gateway_name, ordered)
        needs: dict[tuple[str, Any], list[pulumi.Resource]] = defaultdict(list)
        made: Made = {}
        for entity in [e for e, _ in first.values()] + [e for e in ordered if (e.kind, e.key) not in first]:
            kind, key, body = entity.kind, (entity.kind, entity.key), entity.body
            service_id = first[key][1] if key in first else None
            ids = {
                PROPERTY[p]: (p == "service" and service_id) or known[f"{p}s", body[p]].id
                for p in PARENTS
                if body.get(p)
            }
            waits_for = {"routes": ("route", body.get("service")), "acls": ("acl", body.get("consumer"))}.get(kind, key)
            made[key] = known[key] = self._register(gateway_name, entity, ids, parent, needs.get(waits_for, ()))
            if kind == "plugins":
                self._plugins.append(made[key])
            if is_guard(kind, body) or kind == "targets":
                service = body.get("service") or body["upstream"]
                needs["route", service].append(made[key])
                if key in first:
                    needs["services", service].append(made[key])
            elif kind == "plugins" and not body.get("service"):  # A consumer gets its group once it is restricted.
                needs["acl", body["consumer"]].append(made[key])
        return made

    def _before_their_services(
        self, gateway: str, entities: Sequence[Entity]
    ) -> dict[tuple[str, str], tuple[Entity, str]]:
        """What must be in place before a service that is in use gets another destination, with that service's ID.

        Otherwise a route that turns from open to protected would, for a while, lead anyone to Jumper.
        """
        moving = {
            entity.key: old["id"]
            for entity in entities
            if entity.kind == "services"
            and (old := self._deployed(gateway, entity))
            and any(old["inputs"].get(field) != entity.body.get(field) for field in _DESTINATION)
        }
        return {
            (entity.kind, entity.key): (entity, moving[service])
            for entity in (entities if moving else ())
            if (entity.kind in ("upstreams", "targets") or is_guard(entity.kind, entity.body))
            and (service := entity.key.partition("/")[0]) in moving
        }

    def _register(
        self,
        gateway: str,
        entity: Entity,
        ids: Mapping[str, Any],
        parent: pulumi.Resource,
        depends_on: Sequence[pulumi.Resource],
    ) -> pulumi.CustomResource:
        provider, access = self._providers[gateway]
        props = {**self._properties(entity), **ids}
        opts = pulumi.ResourceOptions(parent=parent, provider=provider, depends_on=depends_on or None)
        if self._official:
            self._mend_for_official(entity.kind, props, opts, access, self._deployed(gateway, entity))
        if entity.kind == "routes" and depends_on:
            props["name"] = self._after_all_plugins(props["name"])
        arguments = {mapping.snake(name): value for name, value in props.items()}
        return _CLASSES[entity.kind](mapping.name_for(gateway, entity.key), opts=opts, **arguments)

    def _properties(self, entity: Entity) -> dict[str, Any]:
        secrets = list(dict.fromkeys(secrets_in(entity.body.get("config"))))
        if not secrets:
            return mapping.properties_of(entity.kind, as_json(entity.body, str))

        def config(values: Sequence[str]) -> Any:
            body = as_json(entity.body, dict(zip(secrets, values, strict=True)).__getitem__)
            return mapping.properties_of(entity.kind, body)["configJson"]

        values = pulumi.Output.all(*map(self._secrets.value, secrets))
        hidden = pulumi.Output.secret(values.apply(config))
        return {**mapping.properties_of(entity.kind, {**entity.body, "config": None}), "configJson": hidden}

    def _after_all_plugins(self, value: str) -> Awaitable[str]:
        """Holds a route back without a dependency. Waiting in the plugin, it would keep a worker from other plugins."""

        async def gate() -> None:
            plugins, self._plugins, self._gate = self._plugins, [], None
            for plugin in plugins:
                await plugin.urn.future()
            if self._adds_route and not pulumi.runtime.is_dry_run():
                await asyncio.sleep(self._settings.settle_time.seconds)

        async def held(opening: asyncio.Future[None]) -> str:
            await opening
            return value

        self._gate = self._gate or asyncio.ensure_future(gate())
        return held(self._gate)

    def _mend_for_official(
        self, kind: str, props: dict[str, Any], opts: pulumi.ResourceOptions, access: Access, old: Any
    ) -> None:
        """It updates with PATCH, which clears nothing; creates a replacement first; and does not wait for Kong."""
        props["tags"] = [*props.get("tags", ()), MARK + access.mark]
        vanished = [name for name in ("hosts", "methods", "headers") if old and old["inputs"].get(name)]
        opts.delete_before_replace = True
        opts.replace_on_changes = [name for name in vanished if name not in props]
        if kind == "services":
            props.setdefault("path", "/")
        elif kind == "routes":
            self._adds_route |= not old
            props.setdefault("preserveHost", False)
        elif kind in ("plugins", "acls"):
            opts.replace_on_changes = [PROPERTY[parent] for parent in PARENTS if PROPERTY[parent] in props]
        if kind == "plugins":
            props["strictMatch"] = True  # Else it misses drift, and repeats the config in clear in an output.

    def _deployed(self, gateway: str, entity: Entity) -> Mapping[str, Any] | None:
        return self._state.get(TYPES[entity.kind], mapping.name_for(gateway, entity.key))

    def _keep_departing(self, access: Access, secret: str, login: pulumi.Output[str], parent: pulumi.Resource) -> None:
        """The engine empties a removed gateway through its stored provider, whose secret this run may have rotated."""

        def departing(state: State) -> list[Mapping[str, Any]]:
            used = {provider_of(resource) for resource in state.resources}
            return [
                old
                for old in state.of_type(PROVIDER)
                if name_of(old) not in self._providers and old["urn"] in used and is_ours(old["inputs"])
                if (Access.of(old["inputs"]).zone, Access.of(old["inputs"]).token_url)
                == (access.zone, access.token_url)
            ]

        if departing(self._state):
            for old in departing(State.read(Path.cwd(), pulumi.get_stack(), decrypt=True)):
                inputs = unwrapped(old["inputs"])
                if inputs["kongAdminPassword"] != secret:
                    kept = {name: inputs[name] for name in (*access.inputs(), "kongAdminUsername")}
                    _provider(name_of(old), {**kept, "kongAdminPassword": login}, parent)


def _provider(name: str, inputs: Mapping[str, Any], parent: pulumi.Resource) -> kong.Provider:
    arguments = {mapping.snake(key): value for key, value in inputs.items()}
    # Given, since the SDK would otherwise take them from the environment.
    return kong.Provider(
        name, pulumi.ResourceOptions(parent=parent), tls_skip_verify=False, strict_plugins_match=False, **arguments
    )
