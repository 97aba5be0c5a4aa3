"""The resource that keeps a stack's secrets in the encrypted state, before anything uses them."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from zonemesh.desired.names import UNKNOWN
from zonemesh.desired.order import Record, nothing_stored
from zonemesh.errors import Failure
from zonemesh.providers.resource import Changes, Props, Resource, Values, changes
from zonemesh.servers.keycloak import Admin
from zonemesh.servers.reconcile import is_adopting
from zonemesh.servers.secrets import generate, on_server, renewed
from zonemesh.servers.sessions import Sessions


@dataclass
class SecretsResource(Resource):
    """No server's failure makes it fail, since all else depends on it.

    Inputs: `given`, by path the values that the user chose; `holds`, for a reviewer; `__plan`, with each secret's
    `generated`, `missing`, `labels`, `policies` and `clients`; `__keycloaks`, by zone; and `__inherited`, records to
    start from. Outputs: `records`, and their `made` and `terms` once more, unencrypted, as `__dates`.
    """

    sessions: Sessions
    secret = ("records",)

    def diff(self, olds: Props, inputs: Props, news: Props) -> Changes:
        records = self.preview(olds, news)["records"]
        for path, record in json.loads(records).items():
            if (news.get("given") or {}).get(path, record["value"]) != record["value"]:
                news.warn(f"{path} keeps its value, since its source holds one that was revoked: change it there")
        return changes(inputs, news) or ({(): "UPDATE"} if records != olds["records"] else {})

    def preview(self, olds: Props | None, news: Props) -> Values:
        return self._outputs(olds, news, lambda: UNKNOWN, look=False)

    def create(self, news: Props) -> tuple[str, Values]:
        return "secrets", self._outputs(None, news, generate, look=True)

    def update(self, id: str, olds: Props, news: Props) -> Values:
        return self._outputs(olds, news, generate, look=True)

    def _outputs(self, olds: Values | None, news: Values, fresh: Callable[[], str], *, look: bool) -> Values:
        plan, given = json.loads(news["__plan"]), news.get("given") or {}
        known: dict[str, Record] = json.loads(news.get("__inherited") or "{}")
        known |= json.loads(olds["records"]) if olds else {}
        values = {path: record["value"] for path, record in known.items()} | given
        if empty := [path for path, one in plan.items() if not (path in values or one["generated"] or one["missing"])]:
            raise Failure("\n".join(map(nothing_stored, empty)))

        def admin_of(zone: str) -> Admin:
            access = news["__keycloaks"][zone]
            return self.sessions.keycloak(access, values[access["secret"]])

        def record(path: str) -> Record | None:
            one, old = plan[path], known.get(path)
            if one["missing"]:
                return old
            if old is None and look:
                try:
                    old = on_server(one, admin_of, adopting=is_adopting())
                except Failure:  # The client's own resource reports it.
                    if path not in given:
                        return None
            return renewed(old, given.get(path), one["labels"], one["policies"], fresh())

        with ThreadPoolExecutor(8) as pool:
            records = {path: one for path, one in zip(plan, pool.map(record, plan), strict=True) if one}
        dates = {path: {"made": one["made"], "terms": one["terms"]} for path, one in records.items()}
        return {"records": json.dumps(records, sort_keys=True), "__dates": json.dumps(dates, sort_keys=True)}
