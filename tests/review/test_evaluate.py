"""Holds the evaluator, and the stand-in's check of signatures, to calls through a real Kong."""

import json
import re
import time
from pathlib import Path

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from zonemesh.review.evaluate import KongModel
from zonemesh.review.router import Call
from zonemesh.sandbox.kong import KongStandIn
from zonemesh.sandbox.kong.front import verify
from zonemesh.sandbox.kong.store import UNIQUE
from zonemesh.sandbox.processes import free_port
from zonemesh.sandbox.serving import Listener

RECORDING = (Path(__file__).parents[1] / "recorded/kong/proxy.json").read_text()
# These depend on counters, on Lua's arithmetic, or on the upstream's own answer.
NOT_JUDGED = re.compile(r"limit\.([378]\.|redis-refuses\.into)|breaker\.after|template-is-run|admin-api\.rover")
CALLS = [call for call in json.loads(RECORDING)["calls"] if not NOT_JUDGED.match(call["name"])]
ADDED_BY_NGINX = re.compile(r"connection|via|x-kong-.*|x-real-ip|x-consumer-id|x-forwarded-.*")
KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


@pytest.fixture(scope="module")
def realms():
    def answer(request):
        if "/absent/" in request.path:
            return 404, {}
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
        return 200, {"jwks_uri": f"{url}/certs", "keys": [{**key, "kid": "one"}]}

    listener = Listener(0, answer)
    url = f"http://127.0.0.1:{listener.port}/auth/realms"
    yield url
    listener.stop()


@pytest.fixture(scope="module")
def kong(realms):
    recording = json.loads(re.sub(r"http://(127.0.0.1:28080|localhost:18900)/auth/realms", realms, RECORDING))
    admin = KongStandIn()

    def post(path, **body):
        status, answer = admin.call("POST", path, body)
        assert status == 201, answer

    for consumer in recording["consumers"]:
        post("/consumers", username=consumer["name"], custom_id=consumer["name"])
        for group in consumer["groups"]:
            post(f"/consumers/{consumer['name']}/acls", group=group)
        for plugin in consumer.get("plugins", ()):
            post(f"/consumers/{consumer['name']}/plugins", **plugin)
    for route in recording["routes"]:
        name, plugins = route["name"], route.pop("plugins")
        post("/services", name=name, url=route.pop("service"), enabled=route.pop("enabled", True))
        post(f"/services/{name}/routes", **route)
        for plugin in plugins:
            consumer = {"username": plugin.pop("consumer")} if "consumer" in plugin else None
            post(f"/{plugin.pop('on', 'route')}s/{name}/plugins", consumer=consumer, **plugin)
    return KongModel({kind: admin.entities(kind) for kind in UNIQUE}, verify)


def token(name, realms):
    client, _, realm = name.replace("absent-realm", "shop@absent").partition("@")
    claims = {
        "iss": f"{realms}/{realm or 'dev'}",
        "azp": client,
        "exp": time.time() + (-9 if name == "expired" else 300),
    }
    if client == "no-azp":
        del claims["azp"]
    if name == "hs256":
        return jwt.encode(claims, jwt.Key.load("k" * 32, "HS256"), "HS256")
    key = OTHER_KEY if name == "wrong-signature" else KEY
    header = {"kid": "two" if "kid" in name else "one"}
    return "a.b.c" if name == "garbage" else jwt.encode(claims, jwt.Key.load(key, "RS256"), "RS256", header)


def pairs(lines):
    return [(name.lower(), value) for name, _, value in (line.partition(": ") for line in lines)]


@pytest.mark.parametrize("recorded", CALLS, ids=lambda call: call["name"])
def test_judges_as_a_real_kong_did(kong, realms, recorded):
    text = json.dumps(recorded).replace("table: <varies>", "table: 0x0")
    for name in set(re.findall(r"<([\w@-]+)>", text)) - {"varies"}:
        text = text.replace(f"<{name}>", token(name, realms))
    recorded = json.loads(text)
    request = recorded["request"]
    headers = pairs(request["headers"])
    headers[2:2] = [(f"x-pad-{index}", "1") for index in range(request.get("padding_headers", 0))]
    path, _, query = request["path"].partition("?")

    verdict = kong.evaluate(Call(request["method"], "http://", path, query, tuple(headers), "127.0.0.1"))

    if upstream := recorded.get("upstream"):
        expected = pairs(upstream["headers"])
        compared = {name for name, _ in expected} & {"x-forwarded-host", "x-forwarded-path", "x-forwarded-prefix"}

        def comparable(headers):
            kept = [h for h in headers if h[0] in compared or not ADDED_BY_NGINX.fullmatch(h[0])]
            kept = [h for h in kept if not h[0].startswith("x-pad-") and h != ("host", "breaker:8080")]
            return sorted((h for h in kept if h != ("host", "localhost:8080")), key=lambda header: header[0])

        assert verdict.forwarded.url.endswith(f":{upstream['port']}{upstream['path']}")
        assert comparable(verdict.forwarded.headers) == comparable(expected)
    else:
        assert (verdict.answer.status, verdict.answer.message) == (recorded["status"], recorded.get("message", ""))


@pytest.mark.parametrize(
    ("method", "rest", "status"), [("GET", "", 200), ("HEAD", "", 200), ("POST", "", 405), ("GET", "/x", 404)]
)
def test_the_stand_in_answers_as_a_real_issuer_service_did(method, rest, status):
    with KongStandIn().start(free_port(), free_port()) as admin:
        admin.call("POST", "/services", {"name": "issuer", "url": "http://localhost:8081/api/v1/issuer/dev"})
        admin.call("POST", "/services/issuer/routes", {"paths": ["/auth/realms/dev"]})
        assert httpx.request(method, f"{admin.front_url}/auth/realms/dev{rest}", trust_env=False).status_code == status
