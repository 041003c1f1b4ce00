"""A URL that the user did not write may lead to a public host over HTTPS, and nowhere else."""

import ipaddress
import re
import socket
from collections.abc import Collection

from skillmill.sources import addresses
from skillmill.sources.records import CrawlError

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        if ip in _NAT64:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def is_allowed(url: str, allow_hosts: Collection[str]) -> bool:
    """Whether the user has opened this URL's host to the crawler."""
    parts = addresses.split(url)
    if not parts or not addresses.is_http(url):
        return False
    name, port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    spellings = {name, f"{name}:{port}", f"[{name}]", f"[{name}]:{port}"}
    return any(allowed.lower() in spellings for allowed in allow_hosts)


def public_addresses(url: str) -> list[str]:
    """Resolve a URL's host, or refuse it. The caller must connect to one of these only."""
    parts = addresses.split(url)
    # Anything but a plain name could be read one way here and another way by the client.
    if (
        not parts
        or not addresses.is_http(url)
        or not re.fullmatch(r"[\w.:\[\]-]+", parts.netloc, re.ASCII)
    ):
        raise CrawlError("refused", f"{addresses.shown(url)[:200]} is not a plain HTTPS URL")
    if parts.scheme != "https":
        raise refusal(url, "does not use HTTPS")
    try:
        records = socket.getaddrinfo(parts.hostname, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise CrawlError("unreachable", f"{parts.hostname} does not resolve", retry=True) from None
    found = list(dict.fromkeys(str(record[4][0]) for record in records))
    if not all(map(is_public, found)):
        raise refusal(url, "is not a public host")
    return found


def refusal(url: str, why: str) -> CrawlError:
    site = addresses.origin(url)
    return CrawlError("refused", f"{site} {why}; --allow-host {site.partition('//')[2]} permits it")
