"""Our filters and `trace` against what a real Horizon delivered."""

import json
from pathlib import Path

import pytest

from tests.topology.scene import dataplanes, edit, subscribe
from tests.topology.test_events import NOTIFIER, scopes, selecting, showing
from tests.topology.test_filters import Case, cutting
from zonemesh.errors import Failure
from zonemesh.review.trace.galaxy import fate_among, fate_of


def recorded(name):
    lines = (Path(__file__).parents[1] / f"recorded/horizon/{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return list(map(json.loads, lines))


EVENTS, FILTERS = recorded("events"), recorded("filters")


@pytest.fixture(scope="module")
def sent():
    scene, offered = dataplanes(), {}
    for index, one in enumerate(FILTERS):
        spec = one["written"]
        own = {f"s{index}-{n}": trigger for n, trigger in enumerate(spec.get("scopes", ()))}
        subscribe(scene, "dp1", f"f{index}", **spec | {"scopes": list(own)})
        offered |= own
    edit(scene.exposure, scopes(**offered))
    registered = scene.build().registered()
    return [registered[f"shop--f{index}"] for index in range(len(FILTERS))]


def test_horizon_is_sent_the_filters_that_it_parsed(sent):
    for told, one in zip(sent, FILTERS, strict=True):
        assert {key: told[key] for key in ("publisherTrigger", "trigger") if key in told} == one["held"]


def test_trace_gives_each_subscriber_what_horizon_did(sent):
    for told, one in zip(sent, FILTERS, strict=True):
        fates = {str(index): fate_of(data, told) for index, data in enumerate(EVENTS)}
        traced = {index: fate.data for index, fate in fates.items() if not fate.dropped_by}
        delivered = {str(index): EVENTS[index] for index in one["whole"]} | one["cut"]
        assert json.dumps(traced, sort_keys=True) == json.dumps(delivered, sort_keys=True), one["written"]


def fates(trigger, **event):
    """Of the subscription with that trigger, and of one beside it that has no filter."""
    built = Case(trigger).build().built
    told = built.registered()
    return [fate_among(event, told[name], built.topology.subscriptions) for name in (NOTIFIER, "other--bystander")]


@pytest.mark.parametrize(
    ("event", "passes"),
    [
        ({"data": "text"}, False),
        ({"data": '{"a": "x"}'}, True),
        ({"data": {"a": "x"}, "datacontenttype": "text/plain"}, False),
        ({"data": {"a": "x"}, "datacontenttype": "application/cloudevents+JSON; charset=utf-8"}, True),
        ({}, False),
    ],
)
def test_only_json_passes_a_filter(event, passes):
    filtered, unfiltered = fates(selecting(a="x") | showing("a"), **event)
    assert filtered == ((None, {"a": "x"}) if passes else ("trigger", None))
    assert unfiltered == (None, event.get("data"))


def test_exclude_on_data_that_is_no_object_stops_the_event_for_all():
    built = Case(cutting("iban")).build().built
    with pytest.raises(Failure, match=f"to nobody: .* the trigger of {NOTIFIER}"):
        fate_among({"data": [{"iban": "x"}]}, built.registered()["other--bystander"], built.topology.subscriptions)


@pytest.mark.parametrize("as_scope", [False, True])
@pytest.mark.parametrize(
    "schema", [{"type": "array"}, {"type": "number"}, {"type": ["object", "array"]}, {"type": ["object", "string"]}]
)
def test_a_schema_that_allows_such_data_keeps_exclude_out_of_horizon(schema, as_scope):
    assert Case(cutting("iban"), as_scope, schema).build().told is None
