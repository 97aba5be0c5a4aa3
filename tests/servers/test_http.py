import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

import pytest

from zonemesh.errors import Failure
from zonemesh.sandbox.horizon import HorizonStandIn
from zonemesh.servers.http import Refused, Server, Token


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


def test_a_missing_token_endpoint_is_not_taken_for_a_missing_entity(server):
    answering(server, 404)
    with pytest.raises(Failure, match=r"^Keycloak at .* with 404") as failure:
        Server("Kong", server.url, token=Token.of_client("Keycloak", f"{server.url}/token", "rover", "s")).get("/")
    assert not isinstance(failure.value, Refused)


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
        monkeypatch.setattr("zonemesh.servers.connection.getproxies", lambda: {"http": proxy.url})
        monkeypatch.setattr("zonemesh.servers.connection.proxy_bypass", lambda host: False)
        Server("Kong", "http://kong.invalid").request("GET", "/x", accept=(404,))
        Server("Kong", f"http://kong.north.localhost:{server.port}").get("/x")
    assert [request.headers["host"] for request in proxy.requests] == ["kong.invalid"]
    assert [request.headers["host"] for request in server.requests] == [f"kong.north.localhost:{server.port}"]


def test_an_authority_of_plain_openssl_is_accepted_while_chain_and_name_are_verified(tmp_path):
    def certificate(name, *options):
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"
        command = "openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / f"{name}.pem").read_text()

    authority, another = certificate("authority"), certificate("another")
    certificate(
        "kong", "-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "subjectAltName=DNS:kong.localhost"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "kong.pem", tmp_path / "kong.key")

    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Empty) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            url = f"https://kong.localhost:{server.server_port}"
            assert Server("Kong", url, ca_bundle=authority).request("GET").status == 204
            for address, bundle in ((url, None), (url, another), (url.replace("kong.", "other."), authority)):
                with pytest.raises(Failure, match=f"the certificate of Kong at {address} is not trusted"):
                    Server("Kong", address, ca_bundle=bundle).get()
            with pytest.raises(Failure, match="no certificate in PEM form"):
                Server("Kong", url, ca_bundle="text").get()
        finally:
            server.shutdown()
