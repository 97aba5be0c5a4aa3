"""Kong's entities and Horizon's subscriptions, registered as the state has them, whatever the manifests say."""

from collections.abc import Mapping

import pulumi

from zonemesh.operate.state import State, name_of, provider_of
from zonemesh.operate.tagged import held_in


def freeze(state: State, made: Mapping[tuple[str, str], pulumi.Resource]) -> None:
    """`made` has all else that this run registers, by type and name. Their providers must be among those."""
    stored = {resource["urn"]: resource for resource in state.resources}
    known = {urn: found for urn, old in stored.items() if (found := made.get((old["type"], name_of(old))))}

    def component(urn: str) -> pulumi.Resource:
        if urn not in known:
            old = stored[urn]
            opts = pulumi.ResourceOptions(parent=component(old["parent"]))
            known[urn] = pulumi.ComponentResource(old["type"], name_of(old), old.get("inputs"), opts)
        return known[urn]

    for old in held_in(state):
        provider = known[provider_of(old)]
        assert isinstance(provider, pulumi.ProviderResource)
        opts = pulumi.ResourceOptions(
            parent=component(old["parent"]),
            provider=provider,
            depends_on=[known[urn] for urn in old.get("dependencies", ()) if urn in known],
            ignore_changes=["*"],
        )
        known[old["urn"]] = pulumi.CustomResource(old["type"], name_of(old), {}, opts)
