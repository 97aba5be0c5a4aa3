"""The base of a plan, of which much is taken from the head, against the same base derived in full."""

import json
import random
from contextlib import suppress
from dataclasses import fields

import pytest

from tests import estates as e
from tests.topology.scene import dataplanes
from zonemesh import manifests as m
from zonemesh.errors import Invalid
from zonemesh.estate import derive
from zonemesh.review.base import derive_beside
from zonemesh.review.plan import compare


def edited(files, rng):
    """One of the teams' documents is removed, or gets a field or the name of another of its kind."""
    files = json.loads(json.dumps(files))
    places = [(held, one) for name, held in files.items() if name.startswith("teams/") for one in held]
    held, one = rng.choice(places)
    other = rng.choice([other for _, other in places if other["kind"] == one["kind"]])
    match rng.randrange(6):
        case 0:
            held.remove(one)
        case 1:
            one["metadata"]["name"], other["metadata"]["name"] = other["metadata"]["name"], one["metadata"]["name"]
        case 2 if one["kind"].endswith("Subscription"):
            team = rng.choice(sorted({name.split("/")[1] for name in files if name.startswith("teams/")}))
            decision = e.decision(rng.choice([one, other]), rng.choice(["Allow", "Suspend", "Deny"]))
            files[f"teams/{team}/more.yaml"] = [e.approval(one, decision) | {"metadata": {"name": "more"}}]
        case 2 | 3 if one["kind"] == "Application":
            one["spec"] |= rng.choice([{"needsClient": False}, {"security": {"ipRestrictions": {"deny": ["::1"]}}}])
        case _:
            key = rng.choice(sorted(other["spec"]))
            one["spec"][key] = other["spec"][key]
    return files


@pytest.mark.parametrize("seed", range(8))
def test_it_equals_the_base_that_is_derived_in_full(seed):
    rng, parsed, shared = random.Random(seed), m.Parsed(), 0
    files = e.documents("random" if seed % 2 else e.Size(3, 8, 4, 10, 4, 8), seed, rng.choice(["single", "perZone"]))
    usual = derive(m.parse(e.as_bytes(files), parsed))
    for _ in range(12):
        other = None
        with suppress(Invalid):
            other = derive(m.parse(e.as_bytes(edited(files, rng)), parsed))
        for base, head in [(usual, other), (other, usual)] if other else ():
            quick = derive_beside(base.manifests, head)
            for name in {field.name for field in fields(base.topology)} - {"warnings"}:
                assert getattr(quick.topology, name) == getattr(base.topology, name), name
            assert quick.kong == base.kong
            assert {(one.file, one.message) for one in quick.warnings} == {
                (one.file, one.message) for one in base.warnings
            }
            assert compare(quick, head).json() == compare(base, head).json()
            shared += quick is not head and not {*map(id, quick.topology.routes)}.isdisjoint(
                map(id, head.topology.routes)
            )
    assert shared or seed % 2


def test_a_decision_that_follows_a_subscription_from_another_api_counts():
    scene = dataplanes()
    offers = [scene.of(scene.provider, e.api_exposure, path) for path in ("/old", "/new")]
    till = scene.application("till", "shop", "dp3")
    use = scene.of(till, e.api_subscription, "/new")
    scene.add(e.approval(use, e.decision(e.api_subscription(till, "/old"), "Suspend")), "logistics")
    base = scene.build().estate
    scene.remove(offers[0])
    head = scene.build().estate
    assert "starts: `shop--till`" in str(compare(derive_beside(base.manifests, head), head).careful)
