"""A real Kubernetes API with no nodes: etcd, kube-apiserver, and the controllers that finish a deletion."""

import json
import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK
from zonemesh.sandbox import tools
from zonemesh.sandbox.processes import Daemon, free_port, free_url, listens
from zonemesh.servers import http


def start(folder: Path, contexts: Collection[str]) -> None:
    """Start it unless it runs, and add these contexts to `<folder>/kubeconfig`. Each means this cluster."""
    server = Daemon(folder / "servers" / "kube-apiserver")
    if not server.process:
        _start(server)
    own, kubeconfig = json.loads((server.folder / "kubeconfig").read_bytes()), folder / "kubeconfig"
    # An earlier context stays, since Pulumi needs it to remove what it made there.
    earlier = json.loads(kubeconfig.read_bytes())["contexts"] if kubeconfig.exists() else own["contexts"]
    names = sorted({*contexts, *(context["name"] for context in earlier)})
    kubeconfig.write_text(json.dumps(own | {"contexts": [own["contexts"][0] | {"name": name} for name in names]}))


def api(kubeconfigs: Iterable[Path], context: str) -> http.Server:
    """The cluster of a context, from the first file that has it. Only the sandbox's own JSON form is read."""
    for config in (json.loads(file.read_bytes()) for file in kubeconfigs if file.exists()):
        if context in (known["name"] for known in config["contexts"]):
            cluster, login = config["clusters"][0]["cluster"], f"Bearer {config['users'][0]['user']['token']}"
            trusted = Path(cluster["certificate-authority"]).read_text()
            return http.Server("Kubernetes", cluster["server"], ca_bundle=trusted, headers={"Authorization": login})
    raise Failure(f'context "{context}" does not exist; run `zonemesh sandbox up` again')


def _start(server: Daemon) -> None:
    programs, home = tools.conda("kubernetes", "kubernetes-server", "etcd"), server.folder
    store, port, token, kubeconfig = free_url(), free_port(), secrets.token_hex(), home / "kubeconfig"

    def run(program: str, *options: str) -> None:
        Daemon(home.parent / program).start([programs / program, *(f"--{option}" for option in options)])

    def is_ready() -> bool:
        with suppress(Failure):
            return listens(port) and api([kubeconfig], "sandbox").request("GET", "/readyz").status == 200
        return False

    home.mkdir(parents=True, exist_ok=True)
    (home / "tokens").write_text(f"{token},sandbox,sandbox,system:masters\n")
    cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority": str(home / "apiserver.crt")}
    config = {
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    }
    kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "sandbox", **config}))
    clients = f"listen-client-urls={store}", f"advertise-client-urls={store}"
    run("etcd", *clients, f"listen-peer-urls={free_url()}", "unsafe-no-fsync")
    run(
        "kube-apiserver",
        f"etcd-servers={store}",
        f"bind-address={LOOPBACK}",
        f"advertise-address={LOOPBACK}",
        f"secure-port={port}",
        "endpoint-reconciler-type=none",
        "cert-dir=.",
        "token-auth-file=tokens",
        "anonymous-auth=false",
        "service-account-issuer=https://sandbox.localhost",
        "service-account-key-file=apiserver.key",  # it makes this key for its certificate
        "service-account-signing-key-file=apiserver.key",
        "service-cluster-ip-range=10.0.0.0/24",
    )
    server.wait_until(is_ready)
    options = "controllers=namespace,garbagecollector", "secure-port=0", "leader-elect=false"
    run("kube-controller-manager", *options, f"kubeconfig={kubeconfig}")
