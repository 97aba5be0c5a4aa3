"""What a provider tells its subscribers about an exposure."""

from datetime import date
from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema

from zonemesh.manifests.base import Model
from zonemesh.manifests.scalars import Text


def _day(text: str) -> str:
    try:
        return "true" if text.lower() == "true" else date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("must be a date such as 2030-01-31, or true while there is none") from None


Deprecated = Annotated[
    str, AfterValidator(_day), WithJsonSchema({"type": ["string", "boolean"], "title": "date, or true"})
]


class ApiDescription(Model):
    """What an OpenAPI document says about an API."""

    title: Text | None = None
    """Shown by `zonemesh status`."""
    version: Text | None = None
    """Shown by `zonemesh status`."""
    scopes: tuple[Text, ...] = ()
    """The only scopes that the exposure and its subscribers may name."""
