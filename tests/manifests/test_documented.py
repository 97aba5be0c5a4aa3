"""The manual's YAML, the reference page and the JSON Schema agree with the models."""

import json
import re
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.manifests.samples import DOCUMENTS, GONE, dump, edited
from zonemesh import manifests as m
from zonemesh.errors import Problem
from zonemesh.manifests.documents import convert
from zonemesh.manifests.reader import read
from zonemesh.manifests.schema import json_schema, reference
from zonemesh.manifests.source import Source

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    f"{page.name}:{text.count(chr(10), 0, block.start()) + 1}": dedent(block[1])
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    for text in [page.read_text()]
    for block in re.finditer(r"```ya?ml\n(.*?) *```", text, re.DOTALL)
}
VALUES = dict(re.findall(r"^ +([A-Z_]+): (\S+)", "\n".join(EXAMPLES.values()), re.MULTILINE))


def faults(text):
    """As in a team's folder. `${NAME}` stands for the value that an example gives it, or else for its name."""
    file = "teams/example/a.yaml"
    documents, problems = read(
        file, re.sub(r"\$\{(\w+)\}", lambda use: VALUES.get(use[1], use[1].lower()), text).encode()
    )
    problems += (one for document, outline in documents for one in convert(document, Source(file, outline)))
    return [str(problem) for problem in problems if isinstance(problem, Problem)]


def fits(fragment, model):
    """Whether the keys are a model's fields, and only what was left out is wrong with their values."""
    try:
        model.model_validate(fragment, by_name=False)
    except ValueError as failure:
        return all(error["type"] == "missing" for error in failure.errors())
    return True


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_yaml_example_loads(example):
    """It is a whole manifest, a part of one, or a part of a GitHub workflow or of Pulumi.yaml."""
    text = EXAMPLES[example]
    if re.search("^(kind|openapi):", text, re.MULTILINE):
        assert faults(text) == []
        return
    models = [model for model in vars(m).values() if isinstance(model, type) and issubclass(model, m.Model)]
    for document, _ in read("example", text.encode())[0]:
        for fragment in document if isinstance(document, list) else [document]:
            foreign = fragment.keys() & {"on", "jobs", "steps", "run", "uses", "env", "plugins", "runtime"}
            assert foreign or any(fits(fragment, model) for model in models)


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference(), "zonemesh schema --markdown > docs/reference.md"


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(json_schema())
    return Draft202012Validator(json_schema())


def test_the_schema_accepts_what_the_loader_accepts(validator):
    files = [*(ROOT / "stacks").glob("*/**/*.yaml"), *(ROOT / "tests/recorded/operator").glob("*/manifests.yaml")]
    documents = [*DOCUMENTS.values(), *(one for file in files for one in yaml.safe_load_all(file.read_text()))]
    documents += [edited("Zone", {"metadata.uid": "1", "status": {}}), {"apiVersion": "v1", "kind": "Namespace"}]
    for document in json.loads(json.dumps(documents, default=str)):
        validator.validate(document)


@pytest.mark.parametrize(
    "edits",
    [{"spec.visibility": "Public"}, {"spec.presets": GONE}, {"spec.redis.prot": 1}, {"spec.gateways[0].name": "A"}],
)
def test_the_schema_rejects_what_the_loader_rejects(validator, edits):
    zone = edited("Zone", edits)
    assert faults(dump(zone))
    assert not validator.is_valid(zone)
    assert not validator.is_valid({"apiVersion": "v1", "kind": "List", "items": [zone]})
