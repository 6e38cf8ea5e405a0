"""This machine's names and addresses, read from the system without sending anything."""

import re
import socket
from ipaddress import ip_address

WILDCARDS = ("", "0.0.0.0", "::")
# Bridges of containers and virtual machines, and tunnels: a phone is seldom behind one.
_VIRTUAL = re.compile(
    r"docker|br-|veth|virbr|vmnet|vbox|cni|podman|lx[cd]|bridge|u?tun|tap|wg|tailscale|zt|Hyper-V"
)


def machine_name() -> str:
    """The host name as one DNS label."""
    label = re.sub("[^a-z0-9]+", "-", socket.gethostname().partition(".")[0].lower())
    return label[:32].strip("-") or "server"


def reachable_hosts(host: str) -> list[str]:
    """Where clients find a server that listens on `host`, the likeliest first."""
    if host not in WILDCARDS:
        return [host]
    ranked = sorted(
        (address.version, bool(_VIRTUAL.match(name)), not address.is_private, str(address))
        for text, name in interface_names().items()
        if not ((address := ip_address(text)).is_loopback or address.is_link_local)
        and (address.version == 4 or host == "::")
    )
    return [text for *_, text in ranked] or ["127.0.0.1"]


def interface_names() -> dict[str, str]:
    """The interface that has each address."""
    import ifaddr  # Importing it starts a process, which a loopback server can do without.

    return {
        each.ip if isinstance(each.ip, str) else each.ip[0]: adapter.nice_name
        for adapter in ifaddr.get_adapters()
        for each in adapter.ips
    }
