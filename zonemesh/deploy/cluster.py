"""Reads from a zone's Kubernetes cluster. All writes are Pulumi's."""

import os
from functools import cache
from importlib.util import find_spec
from typing import Any

import yaml
from urllib3.exceptions import HTTPError
lazy from kubernetes import client, config

from zonemesh.errors import Failure


@cache
def read(context: str, name: str) -> Any:
    """A namespace, or a Secret as `<namespace>/<name>`. None where it does not exist."""
    if not find_spec("kubernetes"):
        raise Failure("a zone with a cluster needs zonemesh's extra `kubernetes`: install zonemesh[kubernetes]")
    namespace, _, secret = name.partition("/")
    place = f"{'Secret' if secret else 'namespace'} {name} in Kubernetes context {context}"
    try:
        api = _api(context, os.environ.get("KUBECONFIG"))
        if secret:
            return api.read_namespaced_secret(secret, namespace, _request_timeout=15)
        return api.read_namespace(namespace, _request_timeout=15)
    except client.ApiException as error:
        if error.status == 404:
            return None
        raise Failure(f"cannot read {place}: {error.status} {error.reason}") from None
    except config.ConfigException, yaml.YAMLError:  # Their text can quote the kubeconfig.
        raise Failure(f"cannot read {place}: the kubeconfig has no such context, or cannot be used") from None
    except HTTPError:
        raise Failure(f"cannot read {place}: no trusted server answers there") from None


@cache
def _api(context: str, files: str | None) -> Any:
    settings = client.Configuration()
    config.load_kube_config(files, context, settings, persist_config=False)  # type: ignore[no-untyped-call]
    settings.retries = 0
    return client.CoreV1Api(client.ApiClient(settings))
