"""The end of `make demo`: a look at a deployed sandbox, through one of its callback subscriptions."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from zonemesh import manifests as m
from zonemesh.cli.commands.trace import show
from zonemesh.deploy.secrets import Stores
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.review.evaluate import decode
from zonemesh.review.trace import Leg, Tracer
from zonemesh.sandbox import SANDBOX, rehearsal
from zonemesh.servers.http import Server, Token


def tour(folder: Path) -> None:
    if not (home := os.environ.get(SANDBOX)):
        raise Failure('the tour needs a sandbox: run `zonemesh sandbox up DIR`, then eval "$(zonemesh sandbox env)"')
    workspace = rehearsal.workspace(Path(home), folder)
    estate = workspace.estate()
    print("\nZones")
    for zone in estate.topology.zones.values():
        links = zone.api.links
        print(f"  {zone.name}\n    gateway     {links.gateway_url}\n    issuer      {links.gateway_issuer}")
        print(f"    LMS issuer  {links.gateway_lms_issuer}\n    token URL   {links.token_url}")

    subscription, (publish, callback) = _farthest_callback(estate)
    publisher = publish.journey.hops[0].verdict.claims
    zone_name = estate.topology.gateways[publish.journey.hops[0].gateway].zone
    client = next(c for c in estate.topology.clients if (c.zone, c.client_id) == (zone_name, publisher["azp"]))
    secret = Stores(workspace, estate).value(client.secret)
    token = Token.of_client(f"Keycloak of zone {client.zone}", client.token_url, client.client_id, secret).get()
    print(f"\nA real token of {client.client_id}, from the Keycloak of {client.zone}")
    for name in ("iss", "azp", "clientId", "originZone", "originStargate"):
        print(f"  {name:14}  {decode(token)[1].get(name)}")

    print("\nThat token at its zone's gateway (a stand-in for Kong, which judges calls and forwards none)")
    admitted = publish.journey.hops[0].call.url
    refused = admitted.replace("/horizon/events/v1", f"/horizon-{client.zone}/callback/v1")
    for url, expected in (refused, 403), (admitted, 200):
        headers = {"Authorization": f"Bearer {token}"}
        reply = Server("the gateway", url).request("POST", headers=headers, accept=(expected,))
        outcome = (
            f"admitted by route {reply.json['route']}" if reply.status == 200 else f"refused: {reply.json['message']}"
        )
        print(f"  POST {url}\n    {reply.status} {outcome}")

    print(
        f"\nAn event from {client.zone} to {subscription.spec.zone.name}, traced from the Kong entities\n", flush=True
    )
    show([publish, callback], folder)

    command = shutil.which("zonemesh", path=str(Path(sys.executable).parent))
    command, place = shlex.quote(os.path.relpath(command or "zonemesh")), shlex.quote(str(folder))
    print(f"""
Try it
  eval "$({command} sandbox env)"
  SECRET=$(zonemesh secrets show {place} {shlex.quote(client.secret.path)})
  TOKEN=$(curl -s -u "{client.client_id}:$SECRET" -d grant_type=client_credentials {client.token_url} | cut -d'"' -f4)
  curl -X POST -H "Authorization: Bearer $TOKEN" {admitted}
  curl -X POST -H "Authorization: Bearer $TOKEN" {refused}

Then
  zonemesh status {place}
  zonemesh verify {place}
  zonemesh trace {place} {subscription.name}
  Edit a file in {place}, and run: zonemesh plan {place} && zonemesh up {place}

Stop it
  {command} sandbox down""")


def _farthest_callback(estate: Estate) -> tuple[m.EventSubscription, list[Leg]]:
    """The running callback subscription whose events touch the most gateways."""
    tracer = Tracer(estate)
    running = [s.origin for s in estate.topology.subscriptions if "callback" in s.payload["spec"]["subscription"]]
    if not running:
        raise Failure("the tour follows a callback subscription, and these manifests have none that runs")
    traced = [(one, list(tracer.of(one))) for one in running]
    return max(traced, key=lambda pair: len({hop.gateway for leg in pair[1] for hop in leg.journey.hops}))


if __name__ == "__main__":
    try:
        tour(Path(sys.argv[1]))
    except Failure as failure:
        sys.exit(str(failure))
