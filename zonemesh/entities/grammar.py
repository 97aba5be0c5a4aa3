"""Where Kong and Jumper accept less than the manifests' own rules do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from zonemesh import manifests as m
from zonemesh.entities.draft import RouteDraft
from zonemesh.topology.addresses import uncallable


@dataclass(frozen=True, slots=True)
class Rule:
    pattern: re.Pattern[str]
    what: str
    fix: str

    def allows(self, text: str) -> bool:
        return self.pattern.fullmatch(text) is not None

    def check(self, draft: RouteDraft, path: str, text: str) -> None:
        if not self.pattern.fullmatch(text):
            draft.error(path, f"cannot be {self.what}", self.fix)


_NO_ID = r"(?![0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$)"  # the Admin API reads a UUID as an ID
_NO_DOTS = r"(?!\.\.?$)"

NAME = Rule(
    re.compile(rf"{_NO_ID}{_NO_DOTS}[\w.~\x80-\U0010ffff-]+"),
    "a name in Kong",
    "use letters, digits and . - _ ~, and no UUID",
)
CONSUMER = Rule(re.compile(rf"{_NO_DOTS}(?!.*::)[^,/]+"), "a consumer's name", "leave out , and / and ::")
UPSTREAM_NAME = Rule(
    re.compile(r"(?![0-9.]+$)\w([\w-]*\w)?(\.\w([\w-]*\w)?)*", re.ASCII),
    "the name of a route with a circuit breaker or several targets in Kong",
    "write it like a host name, and not like an IP address",
)
SERVICE_PATH = Rule(
    re.compile(r"(?!.*//)[\w!$&'()*+,./:;=@~%-]*", re.ASCII),
    "the path of a service in Kong",
    "leave out //, and percent-encode what is unusual in a URL",
)
CONTROL_VALUE = Rule(
    re.compile(r"(?!.*\$\()[!-+\--~]*"),
    "sent to Jumper in a header, where Kong runs $( as code and Jumper cuts at a comma",
    "percent-encode $ and commas",
)
HEADER_NAME = Rule(re.compile(r"[\w-]+", re.ASCII), "a header's name in Kong", "use letters, digits, - and _")


def name(draft: RouteDraft) -> None:
    NAME.check(draft, "metadata.name", draft.route.name)


def spelling(draft: RouteDraft) -> None:
    spec = draft.spec
    index, first = next((index, one.path) for index, one in enumerate(spec.backend.upstreams) if one.weight != 0)
    if spec.pass_through or not uncallable(first):  # which is reported below
        rule = SERVICE_PATH if spec.pass_through else CONTROL_VALUE
        rule.check(draft, f"spec.backend.upstreams[{index}].path", first)
    if not spec.pass_through:
        _callable(draft, "spec.backend.upstreams", spec.backend.upstreams)
        if spec.traffic.failover:
            _callable(draft, "spec.traffic.failover.targets", spec.traffic.failover.targets)


def _callable(draft: RouteDraft, path: str, upstreams: Sequence[m.Upstreams]) -> None:
    for index, upstream in enumerate(upstreams):
        if character := uncallable(upstream.path):
            message = f"Jumper cannot call a path that has {character!r}"
            draft.error(f"{path}[{index}].path", message, f"write it as {quote(character)}")
