"""Our plugin for the resources of `pulumi_kong`. Each is an order of one entity, which names its parents by name.

Deleting one changes nothing in Kong. Its component's reconciled resource removes what is no longer wanted, in an order
that opens no route.
"""

import json
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from zonemesh.desired.names import KONG_TYPES, ROUTES
from zonemesh.desired.order import OWNER_TAG, Access, Order, Record
from zonemesh.errors import Failure
from zonemesh.providers.base import serve
from zonemesh.providers.resource import Changes, Props, Resource, Values, changes
lazy from zonemesh.servers.reconcile import Step, is_adopting, told
lazy from zonemesh.servers.routes import Routes
lazy from zonemesh.servers.sessions import Sessions, login_in


@dataclass
class Single(Resource):
    kind: str
    config: Values
    sessions: Sessions

    def diff(self, olds: Props, inputs: Props, news: Props) -> Changes:
        if changed := changes(inputs, news):
            return changed
        try:
            routes = self._routes(news, olds)
            if steps := self._steps(routes):
                news.warn(told(routes.title, steps))
        except Failure:  # The component's reconciled resource says so, once.
            return {("unread",): "UPDATE"}
        return {(): "UPDATE"} if steps or olds.get("drift") else {}

    def create(self, news: Props) -> tuple[str, Values]:
        outputs = self.update("", Props(), news)
        return news.get("name") or news.get("username") or news["group"], outputs

    def update(self, id: str, olds: Props, news: Props) -> Values:
        routes = self._routes(news, olds)
        routes.apply(self._steps(routes), adopting=is_adopting())
        return {"url": routes.order.server["url"]}

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        # One of release 0.1.0, or one that `move` has just brought here, is read by the next update.
        if "url" not in olds or _owner_of(inputs)[1] not in self.config["servers"]:
            return olds, inputs
        steps = self._routes(inputs, olds).writes()
        return {"url": olds["url"], **({"drift": list(map(str, steps))} if steps else {})}, inputs

    def _steps(self, routes: Routes) -> list[Step]:
        steps = routes.writes()
        return steps + [one for one in routes.strays() if one.change == "outranking"] if is_adopting() else steps

    def _routes(self, props: Values, olds: Values) -> Routes:
        owner, gateway = _owner_of(props)
        access: Access = self.config["servers"][gateway] | {"settleTime": 0}  # None of these routes is protected.
        records = json.loads(self.config["secrets"])
        body = {re.sub("[A-Z]", r"_\g<0>", name).lower(): value for name, value in props.items()}
        body |= {parent: body.pop(f"{parent}_id") for parent in ("service", "consumer") if f"{parent}_id" in body}
        if "config_json" in body:
            body |= {"config": json.loads(body.pop("config_json")), "protocols": ["http"]}
        body["tags"] = [tag for tag in body["tags"] if not tag.startswith(OWNER_TAG)]
        noun = "consumer" if self.kind in ("consumers", "acls") else "route"
        item = f"{noun} {next(filter(None, map(body.get, ('consumer', 'service', 'username', 'name'))))}"
        order = Order(ROUTES, access, owner, {item: {self.kind: [body]}})
        deployed = [item] if olds.get("url") == access["url"] else []
        return Routes(self.sessions.kong(access, login_in(records, access)), order, records, deployed)


def _owner_of(props: Values) -> Any:
    """The component and the gateway."""
    (tag,) = (tag for tag in props["tags"] if tag.startswith(OWNER_TAG))
    return tag.removeprefix(OWNER_TAG).split("@")


@dataclass
class OldEntity(Resource):
    """An entity of release 0.1.0 under a provider that no later program has taken over: its stack is being destroyed,
    or its gateway removed. The first delete removes all that has not passed to a newer resource."""

    config: Values
    sessions: Sessions
    _lock = threading.Lock()

    def delete(self, id: str, olds: Props) -> None:
        if "kongWorkspace" not in self.config:
            raise Failure("the official Kong plugin wrote this: deploy once with the gateway, then remove it")
        settings, config = json.loads(self.config["kongWorkspace"]), self.config
        logins = {"kongApiKey": "apikey", "kongAdminToken": "kong-admin-token"}
        logins["kongAdminPassword"] = "client" if settings["token_url"] else "basic"
        key = next(key for key in logins if config.get(key))
        access: Any = {"kind": "Kong", "url": config["kongAdminUri"].partition("+")[2], "login": logins[key]}
        access |= {name: settings[name] or "" for name in ("environment", "zone", "gateway")}
        access |= dict.fromkeys(("user", "clientId"), config.get("kongAdminUsername"))
        access |= {"tokenUrl": settings["token_url"], "caBundle": settings["ca_bundle"], "secret": ""}
        kong = self.sessions.kong(access | {"settleTime": settings["settle"]}, config[key])
        with self._lock:
            routes = Routes(kong, Order(ROUTES, access, "workloads", {}, beside=()), dict[str, Record]())
            taken = {live.id for live in kong.holdings().by_id.values() if "@" in (live.owner or "")}
            routes.apply(routes.removals(taken))


def configure(config: Values) -> Mapping[str, Resource]:
    sessions = Sessions()
    if "servers" in config:
        return {token: Single(kind, config, sessions) for kind, token in KONG_TYPES.items()}
    return dict.fromkeys(KONG_TYPES.values(), Resource() if config.get("superseded") else OldEntity(config, sessions))


if __name__ == "__main__":
    serve(configure, sdk="pulumi_kong")
