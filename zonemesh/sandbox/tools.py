"""The programs that the sandbox runs: from PATH, else from conda-forge, cached per user."""

import hashlib
import os
import re
import shutil
import ssl
import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
lazy import asyncio

from filelock import FileLock
from platformdirs import user_cache_path
lazy import rattler
lazy from cryptography import x509
lazy from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

from zonemesh.errors import Failure

_DONE = ".complete"
_JAVA = 25


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cache() -> Path:
    return Path(os.environ.get("ZONEMESH_CACHE") or user_cache_path("zonemesh")).absolute()


def cached(name: str, make: Callable[[Path], None], *key: object) -> Path:
    """A folder that `make` fills once for each key. It is made in place, since what it holds remembers its path."""
    folder = cache() / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:8]}"
    if not (folder / _DONE).exists():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / _DONE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(mode=0o700)
                make(folder)
                (folder / _DONE).touch()
    return folder


def run(command: Sequence[str | Path], purpose: str, cwd: Path | None = None, **env: str) -> str:
    """Run a program to its end and return what it printed."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode:
        raise Failure(f"cannot {purpose}:\n{done.stdout[-2000:].strip()}")
    return done.stdout


def conda(name: str, *specs: str) -> Path:
    """The `bin` folder of an installation of these conda-forge packages."""

    async def install(prefix: Path) -> None:
        say(f"Installing {name} from conda-forge (once)")
        try:
            records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
            await rattler.install(records, prefix, cache_dir=cache() / "packages", show_progress=sys.stderr.isatty())
        except Exception as error:  # rattler's errors have no base class of their own
            raise Failure(f"cannot install {name} from conda-forge: {error}") from error

    return cached(name, lambda prefix: asyncio.run(install(prefix)), *specs) / "bin"


def pulumi() -> Path:
    """The Pulumi CLI. In a sandbox's shell, the one on PATH is a wrapper, and ZONEMESH_PULUMI names the real one."""
    found = shutil.which(os.environ.get("ZONEMESH_PULUMI") or "pulumi")
    return Path(found).absolute() if found else conda("pulumi", "pulumi-core>=3.125", "pulumi-sdk-python") / "pulumi"


def _conda_java() -> Path:
    return conda("java", f"openjdk={_JAVA}", "maven", "ca-certificates")


def java() -> tuple[Path, str]:
    """A Java that Keycloak runs on, and its exact version."""
    for find in (lambda: shutil.which("java"), lambda: _conda_java() / "java"):
        if found := find():
            printed = subprocess.run([found, "-fullversion"], capture_output=True, text=True, check=False).stderr
            if (version := re.search(r'version "((\d+)[^"]*)"', printed)) and int(version[2]) >= _JAVA:
                return Path(found).resolve(), version[1]
    raise Failure(f"the sandbox needs Java {_JAVA} or newer: put it on PATH")


def maven_artifact(coordinates: str, folder: Path) -> None:
    """Download into the folder, with the user's Maven settings."""
    mvn = shutil.which("mvn") or _conda_java() / "mvn"
    runtime, env = java()[0], {}
    if runtime.is_relative_to(cache().resolve()):
        trust = f"-Djavax.net.ssl.trustStore={_trust_store(folder).name} -Djavax.net.ssl.trustStorePassword=public"
        env = {"JAVA_HOME": str(runtime.parents[1]), "MAVEN_OPTS": f"{trust} {os.environ.get('MAVEN_OPTS', '')}"}
    copy = ["dependency:copy", f"-Dartifact={coordinates}", f"-DoutputDirectory={folder}"]
    run([mvn, "-B", "-q", *copy], f"download {coordinates}", folder, **env)


def _trust_store(folder: Path) -> Path:
    """This computer's certificate authorities, such as a company proxy's, of which conda-forge's Java knows nothing."""
    trust = ssl.create_default_context()
    trust.load_verify_locations(_conda_java().parent / "ssl/cacert.pem")
    with warnings.catch_warnings(action="ignore"):  # about old roots' serial numbers
        roots = [
            pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), None) for der in trust.get_ca_certs(True)
        ]
    (store := folder / "roots.p12").write_bytes(
        pkcs12.serialize_java_truststore(roots, BestAvailableEncryption(b"public"))
    )
    return store
