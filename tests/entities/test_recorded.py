"""Our entities against what the Control Plane's gateway operator wrote to a real Kong."""

import json
from copy import deepcopy

import pytest

from tests.entities.scenarios import RECORDED, SCENARIOS, bodies, headers, recorded
from zonemesh.sandbox.kong.schema import ENTITIES, filled

CONTROL = """routing_config jumper_config remote_api_url api_base_path access_token_forwarding issuer token_endpoint
    client_id client_secret scopes realm environment consumer-token x-failover-skip-zone"""
STEERING = "routing_config jumper_config remote_api_url token_endpoint issuer x-failover-skip-zone"
SIGNED = ["x-pubsub-publisher-id", "x-pubsub-subscriber-id"]
TOKENS = ["x-spacegate-token", "x-token-exchange"]
HEALTHCHECKS = ENTITIES["upstreams"]["fields"]["healthchecks"]
KONG_DEFAULTS = {"hash_on": "none", "hash_fallback": "none", "hash_on_cookie_path": "/", "slots": 10000}


def with_our_differences(kong):
    """Each difference that docs/adopt.md lists for these scenarios, and no other."""
    through_jumper = {service["name"] for service in kong["services"] if service["path"] == "/proxy"}
    for route in kong["routes"]:
        route["preserve_host"] = route["name"] not in through_jumper
        route["paths"] = sorted(form for path in route["paths"] for form in (f"{path}/", f"~{path}$"))
    for plugin in kong["plugins"]:
        plugin["service"], plugin["route"] = plugin["route"], None
        config = plugin["config"]
        if plugin["name"] == "jwt-keycloak":
            config["uri_param_names"] = []
        if plugin["name"] == "request-transformer":
            sent = config["append"]["headers"] = headers(config["append"]["headers"])
            if plugin["service"] not in through_jumper:
                continue
            dashed = STEERING.replace("_", "-").split()
            config["remove"]["headers"] = sorted({*config["remove"]["headers"], *CONTROL.split(), *dashed})
            sent |= {name.upper(): "" for name in STEERING.split() if name not in sent}
            last = sent["routing_config"][-1] if "routing_config" in sent else sent["jumper_config"]
            if not last.get("mesh") and not config["remove"]["querystring"]:
                config["remove"]["headers"] = sorted([*config["remove"]["headers"], *SIGNED])
                sent |= {name.upper(): "" for name in SIGNED}
            if not last.get("mesh"):
                config["remove"]["headers"] = sorted([*config["remove"]["headers"], *TOKENS])
                sent |= {name.upper(): "" for name in TOKENS}
            config["replace"]["headers"] = [h for h in config["replace"]["headers"] if "Authorization" not in h]
            if "routing_config" in sent:
                config["add"]["headers"] = config["replace"]["headers"] = ["realm:dev"]
                if "tokenEndpoint" in last:
                    last["externalTokenEndpoint"] = last["tokenEndpoint"]
    return kong


def canonical(body):
    return json.dumps({key: value for key, value in body.items() if value not in (None, [])}, sort_keys=True)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_gives_the_operators_entities(scenario):
    expected = with_our_differences(json.loads((RECORDED / "operator" / scenario / "kong.json").read_text()))
    ours = {kind: [] for kind in expected}
    for (kind, key), body in bodies(recorded(scenario)).items():
        if key.endswith("request-transformer"):
            body["config"]["append"]["headers"] = headers(body["config"]["append"]["headers"])
        if kind == "upstreams":
            body |= KONG_DEFAULTS | {"use_srv_name": False}
            body["healthchecks"] = deepcopy(filled(HEALTHCHECKS, body["healthchecks"]))
            body["healthchecks"]["active"]["unhealthy"]["http_statuses"].sort()
        if not key.startswith("zonemesh-guard"):
            ours[kind].append(body)
    for kind, theirs in expected.items():
        assert sorted(map(canonical, ours[kind])) == sorted(map(canonical, theirs))


def test_every_scenario_is_there():
    assert len(SCENARIOS) == 12
