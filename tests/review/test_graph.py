import re

import pytest

from tests.review.edits import EVENT, Sketch, usual
from zonemesh.errors import Failure
from zonemesh.review import graph


def read(picture):
    """The boxes' labels, and each arrow as the first lines of its ends with its own label."""
    boxes = {id: re.sub("</?b>", "", label).split("<br>") for id, label in re.findall(r'(n\d+)[(\[]+"(.*)"', picture)}
    arrows = re.findall(r'(n\d+) <?[-.=]+>(?:\|"(.*)"\|)? (n\d+)', picture)
    return list(boxes.values()), {(boxes[start][0], label, boxes[end][0]) for start, label, end in arrows}


def restricted(sketch, zone, *peers):
    sketch["EventConfig", zone]["mesh"] = {"fullMesh": False, "zoneNames": list(peers)}
    return sketch


def test_a_full_mesh_is_a_frame_and_proxies_point_at_their_backend():
    picture = graph.mesh(usual().estate())
    assert read(picture) == (
        [["z1", "Horizon"], ["z2", "proxy"], ["z3", "proxy"]],
        {("z2", "proxy of", "z1"), ("z3", "proxy of", "z1")},
    )
    assert "full mesh" in picture


@pytest.mark.parametrize(("backends", "most_boxes"), [(1, 2), (5, 10), (20, 1)])
def test_twenty_meshed_zones_need_few_boxes_and_all_are_named(backends, most_boxes):
    picture = graph.mesh(Sketch.of(20, backends).estate())
    boxes, arrows = read(picture)
    assert len(boxes) <= most_boxes and len(arrows) <= 5
    assert sorted(re.findall(r"z\d+", picture)) == sorted(f"z{number}" for number in range(1, 21))


def test_many_permissions_are_written_into_the_boxes():
    sketch = Sketch.of(12, 12)
    for number in range(1, 13):
        restricted(sketch, f"z{number}", *(f"z{(number + step) % 12 + 1}" for step in range(3)))
    boxes, arrows = read(graph.mesh(sketch.estate()))
    assert not arrows and ["z1", "Horizon", "events to", "z2, z3", "z4"] in boxes


def test_changed_zones_and_edges_are_marked():
    boxes, arrows = read(graph.mesh(restricted(usual(), "z3", "z1").zone("z4", "z1").estate(), usual().estate()))
    assert ["z4", "proxy", "(new)"] in boxes
    assert {("z3", "removed: events", "z2"), ("z3", "events", "z1"), ("z4", "new: proxy of", "z1")} < arrows


def test_an_event_travels_through_its_backend():
    _, arrows = read(graph.event(Sketch.of().offers("z2").subscriber("till", "z3").estate(), EVENT))
    assert arrows == {
        ("ledger", "publishes", "z2"),
        ("z2", "publishes", "z1"),
        ("z1", "callback", "z3"),
        ("z3", "callback", "shop--till"),
    }


def test_an_api_shows_its_failover():
    sketch = usual()
    sketch["ApiExposure", "stock"]["traffic"] = {"failover": {"zones": [{"name": "z3"}]}}
    assert read(graph.api(sketch.estate(), "/stock/v1"))[1] == {
        ("shop--till", "", "z2"),
        ("z2", "", "z1"),
        ("z1", "", "ledger.example.com"),
        ("z2", "failover", "z3"),
        ("z3", "", "z1"),
        ("z3", "failover", "ledger.example.com"),
    }


def test_an_unknown_api_is_refused_with_the_nearest():
    with pytest.raises(Failure, match="did you mean '/stock/v1'"):
        graph.api(usual().estate(), "/stok/v1")
