import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from zonemesh.errors import Failure
from zonemesh.sandbox.horizon import HorizonStandIn
from zonemesh.servers.http import Server, Token


@pytest.fixture
def server():
    with HorizonStandIn() as server:
        server.intercept = lambda request: (200, {})
        yield server


def answering(server, *answers):
    left = iter(answers)
    server.intercept = lambda request: next(left)


def test_only_what_can_be_repeated_is_retried(server):
    answering(server, 502, (200, [1]), 502)
    client = Server("Kong", server.url)
    assert client.request("PUT", "/x").json == [1]
    with pytest.raises(Failure, match="answered POST /x with 502: made to fail"):
        client.request("POST", "/x")


@pytest.mark.parametrize(("life", "dies_early", "tokens"), [(300, False, 1), (1e-9, False, 2), (300, True, 2)])
def test_a_token_is_kept_and_renewed(server, life, dies_early, tokens):
    issued, dead = count(1), set()

    def answer(request):
        if request.path == "/token":
            return 200, {"access_token": f"t{next(issued)}", "expires_in": life}
        return 401 if request.headers["authorization"] in dead else (200, request.headers["authorization"])

    server.intercept = answer
    client = Server("Kong", server.url, token=Token.of_client("Keycloak", f"{server.url}/token", "rover", "s"))
    first = client.get("/")
    dead.update([first] * dies_early)
    assert client.get("/") == f"Bearer t{tokens}"


def test_a_wrong_secret_is_tried_once_and_never_shown(server):
    server.intercept = lambda request: (401, {"error_description": f"got {request.body.decode()}"})
    token = Token.of_client("Keycloak of zone north", f"{server.url}/token", "rover", "a secret/value")
    with ThreadPoolExecutor(8) as pool:
        failures = {str(pool.submit(token.get).exception()) for _ in range(8)}
    assert failures == {f"Keycloak of zone north at {server.url}/token refused the credentials of 'rover' (401)"}
    assert len(server.requests) == 1


def test_a_credential_that_cannot_be_sent_is_not_shown(server):
    with pytest.raises(Failure, match="a character HTTP forbids") as failure:
        Server("Kong", server.url, headers={"apikey": "line\nbreak"}).get("/")
    assert "break" not in str(failure.value)


def test_a_stopped_server_is_named(server):
    server.stop()
    with pytest.raises(Failure, match=f"^cannot reach Kong of zone north at {server.url}: Connection refused$"):
        Server("Kong of zone north", server.url).get("/")


def test_a_proxy_is_used_for_all_but_loopback(server, monkeypatch):
    with HorizonStandIn() as proxy:
        monkeypatch.setattr("zonemesh.providers.connection.getproxies", lambda: {"http": proxy.url})
        monkeypatch.setattr("zonemesh.providers.connection.proxy_bypass", lambda host: False)
        Server("Kong", "http://kong.invalid").request("GET", "/x", accept=(404,))
        Server("Kong", f"http://kong.north.localhost:{server.port}").get("/x")
    assert [request.headers["host"] for request in proxy.requests] == ["kong.invalid"]
    assert [request.headers["host"] for request in server.requests] == [f"kong.north.localhost:{server.port}"]


def test_certificates_are_verified_against_the_bundle(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=kong.localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("kong.localhost")]), critical=False)
    pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server.pem").write_bytes(pem + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")

    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Empty) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            url = f"https://kong.localhost:{server.server_port}"
            assert Server("Kong", url, ca_bundle=pem.decode()).request("GET").status == 204
            for address, bundle in ((url, None), (url.replace("kong.", "other."), pem.decode())):
                with pytest.raises(Failure, match=f"the certificate of Kong at {address} is not trusted"):
                    Server("Kong", address, ca_bundle=bundle).get()
            with pytest.raises(Failure, match="no certificate in PEM form"):
                Server("Kong", url, ca_bundle="text").get()
        finally:
            server.shutdown()
