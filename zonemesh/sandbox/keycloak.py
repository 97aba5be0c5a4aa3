"""Real Keycloak servers, prepared once per user so that each start is short."""

import hashlib
import os
import secrets
import signal
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
lazy import tarfile

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK
from zonemesh.sandbox import tools
from zonemesh.sandbox.processes import Daemon, free_url, listens, port_of, temporary
from zonemesh.servers import http

VERSION = "26.7.3"
ADMIN = "admin"
BASE_PATH = "/auth"
_SHA256 = "77657f30b7e90d70f727712ce1c967f430fd6a5e9f458d32d8c6df0635345f47"
_DATABASE = "keycloak.mv.db"
_KEEPER = "sandbox"
"""A service account of our own in `master`, which works whatever becomes of the admin's password."""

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
    "-Djava.util.logging.manager=org.jboss.logmanager.LogManager",
    "-Djava.util.concurrent.ForkJoinPool.common.threadFactory="
    "io.quarkus.bootstrap.forkjoin.QuarkusForkJoinWorkerThreadFactory",
    "-Dpicocli.disable.closures=true",
    "-Duser.language=en",
    "-Duser.country=US",
    *(f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("util", "util.concurrent", "security", "lang")),
)
_BUILD = (
    "--db=dev-file",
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


def _launch(server: Daemon, command: list[str | Path], url: str, **settings: str) -> None:
    database = f"jdbc:h2:file:{server.folder}/keycloak;NON_KEYWORDS=VALUE;DB_CLOSE_ON_EXIT=FALSE;DB_CLOSE_DELAY=0"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("KC_", "KEYCLOAK_", "QUARKUS_"))}
    env["QUARKUS_TRANSACTION_MANAGER_OBJECT_STORE_DIRECTORY"] = f"{server.folder}/transactions"
    server.start([*command, "start", *_START, f"--http-port={port_of(url)}", f"--db-url={database}"], env | settings)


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


def _build(java: Path, home: Path, base_path: str) -> None:
    tools.say(f"Building Keycloak for the base path {base_path or '/'} (once)")
    command = [*_command(java, home), "build", *_BUILD, f"--http-relative-path={base_path or '/'}"]
    tools.run(command, "build Keycloak", home)


def _prepare(folder: Path, java: Path) -> None:
    """Build Keycloak and run it once, which leaves an initialised database and an archive of the classes it loads."""
    _build(java, home := _unpack(folder), BASE_PATH)
    tools.say("Preparing Keycloak's database (once)")
    (folder / "secret").write_text(secret := secrets.token_urlsafe())
    server, keycloak = Daemon(folder / "first/servers/keycloak"), LocalKeycloak(free_url() + BASE_PATH, secret)
    accounts = {"USERNAME": ADMIN, "PASSWORD": secrets.token_urlsafe(), "CLIENT_ID": _KEEPER, "CLIENT_SECRET": secret}
    with temporary(folder / "first"):
        command = _command(java, home, f"-XX:ArchiveClassesAtExit={folder}/classes.jsa")
        _launch(server, command, keycloak.url, **{f"KC_BOOTSTRAP_ADMIN_{k}": value for k, value in accounts.items()})
        server.wait_until(keycloak.answers)
        keycloak.add_realm("warm")
        keycloak.add_client("warm", "warm", secret)
        keycloak.call("DELETE", "/warm")
        keycloak.set_password(secrets.token_urlsafe())
        server.stop(signal.SIGTERM)
        (server.folder / _DATABASE).rename(folder / _DATABASE)


@cache
def _installation() -> tuple[Path, Path]:
    """Java, and the folder of the Keycloak that was prepared with it."""
    java, version = tools.java()
    return java, tools.cached(f"keycloak-{VERSION}", lambda folder: _prepare(folder, java), java, version, _JVM, _BUILD)


def start(server: Daemon, url: str) -> None:
    """Start a Keycloak without waiting for it. One that ran in this folder before keeps its data."""
    java, folder = _installation()
    home, base_path = folder / "home", urlsplit(url).path
    if base_path != BASE_PATH:  # Keycloak fixes it when it is built
        home = tools.cached(folder.name, lambda copy: _build(java, home.copy_into(copy), base_path), base_path) / "home"
    server.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (server.folder / _DATABASE).exists():
        (folder / _DATABASE).copy_into(server.folder)
    _launch(server, _command(java, home, f"-XX:SharedArchiveFile={folder}/classes.jsa"), url)


@dataclass
class LocalKeycloak:
    """One of the sandbox's Keycloaks, seen from outside. `url` ends in its base path."""

    url: str
    secret: str = ""

    def admin_token(self) -> str:
        """A new one each time, since a token lists the realms that it may administer."""
        secret = self.secret or (_installation()[1] / "secret").read_text()
        url = f"{self.url}/realms/master/protocol/openid-connect/token"
        return http.Token.of_client("Keycloak", url, _KEEPER, secret).get()

    def call(self, method: str, path: str, body: Any = None, accept: Collection[int] = ()) -> Any:
        """With all rights, relative to `<url>/admin/realms`."""
        login = {"Authorization": f"Bearer {self.admin_token()}"}
        server = http.Server("Keycloak", f"{self.url}/admin/realms", headers=login, timeout=120)
        return server.request(method, path, json=body, accept=accept).json

    def answers(self) -> bool:
        with suppress(Failure):
            return listens(port_of(self.url)) and bool(self.admin_token())
        return False

    def add_realm(self, realm: str) -> None:
        """Unless it exists."""
        self.call("POST", "", {"realm": realm, "enabled": True}, accept=(409,))

    def add_client(self, realm: str, client_id: str, secret: str) -> None:
        """One that can get tokens, unless the realm has a client of that ID."""
        client = {"clientId": client_id, "secret": secret, "serviceAccountsEnabled": True}
        self.call("POST", f"/{http.segment(realm)}/clients", client, accept=(409,))

    def set_password(self, password: str) -> None:
        admin = self.call("GET", f"/master/users?username={ADMIN}&exact=true")[0]
        self.call("PUT", f"/master/users/{admin['id']}/reset-password", {"type": "password", "value": password})
