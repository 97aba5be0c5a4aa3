"""How what we write to Kong and Horizon shows whose it is.

The mark names the environment and the zone. The owner is a random token of one create. Pulumi creates before it
deletes, so a resource that moves has two entries for a while, and only the one that holds the live token may delete.
"""

import os
import secrets
from dataclasses import dataclass

from zonemesh.errors import Failure

ADOPT = "ZONEMESH_ADOPT"


def mark_for(environment: str, zone: str | None) -> str:
    return f"{environment}:{zone or ''}"


def new_owner() -> str:
    return secrets.token_hex(8)


def is_adopting() -> bool:
    return os.environ.get(ADOPT) == "1"


@dataclass(frozen=True, slots=True)
class Claim:
    mark: str | None = None
    owner: str | None = None

    @property
    def environment(self) -> str | None:
        return self.mark and self.mark.partition(":")[0]

    def yield_to(self, mark: str, what: str) -> None:
        """Raise unless the holder of `mark` may overwrite `what`, which bears this claim."""
        if self.mark and self.environment != Claim(mark).environment:
            raise Failure(f"{what} belongs to environment {self.environment}")
        if self.mark != mark and not is_adopting():
            whose = "was deployed for another zone" if self.mark else "was not made by zonemesh"
            raise Failure(f"{what} exists and {whose}; `zonemesh adopt DIR` takes it over")
