import pytest

from tests import estates as e
from tests.topology.scene import API, TYPE, Scene, dataplanes, edit, subscribe

POLICIES = [{"scheme": "psi", "pattern": "PSI-[0-9]{3}", "required": True}, {"scheme": "icto", "pattern": "^(a+)+$"}]
PSI = {"scheme": "psi", "id": "old PSI-123"}


@pytest.fixture
def scene():
    scene = Scene()
    for name in ("north", "south", "west"):
        scene.zone(name, failover=name != "north")
    scene.till = scene.application("till", "shop", "west")
    return scene


def test_an_application_gets_a_client_and_a_consumer_at_home(scene):
    edit(scene.till, {"security.ipRestrictions.allow": ["192.0.2.0/24"]})
    built = scene.build()
    assert built.consumers("west-standard")["shop--till"].security.ip_restrictions.allow == ("192.0.2.0/24",)
    assert built.status(scene.till).fields == {
        "clientId": "shop--till",
        "clientSecret": "$<applications/shop--till/clientSecret>",
        "clients": [{"name": "shop--till--west", "namespace": "dev--west"}],
        "consumers": [{"name": "shop--till--west--standard", "namespace": "dev--west"}],
        "tokenUrl": "https://idp.west.example.com/auth/realms/dev/protocol/openid-connect/token",
    }


def test_an_application_may_do_without_client_and_consumer(scene):
    edit(scene.till, {"needsClient": False, "needsConsumer": False})
    built = scene.build()
    assert built.status(scene.till).fields["clientSecret"] == "NOT_NEEDED"
    scene.remove(scene.till)
    assert built.deployment() == scene.build().deployment()


def test_with_failover_it_has_one_secret_in_every_failover_zone(scene):
    edit(scene.zones["west"], {"presets[2].tokenUrl": "https://any.example.com/token"})
    edit(scene.till, {"failover.enabled": True})
    built = scene.build()
    clients = [one for one in built.topology.clients if one.client_id == "shop--till"]
    assert ([one.zone for one in clients], clients[0].secret) == (["south", "west"], clients[1].secret)
    assert built.status(scene.till).fields["tokenUrl"] == "https://any.example.com/token"


def test_a_secret_that_several_stacks_need_must_be_a_reference(scene):
    edit(scene.settings, {"layout": "perZone"})
    scene.refuses(edit(scene.till, {"failover.enabled": True}), "spec.secret", "several zones' stacks")


def test_two_applications_with_one_client_id_are_refused(scene):
    scene.add(e.application("b--c", "a", "north"))
    scene.refuses(scene.application("c", "a--b", "south"), "metadata.name", "client ID 'a--b--c' is taken")


def test_a_team_cannot_take_a_client_id_that_reads_as_another_teams(scene):
    scene.application("d", "a--b", "south")
    scene.refuses(scene.application("b--c", "a", "north"), "metadata.name", "reads as a client of team a--b")


def test_external_ids_are_searched_for_the_pattern_of_their_scheme(scene):
    edit(scene.zones["west"], {"externalIdPolicies": POLICIES})
    edit(scene.till, {"externalIds": [PSI, {"scheme": "free", "id": "anything"}]})
    assert scene.build().status(scene.till).ready


@pytest.mark.parametrize(
    ("ids", "path", "words"),
    [
        ([], "externalIds", "requires an ID of scheme 'psi'"),
        ([{"scheme": "psi", "id": "PSI-12"}], "externalIds[0].id", "does not match"),
        # A backtracking engine would never finish this one.
        ([PSI, {"scheme": "icto", "id": "a" * 200 + "!"}], "externalIds[1].id", "does not match"),
    ],
)
def test_external_ids_that_break_a_policy_are_refused(scene, ids, path, words):
    edit(scene.zones["west"], {"externalIdPolicies": POLICIES})
    scene.refuses(edit(scene.till, {"externalIds": ids}), f"spec.{path}", words)


@pytest.mark.parametrize(
    ("make", "path", "words"),
    [
        (lambda s: e.application("spy", "logistics", "dp2"), "spec.team", "cannot hold an Application of team"),
        (lambda s: e.event_subscription(s.provider, TYPE), "spec.requestor", "belongs to team logistics"),
        (lambda s: e.api_exposure(s.provider, API), "metadata.labels", "belongs to team logistics"),
        (lambda s: e.approval(s.subscription), "spec.decisions[0]", "only the provider"),
        (lambda s: e.manifest("ConsumeRoute", "in", route={"name": "publish"}, consumerName="a"), "kind", "platform"),
    ],
)
def test_a_teams_folder_speaks_only_for_that_team(make, path, words):
    scene = dataplanes()
    scene.subscription = subscribe(scene, "dp3")
    scene.refuses(scene.add(make(scene), "shop"), path, words)


def test_a_team_cannot_expose_another_teams_event_type(scene):
    scene.add(e.event_type(TYPE), "logistics")
    scene.refuses(scene.of(scene.till, e.event_exposure, TYPE), "spec.eventType", "belongs to team logistics")
