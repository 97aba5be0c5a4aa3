"""One small zone at the rig's own addresses, for the tests of Keycloak and of secrets."""

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import jwt
import yaml

from tests.estates import manifest
from zonemesh.deploy.cli import Cli
from zonemesh.desired.state import unwrapped

ROTATION = {
    "enabled": True,
    "expirationPeriod": "720h",
    "gracePeriod": "1h",
    "notificationThresholds": [{"before": "1000h"}, {"before": "168h", "repeat": "24h"}],
}
ADMIN_PASSWORD = "zones/north/admin/identityProvider/password"


@dataclass
class OneZone:
    """Zone `north` of environment `dev`. Change the attributes, then `write`."""

    folder: Path
    admin: dict[str, str]
    gateways: dict[str, str]
    visibility: str = "World"
    provider: dict[str, Any] = field(default_factory=dict)
    zone: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    applications: dict[str, str] = field(default_factory=dict)
    """By name, the secret field. They are of team `shop`."""
    more: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def on(cls, rig: Any, monkeypatch: Any, **attributes: Any) -> OneZone:
        keycloak = rig.keycloak("north")
        rig.relocate = False
        monkeypatch.setenv("NORTH_PASSWORD", keycloak.password)
        admin = {"url": keycloak.admin_url, "userName": keycloak.user, "password": "$<env:NORTH_PASSWORD>"}
        return cls(rig.folder, admin, {"main": rig.kong("north-main").url}, **attributes).write()

    @classmethod
    def offline(cls, folder: Path, **attributes: Any) -> OneZone:
        admin = {"url": "https://idp.example.com/auth/admin/realms", "userName": "admin", "password": ""}
        return cls(folder, admin, {"main": "https://admin.example.com"}, **attributes).write()

    def write(self) -> OneZone:
        common = {"identityProviderRef": "idp"}
        zone = {
            "visibility": self.visibility,
            "identityProviders": [{"name": "idp", "admin": {"clientId": "admin-cli", **self.admin}, **self.provider}],
            "gateways": [{"name": name, "admin": {"url": url, **common}} for name, url in self.gateways.items()],
            "presets": [
                {"name": f"{name}-{kind.lower()}", "type": kind, "gatewayRef": name, **common}
                | {"urls": [{"hostname": f"{name}.north.example.com"}]}
                for name in self.gateways
                for kind in ("API", "Event")
            ],
        }
        team = {"team": "shop", "teamEmail": "shop@example.com", "zone": {"name": "north"}}
        documents = [
            manifest("Environment", "dev"),
            manifest("Settings", "dev", **{"settleTime": "0s"} | self.settings),
            manifest("Zone", "north", **zone | self.zone),
            *(manifest("Application", n, **team, secret=s) for n, s in self.applications.items()),
            *self.more,
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "dev.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(documents))))
        return self


def up(rig: Any, **options: Any) -> Any:
    return rig.pulumi("up", "--yes", "--skip-preview", **options)


def held(rig: Any) -> dict[str, Any]:
    """The state's inputs by URN, without the official plugin's bookkeeping, which a refresh drops."""
    resources = Cli(rig.project).state("dev", decrypt=True).resources[1:]
    return {r["urn"]: unwrapped(r.get("inputs", {})) | {"__defaults": None} for r in resources}


def claims(keycloak: Any, realm: str, client_id: str, secret: str | None = None) -> dict[str, Any]:
    return jwt.decode(keycloak.token(realm, client_id, secret), options={"verify_signature": False})


def works(keycloak: Any, realm: str, client_id: str, secret: str) -> bool:
    try:
        return bool(keycloak.token(realm, client_id, secret))
    except httpx.HTTPStatusError:
        return False


def send(keycloak: Any, method: str, path: str, body: Any = None) -> Any:
    """A call below `admin/realms/` that must succeed, and its JSON."""
    answer = keycloak.admin.request(method, f"realms/{path}".rstrip("/"), json=body).raise_for_status()
    return answer.json() if answer.content else None


def leaked(text, secrets):
    """Those that stand in the text in clear, or in base64 at any offset."""

    def spellings(secret):
        return [secret, *(base64.b64encode(b"." * shift + secret.encode()).decode()[4:-4] for shift in range(3))]

    return {secret for secret in secrets if any(spelling in text for spelling in spellings(secret))}
