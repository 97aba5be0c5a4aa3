"""Whatever befalls an environment, one more run leaves its Kongs and Horizons as a clean install would."""

import random
from itertools import count

import pytest

from tests import estates
from tests.servers import Kong
from tests.servers.engine import LAG, open_routes, watch
from zonemesh import estate as estates_of
from zonemesh.errors import Failure
from zonemesh.sandbox.serving import Outage


def manifests(rng):
    """Estates of one family share their names, so that things change, and do not only come and go."""
    return estates_of.derive(estates.load(estates.documents("random", rng.randrange(1000))))


def deployed(engine, rng, estate):
    engine.up(estate)


def killed(engine, rng, estate):
    """At some write, which the server may still carry out. The state gets nothing from then on."""
    writes, last, recorded = count(), rng.randrange(120), []

    def intercept(server, request):
        if not recorded and request.method != "GET" and next(writes) == last:
            recorded.append(dict(engine.state))
            return None
        return 500 if recorded else None

    engine.intercept = intercept
    attempt(engine, estate)
    engine.intercept, engine.state = None, recorded[0] if recorded else engine.state


def unanswered(engine, rng, estate):
    """Some writes are carried out or not, and answered with an error."""
    match = rng.choice(["PUT /plugins", "PUT /routes", "PUT /subscriber", "DELETE", "PUT /services", "PUT .*app[123]"])
    for server in engine.servers.values():
        server.faults = [Outage(match, 500, applied=rng.random() < 0.7)]
    attempt(engine, estate)
    for server in engine.servers.values():
        server.faults = []


def attempt(engine, estate):
    try:
        engine.up(estate)
    except Failure as failure:
        assert "with 500" in str(failure) or "would be left open" in str(failure)


def edit_by_hand(engine, rng):
    edits = {
        "plugins": [None, {"enabled": False}, {"tags": None}],
        "routes": [None, {"paths": ["/elsewhere"]}, {"tags": None}],
        "services": [{"host": "elsewhere.example.com"}],
        "consumers": [None, {"custom_id": None}],
    }
    for server in engine.servers.values():
        if isinstance(server, Kong):
            for kind, choices in edits.items():
                for row in rng.sample(rows := server.entities(kind), min(2, len(rows))):
                    edit = rng.choice(choices)
                    server.call("PATCH" if edit else "DELETE", f"/{kind}/{row['id']}", edit)
        else:
            for id, document in list(server.subscriptions.items())[:2]:
                document["spec"]["subscription"]["callback"] = "https://elsewhere.example.com"
                path = f"/subscriber.horizon.telekom.de/v1/subscriptions/{id}"
                server.call(rng.choice(["PUT", "DELETE"]), path, document)


@pytest.mark.parametrize("seed", range(6))
def test_one_more_run_mends_everything(engine, seed):
    rng = random.Random(seed)
    engine.up(wanted := manifests(rng))
    exports = []
    for _ in range(rng.randint(1, 3)):
        exports.append(dict(engine.state))
        wanted = manifests(rng) if rng.random() < 0.8 else wanted
        rng.choice([killed, unanswered, deployed])(engine, rng, wanted)
    if seed % 2:
        edit_by_hand(engine, rng)
    if seed % 3 == 0:  # A state cannot forget a server that the manifests have forgotten too.
        servers = {key: value for key, value in engine.state.items() if not key[2]}
        engine.state = servers | rng.choice(exports)
    wanted = manifests(rng) if rng.random() < 0.5 else wanted

    engine.up(wanted)
    assert engine.held() == engine.fresh(wanted)
    engine.up(wanted)
    assert engine.writes == []
    engine.up()
    assert engine.held() == {}


@pytest.mark.parametrize("seed", range(3))
def test_no_node_of_a_lagging_kong_can_see_a_protected_route_without_its_plugins(engine, seed):
    rng, protected, seen = random.Random(seed), set(), {}
    for _ in range(4):
        wanted = manifests(rng)
        for entities in wanted.kong.values():
            protected |= {e.body["service"] for e in entities if e.kind == "plugins" and e.body["name"] == "acl"}
        for order in engine.orders(wanted):
            if (name := order.server.get("gateway")) and name not in seen:
                seen[name] = watch(engine.kong(name), engine.clock)
        rng.choice([killed, unanswered, deployed])(engine, rng, wanted)
    engine.up()

    assert protected & {route for history in seen.values() for _, routes, _ in history for route in routes}
    assert not any(open_routes(history, protected, LAG) for history in seen.values())
