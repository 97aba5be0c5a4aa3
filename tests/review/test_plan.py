import json
import subprocess
import sys

import pytest

from tests.review.edits import EVENT, Sketch, planned, usual
from zonemesh.errors import Failure
from zonemesh.review.markdown import markdown
from zonemesh.review.plan import plan

IDP = {"tokenRequest": "client_secret_post", "grantType": "client_credentials"}


def edited(key, **fields):
    sketch = usual()
    sketch[key] |= fields
    return sketch


def careful(before, after):
    return [(one["category"], one["message"]) for one in planned(before, after).json()["careful"]]


def names(report):
    return {(c["op"], c["gateway"] or c["zone"], c["kind"], c["key"]) for c in report.json()["changes"]}


def test_reordering_changes_nothing():
    before, after = usual(), Sketch(reversed(usual().items()))
    before["ApiExposure", "stock"]["approval"]["trustedTeams"] = ["depot", "shop"]
    after["ApiExposure", "stock"]["approval"]["trustedTeams"] = ["shop", "depot"]
    after["Zone", "z1"]["presets"].reverse()
    report = planned(before, after)
    assert (report.changed, report.stacks, report.summary) == (False, [], "No changes.")


def test_a_subscriber_shows_in_its_own_zone_and_in_the_providers():
    report = planned(usual(), usual().subscriber("cart", "z3"))
    found = {change for change in names(report) if "guard" not in change[3] and change[2] != "subscriptions"}
    assert found == {
        ("create", "z3", "clients", "dev/shop--cart"),
        ("create", "z3-main", "consumers", "shop--cart"),
        ("create", "z3-main", "acls", "shop--cart/shop--cart"),
        ("create", "z3-main", "services", "stock-v1"),
        ("create", "z3-main", "routes", "stock-v1"),
        *(("create", "z3-main", "plugins", f"stock-v1//{p}") for p in ("acl", "jwt-keycloak", "request-transformer")),
        ("change", "z1-main", "plugins", "stock-v1//jwt-keycloak"),
    }
    assert [change[:3] for change in names(report) if change[2] == "subscriptions"] == [
        ("create", "z1", "subscriptions")
    ]


def test_a_field_inside_jumpers_config_has_its_own_diff():
    before, after = (edited(("ApiExposure", "stock"), security={"m2m": {"scopes": [scope]}}) for scope in "ab")
    (change,) = planned(before, after).json()["changes"]
    path = "config.append.headers.jumper_config.oauth.default.scopes"
    assert change["fields"] == [{"path": path, "before": "a", "after": "b"}]


def test_only_the_stacks_that_change_are_named():
    before = usual() | {("Settings", "dev"): {"layout": "perZone"}}
    before = Sketch(before)
    assert planned(before, before.fork().application("cart", "z3")).stacks == ["dev.z3"]
    assert planned(before, before.fork().subscriber("cart", "z3")).stacks == ["dev.z1", "dev.z3"]
    assert planned(before, before.fork().without("z3")).stacks == ["dev", "dev.z1", "dev.z2", "dev.z3"]


def with_idp(endpoint):
    return edited(("ApiExposure", "stock"), security={"m2m": {"externalIDP": IDP | {"tokenEndpoint": endpoint}}})


def with_addresses(**lists):
    return edited(("Application", "till"), security={"ipRestrictions": lists})


def with_admin(url):
    sketch = usual()
    sketch["Zone", "z1"]["gateways"][0]["admin"]["url"] = url
    return sketch


OPEN = {"passThrough": True, "security": None}
CAREFUL = {
    "a removed zone": (usual(), usual().without("z3"), "removed", "the whole zone z3"),
    "a removed realm": (usual(), usual().without("z3"), "removed", "realms dev, rover in zone z3"),
    "a removed client": (usual(), usual().without("till"), "removed", "client dev/shop--till in zone z2"),
    "a removed route": (usual(), usual().without("till"), "removed", "route stock-v1 in zone z2"),
    "a new open route": (usual(), usual().route(**OPEN), "open", "no token is needed for route status in zone z1"),
    "an opened route": (usual().route(), usual().route(**OPEN), "open", "no token is needed for route status"),
    "a wider open route": (usual().route(**OPEN), usual().route(**OPEN, paths=["/"]), "open", "no token is needed"),
    "a probe that ends": (
        usual().route(**OPEN, traffic={"healthProbe": True}),
        usual().route(**OPEN),
        "open",
        "no token is needed",
    ),
    "no access list": (
        usual().route(),
        usual().route(security=usual().route()["Route", "status"]["security"] | {"disableAccessControl": True}),
        "open",
        "every consumer with a trusted token may call route status",
    ),
    "no IP restriction": (with_addresses(allow=["192.0.2.0/24"]), usual(), "open", "shop--till may call from more"),
    "an issuer": (
        usual(),
        usual().subscriber("cart", "z3"),
        "trust",
        "https://api.z3.example.com/auth/realms/dev on route stock-v1 in zone z1",
    ),
    "a consumer": (usual(), usual().subscriber("cart", "z2"), "consumer", "shop--cart may call route stock-v1"),
    "an upstream": (
        usual(),
        edited(("ApiExposure", "stock"), upstreams=[{"url": "https://new.example.com/a"}]),
        "destination",
        "https://ledger.example.com:443/rest → https://new.example.com:443/a for route stock-v1",
    ),
    "a way round Jumper": (
        usual().route(),
        usual().route(**OPEN, backend={"upstreams": [{"scheme": "http", "hostname": "new.example.com", "port": 80}]}),
        "destination",
        "→ http://new.example.com:80/",
    ),
    "a token endpoint": (
        with_idp("https://a.example.com"),
        with_idp("https://b.example.com"),
        "destination",
        "→ https://b.",
    ),
    "an admin URL": (
        usual(),
        with_admin("https://new.example.com"),
        "destination",
        "gateways[main].admin.url of Zone z1",
    ),
    "a callback": (
        usual(),
        edited(("EventSubscription", "till"), delivery={"callback": "https://new.example.com/a"}),
        "destination",
        "https://till.example.com/events → https://new.example.com/a for the subscription of shop--till",
    ),
    "events start": (usual().without("till"), usual(), "subscription", f"starts: shop--till to {EVENT}"),
    "events stop": (usual(), usual().without("till"), "subscription", f"stops: shop--till to {EVENT}"),
    "calls start": (usual().without("till"), usual(), "subscription", "starts: shop--till to stock-v1"),
    "calls stop": (usual(), usual().without("stock"), "subscription", "stops: shop--till to stock-v1"),
    "a wait": (
        usual(),
        usual().subscriber("x", "z3", "other"),
        "subscription",
        "waits for approval: ApiSubscription x",
    ),
    "a rotation": (usual(), edited(("Application", "till"), secret="rotate"), "secret", "Application till rotates"),
}


@pytest.mark.parametrize("case", CAREFUL)
def test_what_needs_a_careful_eye_is_named(case):
    before, after, category, words = CAREFUL[case]
    assert any(words in message for found, message in careful(before, after) if found == category)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (usual(), edited(("ApiExposure", "stock"), traffic={"circuitBreaker": {"enabled": True}})),
        (usual(), usual().route(**OPEN, traffic={"healthProbe": True})),
        (usual(), usual().route()),
        (usual().route(**OPEN), usual().route()),
        (usual(), with_addresses(deny=["192.0.2.1"])),
    ],
)
def test_a_harmless_change_raises_no_alarm(before, after):
    assert planned(before, after).changes
    assert not [message for category, message in careful(before, after) if category == "open" or "also" in message]


def test_emptying_a_secret_field_keeps_the_secret():
    assert not planned(edited(("Application", "till"), secret="rotate"), usual()).changed


def test_no_form_shows_a_secret():
    def with_secrets(word):
        sketch = edited(("ApiExposure", "stock"), security={"m2m": {"basic": {"username": "u", "password": word}}})
        sketch["ApiExposure", "stock"]["traffic"] = {"rateLimit": {"provider": {"limits": {"second": 1}}}}
        sketch["Zone", "z1"]["redis"]["password"] = sketch["Application", "till"]["secret"] = word
        return sketch

    for before in (None, usual(), with_secrets("hunter-old")):
        report = planned(before, with_secrets("hunter-new"))
        assert "hunter" not in report.text() + markdown(report) + json.dumps(report.json())
    assert {c["key"] for c in report.json()["changes"] if all(f["after"] == "[secret]" for f in c["fields"])} == {
        "stock-v1//request-transformer",
        "stock-v1//rate-limiting-merged",
        "dev/shop--till",
    }


def git(folder, *arguments):
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def folder(tmp_path):
    git(tmp_path, "init")
    return usual().write(tmp_path / "stacks" / "dev é")


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=Edit")


def test_the_base_is_a_revision_or_a_folder(folder, tmp_path):
    (folder / "dev.yaml").rename(folder / "kept.txt")
    (folder / "dev.yaml").symlink_to("kept.txt")
    commit(folder)
    assert not plan(folder, "HEAD").changed
    usual().application("cart", "z3").write(folder)
    commit(folder)
    assert names(plan(folder, "HEAD~1")) == names(plan(folder, str(usual().write(tmp_path / "old"))))
    assert len(plan(folder, "HEAD~1").changes) == 3


def test_a_base_without_the_folder_is_empty(folder, tmp_path):
    unborn = plan(folder, "HEAD")
    git(tmp_path, "commit", "--allow-empty", "--message=Start")
    assert names(unborn) == names(plan(folder, "HEAD")) == names(planned(None, usual()))
    assert {change.op for change in unborn.changes} == {"create"}


def test_an_invalid_base_does_not_hide_the_result(folder):
    (folder / "dev.yaml").write_text("kind: [")
    commit(folder)
    report = plan(usual().write(folder), "HEAD")
    assert names(report) == names(planned(None, usual())) and "is invalid" in report.notes[0]


@pytest.mark.parametrize("base", ["no-such-branch", "--output=x"])
def test_an_unknown_base_is_refused(folder, base):
    commit(folder)
    with pytest.raises(Failure, match="neither a folder nor a git revision"):
        plan(folder, base)


def zonemesh(*arguments):
    command = [sys.executable, "-c", "from zonemesh.cli.main import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_exit_status_tells_changes_from_faults(folder):
    commit(folder)
    assert zonemesh("plan", folder, "--exit-code").returncode == 0
    usual().application("cart", "z3").write(folder)
    done = zonemesh("plan", folder, "--exit-code")
    assert done.returncode == 2 and "+ consumer shop--cart" in done.stdout and "\x1b" not in done.stdout
    usual().application("cart", "nowhere").write(folder)
    done = zonemesh("plan", folder, "--exit-code", "--markdown")
    assert done.returncode == 1 and "1 error" in done.stdout and "nowhere" in done.stdout
