"""Whatever the input, the answer is manifests or problems."""

import json
import random
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from tests.manifests.samples import DOCUMENTS, GONE, TEXT, dump, edited, parse
from tests.manifests.test_contracts import contract, joined
from zonemesh import estate
from zonemesh import manifests as m
from zonemesh.errors import Invalid
from zonemesh.manifests import scalars

PIECES = [*":-[]{}&*!|>'\"%@`#,?~\t\n\r\0\x85\u2028\ufeffé", "<<: ", "&a ", "*a", "---\n", "null", "1e999", "$<", "  "]
VALUES = [GONE, None, "", [], {}, [None], [[]], {"": None}, {"name": []}, -1, 1e99, True, "x", "/", "a" * 300, "::1"]
URLS = ["http://", "HTTPS://", "[", "]", "::1", "@", ":", "80", "/", "?", "#", "%", "2e", ".", "a", "é", "\\", "$("]


def paths_in(value, path=""):
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in steps:
        if "/" not in str(step):
            yield (below := f"{path}[{step}]" if isinstance(step, int) else f"{path}.{step}")
            yield from paths_in(item, below)


def spoiled(chance):
    kind = chance.choice([*DOCUMENTS])
    return kind, edited(kind, {chance.choice([*paths_in(DOCUMENTS[kind])]): chance.choice(VALUES)})


def test_spoiled_text():
    chance = random.Random(1)
    for _ in range(500):
        text = TEXT
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randrange(4) :]
        try:
            estate.derive(parse(text.encode()))
        except Invalid as invalid:
            assert all(problem.file and problem.message for problem in invalid.problems)


def test_spoiled_values():
    chance = random.Random(2)
    texts = {kind: dump(document) for kind, document in DOCUMENTS.items()}
    for _ in range(500):
        kind, document = spoiled(chance)
        try:
            estate.derive(parse("---\n".join((texts | {kind: dump(document)}).values()).encode()))
        except Invalid as invalid:
            assert all(problem.line for problem in invalid.problems)


def test_spoiled_contracts():
    chance, clean = random.Random(3), contract()
    ours = joined(clean)
    for _ in range(200):
        kind, document = spoiled(chance)
        others = [one for one in clean["manifests"] if one["kind"] != kind]
        try:
            m.join(ours, {"north": clean | {"manifests": [*others, json.loads(json.dumps(document, default=str))]}})
        except Invalid:
            assert kind in ("Environment", "Zone", "EventConfig")


def texts(pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=10).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(texts(URLS))
def test_an_accepted_url_is_absolute_and_stays_as_it_is(text):
    adapter = TypeAdapter(scalars.CallbackUrl)
    for written in (text, f"https://{text}", f"https://a{text}"):
        with suppress(ValidationError):
            url = adapter.validate_python(written)
            assert (urlsplit(url).port != 0, bool(urlsplit(url).hostname), urlsplit(url).username) == (True, True, None)
            assert adapter.validate_python(url) == url


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(texts(["1", "0", ".", "h", "m", "s", "ms", "µs", "-", "$<", "env:", "k8s:", "a/", ">", "rotate"]))
def test_durations_and_secret_references(text):
    with suppress(ValueError):
        assert 0 <= m.Duration.parse(text).seconds < 1e10
    with suppress(ValueError):
        assert m.Secret.parse(text).reference or not text.startswith("$<")


@pytest.mark.parametrize("name", ["Name", "ObjectName", "Host", "Url", "Origin", "Email", "RoutePath", "Period"])
def test_a_long_near_miss_is_refused(name):
    """A pattern that backtracks would not come back from these."""
    for text in ("a" * 10**5 + "\n!", "1" * 10**5 + "\n!", "https://" + "a." * 10**5 + "!"):
        with pytest.raises(ValidationError):
            TypeAdapter(getattr(scalars, name)).validate_python(text)
