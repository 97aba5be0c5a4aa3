"""The `zonemesh` plugin: a stack's secrets, and one reconciled resource for each component and server."""

from collections.abc import Mapping

from zonemesh.desired.names import CONNECTION, OLD_SECRET, RECONCILED, SECRETS
from zonemesh.providers.base import serve
from zonemesh.providers.resource import Props, Resource
lazy from zonemesh.providers.reconciled import ConnectionResource, ReconciledResource, Run
lazy from zonemesh.providers.secrets import SecretsResource

_OLD = (OLD_SECRET, "zonemesh:index:Keycloak", "zonemesh:index:RealmSettings")
"""A state of release 0.1.0 holds these. Deleting one changes no server."""


def configure(_: Props) -> Mapping[str, Resource]:
    run = Run()
    ours = {SECRETS: SecretsResource(run.sessions), CONNECTION: ConnectionResource(run)}
    return dict.fromkeys(_OLD, Resource()) | ours | {token: ReconciledResource(run, token) for token in RECONCILED}


if __name__ == "__main__":
    serve(configure, previews=True)
