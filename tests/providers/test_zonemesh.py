import re
import time

import pytest

from zonemesh.providers.resource import UNKNOWN, Props
from zonemesh.providers.zonemesh import LAST_DATE, Secret, generate

POLICY = {"north": {"lifetime": 1000, "grace": 100}}


@pytest.fixture
def clock(monkeypatch):
    now = [5000]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def values(*runs):
    records = [Secret().create(Props(runs[0]))[1]]
    for inputs in runs[1:]:
        records.append(Secret().update("", Props(records[-1]), Props(inputs)))
    return [record["value"] for record in records]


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
    found = values(*({"labels": [field] if field else []} for field in fields))
    assert [found.index(value) for value in found] == generations


def test_a_given_value_survives_the_removal_of_its_field():
    assert values({}, {"given": "mine"}, {})[1:] == ["mine", "mine"]


def test_what_keycloak_has_is_kept_even_under_rotate():
    found = {"value": "theirs", "previous": "", "made": 1, "terms": {}}
    assert values({"found": found, "labels": ["rotate"]}, {"labels": ["rotate"]}) == ["theirs", "theirs"]


def test_the_clock_starts_with_the_policy_and_moves_only_with_a_rotation(clock):
    record = Secret().create(Props())[1]
    for now, inputs, terms in [
        (9000, {"policies": POLICY}, {"expires": 10000, "graceEnds": 0}),
        (9500, {"policies": {"north": {"lifetime": 1, "grace": 1}}}, {"expires": 10000, "graceEnds": 0}),
        (9600, {"policies": POLICY, "given": "b"}, {"expires": 10600, "graceEnds": 9700}),
        (20000, {"policies": POLICY, "given": "c"}, {"expires": 21000, "graceEnds": 0}),
        (20001, {"policies": {"north": {"lifetime": 0, "grace": 1}}}, {"expires": LAST_DATE, "graceEnds": 0}),
    ]:
        clock[0] = now
        record = Secret().update("", Props(record), Props(inputs))
        assert record["terms"] == {"north": terms}


def test_a_preview_knows_the_value_unless_it_is_new():
    record = Props(Secret().create(Props({"labels": ["rotate"]}))[1])
    assert Secret().preview(record, Props())["value"] == record["value"]
    assert Secret().preview(record, Props({"labels": ["rotate:1"]}))["value"] == UNKNOWN
