"""The resource that keeps a stack's secrets, without any server."""

import json
import re
import time
from types import SimpleNamespace

import pytest
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

from zonemesh.desired.names import SECRETS, UNKNOWN
from zonemesh.errors import Failure
from zonemesh.providers import base, zonemesh
from zonemesh.providers.protocol import provider_pb2 as proto
from zonemesh.providers.resource import Props
from zonemesh.providers.secrets import SecretsResource
from zonemesh.servers.secrets import LAST_DATE, generate
from zonemesh.servers.sessions import Sessions

POLICY = {"north": {"lifetime": 1000, "grace": 100}}
AS_SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
"""Pulumi's envelope around a value that it must encrypt."""


@pytest.fixture
def clock(monkeypatch):
    now = [5000]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def inputs(given=None, **plan):
    entry = {"generated": True, "missing": False, "labels": [], "policies": {}, "clients": [], **plan}
    return Props({"__plan": json.dumps({"till": entry}), "__keycloaks": {}, "given": {"till": given} if given else {}})


class Kept:
    """One secret through a series of runs."""

    def __init__(self):
        self.resource, self.outputs = SecretsResource(Sessions()), None

    def up(self, **wanted):
        news = inputs(**wanted)
        self.outputs = self.resource.update("", self.outputs, news) if self.outputs else self.resource.create(news)[1]
        return json.loads(self.outputs["records"]).get("till")

    def preview(self, **wanted):
        return json.loads(self.resource.preview(self.outputs, inputs(**wanted))["records"])["till"]


def test_generated_secrets_have_the_control_planes_shape():
    for secret in (generate() for _ in range(500)):
        assert re.fullmatch(r"trd_(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[A-Za-z\d]{32}", secret)


@pytest.mark.parametrize(
    ("fields", "generations"),
    [
        (["", "rotate", "rotate", "", "rotate"], [0, 1, 1, 1, 4]),
        (["rotate", "rotate", ""], [0, 0, 0]),
        (["", "rotate:a", "rotate:b", "rotate:a", "", "rotate:b"], [0, 1, 2, 2, 2, 2]),
    ],
)
def test_a_label_rotates_once(fields, generations):
    kept = Kept()
    found = [kept.up(labels=[field] if field else [])["value"] for field in fields]
    assert [found.index(value) for value in found] == generations


def test_a_given_value_survives_the_removal_of_its_field_and_the_loss_of_its_source():
    kept = Kept()
    assert kept.up(missing=True) is None
    assert [kept.up(**run)["value"] for run in ({"given": "mine"}, {"missing": True}, {})] == ["mine"] * 3


def test_no_password_is_made_up_for_a_server():
    with pytest.raises(Failure, match="till is empty and none is stored"):
        Kept().up(generated=False)


def test_the_clock_starts_with_the_policy_and_moves_only_with_a_rotation(clock):
    kept = Kept()
    kept.up()
    for now, wanted, terms in [
        (9000, {"policies": POLICY}, {"expires": 10000, "graceEnds": 0}),
        (9500, {"policies": {"north": {"lifetime": 1, "grace": 1}}}, {"expires": 10000, "graceEnds": 0}),
        (9600, {"policies": POLICY, "given": "b"}, {"expires": 10600, "graceEnds": 9700}),
        (20000, {"policies": POLICY, "given": "c"}, {"expires": 21000, "graceEnds": 0}),
        (20001, {"policies": {"north": {"lifetime": 0, "grace": 1}}}, {"expires": LAST_DATE, "graceEnds": 0}),
    ]:
        clock[0] = now
        assert kept.up(**wanted)["terms"] == {"north": terms}


def test_a_secret_that_moves_to_another_zone_keeps_its_value_and_its_dates(clock):
    kept = Kept()
    before, clock[0] = kept.up(policies=POLICY), 5500
    assert kept.up(policies={"south": POLICY["north"]}) == before | {"terms": {"south": before["terms"]["north"]}}


def test_a_preview_knows_the_value_unless_it_is_new():
    kept = Kept()
    value = kept.up(labels=["rotate"])["value"]
    assert kept.preview()["value"] == value
    assert kept.preview(labels=["rotate:1"])["value"] == UNKNOWN


def test_a_revocation_gives_no_grace_and_its_values_never_come_back():
    kept = Kept()
    kept.up(policies=POLICY, given="first")
    assert kept.up(policies=POLICY, given="leaked")["previous"] == "first"
    record = kept.up(policies=POLICY, given="new", labels=["revoke 1", "a later rotation"])
    assert (record["value"], record["previous"], record["terms"]["north"]["graceEnds"]) == ("new", "", 0)
    for stale in ("first", "leaked"):
        assert kept.up(policies=POLICY, given=stale) == record
    news, warnings = inputs("leaked", policies=POLICY), []
    news.warn = warnings.append
    kept.resource.diff(kept.outputs, news, news)
    assert warnings == ["till keeps its value, since its source holds one that was revoked: change it there"]


def struct(values):
    made = Struct()
    made.update(values)
    return made


def in_clear(value):
    """What the engine would write to the state unencrypted."""
    if isinstance(value, dict):
        return {} if AS_SECRET.items() <= value.items() else {key: in_clear(item) for key, item in value.items()}
    return value


@pytest.mark.parametrize("call", ["Create", "Update", "Read"])
@pytest.mark.parametrize("preview", [False, True])
def test_the_plugin_marks_every_secret_that_it_gives_the_engine(call, preview):
    plugin, urn = base._Plugin(zonemesh.configure, True, "", ()), f"urn:pulumi:dev::mesh::{SECRETS}::dev"
    plugin.Configure(proto.ConfigureRequest(), None)
    before = plugin.Create(proto.CreateRequest(urn=urn, properties=struct(inputs("the-old-value"))), None).properties
    news = struct({**inputs(), "given": {"till": {**AS_SECRET, "value": "the-new-value"}}})
    request = {
        "Create": proto.CreateRequest(urn=urn, properties=news, preview=preview),
        "Update": proto.UpdateRequest(urn=urn, olds=before, news=news, preview=preview),
        "Read": proto.ReadRequest(urn=urn, properties=before, inputs=news),
    }[call]
    answer = MessageToDict(getattr(plugin, call)(request, SimpleNamespace(abort=lambda _, why: pytest.fail(why))))
    assert "the-new-value" in str(answer)
    assert "-value" not in str(in_clear(answer))
