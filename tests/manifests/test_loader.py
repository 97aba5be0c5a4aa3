"""The rules about a folder as a whole."""

import os

import pytest

from tests.manifests.samples import ENVIRONMENT, GONE, TEXT, dump, edited, errors, parse
from zonemesh import manifests as m
from zonemesh.errors import Invalid


def application(namespace=None, **labels):
    return edited("Application", {"metadata.namespace": namespace, "metadata.labels": labels})


def test_all_problems_come_together_each_on_its_line():
    spoiled = {"visibility: Enterprise": "visibility: Public", "port: 8443": "prot: 8443", "1.10.0": "2.0"}
    text = TEXT
    for old, new in spoiled.items():
        text = text.replace(old, new)
    found = errors(text, {"more/broken.yml": "a: [\n"})
    assert [problem.file for problem in found] == ["more/broken.yml", *["sample.yaml"] * 3]
    for problem, new in zip(found[1:], spoiled.values(), strict=True):
        assert text.splitlines()[problem.line - 1].endswith(new)


def test_a_missing_field_of_a_list_item_is_reported_at_its_parent():
    text = dump({"kind": "List", "items": [edited("Zone"), edited("Route", {"spec.security.realmName": GONE})]})
    (problem,) = errors(text)
    assert (problem.path, text.splitlines()[problem.line - 1].strip()) == ("spec.security.realmName", "security:")


@pytest.mark.parametrize("files", [{}, {"a.yaml": b""}, {"a.yaml": dump(edited("Zone")).encode()}])
def test_a_folder_without_an_environment_is_an_error(files):
    with pytest.raises(Invalid, match="no Environment"):
        m.parse(files)


@pytest.mark.parametrize(
    ("edits", "path", "words"),
    [
        ({"kind": "Zoen"}, "kind", "did you mean 'Zone'"),
        ({"kind": "zone"}, "kind", "did you mean 'Zone'"),
        ({"kind": GONE}, "kind", "is required"),
        ({"apiVersion": GONE}, "apiVersion", "write admin.cp.ei.telekom.de/v1"),
        ({"apiVersion": "v1"}, "apiVersion", "write admin.cp.ei.telekom.de/v1"),
        ({"apiVersion": "admin.cp.ei.telekom.de/v2"}, "apiVersion", "write admin.cp.ei.telekom.de/v1"),
        ({"apiVersion": "admin.cp.ei.telekom.com/v1"}, "apiVersion", "write admin.cp.ei.telekom.de/v1"),
        ({"apiVersion": "event.cp.ei.telekom.de/v1"}, "apiVersion", "write admin.cp.ei.telekom.de/v1"),
        ({"source": "elsewhere"}, "source", "unknown field"),
    ],
)
def test_a_misspelt_manifest_is_never_skipped(edits, path, words):
    (problem,) = errors(dump(edited("Zone", edits)))
    assert (problem.path, words in problem.message) == (path, True)


@pytest.mark.parametrize(
    ("group", "kind"),
    [
        ("api", "Api"),
        ("api", "ApiCategory"),
        ("api", "RemoteApiSubscription"),
        ("rover", "McpSpecification"),
        ("approval", "Approval"),
    ],
)
def test_other_kinds_of_the_control_plane_warn(group, kind):
    manifests = parse(dump({"apiVersion": f"{group}.cp.ei.telekom.de/v1", "kind": kind, "spec": {"a": "b"}}))
    assert [warning.message for warning in manifests.warnings] == [f"nothing is deployed for this {kind}; remove it"]


def test_hidden_and_other_files_are_not_read():
    others = ("notes.txt", ".#zone.yaml", ".git/a.yaml", "zones/._a.yaml", "kustomization.yaml", "a.yaml.orig")
    assert len(parse("", dict.fromkeys(others, "[")).all) == 1


@pytest.mark.parametrize(
    "documents",
    [
        (application(), application()),
        (application("a"), application("a")),
        (application("a"), application()),
        (application(), application("a")),
        (edited("Zone", {"metadata.namespace": "a"}), edited("Zone", {"metadata.namespace": "b"})),
        (edited("Environment"), edited("Environment", {"metadata.name": "prod"})),
        (edited("Settings"), edited("Settings", {"metadata.name": "more"})),
        (
            edited("Zone"),
            edited("Settings", {"kind": "ZoneReference", "metadata.name": "north", "spec": {"stack": "a"}}),
        ),
    ],
)
def test_a_duplicate_names_the_other_one(documents):
    (problem,) = errors(dump(documents[0]), {"second.yaml": dump(documents[1])})
    assert (problem.file, "in sample.yaml:4" in problem.message) == ("second.yaml", True)


def test_a_namespace_tells_objects_of_one_name_apart():
    manifests = parse(dump(application("a"), application("b"), edited("Zone", {"metadata.namespace": "b"})))
    first, second = manifests.of(m.Application)
    assert manifests.find(m.Application, m.ObjectRef(name="ledger", namespace="a")) is first
    assert manifests.find(m.Application, "ledger", near=manifests.find(m.Zone, "north")) is second
    assert manifests.find(m.Application, "ledger") is None
    assert manifests.find(m.Zone, m.ObjectRef(name="north", namespace="a")) is None


def test_the_environment_label_must_fit():
    assert parse(dump(application(**{m.ENVIRONMENT_LABEL: "dev"}))).warnings == ()
    (problem,) = errors(dump(application(**{m.ENVIRONMENT_LABEL: "prod"})))
    assert (problem.path, "this is environment 'dev'" in problem.message) == ("metadata.labels", True)


def test_a_team_folder_holds_only_that_teams_kinds():
    found = errors("", {"teams/depot/all.yaml": TEXT.partition("---")[2]})
    platform = {"Settings", "Zone", "RemoteOrganization", "EventConfig", "Gateway", "Route", "Consumer", "ConsumeRoute"}
    assert {problem.subject.kind for problem in found} == platform
    (problem,) = errors("", {"teams/shop/deep/down.yaml": dump(application())})
    assert (problem.path, problem.subject.team) == ("spec.team", "shop")


def test_more_than_200_zones_are_refused():
    zones = [dump(edited("Zone", {"metadata.name": f"z{n}"})) for n in range(201)]
    assert len(parse("---\n".join(zones[:200])).of(m.Zone)) == 200
    assert "at most 200 zones" in errors("---\n".join(zones))[0].message


def event_type(path):
    return {"teams/depot/type.yaml": dump(edited("EventType", {"spec.specification": path}))}


@pytest.mark.parametrize(
    "path", ["schemas/a.json", "./schemas/a.json", "../depot/schemas/a.json", "teams/depot/schemas/a.json"]
)
def test_a_schema_is_found_from_its_manifest_or_from_the_folder(path):
    manifests = parse("", event_type(path) | {"teams/depot/schemas/a.json": '{"type": "object"}'.encode("utf-8-sig")})
    assert manifests.file(manifests.of(m.EventType)[0].spec.specification) == '{"type": "object"}'


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("../../../a.json", "leaves"),
        ("/a.json", "leaves"),
        ("b.json", "no file 'b.json'"),
        ("a.json", "not valid JSON"),
        ("list.json", "JSON object"),
    ],
)
def test_a_bad_schema_is_refused(path, words):
    (problem,) = errors("", event_type(path) | {"a.json": "{", "list.json": "[]"})
    assert (problem.path, words in problem.message) == ("spec.specification", True)


@pytest.mark.parametrize(("path", "words"), [("ca.pem", "no valid PEM"), ("../ca.pem", "leaves")])
def test_a_bad_ca_bundle_is_refused(path, words):
    (problem,) = errors(dump(edited("Settings", {"spec.caBundle": path})), {"ca.pem": "text"})
    assert (problem.path, words in problem.message) == ("spec.caBundle", True)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda folder: (folder / "a.json").symlink_to("../outside.json"), "a.json: error: the link leaves"),
        (lambda folder: (folder / "b.yaml").symlink_to("../outside.json"), "b.yaml: error: the link leaves"),
        (lambda folder: (folder / "more").symlink_to(".."), "more: error: a link to a folder"),
        (lambda folder: os.mkfifo(folder / "b.yaml"), "b.yaml: error: is neither a file"),
    ],
)
def test_only_files_in_the_folder_are_read(tmp_path, make, words):
    folder = tmp_path / "dev"
    folder.mkdir()
    (tmp_path / "outside.json").write_text("{}")
    (folder / "a.yaml").write_text(ENVIRONMENT + "---\n" + dump(edited("EventType", {"spec.specification": "a.json"})))
    make(folder)
    with pytest.raises(Invalid, match=words):
        m.load(folder)


def test_a_second_revision_shares_equal_files_but_reads_their_schemas_again():
    files = {name: text.encode() for name, text in (event_type("a.json") | {"a.yaml": ENVIRONMENT}).items()}
    parsed = {}
    first = m.parse(files | {"a.json": b"{}"}, parsed)
    second = m.parse(files | {"a.json": b'{"a": 1}'}, parsed)
    assert first.environment is second.environment
    assert (first.file("a.json"), second.file("a.json")) == ("{}", '{"a": 1}')
