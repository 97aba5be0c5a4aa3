"""What a manifest owes to its team: the address, and a namespace where another team uses the same name."""

from zonemesh.manifests.api import Application
from zonemesh.manifests.base import Manifest
from zonemesh.manifests.organization import Team
from zonemesh.manifests.parties import application_of
from zonemesh.manifests.rover import slug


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
    first: dict[tuple[str, str], str] = {}
    claims = (((one.kind, one.name), team) for one in objects if (team := one.team))
    shared = {key for key, team in claims if first.setdefault(key, team) != team}

    def placed(one: Manifest) -> Manifest:
        application = application_of(one)
        keys = (one.kind, one.name), ("Application", application.name if application else "")
        if not one.team or one.metadata.namespace or shared.isdisjoint(keys):
            return one
        return one.model_copy(update={"metadata": one.metadata.model_copy(update={"namespace": slug(one.team)})})

    return [placed(one) for one in objects] if shared else objects
