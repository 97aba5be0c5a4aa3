"""`stacks/dev` under plain `pulumi`: what it prints, and how it waits for Kong."""

import re

from tests.example import ZONES
from tests.servers.engine import open_routes, watch

LAG = 2
NEWCOMER = """
    apiVersion: tcp.ei.telekom.de/v1
    kind: Rover
    metadata: {name: returns}
    spec:
      zone: dataplane1
      exposures:
        - {basePath: /shop/returns/v1, upstream: "https://returns.shop.example.com"}
      subscriptions:
        - basePath: /depot/stock/v3
"""


def diff_of(rig):
    """The lines between Pulumi's heading and its summary."""
    text = rig.pulumi("preview", "--diff").output
    assert not re.search(r"[A-Za-z0-9+]{32}|\[secret\]", text), "no base64, hash or secret"
    return text.partition("\nResources:")[0].splitlines()[3:]


def test_the_example_deploys_closed_and_reads_well(rig):
    rig.copy("stacks/dev")
    rig.addresses.settle = True
    kongs = [rig.kong(f"{zone}-standard") for zone in ZONES]
    histories = [watch(kong) for kong in kongs]
    for kong in kongs:
        kong.timers["db_update_frequency"] = LAG
    rig.pulumi("up", "--yes", "--skip-preview")
    idle = re.sub(r"@ .*\n", "", rig.pulumi("up", "--yes", "--diff").output)  # without "@ updating..."
    assert len(idle.splitlines()) <= 60 and "update" not in idle.partition("Resources:")[2]

    rig.edit(
        "teams/shop/storefront.yaml",
        "name: storefront--stock",
        "name: storefront--stock\n      security: {scopes: [read]}",
    )
    scope = diff_of(rig)
    assert len(scope) <= 15 and '+ oauth.shop--storefront.scopes: "read"' in "".join(scope)
    rig.copy("stacks/dev")
    rig.write("teams/shop/returns.yaml", NEWCOMER)
    application = diff_of(rig)
    assert len(application) <= 80
    assert re.search(r'route depot-stock-v3 *: {\s+\+ consumer shop--returns *: "may call"', "".join(application))

    rig.autostart = False
    servers = [*kongs, rig.horizon("dataplane1"), *map(rig.keycloak, ZONES)]
    for server in servers:
        server.stop()
    blind = rig.pulumi("preview", "--diff").output
    assert "+ client dev/shop--returns" in blind and "stripPath" not in blind
    assert all(f"could not be read: cannot reach Keycloak of zone {zone}" in blind for zone in ZONES)
    for server in servers:
        server.start()
    rig.pulumi("destroy", "--yes", "--skip-preview")
    for history in histories:
        protected = set().union(*(closed for _, _, closed in history))
        assert protected and not open_routes(history, protected, LAG)
