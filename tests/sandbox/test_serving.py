import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from zonemesh.sandbox.serving import Listener, token_of

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


@pytest.fixture(scope="module")
def issuer():
    key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "one", "use": "sig"}
    listener = Listener(0, lambda request: (200, {"jwks_uri": f"{url}/certs", "keys": [key]}))
    yield (url := f"http://127.0.0.1:{listener.port}/auth/realms/rover")
    listener.stop()


@pytest.mark.parametrize(
    ("key", "claims", "admitted"),
    [
        (KEY, {}, True),
        (OTHER_KEY, {}, False),
        (KEY, {"azp": "eventstore"}, False),
        (KEY, {"iss": "http://127.0.0.1/auth/realms/dev"}, False),
        (KEY, {"exp": 1}, False),
    ],
)
def test_admits_only_the_clients_live_token_of_that_realm(issuer, key, claims, admitted):
    claims = {"iss": issuer, "azp": "rover", "exp": time.time() + 60} | claims
    token = jwt.encode(claims, jwt.Key.load(key, "RS256"), "RS256", {"kid": "one"})
    assert token_of(issuer, "rover")({"authorization": f"Bearer {token}"}) is admitted


def test_refuses_a_request_without_a_token(issuer):
    assert not token_of(issuer, "rover")({})
