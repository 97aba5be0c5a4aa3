"""Rotates the key with which a zone's realm signs, while calls go on. Running it again finishes an interrupted one."""

from collections.abc import Iterator
from time import sleep

from zonemesh.deploy.runs import deploy
from zonemesh.deploy.secrets import Stores
from zonemesh.deploy.secrets_rotation import current
from zonemesh.desired.items import keycloak_access
from zonemesh.errors import Failure
from zonemesh.servers import signing
from zonemesh.servers.keycloak import Admin, Body
from zonemesh.stock_kong import ALGORITHMS

_SETTLING = 11
"""The seconds in which every node of a Kong with its default timers learns of a credential."""


def rotate(stores: Stores, zone_name: str) -> Iterator[str]:
    """Tells each step before it takes it."""
    estate, name = stores.estate, stores.estate.manifests.environment.realm_name
    zone, settle_time = estate.topology.zones[zone_name], estate.manifests.settings.settle_time
    admin = Admin(keycloak_access(estate, zone), current(stores, zone.keycloak.password))

    def realm() -> Body:
        if not (live := admin.realm(name)):
            raise Failure(f"{admin.server} has no realm {name}: deploy first")
        return live

    def note(attributes: Body) -> None:
        live = realm()
        admin.send("PUT", name, body={**live, "attributes": {**live["attributes"], **attributes}})

    if (old := realm()["attributes"].get(signing.RETIRING)) not in ALGORITHMS:
        yield "Making sure that every Kong has the next key"
        deploy(stores.workspace)
        sleep(settle_time.seconds if settle_time else _SETTLING)
        old = signing.algorithm_of(realm())
        note({signing.RETIRING: old, signing.SIGNS_WITH: next(one for one in ALGORITHMS if one != old)})
    yield "Letting the clients sign with it"
    deploy(stores.workspace)
    own = (one["attributes"].get("access.token.lifespan") or "" for one in admin.clients(name).values())
    lifetime = max([realm()["accessTokenLifespan"], *(int(text) for text in own if text.isdecimal())])
    yield f"Waiting {lifetime} s for the last tokens of the old key to expire"
    sleep(lifetime)
    yield "Replacing the old key, in Keycloak and in every Kong"
    signing.renew(admin, name, old)
    deploy(stores.workspace)
    note({signing.RETIRING: ""})
