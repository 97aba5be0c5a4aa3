"""The stand-in's front door. It judges a request as Kong would, and answers with what Kong would have forwarded.

Of what runs behind Kong it plays only the issuer service, as one that is set up for the address that was called.
"""

import base64
import re
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK
from zonemesh.review.evaluate import Answer, KongModel, decode
from zonemesh.review.router import Call
from zonemesh.sandbox.serving import Reply, Request, signing_key
from zonemesh.topology.addresses import ISSUER_SERVICE

_ISSUER_SERVICE = re.compile(rf"{ISSUER_SERVICE}/api/v1/(issuer|certs|discovery)/([^/]+)")
_WITHHELD = ("authorization", "jumper_config", "routing_config")
"""They can hold credentials, which a real Kong shows to Jumper alone."""


def verify(token: str, issuer: str) -> None:
    copied, algorithm = issuer.startswith("-----"), decode(token)[0]["alg"]
    try:
        jwt.api_jws.decode(
            token, jwt.Key.load(issuer, algorithm) if copied else signing_key(issuer, token), [algorithm]
        )
    except Failure:
        raise Answer("token", 403, "Unable to get public key for issuer") from None
    except LookupError:
        raise Answer("token", 401, "Unable to find public key for token kid") from None
    except jwt.PyJWTError:
        raise Answer("token", 401, "Invalid signature" if copied else "Invalid token signature") from None


def serve(kong: KongModel, request: Request) -> Reply:
    headers = tuple(request.headers.items())
    verdict = kong.evaluate(Call(request.method, "http://", request.path, request.query_string, headers, LOOPBACK))
    if verdict.answer:
        return verdict.answer.status, {"message": verdict.answer.message}
    assert verdict.route and verdict.forwarded
    call = verdict.forwarded
    if call.origin == ISSUER_SERVICE:
        return _issuer_service(call)
    return 200, {
        "message": "Admitted. This is a stand-in for Kong, which would have forwarded the request as shown.",
        "route": verdict.route["name"],
        "consumer": verdict.consumer and verdict.consumer["username"],
        "method": call.method,
        "url": call.url,
        "headers": {name: "[withheld]" if name in _WITHHELD else value for name, value in call.headers},
    }


def _issuer_service(call: Call) -> Reply:
    found = _ISSUER_SERVICE.fullmatch(call.origin + call.path)
    if not found:
        return 404, {"message": f"Cannot {call.method} {call.path}"}
    if call.method not in ("GET", "HEAD"):
        return 405, {"message": "Method Not Allowed"}
    if found[1] == "issuer":
        key = _public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return 200, {"realm": found[2], "public_key": base64.b64encode(key).decode()}
    if found[1] == "certs":
        jwk = jwt.algorithms.RSAAlgorithm.to_jwk(_public_key(), as_dict=True)
        return 200, {"keys": [{**jwk, "kid": "stand-in", "alg": "RS256", "use": "sig"}]}
    issuer = f"http://{call.host}{call.values('x-forwarded-path')[0]}".removesuffix("/.well-known/openid-configuration")
    return 200, {"issuer": issuer, "jwks_uri": f"{issuer}/protocol/openid-connect/certs"}


@cache
def _public_key() -> rsa.RSAPublicKey:
    """Its private half is dropped: there is no Jumper to sign with it."""
    return rsa.generate_private_key(65537, 2048).public_key()
