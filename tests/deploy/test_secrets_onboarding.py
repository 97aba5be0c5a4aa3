import pytest

from tests.one_zone import OneZone
from zonemesh import estate
from zonemesh.deploy.secrets import Store, Stores
from zonemesh.deploy.secrets_onboarding import onboard
from zonemesh.deploy.workspace import Workspace
from zonemesh.errors import Failure

HEAD = "apiVersion: application.cp.ei.telekom.de/v1\nkind: Application\nmetadata: {name: till}\n"
SPEC = "spec:\n  team: shop  # the owner\n  teamEmail: shop@example.com\n  zone: {name: north}\n"
KEY = "applications/shop--till/clientSecret"
REFERENCE = f'"$<config:{KEY}>"'


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Onboards one file, and gives its new content and the config."""
    (tmp_path / "Pulumi.yaml").write_text("name: mesh\n")
    file, config = OneZone.offline(tmp_path / "dev").folder / "till.yaml", {}
    monkeypatch.setattr(Store, "set", lambda self, key, value: config.update({key: value}))
    monkeypatch.setattr(Store, "config", lambda self, key: config.get(key))

    def run(content):
        file.write_bytes(content.encode())
        list(onboard(Stores(Workspace(file.parent), estate.read(file.parent))))
        estate.read(file.parent)
        return file.read_bytes().decode(), config

    return run


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("shop", "shop"),
        ("'it''s ü # not a comment'", "it's ü # not a comment"),
        ('"two\n    lines"', "two lines"),
        ("0123", "0123"),
    ],
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_value_changes(run, written, value, mark, newline):
    def file(secret):
        return mark + f"# Für den Shop\n---\n{HEAD}{SPEC}  secret: {secret}  # keep me\n# end\n".replace("\n", newline)

    assert run(file(written)) == (file(REFERENCE), {KEY: value})


def test_a_block_keeps_what_follows_it(run):
    after = "\n\n  needsClient: true\n"
    assert run(f"{HEAD}{SPEC}  secret: |\n    a\n    b{after}") == (
        f"{HEAD}{SPEC}  secret: {REFERENCE}{after}",
        {KEY: "a\nb\n"},
    )


def test_merged_fields_of_a_list_share_one_key(run):
    item = "- apiVersion: application.cp.ei.telekom.de/v1\n  kind: Application\n  metadata: {name: %s}\n  spec: %s\n"
    spec = "&spec {team: shop, teamEmail: shop@example.com, zone: {name: north}, secret: hidden}"
    text, config = run("apiVersion: v1\nkind: List\nitems:\n" + item % ("till", spec) + item % ("top", "{<<: *spec}"))
    assert "hidden" not in text and config == {KEY: "hidden"}


def test_a_value_that_is_also_used_in_the_open_is_refused(run):
    with pytest.raises(Failure, match="an alias also uses"):
        run(HEAD + SPEC.replace("team: shop", "team: &name shop") + "  secret: *name\n")
