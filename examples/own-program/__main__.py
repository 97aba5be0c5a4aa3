"""Deploys zone `north` onto servers that another stack installs.

That stack exports `keycloakUrl`, `keycloakPassword` and `kongAdminUrl`. From this folder:

    pulumi stack init dev
    pulumi config set servers organization/servers/dev
    pulumi up
"""

import pulumi

from zonemesh.components import KeycloakAccess, KongAccess, Mesh, Workloads, WorkloadsArgs, Zone, ZoneArgs

servers = pulumi.StackReference(pulumi.Config().require("servers"))
keycloak = KeycloakAccess(servers.require_output("keycloakUrl"), servers.require_output("keycloakPassword"))
gateways = {"standard": KongAccess(servers.require_output("kongAdminUrl"))}

mesh = Mesh.load("stacks/dev")
north = Zone("north", ZoneArgs(mesh.zone("north"), keycloak, gateways))
teams = Workloads("north", WorkloadsArgs(mesh.workloads("north"), north))

pulumi.export("tokenUrl", north.links.token_url)
pulumi.export("tillSecret", teams.client_secrets["shop--till"])
