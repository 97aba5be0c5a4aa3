"""Real Keycloak servers, prepared once per user so that each start is short."""

import hashlib
import os
import secrets
import shutil
import signal
import ssl
import tarfile
from collections.abc import Generator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import httpx

from zonemesh.errors import Failure
from zonemesh.sandbox import tools
from zonemesh.sandbox.processes import LOOPBACK, Server, free_port, guarded, listens

VERSION = "26.7.3"
ADMIN = "admin"
_SHA256 = "77657f30b7e90d70f727712ce1c967f430fd6a5e9f458d32d8c6df0635345f47"
_DATABASE = "keycloak.mv.db"
_KEEPER = "sandbox"
"""A service account of our own in `master`, which works whatever becomes of the admin's password."""

_PLAIN: dict[str, Any] = {"timeout": 120, "trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
"""For HTTP on loopback: no proxy, and no time spent on loading certificates."""

_JVM = (
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    # The optimising compiler repays its time only on the RSA keys of new realms, and needs no profiles for those.
    *(f"-XX:Tier4{event}Threshold=2000000" for event in ("Invocation", "MinInvocation", "Compile", "BackEdge")),
    "-XX:CompileCommand=CompileThresholdScaling,java/math/*.*,0.005",
    *(f"-XX:-C1Profile{what}" for what in ("Branches", "Calls", "VirtualCalls", "InlinedCalls", "Checkcasts")),
    "-XX:-BytecodeVerificationRemote",
    "-XX:MetaspaceSize=256m",
    "-Xms256m",
    "-Xmx768m",
    "-Djava.net.preferIPv4Stack=true",
    "-Djava.security.egd=file:/dev/urandom",
    "-Djava.util.logging.manager=org.jboss.logmanager.LogManager",
    "-Djava.util.concurrent.ForkJoinPool.common.threadFactory="
    "io.quarkus.bootstrap.forkjoin.QuarkusForkJoinWorkerThreadFactory",
    "-Dpicocli.disable.closures=true",
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
    "-Duser.country=US",
    *(f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("util", "util.concurrent", "security", "lang")),
)
_BUILD = (
    "--db=dev-file",
    "--http-relative-path=/auth",
    "--features=client-secret-rotation",
    "--spi-truststore--file--enabled=false",  # it calls no server, and would check each of Java's root certificates
)
_START = (
    "--optimized",
    "--cache=local",
    "--http-enabled=true",
    f"--http-host={LOOPBACK}",
    "--hostname-strict=false",
    "--spi-password-hashing--argon2--iterations=1",
    "--spi-password-hashing--argon2--memory=8",
)


def _command(java: Path, home: Path, *jvm: str) -> list[str | Path]:
    """What `kc.sh` runs, without the shell in between."""
    paths = (f"-Dkc.home.dir={home}", f"-Djboss.server.config.dir={home}/conf", "-cp", f"{home}/lib/quarkus-run.jar")
    return [java, *_JVM, *jvm, *paths, "io.quarkus.bootstrap.runner.QuarkusEntryPoint"]


def _launch(server: Server, command: list[str | Path], port: int, **settings: str) -> None:
    database = f"jdbc:h2:file:{server.folder}/keycloak;NON_KEYWORDS=VALUE;DB_CLOSE_ON_EXIT=FALSE;DB_CLOSE_DELAY=0"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("KC_", "KEYCLOAK_", "QUARKUS_"))}
    env["QUARKUS_TRANSACTION_MANAGER_OBJECT_STORE_DIRECTORY"] = f"{server.folder}/transactions"
    server.start([*command, "start", *_START, f"--http-port={port}", f"--db-url={database}"], env | settings)


def _unpack(folder: Path) -> Path:
    tools.say(f"Downloading Keycloak {VERSION} with Maven (once)")
    tools.maven_artifact(f"org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz", folder)
    archive = folder / f"keycloak-quarkus-dist-{VERSION}.tar.gz"
    with archive.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != _SHA256:
            raise Failure(f"{archive.name} does not have the expected checksum: check Maven's mirror and its cache")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    archive.unlink()
    return (folder / f"keycloak-{VERSION}").rename(folder / "home")


def _prepare(folder: Path, java: Path) -> None:
    """Build Keycloak and run it once, which leaves an initialised database and an archive of the classes it loads."""
    home = _unpack(folder)
    tools.say("Building Keycloak (once)")
    tools.run([*_command(java, home), "build", *_BUILD], "build Keycloak", folder)
    tools.say("Preparing Keycloak's database (once)")
    secret = secrets.token_urlsafe()
    (folder / "secret").write_text(secret)
    server, port = Server(folder / "first/servers/keycloak"), free_port()
    accounts = {"USERNAME": ADMIN, "PASSWORD": secrets.token_urlsafe(), "CLIENT_ID": _KEEPER, "CLIENT_SECRET": secret}
    with guarded(folder / "first"):
        command = _command(java, home, f"-XX:ArchiveClassesAtExit={folder}/classes.jsa")
        _launch(server, command, port, **{f"KC_BOOTSTRAP_ADMIN_{key}": value for key, value in accounts.items()})
        keycloak = Keycloak(f"http://{LOOPBACK}:{port}/auth", secret)
        server.wait_until(keycloak.answers)
        keycloak.add_realm("warm")
        keycloak.add_client("warm", "warm", secret)
        keycloak.token("warm", "warm", secret)
        keycloak.reset(secrets.token_urlsafe())
        server.stop(signal.SIGTERM)
        (server.folder / _DATABASE).rename(folder / _DATABASE)


@cache
def installation() -> tuple[Path, Path]:
    """Java, and the folder of the Keycloak that was prepared with it."""
    java, version = tools.java()
    key = hashlib.sha256(repr((str(java), version, _JVM, _BUILD)).encode()).hexdigest()[:8]
    return java, tools.cached(f"keycloak-{VERSION}-{key}", lambda folder: _prepare(folder, java))


def start(server: Server, port: int) -> None:
    """Start a Keycloak without waiting for it. One that ran in this folder before keeps its data."""
    java, folder = installation()
    server.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (database := server.folder / _DATABASE).exists():
        shutil.copyfile(folder / _DATABASE, database)
    _launch(server, _command(java, folder / "home", f"-XX:SharedArchiveFile={folder}/classes.jsa"), port)


@dataclass
class Keycloak:
    """One of our Keycloaks, seen from outside. `url` ends in `/auth`."""

    url: str
    secret: str = ""

    @cached_property
    def http(self) -> httpx.Client:
        """Calls relative to `url`, with no credentials."""
        return httpx.Client(base_url=self.url, **_PLAIN)

    @cached_property
    def admin(self) -> httpx.Client:
        """Calls relative to `<url>/admin/`, such as `realms/dev/clients`, with all rights."""
        return httpx.Client(base_url=f"{self.url}/admin", auth=self._Login(self), **_PLAIN)

    class _Login(httpx.Auth):
        def __init__(self, keycloak: Keycloak) -> None:
            self.keycloak = keycloak

        def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
            # A token lists the realms that it may administer, so an older one would miss new realms.
            secret = self.keycloak.secret or (installation()[1] / "secret").read_text()
            request.headers["Authorization"] = f"Bearer {self.keycloak.token('master', _KEEPER, secret)}"
            yield request

    def answers(self) -> bool:
        try:
            return listens(httpx.URL(self.url).port or 80) and self.http.get("realms/master").is_success
        except httpx.TransportError:
            return False

    def token(self, realm: str, client_id: str, secret: str) -> str:
        """A client's access token. Raises `httpx.HTTPStatusError` when Keycloak refuses."""
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
        answer = self.http.post(f"realms/{realm}/protocol/openid-connect/token", data=form)
        return str(answer.raise_for_status().json()["access_token"])

    def client(self, realm: str, client_id: str) -> dict[str, Any] | None:
        """A client's representation, which holds its `secret`."""
        found = self.admin.get(f"realms/{realm}/clients", params={"clientId": client_id}).raise_for_status().json()
        return found[0] if found else None

    def realms(self) -> list[str]:
        """All but `master`."""
        found = self.admin.get("realms", params={"briefRepresentation": True}).raise_for_status().json()
        return sorted(realm["realm"] for realm in found if realm["realm"] != "master")

    def add_realm(self, realm: str) -> None:
        if realm not in ("master", *self.realms()):
            self.admin.post("realms", json={"realm": realm, "enabled": True}).raise_for_status()

    def add_client(self, realm: str, client_id: str, secret: str) -> None:
        """One that can get tokens, unless the realm has a client of that ID."""
        if not self.client(realm, client_id):
            client = {"clientId": client_id, "secret": secret, "serviceAccountsEnabled": True}
            self.admin.post(f"realms/{realm}/clients", json=client).raise_for_status()

    def reset(self, password: str) -> None:
        """Delete every realm but `master`, and give the admin this password."""
        for realm in self.realms():
            self.admin.delete(f"realms/{realm}").raise_for_status()
        self.set_password(password)

    def set_password(self, password: str) -> None:
        users = self.admin.get("realms/master/users", params={"username": ADMIN, "exact": True}).raise_for_status()
        path = f"realms/master/users/{users.json()[0]['id']}/reset-password"
        self.admin.put(path, json={"type": "password", "value": password}).raise_for_status()
