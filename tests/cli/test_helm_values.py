import pytest
import yaml
from typer.testing import CliRunner

from tests import estates as e
from tests.topology.scene import dataplanes, edit
from zonemesh.cli.main import app
from zonemesh.errors import Failure

IDP, ADMIN = "https://idp.dp1.example.com/auth/realms", "https://admin.dp1.example.com/auth"


@pytest.fixture
def scene():
    scene = dataplanes()
    edit(scene.zones["dp3"], {"visibility": "World"})
    edit(scene.zones["dp1"], {"identityProviders[0].admin.password": "a: b #c"})
    edit(scene.configs["dp1"], {"mesh.client.clientSecret": "hunter2"})
    return scene


@pytest.fixture
def values(scene, tmp_path):
    def values(zone, chart, *options):
        words = ["helm-values", str(e.save(tmp_path, scene.files)), zone, "--chart", chart, *options]
        return yaml.safe_load(CliRunner().invoke(app, words, catch_exceptions=False).stdout)

    return values


def hosts(part):
    return [(one["host"], one["paths"][0]["path"]) for one in part["ingress"]["hosts"]]


@pytest.mark.parametrize(("zone", "path"), [("dp1", "/auth/realms"), ("dp3", "/spacegate/auth/realms")])
def test_jumper_signs_as_the_issuer_that_peers_trust(values, zone, path):
    kong = values(zone, "kong")
    assert kong["global"] == {"zone": zone, "environment": "dev"}
    assert kong["jumper"] == {
        "issuerUrl": f"https://api.{zone}.example.com{path}",
        "stargateUrl": f"https://api.{zone}.example.com/",
        "internetFacingZones": ["dp3"],
        "image": {"tag": "4.12.2"},
    }
    assert kong["plugins"]["jwtKeycloak"]["allowedIss"] == [f"https://idp.{zone}.example.com/auth/realms/rover"]
    prefixes = {one["name"]: one["value"] for one in kong["issuerService"]["environment"]}
    assert prefixes.get("PATH_PREFIX", "") + "/auth/realms" == path
    assert hosts(kong["proxy"]) == [(f"api.{zone}.example.com", "/")]
    assert hosts(kong["adminApi"]) == [(f"gateway-admin.{zone}.example.com", "/admin-api")]


def test_a_gateway_for_events_has_its_own_values_and_horizon_trusts_it(scene, values):
    second = {"name": "events", "admin": {"identityProviderRef": "primary", "url": "https://admin.example.com"}}
    changes = {"gateways[1]": second, "presets[1].gatewayRef": "events", "presets[1].urls[0].hostname": "e.example.com"}
    edit(scene.zones["dp1"], changes)
    kong = values("dp1", "kong", "--gateway", "events")
    assert kong["jumper"]["issuerUrl"] == "https://e.example.com/auth/realms"
    assert hosts(kong["proxy"]) + hosts(kong["adminApi"]) == [("e.example.com", "/"), ("admin.example.com", "/")]
    assert hosts(values("dp1", "kong")["proxy"]) == [("api.dp1.example.com", "/")]
    assert values("dp1", "horizon")["commonHorizon"]["issuerUrl"] == "https://e.example.com/auth/realms/dev"


@pytest.mark.parametrize(("settle", "timer"), [(None, 10), ("60s", 10), ("11s", 5), ("0s", 1)])
def test_kongs_timers_fit_into_the_settle_time(scene, values, settle, timer):
    edit(scene.settings, {"settleTime": settle} if settle else {})
    kong = values("dp1", "kong")
    assert kong["dbUpdateFrequency"] == kong["workerStateUpdateFrequency"] == timer


@pytest.mark.parametrize(("visibility", "named", "other"), [("World", "admin", "idp"), ("Enterprise", "idp", "admin")])
def test_under_a_second_hostname_keycloak_keeps_its_issuers_and_kong_admits_rover(
    scene, values, visibility, named, other
):
    edit(scene.zones["dp1"], {"visibility": visibility, "identityProviders[0].admin.url": f"{ADMIN}/admin/realms"})
    if visibility == "World":
        e.in_default_environment(scene.configs["dp1"])
    assert values("dp1", "keycloak")["ingress"] == {
        "hostname": "idp.dp1.example.com",
        "altHostname": "admin.dp1.example.com",
        "adminHostname": f"{named}.dp1.example.com",
        "default": {"hostname": f"{named}.dp1.example.com", "altHostname": f"{other}.dp1.example.com"},
    }
    allowed = values("dp1", "kong")["plugins"]["jwtKeycloak"]["allowedIss"]
    assert f"https://{named}.dp1.example.com/auth/realms/rover" in allowed


def test_horizon_gets_the_gateways_issuer_and_its_two_clients(values):
    horizon = values("dp1", "horizon")
    issuer = "https://api.dp1.example.com/auth/realms/dev"
    assert horizon["commonHorizon"] == {"issuerUrl": issuer, "defaultEnvironment": "default"}
    login = {"tokenEndpoint": f"{IDP}/dev/protocol/openid-connect/token", "clientId": "eventstore"}
    for service in "comet", "polaris", "golaris":
        assert horizon[service]["iris"] == login | {"clientSecret": "dev=[secret]"}
    quasar, keys = horizon["quasar"], f"{IDP}/rover/protocol/openid-connect/certs"
    assert quasar["provisioning"]["security"] == {"trustedIssuers": [keys], "trustedClients": ["horizon-quasar"]}
    assert (quasar["resources"][0]["mongoId"], quasar["store"]["hazelcast"]["clusterName"]) == ("metadata.name", "dev")


def test_secrets_are_masked_unless_asked_for_and_then_come_as_their_charts_read_them(scene, values):
    assert values("dp1", "keycloak")["adminPassword"] == "[secret]"
    shown = values("dp1", "keycloak", "--show-secrets")
    pasted = yaml.safe_load(f"user: {shown['adminUsername']}\npassword: {shown['adminPassword']}")
    assert (shown["adminUsername"], pasted) == ("admin", {"user": "admin", "password": "a: b #c"})

    edit(scene.environment, {"realmName": "pre-prod"})
    e.in_default_environment(scene.configs["dp1"])
    assert values("dp1", "horizon", "--show-secrets")["comet"]["iris"]["clientSecret"] == "default=hunter2"
    edit(scene.configs["dp1"], {"mesh.client.clientSecret": "aHVudGVyMg=="})
    with pytest.raises(Failure, match="would cut"):
        values("dp1", "horizon", "--show-secrets")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["dp9", "kong"], "no zone 'dp9'"),
        (["dp2", "horizon"], "runs no Horizon; zones that do: dp1"),
        (["dp1", "kong", "--gateway", "standrad"], "standard"),
        (["dp1", "keycloak", "--gateway", "standard"], "only with --chart kong"),
    ],
)
def test_what_does_not_exist_is_refused(values, words, said):
    with pytest.raises(Failure, match=said):
        values(*words)
