import base64
from types import MappingProxyType

import pytest

from zonemesh.entities import Encoded, as_json, secrets_in
from zonemesh.manifests import Secret


@pytest.mark.parametrize("mapping", [dict, frozendict, MappingProxyType])
def test_secrets_are_found_and_revealed_in_any_mapping(mapping):
    plain, hidden = Secret("one"), Secret("two")
    body = mapping({"config": mapping({"a": plain, "b": (Encoded("h", mapping({"c": hidden})),)})})
    assert list(secrets_in(body)) == [plain, hidden]
    encoded = base64.b64encode(b'{"c":"two"}').decode()
    assert as_json(body, lambda secret: secret.written) == {"config": {"a": "one", "b": [f"h:{encoded}"]}}
