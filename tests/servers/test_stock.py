"""Holds the reconciler and the stand-in to a run on real stock Kongs (recorded/kong/stock.json), and copies keys."""

import base64
import json
import re
import time
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.entities import scenarios as s
from tests.entities import test_stock as sketch
from tests.servers.engine import Engine, clock_for
from zonemesh import estate
from zonemesh.errors import Failure
from zonemesh.review.evaluate import KongModel
from zonemesh.review.router import Call
from zonemesh.sandbox.kong.front import verify
from zonemesh.sandbox.kong.store import UNIQUE
from zonemesh.sandbox.serving import Listener
from zonemesh.servers import signing
from zonemesh.servers.http import Server

TESTS = Path(__file__).parents[1]
RECORDED = json.loads((TESTS / "recorded/kong/stock.json").read_text())
ESTATE = estate.read(TESTS / "environments/stock-kong")
KEYS = {name: rsa.generate_private_key(65537, 2048) for name in ("north", "west", "south", "other")}
TRUST = {"nginx_proxy_proxy_ssl_verify": "on", "nginx_proxy_proxy_ssl_trusted_certificate": "/ca.pem"}
OF_NGINX = re.compile(r"f\d+|x-consumer-id|x-forwarded-.*")


def realms(monkeypatch):
    """By zone, the key that its realm publishes. They are served on loopback, whatever the issuer's name."""
    published = dict(KEYS)

    def answer(request):
        if not (key := published.get(request.path.strip("/"))):
            return 404, {"error": "Realm does not exist"}
        jwk = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
        return 200, {"keys": [{**jwk, "alg": alg, "use": "sig"} for alg in ("RS256", "RS512")]}

    listener = Listener(0, answer)
    moved = f"http://127.0.0.1:{listener.port}"
    monkeypatch.setattr(signing, "Server", lambda what, url, **_: Server(what, f"{moved}/{url.split('.')[1]}"))
    return listener, published


@pytest.fixture
def published(monkeypatch):
    listener, published = realms(monkeypatch)
    yield published
    listener.stop()


def trusting(engine, of):
    for gateway in of.kong:
        engine.kong(gateway).timers |= TRUST
    return engine


@pytest.fixture(scope="module")
def deployed():
    with pytest.MonkeyPatch.context() as monkeypatch, Engine(clock_for(monkeypatch)) as engine:
        listener, _ = realms(monkeypatch)
        trusting(engine, ESTATE).up(ESTATE)
        engine.up(ESTATE)
        assert (engine.writes, engine.warnings) == ([], [])
        listener.stop()
    return {zone: engine.kong(f"{zone}-main") for zone in RECORDED["held"]}


@pytest.mark.parametrize("zone", RECORDED["held"])
def test_the_stand_in_holds_what_the_real_kong_held(deployed, zone):
    def comparable(rows):
        """The run logged to a file. Kong repeats `redis` under older names, and `http` stands for all protocols."""
        for row in json.loads(re.sub(r'"path": "[^"]*\.log"', '"path": "/dev/stdout"', json.dumps(rows))):
            if "config" in row:
                row["config"] = {key: value for key, value in row["config"].items() if not key.startswith("redis_")}
                del row["protocols"]
            yield json.dumps(row, sort_keys=True)

    held = deployed[zone].snapshot() | {"jwts": sorted(row["key"] for row in deployed[zone].entities("jwts"))}
    for kind, rows in held.items():
        assert sorted(comparable(rows)) == sorted(comparable(RECORDED["held"][zone].get(kind, []))), kind


def token(spec):
    kind, _, name = spec.rpartition(" ")
    claims = {"gatewayKey": 7 if kind == "number" else f"{name}#RS256", "exp": time.time() + 300}
    if kind in ("id", "unmapped"):
        del claims["gatewayKey"]
    if kind == "none":
        parts = ({"alg": "none"}, claims)
        return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
    key, alg = (
        ("k" * 32, "HS256") if kind == "hs256" else (KEYS["other" if kind == "forged" else name.split("@")[1]], "RS256")
    )
    claims["exp"] -= 600 * (kind == "expired")
    return "garbage" if kind == "garbage" else jwt.encode(claims, jwt.Key.load(key, alg), alg)


@pytest.mark.parametrize("recorded", RECORDED["calls"], ids=lambda call: call["name"])
def test_the_stand_in_judges_as_the_real_kongs_did(deployed, recorded):
    def filled(text):
        return re.sub("<(.*)>", lambda found: token(found[1]), text)

    sent = [
        *recorded["headers"],
        *((f"f{n}", "x") for n in range(recorded.get("filler", 0))),
        *recorded.get("late", ()),
    ]
    path, _, query = filled(recorded["path"]).partition("?")
    headers = tuple((name.lower(), filled(value)) for name, value in sent)
    call = Call(recorded["method"], f"https://api.{recorded['zone']}.localhost", path, query, headers, recorded["from"])
    while "//api." in call.origin:
        kong = deployed[call.origin.split(".")[1]]
        verdict = KongModel({kind: kong.entities(kind) for kind in UNIQUE}, verify).evaluate(call)
        if answer := verdict.answer:
            assert (answer.status, answer.message) == (recorded["status"], recorded.get("message", ""))
            assert "backend" not in recorded
            return
        call = Call(
            *(getattr(verdict.forwarded, f) for f in ("method", "origin", "path", "query", "headers")), "127.0.0.1"
        )
    assert call.url.removeprefix(call.origin) == recorded["backend"]["path"]
    arrived = sorted([name, value] for name, value in call.headers if not OF_NGINX.fullmatch(name))
    assert [one for one in arrived if one[0] != "host"] == [
        one for one in recorded["backend"]["headers"] if one[0] != "host"
    ]


def keys_of(kong):
    return {row["key"]: row["rsa_public_key"] for row in kong.entities("jwts")}


def test_a_key_that_changes_on_either_side_is_told_and_mended(engine, published):
    trusting(engine, wanted := sketch.built()).up(wanted)
    north, key = engine.kong("north-standard"), f"{sketch.CALLER}#RS256"
    before = keys_of(north)
    published["west"] = KEYS["other"]
    engine.up(wanted)
    assert f"jwt {sketch.CALLER}/{key} differs; rsa_public_key is not that of the caller's realm" in engine.warnings[0]
    after = keys_of(north)
    assert {name for name in after if after[name] != before[name]} == {key, f"{sketch.CALLER}#RS512"}
    north.call("PATCH", f"/jwts/{key.replace('#', '%23')}", {"rsa_public_key": before[key]})
    assert keys_of(north) != after
    engine.up(wanted)
    assert keys_of(north) == after


def test_a_realm_that_cannot_be_read_keeps_its_keys_and_holds_up_no_other_change(engine, published):
    trusting(engine, wanted := sketch.built()).up(wanted)
    north = engine.kong("north-standard")
    before = keys_of(north)
    del published["west"]
    with pytest.raises(Failure, match=f"consumer {sketch.CALLER}.*Realm does not exist"):
        engine.up(sketch.built(sketch.route()))
    assert keys_of(north) == before and "own" in {row["name"] for row in north.entities("routes")}
    with pytest.raises(Failure):  # West's own Kong still needs them.
        engine.up(sketch.built(subscription=None))
    assert not [key for key in keys_of(north) if key.startswith(sketch.CALLER)]


@pytest.mark.parametrize(
    ("runtime", "gone", "settings", "words"),
    [
        (
            "jumper",
            ["jwt-keycloak", "rate-limiting-merged"],
            {},
            "jwt-keycloak, the plugin rate-limiting-merged.*stockKong",
        ),
        ("stockKong", ["jwt"], TRUST | {"database": "off"}, "a database .*, the plugin jwt, .*runtime: jumper"),
        ("stockKong", [], {}, "nginx_proxy_proxy_ssl_trusted_certificate"),
    ],
)
def test_nothing_is_written_to_a_kong_that_lacks_something(engine, published, runtime, gone, settings, words):
    wanted = sketch.built(runtime=runtime)
    for kong in map(engine.kong, wanted.kong):
        kong.timers |= settings
        list(map(kong.plugins.pop, gone))
    with pytest.raises(Failure, match=f"Kong north-standard .* lacks .*{words}"):
        engine.up(wanted)
    assert engine.writes == []


def test_a_kong_does_not_change_its_runtime_while_it_serves(engine, published):
    trusting(engine, stock := sketch.built()).up(stock)
    held = engine.held()["north-standard"]
    with pytest.raises(Failure, match="serves routes of the other runtime"):
        engine.up(sketch.built(runtime="jumper"))
    assert engine.held()["north-standard"] == held
    engine.up(stock)
    engine.up()
    assert engine.held() == {}


@pytest.mark.parametrize("name", json.loads((TESTS.parent / "zonemesh/entities/further.json").read_text()))
def test_a_further_plugin_reads_back_unchanged(engine, name):
    needed = {"path": "/dev/stdout", "http_endpoint": "https://logs.example.com", "host": "logs.example.com", "port": 1}
    schema = json.loads((TESTS / f"recorded/kong/schemas/plugins/{name}.json").read_text())
    fields = {key for one in schema["fields"][-1]["config"]["fields"] for key in one}
    config = {key: value for key, value in needed.items() if key in fields}
    wanted = s.built(s.route(), sketch.e.manifest("Settings", "dev", routes=[{"plugins": {name: config}}]))
    engine.up(wanted)
    engine.up(wanted)
    assert (engine.writes, engine.warnings) == ([], [])
    assert s.bodies(wanted)["plugins", f"orders//{name}"]["config"].keys() == fields
