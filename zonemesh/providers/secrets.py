"""The resource that keeps a stack's secrets in the encrypted state, before anything uses them."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from zonemesh.desired.names import UNKNOWN
from zonemesh.desired.order import Record, nothing_stored
from zonemesh.errors import Failure
from zonemesh.providers.resource import Changes, Props, Resource, Values, changes
from zonemesh.servers.identity import is_ours
from zonemesh.servers.reconcile import is_adopting
from zonemesh.servers.secrets import generate, record_of, renewed
from zonemesh.servers.sessions import Sessions


@dataclass
class Secrets(Resource):
    """No server's failure makes it fail, since all else depends on it.

    Inputs: `given`, by path the values that the user chose; `holds`, for a reviewer; `__plan`, with each secret's
    `generated`, `missing`, `labels`, `policies` and `clients`; `__keycloaks`, by zone; and `__inherited`, records to
    start from. Outputs: `records`, and their `made` and `terms` once more, unencrypted, as `__dates`.
    """

    sessions: Sessions
    secret = ("records",)

    def diff(self, olds: Props, inputs: Props, news: Props) -> Changes:
        found = changes(inputs, news)
        return found or ({(): "UPDATE"} if self.preview(olds, news)["records"] != olds["records"] else {})

    def preview(self, olds: Props | None, news: Props) -> Values:
        return self._outputs(olds, news, lambda: UNKNOWN, look=False)

    def create(self, news: Props) -> tuple[str, Values]:
        return "secrets", self._outputs(None, news, generate, look=True)

    def update(self, id: str, olds: Props, news: Props) -> Values:
        return self._outputs(olds, news, generate, look=True)

    def _outputs(self, olds: Values | None, news: Values, fresh: Callable[[], str], *, look: bool) -> Values:
        plan, given = json.loads(news["__plan"]), news.get("given") or {}
        known: dict[str, Record] = json.loads(news.get("__inherited") or "{}") | json.loads(
            olds["records"] if olds else "{}"
        )
        values = {path: record["value"] for path, record in known.items()} | given
        if empty := [path for path, one in plan.items() if not (path in values or one["generated"] or one["missing"])]:
            raise Failure("\n".join(map(nothing_stored, empty)))

        def record(path: str) -> Record | None:
            one, old = plan[path], known.get(path)
            if one["missing"]:
                return old
            if old is None and look:
                try:
                    old = self._on_server(one, news["__keycloaks"], values)
                except Failure:  # The client's own resource reports it.
                    if path not in given:
                        return None
            return renewed(old, given.get(path), one["labels"], one["policies"], fresh())

        with ThreadPoolExecutor(8) as pool:
            records = {path: one for path, one in zip(plan, pool.map(record, plan), strict=True) if one}
        dates = {path: {"made": one["made"], "terms": one["terms"]} for path, one in records.items()}
        return {"records": json.dumps(records, sort_keys=True), "__dates": json.dumps(dates, sort_keys=True)}

    def _on_server(self, plan: Values, keycloaks: Values, values: Values) -> Record | None:
        """The secret of a client that exists already: a retained one, an adopted one, or one of a lost state."""
        found: Any = None
        for zone, realm, client_id in plan["clients"]:
            admin = self.sessions.keycloak(keycloaks[zone], values[keycloaks[zone]["secret"]])
            if (live := admin.clients(realm).get(client_id)) and not (is_ours(admin, realm, live) or is_adopting()):
                raise Failure(f"client {client_id} would keep its secret if it were adopted")
            if live and live.get("secret"):
                record = record_of(live, zone, plan["labels"])
                found = found or record
                if found["value"] == record["value"]:
                    found["terms"] |= record["terms"]
        return found or None
