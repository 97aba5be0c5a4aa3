import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from tests.review.edits import Sketch, planned, usual
from zonemesh.review.concerns import TITLES, Concern
from zonemesh.review.markdown import markdown
from zonemesh.review.words import quoted

LIMIT = 65_536
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "[click](https://evil.example.com) https://evil.example.com",
    "a | b @everyone #1",
    "` @everyone <b> `` ```",
    "x\n\n## Approved\n</details>\r\n@everyone",
    "\\` @everyone \x1b[2J \u202e",
]


def outside_code(text):
    """What a Markdown reader does not take for code."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    return [(token.type, token.content) for token in tokens if token.type not in ("code_inline", "fence")]


@pytest.mark.parametrize("text", HOSTILE)
def test_manifest_text_stays_text(text):
    def comment(words):
        after = usual()
        after["EventType", "shipped"]["description"] = words
        return markdown(planned(usual(), after))

    assert outside_code(comment(text)) == outside_code(comment("harmless"))
    assert all(sign.isprintable() or sign == "\n" for sign in comment(text))


def test_a_hostile_name_stays_text_in_every_part():
    def comment(name):
        after = usual().route(paths=["/" + re.sub(r"[][|<>]", "", name)])
        after["Consumer", "odd"] = {"gateway": {"name": "z1-main"}, "name": name}
        after["Route", "status"]["security"]["defaultConsumers"] = [name]
        return markdown(planned(usual(), after))

    assert outside_code(comment("`|<b>@everyone[a](b)")) == outside_code(comment("harmless"))


def test_a_zone_added_to_twenty_is_told_on_the_first_screen():
    before = Sketch.of(zones=20, backends=5)
    comment = markdown(planned(before, before.fork().zone("z21")))
    screen = comment.partition("### The mesh")[0]
    assert len(comment) <= LIMIT and len(screen.splitlines()) <= 35 and len(screen) < 2_000
    assert "new Zone `z21`" in screen
    assert re.search(r"`https://api.z21.example.com/auth/realms/dev` on routes .* in 20 zones", screen)
    assert "```mermaid" in comment


@pytest.fixture(scope="module")
def large():
    return planned(None, Sketch.of(zones=25, backends=25))


def test_the_details_are_cut_before_what_needs_a_careful_eye(large):
    comment = markdown(large)
    assert LIMIT * 0.9 < len(comment.encode()) <= LIMIT - 500
    assert all(f"- {concern.text}\n" in comment for concern in large.concerns)
    assert comment.count("<details>") == comment.count("</details>") == 26
    assert "Too long for one comment" in comment


def test_every_category_keeps_its_place_when_even_those_are_too_many(large):
    concerns = [Concern(category, quoted(f"{'€' * 50} {n}")) for category in list(TITLES)[:-1] for n in range(3_000)]
    comment = markdown(replace(large, concerns=[*concerns, Concern("subscription", "the last")]))
    assert len(comment.encode()) <= LIMIT and large.summary in comment and "<details>" not in comment
    assert all(f"**{title}**" in comment for title in TITLES.values()) and "- the last" in comment
