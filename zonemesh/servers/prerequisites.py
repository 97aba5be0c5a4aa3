"""What a Kong must have before anything is written to it."""

from collections.abc import Collection, Mapping
from typing import Any

from zonemesh.desired.order import Access
from zonemesh.errors import Failure
from zonemesh.servers.http import Server

_TRUST = ("nginx_proxy_proxy_ssl_verify", "nginx_proxy_proxy_ssl_trusted_certificate")
_OTHER_RUNTIME = {
    "jwt-keycloak": "`runtime: jumper` needs Telekom's Kong image, and `runtime: stockKong` in Settings a plain Kong",
    "jwt": "`runtime: stockKong` needs Kong's bundled plugins, and `runtime: jumper` in Settings Telekom's image",
}


def check_node(server: Server, access: Access, node: Mapping[str, Any]) -> None:
    """`node` is the answer to `GET /`."""
    settings, needed = node["configuration"], access.get("plugins", ())
    missing = [f"the plugin {name}" for name in needed if name not in node["plugins"]["available_on_server"]]
    if settings.get("database") == "off":
        missing.insert(0, "a database (it runs with `database = off`)")
    if access.get("verifies") and (settings.get(_TRUST[0]) != "on" or not settings.get(_TRUST[1])):
        missing.append("authorities to verify other zones by (set `{} = on` and `{} = FILE`)".format(*_TRUST))
    if missing:
        hints = "".join(f". {_OTHER_RUNTIME[name]}" for name in needed if name in _OTHER_RUNTIME)
        raise Failure(f"{server} lacks {', '.join(missing)}, so nothing is written to it{hints}")


def check_runtime(server: Server, access: Access, deployed: Collection[str]) -> None:
    """Half-way between two runtimes, a route would send its backend what is meant for Jumper."""
    wanted, found = (_OTHER_RUNTIME.keys() & set(names) for names in (access.get("plugins", ()), deployed))
    if wanted and found - wanted:
        raise Failure(f"{server} serves routes of the other runtime: set that again, and destroy before you change it")
