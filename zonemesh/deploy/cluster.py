"""Reads from a zone's Kubernetes cluster. All writes are Pulumi's."""

import os
from dataclasses import replace
from functools import cache
from importlib.metadata import distributions
from typing import Any

import yaml
from urllib3.exceptions import HTTPError
lazy from kubernetes import client, config

from zonemesh.desired.cluster import MARK, ClusterPlan
from zonemesh.desired.names import ZONE
from zonemesh.desired.stack_plan import StackPlan
from zonemesh.desired.state import Resource
from zonemesh.errors import Failure


def surveyed(plan: ClusterPlan, work: StackPlan, faults: list[str]) -> ClusterPlan:
    """With what only the cluster can tell. One that cannot be read is a fault, and gets nothing new."""
    ending, recorded = f"{ZONE}$pulumi:providers:kubernetes::{plan.zone}", list[Resource]()
    for provider in work.state.of_type("pulumi:providers:kubernetes"):
        if provider["urn"].endswith(ending):
            recorded = [r for r in work.state.resources if r.get("provider") == f"{provider['urn']}::{provider['id']}"]
            before, identifier = provider["inputs"]["context"], provider["inputs"].get("clusterIdentifier")
            plan = replace(plan, identifier=identifier)
            try:
                if plan.context != before and not any(_is_in(plan.context, one) for one in recorded):
                    if not identifier:  # The plugin takes no notice of the first one.
                        raise Failure("deploy once with that after the upgrade from release 0.1.0")
                    plan, recorded = replace(plan, identifier=f"{identifier}, then {plan.context}"), []
            except Failure as failure:
                faults.append(f"zone {plan.zone} stays in Kubernetes context {before}: {failure}")
                plan = replace(plan, context=before)

    clients = (one for one in work.estate.topology.clients if one.zone == plan.zone and not one.public_key)
    foreign = set(plan.objects(clients)) - {one["id"] for one in recorded}
    try:
        for name in sorted(foreign):
            if not (found := read(plan.context, name)) or (found.metadata.annotations or {}).get(MARK) == plan.mark:
                foreign.remove(name)
            elif "/" in name:
                faults.append(f"Secret {name} in context {plan.context} was not made by zonemesh: delete or rename it")
    except Failure as failure:
        faults.append(str(failure))
    return replace(plan, foreign=foreign)


def _is_in(context: str, recorded: Resource) -> bool:
    found = read(context, recorded["id"])
    return bool(found and found.metadata.uid == recorded["outputs"]["metadata"]["uid"])


@cache
def read(context: str, name: str) -> Any:
    """A namespace, or a Secret as `<namespace>/<name>`. None where it does not exist."""
    if not any(distributions(name="kubernetes")):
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
