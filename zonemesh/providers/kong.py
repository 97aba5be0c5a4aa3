"""Our plugin for the resources of `pulumi_kong`."""

import sys
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from zonemesh.errors import Failure
from zonemesh.providers import kong_mapping as mapping
from zonemesh.providers.kong_access import Access
from zonemesh.providers.kong_admin import Kong, Live, key_of
from zonemesh.providers.ownership import is_adopting, new_owner
from zonemesh.providers.resource import Props, Resource, Values

_IDS = uuid.UUID("7a6f6e65-6d65-5368-8000-6b6f6e670000")


@dataclass
class Entities(Resource):
    """Besides its inputs, a resource's outputs hold its `owner` token and the `kong` that it was written to."""

    kind: str
    kong: Kong
    wanted: dict[str, tuple[Props, str | None]]
    """By Kong's ID, the inputs and the owner of all that this run's program has asked for. Shared by all kinds."""

    def __post_init__(self) -> None:
        self.replaces = {"acls": ["consumerId"], "targets": ["upstreamId"]}.get(self.kind, [])

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        self.wanted[mapping.uuid_in(olds.get("id", ""))] = news, olds.get("owner")
        # Another address may be another Kong, so everything is written there.
        moved = ["kong"] if olds.get("kong") != self.kong.access.url else []
        return [*super().diff(olds, inputs, news), *moved]

    def create(self, news: Props) -> tuple[str, Values]:
        holdings, key = self.kong.holdings(), key_of(self.kind, mapping.body_of(self.kind, news))
        id = str(uuid.uuid5(_IDS, repr(key)))
        if live := holdings.by_key.get(key) or holdings.by_id.get(id):
            live.claim.yield_to(self.kong.access.mark, self._title(live))
            if self.kind == "routes" and is_adopting():
                self._relieve(live, news["serviceId"])
        outputs = self._write(live.id if live else id, news, new_owner())
        return outputs["id"], outputs

    def update(self, id: str, olds: Props, news: Props) -> Values:
        holdings, id = self.kong.holdings(), mapping.uuid_in(id)
        live = holdings.by_key.get(key_of(self.kind, mapping.body_of(self.kind, news))) or holdings.by_id.get(id)
        if live and (live.claim.mark or live.id != id):  # Under our ID and without any mark, it has lost its tags.
            live.claim.yield_to(self.kong.access.mark, self._title(live))
        if live and live.id != id:
            raise Failure(f"{self._title(live)} has another ID than the state holds; run `pulumi refresh` first")
        return self._write(id, news, olds.get("owner") or new_owner())

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        live = self.kong.holdings().by_id.get(mapping.uuid_in(id))
        if not live or live.claim.owner not in (None, olds.get("owner")):
            return None  # With another owner's token, this entry could delete what a newer one has taken over.
        changes = mapping.differences(self.kind, mapping.body_of(self.kind, inputs), live.body)
        if not changes and live.claim.mark and live.claim.owner == olds.get("owner"):
            return olds, inputs
        found = Props(mapping.properties_of(self.kind, live.body))
        if not live.claim.mark or not live.claim.owner:
            found["unmanaged"] = {**found.get("unmanaged", {}), "claim": None}
        if self.kind == "plugins" and not any(change.path.startswith("config") for change in changes):
            found["configJson"] = inputs.get("configJson")
        elif self.kind == "plugins" and live.body["name"] not in mapping.CREDENTIAL_FREE:
            found.secret.add("configJson")
        return Props({**found, **{key: olds.get(key) for key in ("id", "owner", "kong")}}, found.secret), found

    def delete(self, id: str, olds: Props) -> None:
        holdings = self.kong.holdings("deleting")  # Another provider of this run may have taken entities over.
        live = holdings.by_id.get(mapping.uuid_in(id))
        if not live or not live.claim.mark or live.claim.owner != olds.get("owner"):
            return
        if (heir := self.wanted.get(live.id)) and heir[1] != live.claim.owner:
            self._write(live.id, *heir)  # A move that failed halfway was taken back, so the older entry owns it again.
        elif mapping.is_guard(self.kind, live.body) and (strays := self._strays(live.body["service"])):
            print(f"{self._title(live)} stays, since route {holdings.name(strays[0])} needs it", file=sys.stderr)
        else:
            if self.kind == "services":
                self._clear(live)
            self.kong.delete(live)

    def _write(self, id: str, news: Props, owner: str | None) -> Values:
        body = mapping.body_of(self.kind, {key: value for key, value in news.items() if key != "unmanaged"})
        live = self.kong.put(self.kind, id, body, owner, secret=bool(news.secret))
        self.wanted[id] = news, owner
        return {**news, "id": mapping.id_for(self.kind, live.body), "owner": owner, "kong": self.kong.access.url}

    def _strays(self, service: str) -> list[Live]:
        """Routes to a service that the program knows nothing of: made by hand, or by a run that was killed."""
        return [route for route in self.kong.holdings().children(service, "routes") if route.id not in self.wanted]

    def _clear(self, service: Live) -> None:
        for route in self._strays(service.id):
            if route.claim.mark != self.kong.access.mark:
                fix = "remove it, for instance with `zonemesh drift DIR --fix --prune`"
                raise Failure(f"{self._title(route)} is not ours and leads to a service that is to go; {fix}")
            self.kong.delete(route)

    def _relieve(self, route: Live, service: str) -> None:
        """A plugin on a route outranks its like on the service. It goes once ours has settled there."""
        holdings = self.kong.holdings()
        for theirs in holdings.children(route.id, "plugins"):
            ours = holdings.by_key.get(key_of("plugins", {**theirs.body, "route": None, "service": service}))
            if ours and ours.claim.mark == self.kong.access.mark and route.body.get("service") == service:
                self.kong.settle(service)
                self.kong.delete(theirs)

    def _title(self, live: Live) -> str:
        return f"{live.kind[:-1]} {self.kong.holdings().name(live)} in {self.kong.server}"


def configure(inputs: Values) -> Mapping[str, Entities]:
    access = Access.of(inputs)
    kong, wanted = Kong(access, access.server(inputs)), dict[str, tuple[Props, str | None]]()
    return {token: Entities(kind, kong, wanted) for kind, token in mapping.TYPES.items()}


if __name__ == "__main__":
    from importlib.metadata import version

    from zonemesh.providers.base import serve

    serve(configure, version=version("pulumi-kong"))
