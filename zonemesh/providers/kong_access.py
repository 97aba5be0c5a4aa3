"""The way into one Kong, and how it travels in the inputs of a `pulumi_kong.Provider`."""

import json
from base64 import b64encode
from dataclasses import asdict, dataclass

from zonemesh.errors import Failure
from zonemesh.providers.http import Server, Token
from zonemesh.providers.ownership import mark_for
from zonemesh.providers.resource import Values

MARK, OWNER = "zonemesh:", "zonemesh-owner:"
"""How the two tags of a claim begin."""

# The official plugin cannot dial this scheme, so it fails before it has sent anything.
_SCHEME = "needs-the-zonemesh-plugin+"


@dataclass(frozen=True)
class Access:
    """All but the credentials, which stay in the provider's own inputs so that they can be secrets."""

    url: str
    environment: str
    zone: str | None
    gateway: str
    settle: float
    token_url: str | None = None
    """Set where the username and the password are those of an OAuth client."""
    ca_bundle: str | None = None

    @classmethod
    def of(cls, inputs: Values) -> Access:
        if not is_ours(inputs):
            raise Failure(
                "the Settings ask for the official Kong plugin, but Pulumi.yaml names ours: "
                "remove `kong` from its plugins.providers, or kongPlugin from the Settings"
            )
        return cls(inputs["kongAdminUri"].removeprefix(_SCHEME), **json.loads(inputs["kongWorkspace"]))

    def inputs(self) -> dict[str, str]:
        rest = {key: value for key, value in asdict(self).items() if key != "url"}
        return {"kongAdminUri": _SCHEME + self.url, "kongWorkspace": json.dumps(rest)}

    @property
    def mark(self) -> str:
        return mark_for(self.environment, self.zone)

    @property
    def title(self) -> str:
        return title_for(self.gateway, self.zone)

    def server(self, credentials: Values) -> Server:
        user, password = credentials.get("kongAdminUsername", ""), credentials.get("kongAdminPassword", "")
        if self.token_url:
            token = Token.of_client(
                f"the token endpoint for {self.title}", self.token_url, user, password, self.ca_bundle
            )
            return Server(self.title, self.url, ca_bundle=self.ca_bundle, token=token)
        headers = {
            "Authorization": user and f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}",
            "apikey": credentials.get("kongApiKey"),
            "kong-admin-token": credentials.get("kongAdminToken"),
        }
        return Server(self.title, self.url, ca_bundle=self.ca_bundle, headers={k: v for k, v in headers.items() if v})


def is_ours(inputs: Values) -> bool:
    return str(inputs.get("kongAdminUri")).startswith(_SCHEME)


def title_for(gateway: str, zone: str | None) -> str:
    return f"Kong {gateway}" + (f" of zone {zone}" if zone else "")
