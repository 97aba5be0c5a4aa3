"""A URN that moves makes Pulumi delete what it named. A change to `urns.txt` needs an alias and a changelog entry."""

import json
from pathlib import Path


def test_the_examples_urns_stay_and_a_first_preview_needs_no_server(rig):
    rig.copy()
    rig.autostart = False
    steps = json.loads(rig.pulumi("preview", "--json").stdout)["steps"]
    urns = sorted(step["urn"].removeprefix("urn:pulumi:dev::zonemesh::") for step in steps)
    assert urns == Path(__file__).with_name("urns.txt").read_text().splitlines()
