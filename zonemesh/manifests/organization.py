"""Team, Group and Values, and what a manifest gets from its team: an address, and where need be a namespace."""

from typing import Annotated

from pydantic import ConfigDict, Field

from zonemesh.manifests.api import Application
from zonemesh.manifests.base import Manifest, Metadata, Model
from zonemesh.manifests.own import GROUP
from zonemesh.manifests.parties import application_of
from zonemesh.manifests.rover import slug
from zonemesh.manifests.scalars import Email

ORGANIZATION = "organization.cp.ei.telekom.de/v1"


class GroupSpec(Model):
    model_config = ConfigDict(extra="ignore")


class Group(Manifest):
    """A department. Nothing is deployed for it, and its fields are not read."""

    api_version = ORGANIZATION
    spec: GroupSpec = GroupSpec.model_construct()


class TeamSpec(GroupSpec):
    email: Annotated[Email, Field(max_length=64)]
    """The `teamEmail` of its applications."""


class Team(Manifest):
    """A team's address. Its name is that of the team's folder. Its other fields, such as `members`, are not read."""

    api_version = ORGANIZATION
    spec: TeamSpec


class ValuesSpec(Model):
    values: dict[str, str]
    """What `${NAME}` stands for in the team's files. It wins over the Settings' value of that name."""


class Values(Manifest):
    """A team's own values. Those in an environment's folder win over those in a folder that it includes."""

    api_version = GROUP
    metadata: Metadata = Metadata.model_construct(name="values")
    spec: ValuesSpec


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
        return one.but(metadata=one.metadata.but(namespace=slug(one.team)))

    return [placed(one) for one in objects] if shared else objects
