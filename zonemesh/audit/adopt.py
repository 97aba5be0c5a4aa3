"""What a deployment that may take things over would find in Keycloak, Kong and Horizon."""

from collections.abc import Iterator

from zonemesh.audit.findings import Finding
from zonemesh.deploy.environment import Stacks
from zonemesh.deploy.secrets import Store, Stores
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired.order import Order, Record, title_of
from zonemesh.desired.plans import Mesh
from zonemesh.desired.secrets import SecretsPlan
from zonemesh.desired.stacks import stacks_of
from zonemesh.servers.keycloak import Admin
from zonemesh.servers.reconcile import Reconciler
from zonemesh.servers.routes import Routes
from zonemesh.servers.secrets import on_server, renewed
from zonemesh.servers.sessions import Sessions

_UNSEEN = "cannot be read until its client exists; whatever it holds under our names is taken over"


def adoptable(workspace: Workspace) -> list[Finding]:
    estate, sessions, found = Stacks(workspace).estate, Sessions(), set[Finding]()
    mesh, stores = Mesh(estate), Stores(workspace, estate)
    for stack in stacks_of(estate):
        records, absent = _records(mesh.secrets(stack.places), stores.of(stack), sessions)
        for order in map(Order.with_singles, mesh.orders(stack.places)):
            if order.server["secret"] in absent:
                found.add(Finding(title_of(order.server), "server", order.server["url"], "adopt", (_UNSEEN,)))
            else:
                found.update(_findings(sessions.reconciler(order, records)))
    return sorted(found)


def _records(plan: SecretsPlan, store: Store, sessions: Sessions) -> tuple[dict[str, Record], set[str]]:
    """The secrets as the deployment would have them, and the paths of those whose clients do not exist."""
    given, entries = plan.supplied(store.sources, but=()), plan.entries(store.sources)
    values = {one.path: store.value(one) for one in plan.secrets if not one.generated} | given

    def admin_of(zone: str) -> Admin:
        return sessions.keycloak(plan.keycloaks[zone], values[plan.keycloaks[zone]["secret"]])

    records, absent = {}, set()
    for path, entry in entries.items():
        if not (live := on_server(entry, admin_of, adopting=True)) and entry["clients"]:
            absent.add(path)
        old = store.records.get(path) or live
        records[path] = renewed(old, values.get(path), entry["labels"], entry["policies"], "a new one")
    return records, absent


def _findings(reconciler: Reconciler) -> Iterator[Finding]:
    for step in reconciler.steps():
        if step.foreign:
            details = step.details
            if step.kind == "client":
                replaced = any("secret" in detail.split(", ") for detail in details)
                details += ("REPLACES its secret" if replaced else "keeps its secret",)
            yield Finding(reconciler.title, step.kind, step.name, "adopt", details)
    for stray in reconciler.strays():
        change = "replace" if stray.change == "outranking" else "keep"
        yield Finding(reconciler.title, stray.kind, stray.name, change, stray.details)
    if isinstance(reconciler, Routes) and reconciler.order.beside is not None:
        holdings, order = reconciler.kong.holdings(), reconciler.order
        for live in holdings.by_id.values():
            theirs = f"env--{order.server['environment']}" in live.body["tags"] and not live.mark
            item = f"{live.kind[:-1]} {holdings.name(live)}"
            if theirs and live.kind in ("routes", "consumers") and item not in (*order.items, *order.elsewhere):
                yield Finding(reconciler.title, live.kind[:-1], holdings.name(live), "keep", ("not in the manifests",))
