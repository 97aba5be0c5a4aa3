"""Small environments that a test edits, and short ways to ask what follows from them."""

import copy
import re
from urllib.parse import urlsplit

import pytest

from tests import estates as e
from zonemesh import manifests as m
from zonemesh.errors import Invalid
from zonemesh.estate import derive
from zonemesh.review.evaluate import unsigned
from zonemesh.review.router import Call
from zonemesh.review.trace.hops import Network

TYPE, API = "com.acme.parcel.shipped.v2", "/depot/stock/v3"
GONE = object()
_PARSED = m.Parsed()


def gateway(zone):
    return f"https://api.{zone}.example.com"


def normal(zone):
    return f"https://idp.{zone}.example.com/auth/realms/dev"


def lms(zone):
    return f"{gateway(zone)}/auth/realms/dev"


def edit(document, changes):
    """`changes` maps paths below `spec`, such as `presets[0].name`, to values. Missing mappings are made."""
    for path, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in re.findall(r"[^.\[\]]+", path))
        node = document["spec"]
        for step in steps:
            node = node[step] if isinstance(node, list) else node.setdefault(step, {})
        if value is GONE:
            del node[last]
        elif isinstance(node, list):
            node[last : last + 1] = [copy.deepcopy(value)]
        else:
            node[last] = copy.deepcopy(value)
    return document


def renamed(document, name):
    return copy.deepcopy(document) | {"metadata": document["metadata"] | {"name": name}}


class Scene:
    """Each document has a file of its own, in its team's folder if it has a team."""

    def __init__(self):
        self.files, self.others = {}, {}
        self.environment = self.add(e.manifest("Environment", "dev"))
        self.settings = self.add(e.manifest("Settings", "settings"))
        self.zones, self.configs = {}, {}

    def add(self, document, team=None):
        folder = f"teams/{team}/" if team else ""
        self.files[f"{folder}{len(self.files):03}.yaml"] = [document]
        return document

    def remove(self, *documents):
        for document in documents:
            self.files[self.file_of(document)] = []

    def file_of(self, document):
        return next(name for name, held in self.files.items() if held and held[0] is document)

    def zone(self, name, *more, **spec):
        self.zones[name] = self.add(e.zone(name, *more, **spec))
        return self.zones[name]

    def config(self, zone, *more, **options):
        if zone in self.configs:
            self.remove(self.configs[zone])
        self.configs[zone] = self.add(e.event_config(zone, *more, **options))
        return self.configs[zone]

    def application(self, name, team, zone, **spec):
        return self.add(e.application(name, team, zone, **spec), team)

    def of(self, application, make, *more, **spec):
        """An exposure or a subscription of an application, made by a function of `estates`."""
        return self.add(make(application, *more, **spec), application["spec"]["team"])

    def load(self):
        return m.parse(e.as_bytes(self.files) | {name: text.encode() for name, text in self.others.items()}, _PARSED)

    def build(self):
        return Built(self.load())

    def refuses(self, document, path, words):
        """The one error is in that document's file, on the line of that field or of the nearest one that is written."""
        with pytest.raises(Invalid) as raised:
            self.build()
        errors = [problem for problem in raised.value.problems if problem.severity == "error"]
        assert [(error.file, error.path) for error in errors] == [(self.file_of(document), path)]
        assert words in errors[0].message
        line = e.as_bytes(self.files)[errors[0].file].decode().splitlines()[errors[0].line - 1]
        assert line.lstrip().startswith("- ") or line.split(":")[0].strip() in re.findall(r"\w+", path)


class Built:
    def __init__(self, manifests):
        self.estate, self._networks = derive(manifests), {}
        self.topology, self.warnings = self.estate.topology, self.estate.warnings

    def status(self, document):
        identity = document["kind"], document["metadata"]["name"]
        (status,) = (one for one in self.topology.statuses if (one.origin.kind, one.origin.name) == identity)
        return status

    def routes(self, zone):
        return {one.name: one for one in self.topology.routes if self.topology.gateways[one.gateway].zone == zone}

    def zones_with(self, route):
        return {zone for zone in self.topology.zones if route in self.routes(zone)}

    def clients(self, zone):
        return {(one.realm, one.client_id): one for one in self.topology.clients if one.zone == zone}

    def consumers(self, gateway):
        return {one.spec.name: one.spec for one in self.topology.consumers if one.gateway == gateway}

    def registered(self):
        """What Horizon is told, by subscriber."""
        held = (one.payload["spec"]["subscription"] for one in self.topology.subscriptions)
        return {one["subscriberId"]: one for one in held}

    def deployment(self):
        """All that reaches a Kong, a Keycloak or a Horizon."""
        return (
            {name: [one.body for one in entities] for name, entities in self.estate.kong.items()},
            [(one.zone, one.realm, one.client_id) for one in self.topology.clients],
            [(one.backend, one.payload) for one in self.topology.subscriptions],
        )

    def call(self, url, client, issuer, down=()):
        """The journey of a call with that client's token, judged from the Kong entities alone."""
        if down not in self._networks:
            self._networks[down] = Network(self.estate, down)
        parts, token = urlsplit(url), unsigned({"iss": issuer, "azp": client, "clientId": client})
        headers = (("authorization", f"Bearer {token}"),)
        return self._networks[down].follow(
            Call("GET", f"{parts.scheme}://{parts.netloc}", parts.path, parts.query, headers)
        )

    def warned(self, path):
        return " ".join(problem.message for problem in self.warnings if problem.path == path)


def address(upstream):
    """As a URL, without the usual port of https."""
    return f"{upstream.scheme}://{upstream.hostname}:{upstream.port}{upstream.path}".replace(":443", "")


def upstream_of(route):
    (upstream,) = route.spec.backend.upstreams
    return address(upstream)


def issuers_of(route):
    return set(route.spec.security.trusted_issuers)


def dataplanes():
    """The specification's scenario: dp1 runs Horizon, dp2 and dp3 use it, and dp2 exposes an event type."""
    scene = Scene()
    for name in ("dp1", "dp2", "dp3"):
        scene.zone(name)
        scene.config(name, None if name == "dp1" else "dp1")
    scene.provider = scene.application("dispatch", "logistics", "dp2")
    scene.type = scene.add(e.event_type(TYPE), "logistics")
    scene.exposure = scene.of(scene.provider, e.event_exposure, TYPE)
    return scene


def subscribe(scene, zone, name="notifier", team="shop", **spec):
    """A new application in that zone, and its subscription to the scenario's event type."""
    return scene.of(scene.application(name, team, zone), e.event_subscription, TYPE, **spec)
