"""`zonemesh helm-values`."""

from typing import Annotated, Literal

import typer
lazy import yaml

from zonemesh.cli.commands import Folder
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
lazy from zonemesh import estate as estates
lazy from zonemesh.deploy.secrets import Stores
lazy from zonemesh.manifests import suggest
lazy from zonemesh.review import charts


def helm_values(
    folder: Folder,
    name: Annotated[str, typer.Argument(metavar="ZONE", help="The zone whose server is to be installed.")],
    chart: Annotated[Literal["kong", "keycloak", "horizon"], typer.Option(help="Which of Telekom's charts.")],
    gateway: Annotated[
        str | None, typer.Option(help="Which of the zone's Kongs. Left out, that of its default API preset.")
    ] = None,
    show_secrets: Annotated[bool, typer.Option("--show-secrets", help="Fill in the secrets.")] = False,
) -> None:
    """Print the values that make one of Telekom's Helm charts agree with a zone.

    Example: zonemesh helm-values stacks/dev dataplane1 --chart kong
    """
    estate = estates.read(folder)
    if not (zone := estate.topology.zones.get(name)):
        raise Failure(f"there is no zone {name!r}; {suggest(name, estate.topology.zones)}")
    gateways = [one.name for one in zone.origin.spec.gateways]
    if gateway and chart != "kong":
        raise Failure("--gateway has an effect only with --chart kong")
    if gateway and gateway not in gateways:
        raise Failure(f"zone {name} has no gateway {gateway!r}; {suggest(gateway, gateways)}")
    reveal: charts.Reveal = Stores(workspace_of(folder), estate).value if show_secrets else lambda _: None
    match chart:
        case "kong":
            values = charts.kong(estate, zone, gateway or zone.api.spec.gateway_ref)
        case "keycloak":
            values = charts.keycloak(zone, reveal)
        case "horizon":
            values = charts.horizon(estate, zone, reveal)
    print(yaml.safe_dump(values, sort_keys=False, width=120), end="")
