"""Edits to a rig's copy of `tests/environments/three-zones`, and what its servers hold."""

import json
from contextlib import contextmanager

import yaml

ZONES = ("dataplane1", "dataplane2", "dataplane3")
SUBSCRIBERS = {"depot--ledger", "logistics--tracker", "shop--notifier", "shop--storefront"}
PER_ZONE = "{apiVersion: zonemesh/v1, kind: Settings, metadata: {name: dev}, spec: {layout: perZone}}"


@contextmanager
def specs(rig, file):
    """The specs in one file by kind, written back afterwards."""
    documents = list(yaml.safe_load_all((rig.folder / file).read_text()))
    yield {document["kind"]: document["spec"] for document in documents}
    rig.write(file, documents)


def kongs(rig, zones=ZONES):
    return {zone: rig.kong(f"{zone}-standard").snapshot() for zone in zones}


def routes(rig, zone, gateway="standard"):
    return {route["name"] for route in rig.kong(f"{zone}-{gateway}").entities("routes")}


def issuers(rig, zone, route):
    plugins = rig.kong(f"{zone}-standard").snapshot()["plugins"]
    return next(p["config"]["allowed_iss"] for p in plugins if (p["name"], p["service"]) == ("jwt-keycloak", route))


def subscriptions(rig, backend="dataplane1"):
    """By subscriber."""
    held = (payload["spec"]["subscription"] for payload in rig.horizon(backend).subscriptions.values())
    return {subscription["subscriberId"]: subscription for subscription in held}


def clients(rig, zone):
    """Without what differs from one installation to the next."""
    found = rig.keycloak(zone).admin.get("realms/dev/clients").json()
    keys = "clientId", "enabled", "serviceAccountsEnabled", "standardFlowEnabled", "fullScopeAllowed"
    return sorted([*(client[key] for key in keys), sorted(client["defaultClientScopes"])] for client in found)


def up(rig, *options, folder=None, **settings):
    """`zonemesh up`, and its outcomes by stack."""
    done = rig.zonemesh("up", folder or rig.folder, "--yes", "--json", *options, **settings)
    assert done.stdout, done.output
    return {outcome["stack"]: outcome for outcome in json.loads(done.stdout)["stacks"]}


def ran(outcomes):
    return {stack for stack, outcome in outcomes.items() if outcome["runs"]}
