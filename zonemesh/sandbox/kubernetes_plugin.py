"""A stand-in for the official Kubernetes plugin: namespaces and Secrets, by server-side apply to a real API server."""

import os
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from zonemesh.errors import Failure
from zonemesh.providers.base import serve
from zonemesh.providers.resource import Props, Resource, Values, changed_keys
from zonemesh.sandbox import cluster
from zonemesh.servers.http import Server, segment

_MANAGER = "pulumi-kubernetes"


class Kind(Resource):
    """Its ID is `<name>` or `<namespace>/<name>`."""

    replaces = ("metadata.name", "metadata.namespace", "immutable data")
    delete_first = True
    secret = ("data",)

    def __init__(self, config: Values) -> None:
        self.config = config
        self.upserts = config.get("upsertExistingObjects") in (True, "true")
        self.mutates = config.get("enableSecretMutable") in (True, "true")

    @cached_property
    def api(self) -> Server:
        """The input `kubeconfig` comes first and is one path, as for the official plugin."""
        files = [one] if (one := self.config.get("kubeconfig")) else os.environ["KUBECONFIG"].split(os.pathsep)
        return cluster.api(map(Path, files), self.config["context"])

    def check(self, inputs: Props, news: Props) -> Values:
        if unknown := news.keys() - {"apiVersion", "kind", "metadata", "data"}:
            raise Failure(f"the stand-in Kubernetes plugin does not implement {', '.join(sorted(unknown))}")
        return news

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        for key in changed_keys(inputs, news):
            yield "immutable data" if key == "data" and not self.mutates else key
        yield from (
            f"metadata.{k}" for k in ("name", "namespace") if inputs["metadata"].get(k) != news["metadata"].get(k)
        )

    def create(self, news: Props) -> tuple[str, Values]:
        id = "/".join(news["metadata"][key] for key in ("namespace", "name") if key in news["metadata"])
        if not self.upserts and self._get(id):
            raise Failure(f"resource {id} already exists")
        return id, self._apply(id, news)

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        live = self._get(id)
        return (live, _pruned(live, inputs)) if live else None

    def update(self, id: str, olds: Props, news: Props) -> Values:
        self.api.get(_path(id))  # the official plugin fails on an object that is gone
        return self._apply(id, news)

    def _apply(self, id: str, news: Props) -> Values:
        force = news["metadata"].get("annotations", {}).get("pulumi.com/patchForce", "false")
        options, kind = {"fieldManager": _MANAGER, "force": force}, {"Content-Type": "application/apply-patch+yaml"}
        return dict(self.api.request("PATCH", _path(id), json=news, params=options, headers=kind).json)

    def delete(self, id: str, olds: Props) -> None:
        self.api.request("DELETE", _path(id), params={"propagationPolicy": "Foreground"}, accept=(404,))
        while self._get(id):
            time.sleep(0.2)

    def _get(self, id: str) -> Values | None:
        reply = self.api.request("GET", _path(id), accept=(404,))
        return None if reply.status == 404 else reply.json


def _path(id: str) -> str:
    return "/api/v1/namespaces/" + "/secrets/".join(map(segment, id.split("/")))


def _pruned(live: Any, wanted: Any) -> Any:
    """What the server has of the fields that were applied."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: _pruned(live[key], value) for key, value in wanted.items() if key in live}
    return live


def resources(config: Values) -> dict[str, Resource]:
    return dict.fromkeys(("kubernetes:core/v1:Namespace", "kubernetes:core/v1:Secret"), Kind(config))


if __name__ == "__main__":
    serve(resources, sdk="pulumi_kubernetes", replaces=("clusterIdentifier",))
