"""Whether a loopback connection comes from the account that runs the hub, as the kernel reports it."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Final

Address = tuple[str, int]

_TABLES: Final = {Path("/proc/net/tcp"): "", Path("/proc/net/tcp6"): "::ffff:"}
"""Linux's lists of sockets, and what stands before an IPv4 address in each."""


def is_own_account(client: Address, server: Address) -> bool:
    if any(table.exists() for table in _TABLES):
        # A socket that opens or closes while the list is read can hide another, so look twice.
        return any(_owner(client, server) == os.geteuid() for _ in range(2))
    return _is_in_own_process(client, server)


def _owner(client: Address, server: Address) -> int | None:
    """The columns are those of proc_net(5): number, local, remote, state, 3 more, uid, timeout, inode."""
    for table, prefix in _TABLES.items():
        ends = [_as_listed(prefix + host, port) for host, port in (client, server)]
        for line in table.read_text().splitlines() if table.exists() else ():
            # A socket that its program has closed has no inode, and is listed as root's.
            if ends[0] in line and (columns := line.split())[1:3] == ends and columns[9] != "0":
                return int(columns[7])
    return None


def _as_listed(host: str, port: int) -> str:
    packed = socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
    words = (int.from_bytes(packed[start : start + 4], sys.byteorder) for start in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"


def _is_in_own_process(client: Address, server: Address) -> bool:
    """Slower, for systems with no /proc."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().effective == os.geteuid() and any(
                (tuple(each.laddr), tuple(each.raddr)) == (client, server)
                for each in process.net_connections("tcp4")
            ):
                return True
    return False
