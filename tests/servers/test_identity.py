"""The reconciler of realms and clients against the real Keycloak, without Pulumi."""

import json
import os
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.estates import application
from tests.one_zone import ROTATION, OneZone, claims, send, works
from zonemesh.desired.plans import Mesh
from zonemesh.desired.secrets import Sources
from zonemesh.errors import Failure
from zonemesh.providers.resource import Props
from zonemesh.providers.secrets import SecretsResource
from zonemesh.servers.keycloak import Admin
from zonemesh.servers.sessions import Sessions

SCOPE, EXPIRES = "controlplane-claims", "client.secret.expiration.time"
BUILT_IN = {"account", "account-console", "admin-cli", "broker", "realm-management", "security-admin-console"}


@dataclass
class Stack:
    """Calls the reconcilers as a run does, and remembers what a state would."""

    zone: OneZone
    secrets: Props | None = None
    orders: dict = field(default_factory=dict)

    @property
    def records(self):
        return json.loads(self.secrets["records"])

    def secret(self, client_id):
        return self.records[f"applications/{client_id}/clientSecret"]["value"]

    def up(self):
        """The steps that it took."""
        mesh, sessions, done = Mesh.load(self.zone.write().folder), Sessions(), []
        plan, sources = mesh.secrets(mesh.zones), Sources({}.get, os.environ)
        news = {"__plan": json.dumps(plan.entries(sources)), "__keycloaks": plan.keycloaks}
        self.secrets = SecretsResource(sessions).update(
            "", self.secrets, Props(news | {"given": plan.supplied(sources, ())})
        )
        for order in (order for order in mesh.orders(mesh.zones) if order.server["kind"] == "Keycloak"):
            reconciler = sessions.reconciler(order, self.records, self.orders.get(order.owner))
            reconciler.apply(steps := reconciler.steps())
            self.orders = {**self.orders, order.owner: order}
            done += map(str, steps)
        return done


@pytest.fixture
def keycloak(rig):
    return rig.keycloak("north")


@pytest.fixture
def zone(rig, monkeypatch):
    return OneZone.on(rig, monkeypatch)


def hand_edits(keycloak, rng):
    def client():
        return rng.choice([one for one in send(keycloak, "GET", "dev/clients") if "--" in one["clientId"]])

    def change(**fields):
        return lambda: send(keycloak, "PUT", f"dev/clients/{(live := client())['id']}", {**live, **fields})

    def scope():
        return next(one for one in send(keycloak, "GET", "dev/client-scopes") if one["name"] == SCOPE)

    def remove_mapper():
        mapper = rng.choice(sorted(scope()["protocolMappers"], key=lambda one: one["name"]))
        send(keycloak, "DELETE", f"dev/client-scopes/{scope()['id']}/protocol-mappers/models/{mapper['id']}")

    def detach():
        send(keycloak, "DELETE", f"dev/clients/{client()['id']}/default-client-scopes/{scope()['id']}")

    def realm(**attributes):
        now = send(keycloak, "GET", "dev")["attributes"]
        send(keycloak, "PUT", "dev", {"attributes": now | attributes})

    return [
        change(secret="set-by-hand"),
        change(enabled=False),
        change(directAccessGrantsEnabled=True, webOrigins=["https://by-hand.example.com"]),
        change(description="edited", attributes={"zonemesh.owner": ""}),
        change(serviceAccountsEnabled=False, publicClient=True),
        lambda: send(keycloak, "DELETE", f"dev/clients/{client()['id']}"),
        lambda: send(keycloak, "POST", f"dev/clients/{client()['id']}/client-secret"),
        detach,
        remove_mapper,
        lambda: send(keycloak, "DELETE", f"dev/client-scopes/{scope()['id']}"),
        lambda: send(keycloak, "PUT", "dev/client-policies/policies", {"policies": []}),
        lambda: send(keycloak, "PUT", "dev", {"enabled": False}),
        lambda: realm(frontendUrl="https://by-hand.example.com"),
    ]


def dying(monkeypatch, writes):
    """Keycloak carries out this many writes, and we hear of none after them."""
    left, write = [writes], Admin.send

    def send(*arguments, **options):
        left[0] -= 1
        if left[0] >= -1:
            write(*arguments, **options)
        if left[0] < 0:
            raise Failure("killed")

    monkeypatch.setattr(Admin, "send", send)


def test_one_run_mends_whatever_came_before(zone, keycloak, monkeypatch):
    """Kills, hand edits and old states, while the manifests change. ZONEMESH_TEST_SEED gives another series."""
    rng, stack = random.Random(os.environ.get("ZONEMESH_TEST_SEED", "1")), Stack(zone)

    def edit_manifests():
        names = ["till", *rng.sample(["scale", "shelf", "door"], rng.randint(0, 3))]
        zone.applications = {name: rng.choice(["", "", f"rotate:{rng.randint(1, 3)}", "chosen-one"]) for name in names}
        options = {"secretRotation": ROTATION, "allowedOrigins": ["https://app.example.com"]}
        zone.provider = {key: value for key, value in options.items() if rng.random() < 0.6}
        zone.provider["issuerHostname"] = f"idp{rng.randint(1, 2)}.example.com"

    edit_manifests()
    stack.up()
    send(keycloak, "POST", "dev/clients", {"clientId": "theirs"})
    states, edits = [replace(stack)], hand_edits(keycloak, rng)
    for edit in rng.sample(edits, len(edits)):
        edit()
        if rng.random() < 0.6:
            edit_manifests()
            with monkeypatch.context() as patch, suppress(Failure):
                dying(patch, rng.randint(0, 3))
                replace(stack).up()
        if rng.random() < 0.3:
            stack = replace(rng.choice(states))
        if rng.random() < 0.7:
            edit_manifests()
        stack.up()
        states.append(replace(stack))

        clients = {one["clientId"]: one for one in send(keycloak, "GET", "dev/clients")}
        assert clients.keys() == {"theirs", *BUILT_IN, *(f"shop--{name}" for name in zone.applications)}
        for name, written in zone.applications.items():
            live = clients[f"shop--{name}"]
            secret = written if written == "chosen-one" else stack.secret(live["clientId"])
            token = claims(keycloak, "dev", live["clientId"], secret)
            assert token["iss"] == f"https://{zone.provider['issuerHostname']}/auth/realms/dev"
            assert (token["clientId"], token["originZone"]) == (live["clientId"], "north") and token["originStargate"]
            assert live["webOrigins"] == zone.provider.get("allowedOrigins", [])
            assert not live["directAccessGrantsEnabled"] and not live["publicClient"]
            assert bool(live["attributes"].get(EXPIRES)) == ("secretRotation" in zone.provider)
            assert not works(keycloak, "dev", live["clientId"], "set-by-hand")
        policies = send(keycloak, "GET", "dev/client-policies/policies")["policies"]
        assert len(policies) == ("secretRotation" in zone.provider)
        assert stack.up() == []


def test_an_expired_secret_stays_dead_until_it_is_rotated(zone, keycloak, monkeypatch):
    zone.applications, zone.provider, stack = {"till": ""}, {"secretRotation": ROTATION}, Stack(zone)
    stack.up()
    old, till, soon = stack.secret("shop--till"), keycloak.client("dev", "shop--till"), int(time.time()) + 4
    stack.secrets = {"records": stack.secrets["records"].replace(till["attributes"][EXPIRES], str(soon))}
    send(keycloak, "PUT", f"dev/clients/{till['id']}", {"attributes": {EXPIRES: str(soon)}})
    time.sleep(max(0, soon + 1 - time.time()))
    assert not works(keycloak, "dev", "shop--till", old), "Keycloak itself refuses it"

    zone.provider["allowedOrigins"] = ["*"]
    stack.up()
    till = keycloak.client("dev", "shop--till")
    assert (till["secret"], till["webOrigins"]) == (old, ["*"])
    assert not works(keycloak, "dev", "shop--till", old) and stack.up() == []

    zone.applications["till"] = "rotate"
    stack.up()
    new = stack.secret("shop--till")
    assert works(keycloak, "dev", "shop--till", new) and not works(keycloak, "dev", "shop--till", old)

    zone.provider = {}
    stack.up()
    assert not keycloak.client("dev", "shop--till")["attributes"].get(EXPIRES)
    assert send(keycloak, "GET", "dev/client-policies/profiles")["profiles"] == []
    assert works(keycloak, "dev", "shop--till", new)


def test_an_application_with_a_public_key_logs_in_with_a_signed_jwt_alone(zone, keycloak):
    def admits(key, algorithm):
        now, issuer = int(time.time()), "https://idp.example.com/auth/realms/dev"
        said = {"iss": "shop--till", "sub": "shop--till", "aud": issuer, "jti": str(uuid.uuid4())}
        form = {
            "grant_type": "client_credentials",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(
                said | {"iat": now, "exp": now + 60}, jwt.Key.load(key, algorithm), algorithm
            ),
        }
        token = keycloak.http.post("realms/dev/protocol/openid-connect/token", data=form).json().get("access_token")
        return token and jwt.decode(token, options={"verify_signature": False})["clientId"] == "shop--till"

    zone.provider, stack = {"issuerHostname": "idp.example.com", "secretRotation": ROTATION}, Stack(zone)
    zone.more = [application("till", "shop", "north")]
    stack.up()
    secret, former = stack.secret("shop--till"), None
    zone.more = [application("till", "shop", "north", publicKey="till.pem")]
    curves = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1(), "ES512": ec.SECP521R1()}
    keys = {"RS256": rsa.generate_private_key(65537, 2048)} | {k: ec.generate_private_key(c) for k, c in curves.items()}
    for algorithm, key in keys.items():
        pem = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        (zone.folder / "till.pem").write_bytes(pem)
        stack.up()
        assert admits(key, algorithm), algorithm
        assert not (former and admits(*former)) and not works(keycloak, "dev", "shop--till", secret)
        former = key, algorithm
    assert stack.up() == []

    zone.more = [application("till", "shop", "north")]
    stack.up()
    assert works(keycloak, "dev", "shop--till", stack.secret("shop--till"))
    assert not admits(*former) and not works(keycloak, "dev", "shop--till", secret)


def test_a_long_realm_name_and_a_team_that_changes_its_case_deploy(zone, keycloak):
    realm, stack = "r" * 63, Stack(zone)
    zone.write = lambda: zone
    for team in ("ops", "Ops"):
        zone.more = [application("shop", team, "north")]
        file = OneZone.write(zone).folder / "dev.yaml"
        file.write_text(file.read_text().replace("spec: {}", f"spec: {{realmName: {realm}}}"))
        stack.up()
        assert claims(keycloak, realm, f"{team}--shop")["clientId"] == f"{team}--shop"
    assert keycloak.client(realm, "ops--shop") is None


def test_brute_force_detection_neither_refuses_two_runs_nor_locks_us_out(zone, keycloak):
    access = Mesh.load(zone.folder).zone("north").keycloak.server
    send(keycloak, "PUT", "master", {"bruteForceProtected": True})
    try:
        wrong = Admin(access, "not-the-password")
        for admin in (wrong, wrong, wrong, Admin(access, "nor-this")):
            with pytest.raises(Failure, match="refused the credentials"):
                admin.token.get()
        (user,) = send(keycloak, "GET", f"master/users?username={keycloak.user}&exact=true")
        assert send(keycloak, "GET", f"master/attack-detection/brute-force/users/{user['id']}")["numFailures"] <= 4
        with ThreadPoolExecutor(8) as pool:
            runs = [Admin(access, keycloak.password) for _ in range(2)]
            assert all(pool.map(lambda admin: admin.realm("master"), runs * 4))
    finally:
        send(keycloak, "DELETE", "master/attack-detection/brute-force/users")
        send(keycloak, "PUT", "master", {"bruteForceProtected": False})
