import base64
import json

import pytest

from zonemesh.review.changes import Change, Key
from zonemesh.review.report import Report


def header(name, config):
    return {"append": {"headers": [f"{name}:{base64.b64encode(json.dumps(config).encode()).decode()}"]}}


CONFIGS = {
    "redis": lambda text: {"redis_password": text},
    "basic": lambda text: header("jumper_config", {"basicAuth": {"default": {"password": text}}}),
    "secret": lambda text: header("jumper_config", {"oauth": {"shop": {"clientSecret": text}}}),
    "key": lambda text: header("jumper_config", {"oauth": {"shop": {"clientKey": text}}}),
    "token": lambda text: header("routing_config", [{"oauth": {"shop": {"refreshToken": text}}}]),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_credential_that_a_server_gave_as_plain_text_is_masked_by_its_name(config):
    key = Key("north", "north-standard", "plugins", "orders//request-transformer")
    change = Change(key, {"config": config("hunter-old")}, {"config": config("hunter-new")})
    assert [(field.before, field.after) for field in change.fields] == [("[secret]", "[secret]")]
    report = Report("Preview", "dev", ["dev"], [change], [], "")
    assert "hunter" not in report.text() + json.dumps(report.json())
