"""One valid document of each kind, and ways to spoil it."""

import copy
import re
from collections.abc import Mapping
from pathlib import Path

import pytest
import yaml

from zonemesh import manifests as m
from zonemesh.errors import Invalid, Problem

TEXT = (Path(__file__).parent / "every-kind.yaml").read_text()
DOCUMENTS = {document["kind"]: document for document in yaml.safe_load_all(TEXT)}
ENVIRONMENT = TEXT.partition("---")[0]
GONE = object()


def edited(kind: str, edits: Mapping[str, object] = {}) -> dict:
    """The sample of a kind with the value at each path set, or removed by `GONE`."""
    document = copy.deepcopy(DOCUMENTS[kind])
    for path, value in edits.items():
        *steps, last = [key or int(index) for index, key in re.findall(r"\[(\d+)\]|([^.\[]+)", path)]
        parent = document
        for step in steps:
            parent = parent[step] if isinstance(step, int) else parent.setdefault(step, {})
        if value is GONE:
            del parent[last]
        elif isinstance(last, int):
            parent[last : last + 1] = [value]
        else:
            parent[last] = value
    return document


def dump(*documents: object) -> str:
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False)


def parse(text: str | bytes, files: Mapping[str, str | bytes] = {}) -> m.Manifests:
    """`text` is `sample.yaml`, beside an Environment unless it has one."""
    texts = {"sample.yaml": text, **files}
    if isinstance(text, str) and "kind: Environment" not in text:
        texts["environment.yaml"] = ENVIRONMENT
    return m.parse({name: data.encode() if isinstance(data, str) else data for name, data in texts.items()})


def loaded(kind: str, edits: Mapping[str, object] = {}):
    return parse(dump(edited(kind, edits))).of(m.KINDS[kind])[0]


def errors(text: str | bytes, files: Mapping[str, str | bytes] = {}) -> list[Problem]:
    with pytest.raises(Invalid) as caught:
        parse(text, files)
    return [problem for problem in caught.value.problems if problem.severity == "error"]
