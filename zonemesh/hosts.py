"""Facts about host names and addresses. The plugins need them too, so this imports nothing else of ours."""

import ipaddress

LOOPBACK = "127.0.0.1"


def ip_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name."""
    if ":" not in host and not host[-1:].isdigit():
        return None
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    """Whether a hostname or an IP address, without brackets, means this machine."""
    address = ip_of(host)
    return address.is_loopback if address else f".{host.lower().removesuffix('.')}".endswith(".localhost")


def in_url(host: str) -> str:
    """An IPv6 address stands in brackets."""
    return f"[{host}]" if ":" in host else host
