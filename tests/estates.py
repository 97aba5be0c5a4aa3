"""Seeded environments for tests and benchmarks, written as people would lay them out.

`write` gives a folder. `documents` gives the same as plain data by file name, for tests that edit it first.
"""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from zonemesh import manifests as m

Document = dict[str, Any]
Files = dict[str, list[Document]]


class Size(NamedTuple):
    zones: int
    applications: int
    event_types: int
    event_subscriptions: int
    apis: int
    api_subscriptions: int


SIZES = {
    "S": Size(3, 6, 3, 6, 2, 4),
    "M": Size(5, 100, 50, 300, 50, 200),
    "L": Size(20, 600, 300, 3_000, 200, 1_500),
    "XL": Size(20, 6_000, 3_000, 30_000, 2_000, 15_000),
}


def write(folder: Path, size: str | Size = "S", seed: int = 0, layout: str = "single") -> Path:
    """A valid environment `dev` without warnings, in which every subscription runs.

    The size `random` is small and irregular instead: selective meshes, World zones, failover, subscriptions that are
    blocked for every reason. The size `gateway` is 200 Routes, 100 Consumers and 400 ConsumeRoutes on the Gateway
    `edge`. Every secret is `$<env:ESTATE_...>`, a team's `$<env:TEAM_...>`, or generated.
    """
    return save(folder, documents(size, seed, layout))


def documents(size: str | Size = "S", seed: int = 0, layout: str = "single") -> Files:
    rng = random.Random(seed)
    if size == "gateway":
        files = _one_gateway(rng)
    elif size == "random":
        small = Size(rng.randint(2, 5), rng.randint(6, 10), rng.randint(1, 4), 12, rng.randint(2, 4), 10)
        files = _Estate(small, rng, irregular=True).files
    else:
        files = _Estate(SIZES[size] if isinstance(size, str) else size, rng, irregular=False).files
    files["environment.yaml"] = [manifest("Environment", "dev"), manifest("Settings", "settings", layout=layout)]
    return dict(files)


def short(files: Files) -> Files:
    """The same estate as teams would write it, with a Rover for each application. For `save` and `load`."""
    return {
        name: [_rover(*held), *map(_specification, (one for one in held if one["kind"] == "EventType"))]
        if held[0]["kind"] == "Application"
        else held
        for name, held in files.items()
    }


def _specification(event_type: Document) -> Document:
    return event_type | {"apiVersion": "tcp.ei.telekom.de/v1", "kind": "EventSpecification"}


def _rover(application: Document, *others: Document) -> Document:
    spec = {"zone": application["spec"]["zone"]["name"], "clientSecret": application["spec"].get("secret")}
    for section in ("Exposure", "Subscription"):
        spec[f"{section.lower()}s"] = [_entry(one["spec"]) for one in others if one["kind"].endswith(section)]
    return _specification(application) | {"kind": "Rover", "spec": _filled(spec)}


def _entry(spec: Document) -> Document:
    traffic, delivery = spec.get("traffic", {}), spec.get("delivery", {})
    failover, limit = traffic.get("failover", {}), traffic.get("rateLimit", {}).get("subscriberRateLimit")
    scopes = spec.get("scopes")
    if "provider" in spec:
        filters = ((one["name"], one["trigger"].get("selectionFilter", {}).get("attributes")) for one in scopes)
        scopes = [_filled({"name": name, "trigger": held and {"selectionFilter": held}}) for name, held in filters]
    entry = {
        "basePath": spec.get("apiBasePath"),
        "eventType": spec.get("eventType"),
        "upstream": spec.get("upstreams", [{}])[0].get("url"),
        "visibility": spec.get("visibility", "").upper(),
        "approval": spec.get("approval", {}).get("strategy", "").upper(),
        "failover": {"zones": [one["name"] for one in failover["zones"]]} if "zones" in failover else failover,
        "rateLimit": limit and {"consumerDefault": limit["default"]["limits"]},
        "security": spec.get("security", {}).get("m2m"),
        "scopes": scopes,
        "callback": delivery.get("callback"),
        "deliveryType": "type" in delivery and "sse",
    }
    return _filled(entry)


def _filled(fields: Document) -> Document:
    return {key: value for key, value in fields.items() if value}


def save(folder: Path, files: Files) -> Path:
    for name, held in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_as_yaml(held))
    return folder


def load(files: Files) -> m.Manifests:
    """As if they had been saved and loaded."""
    return m.parse(as_bytes(files))


def as_bytes(files: Files) -> dict[str, bytes]:
    return {name: _as_yaml(held) for name, held in files.items()}


def _as_yaml(held: list[Document]) -> bytes:
    unshared = json.loads(json.dumps(held))  # or YAML would write aliases
    return yaml.dump_all(unshared, Dumper=yaml.CSafeDumper, sort_keys=False, encoding="utf-8")


def manifest(kind: str, name: str, /, **spec: Any) -> Document:
    return {"apiVersion": m.KINDS[kind].api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def preset(name: str, type: str, *hostnames: str, **more: Any) -> Document:
    urls = [{"hostname": hostname} for hostname in hostnames]
    return {"name": name, "type": type, "gatewayRef": "standard", "identityProviderRef": "primary", "urls": urls} | more


def zone(name: str, visibility: str = "Enterprise", failover: bool = False, **more: Any) -> Document:
    presets = [
        preset("default", "API", f"api.{name}.example.com"),
        preset("events", "Event", f"api.{name}.example.com"),
    ]
    if failover:
        features = [{"name": "ConsumerFailover", "enabled": True}]
        presets.append(preset("failover", "API", f"any.{name}.example.com", features=features))
    gateway = {"identityProviderRef": "primary", "url": f"https://gateway-admin.{name}.example.com/admin-api"}
    login = {"clientId": "admin-cli", "userName": "admin", "password": "$<env:ESTATE_KEYCLOAK>"}
    spec = {
        "visibility": visibility,
        "gateways": [{"name": "standard", "admin": gateway}],
        "identityProviders": [{"name": "primary", "issuerHostname": f"idp.{name}.example.com", "admin": login}],
        "presets": presets,
        "redis": {"host": f"redis.{name}.example.com", "password": "$<env:ESTATE_REDIS>"},
    }
    return manifest("Zone", name, **spec | more)


def event_config(zone: str, target: str | None = None, mesh: list[str] | None = None, voyager: bool = True) -> Document:
    """Local, or a proxy of `target`. `mesh` makes it selective."""
    local = {
        "admin": {"url": f"https://horizon.{zone}.example.com/api/v1/resources"},
        "publishEventUrl": "http://starlight.horizon.svc:8080/v1/dev/events",
        "serverSendEventUrl": "http://pulsar.horizon.svc:8080/v1/dev/sse",
    } | ({"voyagerApiUrl": "http://voyager.horizon.svc:8080"} if voyager else {})
    spec: Document = {"proxy": {"targetZone": {"name": target}}} if target else {"local": local}
    if mesh is not None:
        spec["mesh"] = {"fullMesh": False, "zoneNames": mesh}
    return manifest("EventConfig", zone, zone={"name": zone}, **spec)


def in_default_environment(config: Document) -> None:
    """For a local zone from whose issuer Starlight cannot read the realm, such as a World zone."""
    config["spec"]["local"]["publishEventUrl"] = "http://starlight.horizon.svc:8080/v1/default/events"
    config["spec"]["overwriteEnvironmentName"] = "default"


def application(name: str, team: str, zone: str, **more: Any) -> Document:
    return manifest("Application", name, team=team, teamEmail=f"{team}@example.com", zone={"name": zone}, **more)


def event_type(type: str) -> Document:
    return manifest("EventType", type.replace(".", "-"), type=type, version=f"{type.rpartition('.v')[2]}.0.0")


def _of(application: Document, kind: str, resource: str, **spec: Any) -> Document:
    name = f"{application['metadata']['name']}--{resource.strip('/').replace('/', '-').replace('.', '-').lower()}"
    key = "apiBasePath" if kind.startswith("Api") else "eventType"
    return manifest(kind, name, **{key: resource, "zone": dict(application["spec"]["zone"])} | spec)


def event_exposure(provider: Document, type: str, **more: Any) -> Document:
    spec = {"provider": {"name": provider["metadata"]["name"]}, "approval": {"strategy": "Auto"}}
    return _of(provider, "EventExposure", type, **spec | more)


def event_subscription(requestor: Document, type: str, stream: bool = False, **more: Any) -> Document:
    name = requestor["metadata"]["name"]
    delivery = {"type": "ServerSentEvent"} if stream else {"callback": f"https://{name}.example.com/events"}
    return _of(requestor, "EventSubscription", type, **{"requestor": {"name": name}, "delivery": delivery} | more)


def api_exposure(provider: Document, path: str, **more: Any) -> Document:
    name = provider["metadata"]["name"]
    spec = {"upstreams": [{"url": f"https://{name}.example.com/rest"}], "approval": {"strategy": "Auto"}}
    exposure = _of(provider, "ApiExposure", path, **spec | more)
    exposure["metadata"]["labels"] = {m.APPLICATION_LABEL: name}
    return exposure


def api_subscription(requestor: Document, path: str, **more: Any) -> Document:
    return _of(
        requestor, "ApiSubscription", path, requestor={"application": {"name": requestor["metadata"]["name"]}}, **more
    )


def decision(subscription: Document, action: str = "Allow", person: str = "approver") -> Document:
    """Made today, so that it has not expired."""
    timestamp = f"{datetime.now(UTC):%Y-%m-%d}T00:00:00Z"
    spec = json.loads(json.dumps(subscription["spec"]))
    return {"action": action, "name": person, "email": f"{person}@example.com", "timestamp": timestamp, "spec": spec}


def approval(subscription: Document, *decisions: Document) -> Document:
    name = subscription["metadata"]["name"]
    reference = {"kind": subscription["kind"], "name": name}
    return manifest("Approval", name, subscription=reference, decisions=list(decisions or [decision(subscription)]))


@dataclass
class _Estate:
    size: Size
    rng: random.Random
    irregular: bool

    def __post_init__(self) -> None:
        self.files: Files = defaultdict(list)
        self.zones = [f"zone{number}" for number in range(1, self.size.zones + 1)]
        self.failover_zones = [name for name in self.zones if self.odd(0.6)]
        self.add_zones()
        self.applications = [self.add_application(number) for number in range(self.size.applications)]
        events = [self.add_event(number) for number in range(self.size.event_types)]
        for requestor, exposure in self.pairs(events, self.size.event_subscriptions):
            stream, scopes = self.rng.random() < 0.3, [self.rng.choice(["all", "express"])]
            scopes += ["withdrawn"] if self.odd(0.05) else []
            type = exposure["spec"]["eventType"]
            self.subscribe(requestor, exposure, event_subscription(requestor, type, stream, scopes=scopes))
        apis = [self.add_api(number) for number in range(self.size.apis)]
        for requestor, exposure in self.pairs(apis, self.size.api_subscriptions):
            more: Document = {"security": {"m2m": {"scopes": ["read"]}}} if self.rng.random() < 0.1 else {}
            if "failover" in requestor["spec"] and self.odd(0.7):
                more["traffic"] = {"failover": {"enabled": True}}
            self.subscribe(requestor, exposure, api_subscription(requestor, exposure["spec"]["apiBasePath"], **more))

    def odd(self, chance: float) -> bool:
        return self.irregular and self.rng.random() < chance

    def add(self, owner: Document, *documents: Document) -> None:
        self.files[f"teams/{owner['spec']['team']}/{owner['metadata']['name']}.yaml"] += documents

    def add_zones(self) -> None:
        backends = [name for index, name in enumerate(self.zones) if index % 4 == 0 or self.odd(0.3)]
        for name in self.zones:
            world = self.odd(0.3) if self.irregular else name == self.zones[-1]
            made = zone(name, "World" if world else "Enterprise", name in self.failover_zones)
            if self.odd(0.3):
                for one in made["spec"]["presets"][:2]:
                    one["urls"] = [{"hostname": f"old.{name}.example.com", "hidden": True}, *one["urls"]]
                    one["urls"][1] |= {"basePath": "/dev", "port": 8443}
            target = None if name in backends else self.rng.choice(backends)
            mesh = [peer for peer in self.zones if peer != name and self.odd(0.6)] if self.odd(0.4) else None
            config = event_config(name, target, mesh, voyager=not self.odd(0.3))
            if not target and (world or "port" in made["spec"]["presets"][0]["urls"][-1]):
                in_default_environment(config)
            if self.odd(0.3):
                config["spec"].setdefault("mesh", {})["client"] = {"clientId": f"horizon-{name}"}
            self.files[f"zones/{name}.yaml"] = [made, config]

    def add_application(self, number: int) -> Document:
        home, team = (
            self.zones[number % len(self.zones)],
            f"team{number // 2 if self.size.applications < 20 else number // 5}",
        )
        made = application(f"app{number}", team, home)
        if home in self.failover_zones and self.odd(0.5):
            made["spec"] |= {"failover": {"enabled": True}, "secret": f"$<env:TEAM_{team.upper()}__APP{number}>"}
        self.add(made, made)
        return made

    def access(self) -> Document:
        visibility = self.rng.choice(["Enterprise", "Zone"]) if self.odd(0.3) else "World"
        strategy = self.rng.choices(["Auto", "Simple", "FourEyes"], [4, 4, 2] if self.irregular else [80, 17, 3])[0]
        return {"visibility": visibility, "approval": {"strategy": strategy}}

    def add_event(self, number: int) -> Document:
        provider, type = self.rng.choice(self.applications), f"com.acme.thing{number}.changed.v1"
        express = {"selectionFilter": {"attributes": {"service": "express"}}}
        scopes = [{"name": "all", "trigger": {}}, {"name": "express", "trigger": express}]
        exposure = event_exposure(provider, type, scopes=scopes, **self.access())
        self.add(provider, event_type(type), exposure)
        return exposure | {"provider": provider}

    def add_api(self, number: int) -> Document:
        provider = self.rng.choice(self.applications)
        exposure = api_exposure(provider, f"/{provider['spec']['team']}/api{number}/v1", **self.access())
        others = [name for name in self.zones if name != provider["spec"]["zone"]["name"]]
        if others and self.rng.random() < (0.5 if self.irregular else 0.15):
            standbys = self.rng.sample(others, self.rng.randint(1, min(2, len(others))))
            exposure["spec"]["traffic"] = {"failover": {"zones": [{"name": name} for name in standbys]}}
        elif self.rng.random() < 0.1:
            exposure["spec"]["traffic"] = {"rateLimit": {"subscriberRateLimit": {"default": {"limits": {"second": 5}}}}}
        self.add(provider, exposure)
        return exposure | {"provider": provider}

    def pairs(self, exposures: list[Document], count: int) -> list[tuple[Document, Document]]:
        """Distinct pairs of an application and an exposure."""
        every = len(self.applications) * len(exposures)
        chosen = (divmod(pair, len(exposures)) for pair in self.rng.sample(range(every), min(count, every)))
        return [(self.applications[requestor], exposures[exposure]) for requestor, exposure in chosen]

    def subscribe(self, requestor: Document, exposure: Document, subscription: Document) -> None:
        self.add(requestor, subscription)
        strategy, team = exposure["spec"]["approval"]["strategy"], exposure["provider"]["spec"]["team"]
        people = {"Auto": [], "Simple": ["approver"], "FourEyes": ["approver", "second-approver"]}[strategy]
        decisions = [decision(subscription, "Allow", person) for person in people if not self.odd(0.25)]
        if team == requestor["spec"]["team"]:
            decisions = []
        if self.odd(0.15):
            decisions.append(decision(subscription, self.rng.choice(["Suspend", "Deny"])))
        if decisions:
            name = subscription["metadata"]["name"]
            self.files[f"teams/{team}/approvals/{name}.yaml"] = [approval(subscription, *decisions)]


def _one_gateway(rng: random.Random) -> Files:
    """1,200 Kong entities: a service, a route and three plugins for each Route, and two for each Consumer."""
    admin = {
        "url": "https://admin.edge.example.com/admin-api",
        "issuerUrl": "https://idp.edge.example.com/auth/realms/rover",
        "clientId": "rover",
        "clientSecret": "$<env:ESTATE_ROVER>",
    }
    edge, consumers = {"name": "edge"}, [f"consumer{number}" for number in range(100)]
    files = {
        "gateway.yaml": [manifest("Gateway", "edge", admin=admin)],
        "consumers.yaml": [manifest("Consumer", name, gateway=edge, name=name) for name in consumers],
    }
    for name in (f"api{number}" for number in range(200)):
        route = manifest(
            "Route",
            name,
            gatewayRef=edge,
            hostnames=["api.edge.example.com"],
            paths=[f"/{name}/v1"],
            backend={"upstreams": [{"scheme": "https", "hostname": f"{name}.example.com", "port": 443, "path": "/"}]},
            security={"realmName": "dev", "trustedIssuers": ["https://idp.edge.example.com/auth/realms/dev"]},
        )
        files[f"routes/{name}.yaml"] = [route] + [
            manifest("ConsumeRoute", f"{name}--{consumer}", route={"name": name}, consumerName=consumer)
            for consumer in rng.sample(consumers, 2)
        ]
    return files
