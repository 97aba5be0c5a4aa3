"""An environment that tests edit: zones `z1`, `z2`, ..., with one API and one event."""

from copy import deepcopy

import yaml

from zonemesh import estate, manifests
from zonemesh.review.plan import compare

EVENT = "com.example.shipped.v1"


class Sketch(dict):
    """Each spec by kind and name."""

    @classmethod
    def of(cls, zones=3, backends=1):
        sketch = cls({("Environment", "dev"): {}})
        for number in range(1, zones + 1):
            sketch.zone(f"z{number}", None if number <= backends else f"z{(number - 1) % backends + 1}")
        return sketch

    def zone(self, name, target=None):
        login = {"clientId": "admin-cli", "userName": "admin", "password": "$<env:KEYCLOAK>"}
        provider = {"name": "idp", "admin": {"url": f"https://idp.{name}.example.com/auth/admin/realms", **login}}
        uses = {"identityProviderRef": "idp"}
        preset = {"gatewayRef": "main", "urls": [{"hostname": f"api.{name}.example.com"}], **uses}
        self["Zone", name] = {
            "visibility": "Enterprise",
            "identityProviders": [provider],
            "gateways": [{"name": "main", "admin": {"url": f"https://admin.{name}.example.com", **uses}}],
            "presets": [{"name": kind.lower(), "type": kind, **deepcopy(preset)} for kind in ("API", "Event")],
            "redis": {"host": "redis.example.com", "port": 6379, "password": "$<env:REDIS>"},
        }
        horizon = f"https://horizon.{name}.example.com"
        urls = {"publishEventUrl": f"{horizon}/events", "serverSendEventUrl": f"{horizon}/v1/dev/sse"}
        role = {"proxy": {"targetZone": {"name": target}}} if target else {"local": {"admin": {"url": horizon}, **urls}}
        self["EventConfig", name] = {"zone": {"name": name}, **role}
        return self

    def application(self, name, zone, team="shop"):
        self["Application", name] = {"team": team, "teamEmail": f"{team}@example.com", "zone": {"name": zone}}
        return self

    def offers(self, zone="z1"):
        """Application `ledger` of team `depot` exposes both, and trusts team `shop`."""
        self.application("ledger", zone, "depot")
        common = {"zone": {"name": zone}, "approval": {"strategy": "Simple", "trustedTeams": ["shop"]}}
        upstreams = [{"url": "https://ledger.example.com/rest"}]
        self["ApiExposure", "stock"] = {"apiBasePath": "/stock/v1", "upstreams": upstreams, **deepcopy(common)}
        self["EventType", "shipped"] = {"type": EVENT, "version": "1.0.0"}
        provider = {"kind": "Application", "name": "ledger"}
        self["EventExposure", "shipped"] = {"eventType": EVENT, "provider": provider, **common}
        return self

    def subscriber(self, name, zone, team="shop"):
        self.application(name, zone, team)
        self["ApiSubscription", name] = {
            "apiBasePath": "/stock/v1",
            "zone": {"name": zone},
            "requestor": {"application": {"name": name}},
        }
        self["EventSubscription", name] = {
            "eventType": EVENT,
            "zone": {"name": zone},
            "requestor": {"kind": "Application", "name": name},
            "delivery": {"type": "Callback", "callback": f"https://{name}.example.com/events"},
        }
        return self

    def route(self, name="status", **spec):
        upstream = {"scheme": "https", "hostname": "status.example.com", "port": 443, "path": "/"}
        security = {"realmName": "dev", "trustedIssuers": ["https://idp.z1.example.com/auth/realms/dev"]}
        usual = {"paths": [f"/{name}"], "backend": {"upstreams": [upstream]}, "security": security}
        self["Route", name] = {"gatewayRef": {"name": "z1-main"}, **usual, **spec}
        return self

    def without(self, *names):
        for key in [key for key in self if key[1] in names]:
            del self[key]
        return self

    def fork(self):
        return deepcopy(self)

    def text(self):
        def document(kind, name):
            labels = {"labels": {manifests.APPLICATION_LABEL: "ledger"}} if kind == "ApiExposure" else {}
            head = {"apiVersion": getattr(manifests, kind).api_version, "kind": kind}
            return head | {"metadata": {"name": name, **labels}, "spec": self[kind, name]}

        return yaml.dump_all([document(*key) for key in self], Dumper=yaml.CSafeDumper)

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "dev.yaml").write_text(self.text())
        return folder

    def estate(self):
        return estate.derive(manifests.parse({"dev.yaml": self.text().encode()}))


def usual():
    return Sketch.of().offers().subscriber("till", "z2")


def planned(before, after):
    return compare(before and before.estate(), after.estate())
