"""The public key with which an application proves who it is, in place of a shared secret."""

from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema
lazy from cryptography import exceptions, x509
lazy from cryptography.hazmat.primitives import serialization
lazy from cryptography.hazmat.primitives.asymmetric import ec, rsa


def is_pem(text: str) -> bool:
    return "-----BEGIN " in text


def public_key(text: str) -> str:
    """As `BEGIN PUBLIC KEY`, whichever way it was saved. The ValueError continues a sentence, and never quotes it."""
    if "PRIVATE KEY" in text:
        raise ValueError("holds a private key, which must be replaced now; give the output of openssl pkey -pubout")
    try:
        if "BEGIN CERTIFICATE" in text:
            key: object = x509.load_pem_x509_certificate(text.encode()).public_key()
        else:
            key = serialization.load_pem_public_key(text.encode())
    except ValueError, exceptions.UnsupportedAlgorithm:
        raise ValueError("holds no PEM public key or certificate") from None
    if text.count("-----BEGIN ") > 1:
        raise ValueError("holds several PEM blocks, and a client has one key")
    if (isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048) or (
        isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in ("secp256r1", "secp384r1", "secp521r1")
    ):
        return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
    raise ValueError("must hold an RSA key of at least 2048 bits, or an EC key on P-256, P-384 or P-521")


def _key_or_file(text: str) -> str:
    if is_pem(text):
        return public_key(text)
    if not text.isprintable() or len(text) > 255:
        raise ValueError("must be the name of a PEM file, or PEM text with its BEGIN line")
    return text


PublicKey = Annotated[str, AfterValidator(_key_or_file), WithJsonSchema({"type": "string", "title": "file or PEM"})]
"""The loader puts a named file's key in the place of its name."""
