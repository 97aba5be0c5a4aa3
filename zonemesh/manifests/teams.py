"""What a manifest owes to its team: the address, and a namespace where another team uses the same name."""

from collections import defaultdict

from zonemesh.manifests.api import ApiExposure, ApiSubscription, Application
from zonemesh.manifests.base import Manifest, ObjectRef
from zonemesh.manifests.event import EventExposure, EventSubscription
from zonemesh.manifests.organization import Team
from zonemesh.manifests.rover import slug


def application_of(one: Manifest) -> ObjectRef | None:
    """The one for which an exposure or a subscription speaks."""
    match one:
        case ApiExposure():
            return one.provider
        case ApiSubscription():
            return one.spec.requestor.application
        case EventExposure():
            return one.spec.provider
        case EventSubscription():
            return one.spec.requestor
    return None


def with_addresses(objects: list[Manifest]) -> list[Manifest]:
    addresses = {one.name: one.spec.email for one in objects if type(one) is Team and one.team in (None, one.name)}
    return [
        one.with_spec(team_email=addresses[one.spec.team])
        if type(one) is Application and not one.spec.team_email and one.spec.team in addresses
        else one
        for one in objects
    ]


def told_apart(objects: list[Manifest]) -> list[Manifest]:
    """Where teams share a name, each one's object, and what refers to it, gets the team as its namespace."""
    users: dict[tuple[str, str], set[str]] = defaultdict(set)
    for one in objects:
        if team := one.team:
            users[one.kind, one.name].add(team)
    shared = {key for key, teams in users.items() if len(teams) > 1}

    def placed(one: Manifest) -> Manifest:
        application = application_of(one)
        keys = (one.kind, one.name), ("Application", application.name if application else "")
        if not one.team or one.metadata.namespace or shared.isdisjoint(keys):
            return one
        return one.model_copy(update={"metadata": one.metadata.model_copy(update={"namespace": slug(one.team)})})

    return [placed(one) for one in objects] if shared else objects
