"""The kinds that only add to a team's other manifests: Team, Group and Values."""

from typing import Annotated

from pydantic import ConfigDict, Field

from zonemesh.manifests.base import Manifest, Metadata, Model
from zonemesh.manifests.own import GROUP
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
