"""Connections to one server: verified certificates, timeouts, proxies and safe retries.

Imported at the first request, since a plugin that only previews sends none and should start quickly.
"""

import ssl
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any
from urllib.parse import SplitResult
from urllib.request import getproxies, proxy_bypass

import urllib3

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK, is_loopback

_RETRY = urllib3.Retry(  # By default only requests that can be repeated, and those that were never sent.
    total=3, read=1, other=0, redirect=False, status_forcelist=(429, 502, 503, 504), raise_on_status=False,
    backoff_factor=0.1, respect_retry_after_header=False,
)  # fmt: skip
_CONNECTIONS = 16


class Connection:
    def __init__(self, title: str, url: SplitResult, ca_bundle: str | None, timeout: float) -> None:
        self._title, self._url, self._ca_bundle, self._timeout = title, url, ca_bundle, timeout

    def send(self, method: str, target: str, body: str | None, headers: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        try:
            pool = self._pool
            if pool.proxy and pool.scheme == "http":
                target = f"http://{headers['Host']}{target}"
            return pool.urlopen(
                method, target, body, headers, retries=_RETRY, redirect=False, assert_same_host=False,
                timeout=urllib3.Timeout(connect=min(5, self._timeout), read=self._timeout),
            )  # fmt: skip
        except urllib3.exceptions.HTTPError as error:
            raise Failure(self._explain(getattr(error, "reason", None) or error)) from None
        except ssl.SSLError:
            raise Failure(f"cannot call {self._title}: the CA bundle holds no certificate in PEM form") from None
        except ValueError:  # Its text would show the header.
            cause = "the address or a credential holds a character HTTP forbids"
            raise Failure(f"cannot call {self._title}: {cause}") from None

    def _explain(self, error: BaseException) -> str:
        cause = error.__cause__ or next((arg for arg in error.args if isinstance(arg, Exception)), error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = "check the address, or set caBundle in the Settings"
            return f"the certificate of {self._title} is not trusted ({cause.verify_message}): {fix}"
        reason = "timed out" if isinstance(cause, TimeoutError) else getattr(cause, "strerror", None)
        return f"cannot reach {self._title}: {reason or type(cause).__name__}"

    @cached_property
    def _pool(self) -> urllib3.HTTPConnectionPool:
        scheme, host = self._url.scheme, self._url.hostname or ""
        proxy = None if is_loopback(host) or proxy_bypass(host) else getproxies().get(scheme)
        options: dict[str, Any] = {"maxsize": _CONNECTIONS, "block": True}
        if scheme == "https":
            options |= {"ssl_context": _trust(self._ca_bundle), "server_hostname": host}
        if proxy:
            login = urllib3.make_headers(proxy_basic_auth=urllib3.util.parse_url(proxy).auth)
            manager: urllib3.PoolManager = urllib3.ProxyManager(proxy, proxy_headers=login, **options)
        else:
            manager = urllib3.PoolManager(**options)
        address = LOOPBACK if host.endswith(".localhost") else host  # Not every resolver knows these names.
        return manager.connection_from_host(address, self._url.port, scheme)


@cache
def _trust(ca_bundle: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=ca_bundle or None)
    # Like curl, accept an authority without the extensions that RFC 5280 asks for. Chain and name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
