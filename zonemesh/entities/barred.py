"""Guard routes that refuse one client on a provider's gateway, while another zone's gateway may still admit it.

Every call from another zone arrives as the consumer `gateway`, so no access list tells its callers apart. But Jumper
copies the caller's `clientId` into the mesh token, and Kong's router can look for that in the token's text.
"""

import base64
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import product

from zonemesh.entities import plugins
from zonemesh.entities.draft import RouteDraft, route_body, service
from zonemesh.entities.values import GUARD, Entity
from zonemesh.topology import ResolvedGateway
from zonemesh.topology.addresses import JUMPER

BARRED = f"{GUARD}-barred"


def bars(environment: str, gateway: ResolvedGateway, drafts: Iterable[RouteDraft]) -> Iterator[Entity]:
    tags, origin = [f"env--{environment}", f"route--{BARRED}"], gateway.origin
    barred = [(draft, client) for draft in drafts for client in draft.route.barred]
    if barred:
        yield service(BARRED, (*JUMPER[:3], "/barred"), tags, origin)  # where Jumper serves nothing
        refusal = plugins.request_termination(403) | {"message": "You cannot consume this service"}
        yield plugins.plugin(environment, "request-termination", refusal, origin, service=BARRED)
    for draft, client in barred:
        name = f"{BARRED}-{sha256(f'{draft.route.name} {client}'.encode()).hexdigest()[:16]}"
        body = route_body(name, draft.body["hosts"], draft.body["paths"], tags)
        condition = {"authorization": ["~*" + "|".join(_spellings(client))]}
        yield Entity("routes", name, body | {"service": BARRED, "headers": condition}, origin)


def _spellings(client: str) -> Iterator[str]:
    """How the claim reads inside base64, which depends on its offset. Kong compares headers in lower case."""
    for offset, end in product(range(3), ",}"):  # without an end, the closing quote would be cut short
        text = f'"clientId":"{client}"{end}'
        encoded = base64.urlsafe_b64encode(bytes(offset) + text.encode()).decode()
        yield encoded[-(-8 * offset // 6) : 8 * (offset + len(text)) // 6].lower()
