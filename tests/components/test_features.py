"""Every gateway feature, switched on, changed and switched off by `pulumi up`.

Three gateways are installed afresh, one in each stage. One more run moves each to the next stage, where it must equal
the gateway that was installed there.
"""

import json
import re

from tests.entities.scenarios import REDIS, consume, consumer, gateway, route, security, upstream
from tests.estates import manifest
from tests.one_zone import leaked
from zonemesh.manifests import Secret

OFF, ON, CHANGED = STAGES = range(3)
GATEWAYS = ("edge0", "edge1", "edge2")
IN_CLEAR = "written-into-the-manifest"


def features(stage):
    """By route, the members of its spec and of its ConsumeRoute's."""

    def pick(on, changed):
        return on if stage == ON else changed

    def secret(name):
        return f"$<env:{name}{stage}>"

    client = {"clientId": "provider", pick("clientSecret", "clientKey"): secret("IDP")}
    idp = {
        "tokenEndpoint": pick("https://idp.example.org/token", "https://idp.example.net/token"),
        "tokenRequest": pick("client_secret_basic", "client_secret_post"),
        "grantType": "client_credentials",
        "client": client,
    }
    basic = {"basic": {"username": "provider", "password": secret("BACKEND")}}
    failover = {"targetZoneName": "north", "targets": [upstream(f"standby{n}.example.com") for n in range(stage)]}
    audience = {"key": "aud"} | pick({"value": "orders"}, {"valueFrom": "ConsumerClientId"})
    options = pick({"faultTolerant": False}, {"hideClientHeaders": True})
    return {
        "limited": (
            {
                "upstreams": [upstream(f"backend{n}.example.com", weight=stage) for n in range(stage + 1)],
                "security": security(m2m={"scopes": [pick("read", "write")], "claims": [audience]}),
                "traffic": {
                    "circuitBreaker": {"enabled": True},
                    "rateLimit": {"limits": pick({"second": 5, "hour": 900}, {"minute": 50}), "options": options},
                },
                "transformation": {"request": {"headers": pick({"remove": ["x-old"]}, {"add": ["x-new:1"]})}},
                "buffering": {pick("disableRequestBuffering", "disableResponseBuffering"): True},
                "additionalTags": [pick("red", "green")],
            },
            {
                "security": {"m2m": {"scopes": [pick("one", "two")]}},
                "traffic": {"rateLimit": {"limits": pick({"second": 1}, {"hour": 7})}},
            },
        ),
        "external": (
            {"security": security(m2m={"externalIDP": idp}, defaultConsumers=["gateway"] * (stage == ON))},
            {"security": {"m2m": {"client": {"clientId": "shop", "clientSecret": secret("OWN")}}}},
        ),
        "basic": (
            {"security": security(m2m=basic, disableAccessControl=stage == ON), "hostnames": pick([], ["example.org"])},
            {"security": {"m2m": {"basic": {"username": "shop", "password": pick(IN_CLEAR, secret("OWN"))}}}},
        ),
        "direct": ({"passThrough": True, "security": None, "traffic": {"healthProbe": stage == CHANGED}}, None),
        "dynamic": (
            {
                "upstreams": [upstream("localhost")],
                "traffic": {"dynamicUpstream": {"queryParameter": pick("callback", "reply-to")}},
            },
            {},
        ),
        "remote": ({"type": "proxy", "traffic": {"failover": failover}}, {}),
        "standby": ({"type": "secondary", "traffic": {"failover": failover | {"security": security(m2m=basic)}}}, {}),
    }


def documents(name, stage):
    """Names start with the gateway's, since Routes of one name share their consumers' credentials."""
    addresses = {"ipRestrictions": {"allow" if stage == ON else "deny": ["192.0.2.0/24"]}}
    yield gateway(name, f"https://admin.{name}.example.com", redis=REDIS | {"password": f"$<env:REDIS{stage}>"})
    for called in ("shop", "gateway"):
        made = consumer(f"{name}-{called}", called, security=addresses if stage else None)
        made["spec"]["gateway"] = {"name": name}
        yield made
    for path, (own, consumers) in features(stage).items():
        yield route(f"{name}-{path}", gatewayRef={"name": name}, paths=[f"/{path}"], **own if stage else {})
        if consumers is not None:
            made = consume(name=f"{name}-{path}", **consumers if stage else {})
            made["spec"]["route"] = {"name": f"{name}-{path}"}
            yield made


def test_every_feature_leaves_kong_as_a_fresh_install_and_its_credentials_nowhere_else(rig):
    def write(shift):
        for stage, name in enumerate(GATEWAYS):
            rig.write(f"{name}.yaml", list(documents(name, (stage + shift) % 3)))

    def held():
        return [json.loads(json.dumps(rig.kong(name).snapshot()).replace(name, "edge")) for name in GATEWAYS]

    def up(**options):
        return rig.pulumi("up", "--yes", "--diff", "--skip-preview", **options)

    logins = [{"name": name, "apiKey": "$<env:KEY>"} for name in GATEWAYS]
    rig.write("environment.yaml", [manifest("Environment", "dev"), manifest("Settings", "dev", gateways=logins)])
    references = [f"$<env:{name}{stage}>" for name in ("IDP", "BACKEND", "OWN", "REDIS") for stage in (ON, CHANGED)]
    secrets = {IN_CLEAR, *(rig.addresses.value_of(Secret(reference)) for reference in references)}

    write(0)
    shown = up().output
    fresh = held()
    assert leaked(json.dumps(fresh), secrets) == secrets
    assert [len(kong["upstreams"]) for kong in fresh] == [0, 1, 1]
    assert {plugin["name"] for plugin in fresh[ON]["plugins"]} - {
        plugin["name"] for plugin in fresh[OFF]["plugins"]
    } == {"ip-restriction", "rate-limiting-merged"}

    write(1)
    shown += rig.pulumi("preview", "--json", "--diff").output
    shown += up().output
    assert held() == [fresh[ON], fresh[CHANGED], fresh[OFF]]
    assert rig.changes("--refresh") == {}

    rig.edit("edge0.yaml", "username: provider", "username: another")
    rig.edit("edge0.yaml", "hour: 900", "hour: 901")
    rig.kong("edge0").intercept = lambda request: (
        (400, {"message": f"schema violation ({request.body.decode()[-380:]})"}) if request.method != "GET" else None
    )
    failed = up(check=False)
    assert failed.returncode and re.search("Kong edge0 .* refused", failed.output)

    state = "".join(file.read_text() for file in (rig.home / "state").rglob("*.json*") if file.suffix != ".attrs")
    assert "edge0-limited" in state
    assert not leaked(shown + failed.output + state, secrets)
