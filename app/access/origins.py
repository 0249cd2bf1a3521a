"""Where a request comes from, as far as its connection and a browser's headers tell."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

Headers = Mapping[bytes, bytes]
DEFAULT_PORTS = {b"http": b":80", b"https": b":443"}


@lru_cache(maxsize=64)
def is_loopback(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return ((isinstance(parsed, IPv6Address) and parsed.ipv4_mapped) or parsed).is_loopback


def is_known_host(allowed: Sequence[str], host: bytes) -> bool:
    """Any other name may be a stranger's, pointed at this machine so that their page can read the replies."""
    try:
        name = urlsplit(f"//{host.decode('ascii')}").hostname or ""
    except ValueError:
        return False
    return name == "localhost" or is_loopback(name) or any(fnmatchcase(name, each) for each in allowed)


def is_cross_site(headers: Headers) -> bool:
    """Whether a page of another origin made the browser send this. Programs send neither header."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    # Over plain HTTP, browsers send Sec-Fetch-Site only to loopback.
    origin = headers.get(b"origin")
    if origin is None:
        return False
    # The schemes are not compared, because a proxy that ends TLS has changed ours.
    scheme, _, authority = origin.lower().partition(b"://")
    hosts = (headers.get(name, b"").lower() for name in (b"host", b"x-forwarded-host"))
    return scheme not in DEFAULT_PORTS or all(
        not host or host.removesuffix(DEFAULT_PORTS[scheme]) != authority for host in hosts
    )
