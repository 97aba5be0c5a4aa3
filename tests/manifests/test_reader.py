"""Files as people save and type them, and the limits."""

import json
import os
import resource
import subprocess
import sys

import pytest

from tests.manifests.samples import DOCUMENTS, ENVIRONMENT, TEXT, dump, edited, errors, loaded, parse
from zonemesh import manifests as m

EXPORTED = {"uid": "1", "resourceVersion": "2", "annotations": {"a": "b"}, "managedFields": [{"f:spec": {}}]}
EXPORTS = [one | {"metadata": one["metadata"] | EXPORTED, "status": {"ready": 1}} for one in DOCUMENTS.values()]
SAME = {
    "BOM": TEXT.encode("utf-8-sig"),
    "BOM at each seam": "---\n".join("\ufeff" + part for part in TEXT.split("---\n")).encode(),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": TEXT.encode("utf-16-le"),
    "UTF-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "comments": TEXT.replace("\n", " # note\n"),
    "tabs between values": TEXT.replace("name: ", "name:\t").replace("\n", "\t\n"),
    "empty documents": "---\n# nothing\n" + TEXT.replace("---\n", "---\n\n---\n") + "---\n...\n",
    "quoted numbers and booleans": TEXT.replace("8443\n", '"8443"\n').replace("true", "'true'"),
    "yes": TEXT.replace("true", "yes"),
    "upper-case hosts": TEXT.replace("example.com", "EXAMPLE.com").replace("@EXAMPLE", "@example"),
    "trailing slashes": TEXT.replace("admin-api", "admin-api/").replace("/realms\n", "/realms/\n"),
    "kubectl export": dump({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": EXPORTS}),
    "JSON": json.dumps({"kind": "List", "items": EXPORTS}, default=str, indent="\t").encode(),
    "null and empty fields": TEXT.replace("  team:", "  failover:\n  secret: ~\n  team:").replace(
        "      type: API\n", "      type: API\n      tokenUrl: ''\n      features:\n"
    ),
    "an unset reference": TEXT.replace("  local:", "  mesh: {client: {clientId: '', realm: {name: ''}}}\n  local:"),
    "anchors and merge keys": TEXT.replace("- name: default\n", "- &preset\n      name: default\n").replace(
        "      type: Event\n      gatewayRef: standard\n",
        "      <<: [*preset]\n      type: Event\n      default: false\n",
    ),
    "foreign documents": TEXT
    + dump({}, *({"apiVersion": v, "kind": k} for v, k in [("v1", "Namespace"), ("route.openshift.io/v1", "Route")]))[
        2:
    ],
}


@pytest.mark.parametrize("variant", SAME)
def test_gives_the_same_as_the_clean_file(variant):
    assert SAME[variant] != TEXT
    manifests = parse(SAME[variant])
    assert (manifests.all, manifests.warnings) == (parse(TEXT).all, ())


def test_text_that_looks_like_something_else_stays_text():
    manifests = parse(TEXT.replace("1.10.0", "1.10").replace("name: north", "name: no").replace("admin-cli", "007"))
    assert manifests.of(m.EventType)[0].spec.version == "1.10"
    assert manifests.find(m.Zone, "no").spec.identity_providers[0].admin.client_id == "007"


def test_a_filter_expression_keeps_the_types_of_its_values():
    manifests = parse(TEXT.replace("value: 100", "value: [100, '100', 1.5, true, 'true', no, null, '', !!str 1]"))
    expression = manifests.of(m.EventExposure)[0].spec.scopes[0].trigger.selection_filter.expression
    assert json.dumps(expression["ge"]["value"]) == '[100, "100", 1.5, true, "true", "no", null, "", "1"]'


def test_an_attribute_without_a_value_is_not_dropped_from_a_filter():
    path = "spec.trigger.selectionFilter.attributes.region"
    assert [problem.path for problem in errors(dump(edited("EventSubscription", {path: None})))] == [path]
    assert loaded("EventSubscription", {path: ""}).spec.trigger.selection_filter.attributes == {"region": ""}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (ENVIRONMENT.replace("  realm", "\trealm"), 6, "indented with a tab"),
        (ENVIRONMENT.replace("  name", "\tname"), 4, "indented with a tab"),
        (ENVIRONMENT + "  realmName: other\n", 7, "'realmName' is repeated"),
        (ENVIRONMENT + "<<<<<<< HEAD\na: b\n", 7, "merge conflict"),
        (ENVIRONMENT + "  a: 'open\n  b: c\n", 7, "not valid YAML"),
        (ENVIRONMENT + "  a: \x07\n", 7, "control character"),
        (ENVIRONMENT + "  a: {{ .Values.a }}\n", 7, "fill in templates"),
        (ENVIRONMENT + "  a: !!python/name:os.getcwd x\n", 7, "tags are not supported"),
        (ENVIRONMENT + "  a: &a [*a]\n", 7, "no finished anchor"),
        (ENVIRONMENT + "  <<: text\n", 8, "merges only mappings"),
        (ENVIRONMENT.replace("  realmName", "\xa0\xa0realmName"), 6, "no-break space"),
        (ENVIRONMENT.replace(": admin", ":\xa0admin"), 1, "no-break space"),
        (f"```yaml\n{ENVIRONMENT}```", 1, "Markdown fence"),
        (ENVIRONMENT.encode() + b"# caf\xe9\n", 7, "save it as UTF-8"),
        ("- a\n- b\n", 1, "must be a mapping"),
        ("a: " + "[" * 64 + "]" * 64, 1, "deeper than 64"),
        ("a: &a " + "[" * 40 + "]" * 40 + "\nb: " + "[" * 40 + "*a" + "]" * 40, 2, "deeper than 64"),
    ],
)
def test_the_message_names_the_cause(text, line, words):
    (problem,) = errors(text)
    assert (problem.file, problem.line) == ("sample.yaml", line)
    assert words in problem.message


def test_nesting_of_64_levels_is_read():
    assert parse(ENVIRONMENT + "status: " + "[" * 63 + "]" * 63).environment.name == "dev"


@pytest.mark.parametrize(
    "written",
    ["*hunter2", "!hunter2", "'hunter2", "{hunter2: x}", "[hunter2]", "$<hunter2>", "a: hunter2", "@hunter2"],
)
def test_no_error_repeats_a_secret(written):
    assert "hunter2" not in str(errors(TEXT.replace("$<env:NORTH_PASSWORD>", written)))


def test_no_error_repeats_a_secret_in_a_key_or_a_url():
    text = TEXT.replace("    host: redis.north.example.com", "    {host: a, password:hunter2}")
    found = errors(text.replace("https://kong.north", "https://admin:hunter2@kong.north"))
    assert len(found) == 2
    assert "hunter2" not in str(found)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))


@pytest.mark.parametrize(
    ("text", "size", "words"),
    [
        ("", 2**33, "larger than 64 MiB"),
        (BOMB, 0, "aliases expand"),
        (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 65}]", 0, "aliases expand"),
        ("[" * 10**6, 0, "deeper than 64"),
        ("- {}\n" * 10**6, 0, "more than 120,000 values"),
    ],
    ids=["size", "aliases", "long aliases", "depth", "values"],
)
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_processor_time(tmp_path, text, size, words):
    (tmp_path / "large.yaml").write_text(text)
    os.truncate(tmp_path / "large.yaml", size or len(text))

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-c", "from zonemesh.cli.main import main; main()", "validate", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, words in done.stdout) == (1, True), done.stderr
