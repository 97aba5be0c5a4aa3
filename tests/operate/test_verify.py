import json
import os
import re
import subprocess
import time

from zonemesh.estate import read
from zonemesh.operate.runs import deploy
from zonemesh.operate.verify import quick
from zonemesh.sandbox.tour import tour

REAL_KONG = bool(os.environ.get("ZONEMESH_TEST_KONG"))
DISCOVERY = "/.well-known/openid-configuration"


def test_finds_what_is_planted_in_a_deployed_mesh(rig, capsys):
    rig.copy("stacks/dev")
    rig.provide()
    deploy(rig.folder)
    estate = read(rig.folder)
    kong1, kong2, kong3 = (rig.kong(f"dataplane{n}-standard") for n in (1, 2, 3))
    time.sleep(6 * REAL_KONG)  # A real Kong reloads every five seconds.

    def failures(probes):
        # No issuer service runs beside a real Kong here.
        failed = (p for p in probes if p["verdict"] != "passed" and not (REAL_KONG and "gave 502" in p["cause"]))
        return {(p["zone"][-1], p["check"], p["subject"]): p["cause"] for p in failed}

    healthy = rig.zonemesh("verify", rig.folder, "--json", check=not REAL_KONG)
    probes = json.loads(healthy.stdout)["probes"]
    assert failures(probes) == {}
    assert {probe["check"] for probe in probes} == {"health", "discovery", "LMS issuer", "token", "protection"}
    if not REAL_KONG:
        assert quick(rig.folder, estate, list(estate.topology.zones)) == []
        tour(rig.folder)
        shown = capsys.readouterr().out
        assert re.search(
            r"originZone +dataplane2.*403 refused.*200 admitted.*from dataplane2 to dataplane3", shown, re.S
        )
        script = "\n".join(re.findall(r"^  ((?:SECRET=|TOKEN=|curl ).*)", shown, re.M))
        answers = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
        assert re.search(r'"route": "publish".*You cannot consume this service', answers)

    def plugin(kong, service, name):
        return next(row for row in kong.call("GET", f"/services/{service}/plugins")[1]["data"] if row["name"] == name)

    kong1.call("DELETE", f"/plugins/{plugin(kong1, 'publish', 'jwt-keycloak')['id']}")
    kong1.call("DELETE", f"/plugins/{plugin(kong1, 'callback--dataplane1', 'jwt-keycloak')['id']}")
    kong1.call("DELETE", f"/plugins/{plugin(kong1, 'depot-stock-v3', 'acl')['id']}")
    trust = plugin(kong1, "callback--dataplane3", "jwt-keycloak")
    issuers = [*trust["config"]["allowed_iss"], estate.topology.zones["dataplane1"].api.links.internal_issuer]
    kong1.call("PATCH", f"/plugins/{trust['id']}", {"config": {"allowed_iss": issuers}})
    kong1.call(
        "PATCH",
        f"/plugins/{plugin(kong1, 'depot-stock-v3', 'jwt-keycloak')['id']}",
        {"config": {"allowed_iss": issuers[:-1]}},
    )
    kong1.call("DELETE", "/routes/callback--dataplane2")
    kong2.call("DELETE", "/routes/dataplane2-standard--dev--discovery")
    kong3.call("DELETE", "/routes/dataplane3-standard--zone-health")
    wrong = {"attributes": {"frontendUrl": "https://wrong.example.com/auth"}}
    rig.keycloak("dataplane3").admin.put("dev", json=wrong).raise_for_status()
    rig.keycloak("dataplane2").stop()
    time.sleep(6 * REAL_KONG)

    broken = rig.zonemesh("verify", rig.folder, "--json", check=False)
    print(json.dumps(list(failures(json.loads(broken.stdout)["probes"]).items()), indent=1))
    print(rig.zonemesh("verify", rig.folder, check=False).output, shown)
    assert 0
