import json

import pytest

from tests.entities.scenarios import headers, recorded
from zonemesh.errors import Failure
from zonemesh.review.deck import deck


def by_name(entities):
    return {entity["name"]: entity for entity in entities}


def test_children_sit_inside_their_parents():
    file = deck(recorded("05-circuit-breaker"), "edge")
    service = by_name(file["services"])["payments-v1"]
    assert file["_format_version"] == "3.0"
    assert set(by_name(service["plugins"])) == {"acl", "jwt-keycloak", "request-transformer"}
    assert set(by_name(service["routes"])) == {"payments-v1"}
    assert file["consumers"][0]["acls"] == [{"group": "shop"}]
    assert file["upstreams"][0]["targets"][0]["target"] == "localhost:8080"


def test_a_plugin_on_a_service_and_a_consumer_names_both():
    pairs = {(plugin["service"], plugin["consumer"]) for plugin in deck(recorded("06-rate-limits"), "edge")["plugins"]}
    assert pairs == {("quotes-v1", "shop"), ("rates-v1", "billing"), ("stock-v1", "shop")}


@pytest.mark.parametrize(
    ("reveal", "password"), [(None, "[secret]"), (lambda secret: secret.written, "dummy-legacy-shop-password")]
)
def test_a_secret_inside_base64_is_masked_unless_revealed(reveal, password):
    service = by_name(deck(recorded("08-basic-auth"), "edge", reveal)["services"])["legacy-v1"]
    sent = headers(by_name(service["plugins"])["request-transformer"]["config"]["append"]["headers"])
    assert sent["jumper_config"]["basicAuth"]["shop"]["password"] == password


def test_the_redis_password_is_masked():
    assert "dummy-redis-password" not in json.dumps(deck(recorded("06-rate-limits"), "edge"))


def test_an_unknown_gateway_is_refused_with_the_known_ones():
    with pytest.raises(Failure, match="choose one of: edge"):
        deck(recorded("08-basic-auth"), "egde")
