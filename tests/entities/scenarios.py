"""Small environments for the gateway domain, built from the recorded scenarios or from a few fields."""

import base64
import json
from pathlib import Path

import yaml

from zonemesh import estate, manifests
from zonemesh.entities import as_json

RECORDED = Path(__file__).parents[1] / "recorded"
SCENARIOS = sorted(path.parent.name for path in RECORDED.glob("operator/*/kong.json"))
ISSUER = "https://idp.example.com/auth/realms/dev"
REDIS = {"host": "redis.example.com", "port": 6379, "password": "$<env:REDIS>", "enableTLS": True}
ENVIRONMENT = b"apiVersion: admin.cp.ei.telekom.de/v1\nkind: Environment\nmetadata: {name: dev}\nspec: {}\n"


def recorded(name):
    written = (RECORDED / "operator" / name / "manifests.yaml").read_bytes()
    return estate.derive(manifests.parse({"environment.yaml": ENVIRONMENT, "manifests.yaml": written}))


def document(kind, name, /, **spec):
    return {"apiVersion": "gateway.cp.ei.telekom.de/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def gateway(name="edge", url="https://admin.example.com/admin-api", **spec):
    admin = {"url": url, "issuerUrl": ISSUER, "clientId": "rover", "clientSecret": "$<env:ROVER>"}
    return document("Gateway", name, admin=admin, **spec)


def upstream(hostname="backend.example.com", path="/api", **more):
    return {"scheme": "https", "hostname": hostname, "port": 443, "path": path, **more}


def security(**more):
    return {"realmName": "dev", "trustedIssuers": [ISSUER], **more}


def route(name="orders", upstreams=None, **spec):
    usual = {
        "gatewayRef": {"name": "edge"},
        "hostnames": ["api.example.com"],
        "paths": [f"/{name}"],
        "backend": {"upstreams": upstreams or [upstream()]},
        "security": security(),
    }
    return document("Route", name, **usual | spec)


def consumer(name="shop", called=None, **spec):
    return document("Consumer", name, gateway={"name": "edge"}, name=called or name, **spec)


def consume(by="shop", name=None, **spec):
    return document("ConsumeRoute", name or f"orders--{by}", route={"name": "orders"}, consumerName=by, **spec)


def files(*documents):
    """The documents, with an Environment and, unless they bring their own, a Gateway `edge` with Redis."""
    if all(one["kind"] != "Gateway" for one in documents):
        documents = (*documents, gateway(redis=REDIS))
    return {"environment.yaml": ENVIRONMENT, "gateway.yaml": yaml.safe_dump_all(documents, sort_keys=False).encode()}


def built(*documents):
    return estate.derive(manifests.parse(files(*documents)))


def bodies(of, gateway="edge"):
    """As Kong gets them, with each secret as it was written."""
    return {(one.kind, one.key): as_json(one.body, lambda secret: secret.written) for one in of.kong[gateway]}


def headers(entries):
    """A transformer's entries by name, with Jumper's configs decoded."""
    pairs = (entry.split(":", 1) for entry in entries)
    return {name: json.loads(base64.b64decode(text)) if name.endswith("_config") else text for name, text in pairs}


def to_jumper(of, service="orders", gateway="edge"):
    return headers(bodies(of, gateway)["plugins", f"{service}//request-transformer"]["config"]["append"]["headers"])
