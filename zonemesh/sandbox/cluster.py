"""A real Kubernetes API with no nodes: etcd, kube-apiserver, and the controller that finishes deleting namespaces."""

import json
import secrets
import ssl
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from zonemesh.sandbox import tools
from zonemesh.sandbox.processes import LOOPBACK, Server, free_port, listens


@dataclass(frozen=True)
class Cluster:
    folder: Path
    """The sandbox's."""

    @property
    def _api(self) -> Server:
        return Server(self.folder / "servers" / "kube-apiserver")

    def start(self) -> None:
        """Returns when it is ready. Does nothing when it runs."""
        if self._api.process:
            return
        programs = tools.conda("kubernetes", "kubernetes-server", "etcd")
        home, port = self._api.folder, free_port()
        store, peer = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        etcd = {
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
            "unsafe-no-fsync": "true",
        }
        self._run(programs / "etcd", etcd)
        home.mkdir(parents=True, exist_ok=True)
        (home / "url").write_text(f"https://{LOOPBACK}:{port}")
        (home / "tokens").write_text(f"{secrets.token_hex()},sandbox,sandbox,system:masters\n")
        pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        (home / "key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*pem))
        api = {
            "etcd-servers": store,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",
            "secure-port": str(port),
            "cert-dir": ".",
            "token-auth-file": "tokens",
            "anonymous-auth": "false",
            "service-account-issuer": "https://sandbox.localhost",
            "service-account-key-file": "key",
            "service-account-signing-key-file": "key",
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        self._run(programs / "kube-apiserver", api)
        self._api.wait_until(lambda: listens(port) and self._is_ready())
        self._write(home / "kubeconfig", ["sandbox"])
        controller = {"controllers": "namespace", "secure-port": "0", "leader-elect": "false"}
        self._run(programs / "kube-controller-manager", {**controller, "kubeconfig": str(home / "kubeconfig")})

    def serve_as(self, contexts: Collection[str]) -> None:
        """Write the sandbox's kubeconfig, in which each of these contexts means this cluster."""
        self._write(self.folder / "kubeconfig", contexts)

    def client(self) -> httpx.Client:
        """Calls relative to `/api/v1/`, with all rights."""
        url, token, certificate = self._access()
        headers = {"Authorization": f"Bearer {token}"}
        trust = ssl.create_default_context(cafile=certificate)
        return httpx.Client(base_url=f"{url}/api/v1", headers=headers, verify=trust, trust_env=False, timeout=60)

    def _is_ready(self) -> bool:
        with self.client() as client:
            return client.get(client.base_url.join("/readyz")).is_success

    def _access(self) -> tuple[str, str, str]:
        home = self._api.folder
        return (home / "url").read_text(), (home / "tokens").read_text().partition(",")[0], str(home / "apiserver.crt")

    def _write(self, path: Path, contexts: Collection[str]) -> None:
        url, token, certificate = self._access()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": {"server": url, "certificate-authority": certificate}}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": "sandbox", "user": "sandbox"}} for name in contexts],
            "current-context": next(iter(contexts), ""),
        }
        path.write_text(json.dumps(config))

    def _run(self, program: Path, options: dict[str, str]) -> None:
        Server(self.folder / "servers" / program.name).start([program, *(f"--{k}={v}" for k, v in options.items())])
