import json
import os
import re
import subprocess
import time

from tests.rig import ROOT
from zonemesh import estate
from zonemesh.audit.verify import _Prober
from zonemesh.cli.tour import tour
from zonemesh.cli.workspace import workspace_of
from zonemesh.review.trace import Tracer, call_to

REAL_KONG = bool(os.environ.get("ZONEMESH_TEST_KONG"))


def reloaded():
    time.sleep(6 * REAL_KONG)  # A real Kong reloads its routes every five seconds.


def failures(rig, *options):
    """The causes, by the zone's number, the check and its subject."""
    done = rig.zonemesh("verify", rig.folder, "--json", *options, check=False)
    probes = json.loads(done.stdout)["probes"]
    failed = [probe for probe in probes if probe["verdict"] != "passed" and probe["check"] != "audience"]
    assert done.returncode == bool(failed) and all(probe["remedy"] for probe in failed)
    assert {probe["check"] for probe in probes} - {"audience"} == {"health", "discovery", "LMS issuer"} | (
        set() if "--quick" in options else {"token", "protection", "mesh"}
    )
    return {
        (int(probe["zone"][-1]), probe["check"], re.sub("^http.*", "", probe["subject"])): probe["cause"]
        for probe in failed
        if not (REAL_KONG and "gave 502" in probe["cause"])  # No issuer service runs beside that Kong.
    }


def plugin(kong, service, name):
    return next(row for row in kong.call("GET", f"/services/{service}/plugins")[1]["data"] if row["name"] == name)


def up_warns_and_succeeds(rig):
    kong = rig.kong("dataplane3-standard")
    _, teapot = kong.call("POST", "/plugins", {"name": "request-termination", "config": {"status_code": 418}})
    output = rig.zonemesh("up", rig.folder, "--yes").output
    assert re.search(r"zone dataplane3: LMS issuer of \S+/spacegate/auth/realms/dev: .* gave 418", output), output
    assert REAL_KONG or not re.search("zone dataplane[12]: ", output)
    kong.call("DELETE", f"/plugins/{teapot['id']}")
    reloaded()


def the_tour_shows_lines_that_work(rig, capsys):
    tour(rig.folder)
    shown = capsys.readouterr().out
    assert re.search(r"originZone +dataplane2.*403 refused.*200 admitted.*from dataplane2 to dataplane3", shown, re.S)
    assert re.search(r"arrives at +https://notifier.shop.example.com/events.*sandbox down", shown, re.S)
    script = "\n".join(re.findall(r"^  ((?:SECRET=|TOKEN=|curl ).*)", shown, re.M))
    answers = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
    assert re.search(r'"route": "publish".*You cannot consume this service', answers, re.S)


def test_the_mesh_probe_passes_both_jumpers_and_ends_at_a_health_route():
    mesh = estate.read(folder := ROOT / "tests/environments/three-zones")
    route = next(one for one in mesh.topology.routes if one.name == "callback--dataplane2" and one.spec.type == "proxy")
    url = _Prober(workspace_of(folder), mesh, timeout=0).mesh_url(route)
    journey = Tracer(mesh).of_url(call_to(url, "HEAD"), "dataplane1/eventstore").journey
    assert [hop.verdict.claims.get("azp") for hop in journey.hops] == ["eventstore", "gateway", None]
    assert (journey.hops[-1].verdict.route["name"], journey.answer.status) == ("dataplane2-standard--zone-health", 200)


def test_finds_what_is_planted_in_a_deployed_mesh(rig, capsys):
    rig.copy()
    up_warns_and_succeeds(rig)
    assert failures(rig) == {}
    if not REAL_KONG:
        the_tour_shows_lines_that_work(rig, capsys)

    kong1, kong2, kong3 = (rig.kong(f"dataplane{n}-standard") for n in (1, 2, 3))
    for service, name in ("publish", "jwt-keycloak"), ("publish", "acl"), ("callback--dataplane1", "jwt-keycloak"):
        for row in kong1.call("GET", f"/services/{service}/plugins")[1]["data"]:
            if row["name"] == name:
                kong1.call("DELETE", f"/plugins/{row['id']}")
    trust = plugin(kong1, "callback--dataplane3", "jwt-keycloak")
    issuers = [*trust["config"]["allowed_iss"], f"{rig.keycloak('dataplane1').url}/realms/rover"]
    kong1.call("PATCH", f"/plugins/{trust['id']}", {"config": {"allowed_iss": issuers}})
    kong1.call("DELETE", "/routes/callback--dataplane2")
    kong3.call("DELETE", f"/plugins/{plugin(kong3, 'depot-stock-v3', 'acl')['id']}")
    reloaded()
    expected = {
        (1, "protection", "publish"): "a call without a token is not refused",
        (1, "protection", "callback--dataplane1"): "jwt-keycloak is gone",  # Its ACL still answers 401.
        (1, "protection", "callback--dataplane2"): "Kong has no such route",
        (1, "protection", "callback--dataplane3"): "/realms/rover",
        (1, "mesh", "callback--dataplane2"): "gave 404",
        (3, "protection", "depot-stock-v3"): "the ACL does not refuse",
    }
    found = failures(rig)
    assert found.keys() == expected.keys()
    assert all(expected[key] in cause for key, cause in found.items()), found

    kong1.call("DELETE", "/routes/dataplane1-standard--dev--certs")
    kong2.call("DELETE", "/routes/dataplane2-standard--zone-health")
    wrong = {"attributes": {"frontendUrl": "https://wrong.example.com/auth"}}
    rig.keycloak("dataplane3").admin.put("realms/dev", json=wrong).raise_for_status()
    rig.keycloak("dataplane2").stop()
    reloaded()
    expected = {
        (2, "health", ""): "HEAD gave 404",
        (2, "discovery", "realm dev"): "cannot reach",
        (2, "discovery", "realm rover"): "cannot reach",
        (3, "discovery", "realm dev"): "OIDCIssuerMismatch",
    } | ({} if REAL_KONG else {(1, "LMS issuer", ""): "/protocol/openid-connect/certs gave 404"})
    found = failures(rig, "--quick")
    assert found.keys() == expected.keys()
    assert all(expected[key] in cause for key, cause in found.items()), found

    table = rig.zonemesh("verify", rig.folder, "--zone", "dataplane2", check=False).stdout
    assert re.search(r"^dataplane2 +0/1 +0/2 ", table, re.M) and "dataplane1 " not in table
    assert re.search(r"failed: dataplane2: token of .*\n  cause: +cannot reach.*\n  remedy: check that Keycloak", table)
