"""How each declared object stands, and the addresses that its team needs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.topology import Status, Topology
from zonemesh.topology.addresses import join_url
from zonemesh.topology.notices import deprecations

_URLS = {
    "tokenUrl": "token",
    "publishUrl": "publish",
    "publishURL": "publish",
    "url": "sse",
    "voyagerUrl": "voyager",
    "gatewayUrl": "api",
}


@dataclass(frozen=True, slots=True)
class Choice:
    """Which objects to show. Each part that is set narrows it."""

    zone: str | None = None
    team: str | None = None
    application: str | None = None
    """A name or a client ID."""
    blocked: bool = False

    def check(self, topology: Topology) -> None:
        must_exist("zone", self.zone, topology.zones)
        must_exist("team", self.team, (team for status in topology.statuses if (team := _team(status))))
        must_exist("application", self.application, (name for s in topology.statuses for name in _names(s.application)))


def must_exist(what: str, wanted: str | None, known: Iterable[str]) -> None:
    """A misspelt filter must not read as "nothing is wrong"."""
    if wanted is not None and wanted not in (names := set(known)):
        hint = f"; {m.suggest(wanted, sorted(names))}" if names else ""
        raise Failure(f"there is no {what} {wanted!r}{hint}")


def rows(estate: Estate, choice: Choice, deployed: Mapping[int, str] | None = None) -> Iterator[dict[str, Any]]:
    """The platform's objects first. `deployed` is by `id` of a manifest."""
    topology, deprecated = estate.topology, {id(one): words for one, words in deprecations(estate.manifests)}
    voyager, order = _voyager_urls(topology), {kind: index for index, kind in enumerate(m.KINDS)}
    for status in sorted(topology.statuses, key=lambda status: order[status.origin.kind]):
        one, application = status.origin, status.application
        if (
            choice.zone in (None, status.zone)
            and choice.team in (None, _team(status))
            and choice.application in (None, *_names(application))
            and not (choice.blocked and status.ready)
        ):
            yield {
                "kind": one.kind,
                "name": one.name,
                "namespace": one.metadata.namespace,
                "zone": status.zone,
                "team": _team(status),
                "application": application.name if application else None,
                "clientId": application.client_id if application else None,
                "ready": status.ready,
                "reason": status.reason,
                "message": status.message,
                "remedy": status.remedy,
                "deprecated": deprecated.get(id(one)),
                **_described(one),
                "deployed": deployed.get(id(one)) if deployed else None,
                "urls": _urls(topology, status) | ({"voyager": voyager[id(one)]} if id(one) in voyager else {}),
            }


def _described(one: m.Manifest) -> dict[str, str | None]:
    described = one.spec.described if isinstance(one, m.ApiExposure) else None
    return {"title": described.title, "version": described.version} if described else {}


def _team(status: Status) -> str | None:
    return status.application.spec.team if status.application else status.origin.team


def _names(application: m.Application | None) -> tuple[str, ...]:
    return (application.name, application.client_id) if application else ()


def _urls(topology: Topology, status: Status) -> dict[str, str]:
    one, urls = status.origin, {}
    if isinstance(one, m.Zone):
        links = topology.zones[one.name].api.links
        urls = {"token": links.token_url, "gateway": links.gateway_url}
    elif isinstance(one, m.ApiExposure):
        urls = {"api": join_url(topology.zones[one.spec.zone.name].api.links.gateway_url, one.spec.api_base_path)}
    return urls | {name: status.fields[field] for field, name in _URLS.items() if field in status.fields}


def _voyager_urls(topology: Topology) -> dict[int, str]:
    """By `id` of an event subscription: the address in its own zone that leads to its event's backend."""
    configs = {status.zone: status for status in topology.statuses if isinstance(status.origin, m.EventConfig)}
    urls = {}
    for subscription in topology.subscriptions:
        config = configs[subscription.zone]
        assert isinstance(config.origin, m.EventConfig)
        own_backend = proxy.target_zone.name if (proxy := config.origin.spec.proxy) else config.zone
        url = config.fields.get("proxyVoyagerUrls", {}).get(subscription.backend)
        if url := config.fields.get("voyagerUrl") if subscription.backend == own_backend else url:
            urls[id(subscription.origin)] = url
    return urls
