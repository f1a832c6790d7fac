"""The files of the fleet's own Mosquitto, and making a running one obey them.

They stand apart in `broker/`, so that the broker can be denied the rest of the state folder.
"""

import os
import re
import shlex
import shutil
import signal
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from glocal.errors import InputError, LinkError
from glocal.programs.folders import write_atomically
from glocal.wire import topics
from glocal.wire.broker import Broker, is_loopback
from glocal_hub.enrolment import records
from glocal_hub.enrolment.authority import Identity, issue_broker, revocation_list

LOOPBACK = "127.0.0.1"

LIMITS = """\
# A whole fleet may upload at once.
max_queued_messages 50000
max_queued_bytes 268435456
max_packet_size 262144"""

APPARMOR_PROFILE = Path("/etc/apparmor.d/mosquitto")
"""Ubuntu's, from 26.04 on. It lets Mosquitto read only its own folders."""

_QUIET_LOG = """\
# Its other messages give wearers' names, addresses and times, in a log that no withdrawal can reach.
connection_messages false
log_type error
log_type warning
"""

_CONFIG = """\
# Written by glocal-hub. 'glocal-hub renew' writes it again, for example after the folder has moved.

# Started by root, Mosquitto would otherwise become a user who cannot read its key.
user {user}
# Hub and gateways resend what matters, and a withdrawn wearer must leave nothing here.
persistence false
{limits}
set_tcp_nodelay true
allow_anonymous false
{rules}
{quiet_log}
listener {listener}
cafile {folder}/authority.crt
certfile {folder}/broker.pem
keyfile {folder}/broker.pem
crlfile {folder}/revoked.crl
tls_version tlsv1.2
require_certificate true
use_identity_as_username true
use_username_as_clientid true
"""

_ACL = """\
# Written by glocal-hub. A gateway writes its own topic, and reads its own replies and the model.
pattern write {up}
pattern read {down}
pattern read {model}

user {hub}
topic read {every_up}
topic write {every_down}
topic readwrite {model}
"""


def config_path(state: Path) -> Path:
    return state / "broker" / "mosquitto.conf"


def local_host(broker: Broker) -> str:
    """Where the hub, on the same machine, finds the broker that gateways know by another name."""
    return broker.host if is_loopback(broker.host) and broker.host != "localhost" else LOOPBACK


def write_config(state: Path, authority: Identity, broker: Broker) -> None:
    """Write all that Mosquitto reads, with a new certificate for it."""
    folder = config_path(state).parent.resolve()
    if not str(folder).isprintable():
        raise InputError(f"Mosquitto cannot read the path {str(folder)!r}. Choose a plainer --state.")
    folder.mkdir(0o700, exist_ok=True)
    listener = f"{broker.port} {local_host(broker)}" if is_loopback(broker.host) else f"{broker.port}"
    identity = issue_broker(authority, sorted({broker.host, local_host(broker)}))
    write_atomically(folder / "authority.crt", authority.public_pem())
    write_atomically(folder / "broker.pem", identity.private_pem())
    write_rules(state, authority)
    plugin = _acl_plugin()
    config = _CONFIG.format(
        user=records.owner(state),
        limits=LIMITS,
        rules=f"global_plugin {plugin}\nplugin_opt_acl_file {folder}/acl"
        if plugin
        else f"acl_file {folder}/acl",
        quiet_log=_QUIET_LOG,
        folder=folder,
        listener=listener,
    )
    write_atomically(config_path(state), config.encode())
    literal = re.sub(r'[][\\*?{}^"@]', r"\\\g<0>", str(folder))
    write_atomically(folder / "apparmor", f'"{literal}/*" r,\n'.encode())


def _acl_plugin() -> Path | None:
    """From version 2.1 Mosquitto comes with this, in place of the `acl_file` that 3.0 is to remove."""
    folders = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    if program := shutil.which("mosquitto", path=os.pathsep.join(folders)):
        prefix = Path(program).resolve().parent.parent
        for folder in ("lib*", "lib*/mosquitto", "lib/*-linux-*", "lib/*-linux-*/mosquitto"):
            for plugin in prefix.glob(f"{folder}/mosquitto_acl_file.so"):
                return plugin
    return None


def apparmor_commands(state: Path) -> list[str]:
    """What lets a confined Mosquitto read our files. Empty where it is not confined."""
    if not APPARMOR_PROFILE.exists():
        return []
    rule = shlex.quote(str(config_path(state).with_name("apparmor")))
    local = APPARMOR_PROFILE.parent / "local" / APPARMOR_PROFILE.name
    return [f"sudo cat {rule} | sudo tee -a {local}", f"sudo apparmor_parser -r {APPARMOR_PROFILE}"]


def quieten_log(state: Path, broker: Broker) -> None:
    """Release 0.1.0 wrote a configuration under which Mosquitto logs every wearer. Mend that, at once."""
    path = config_path(state)
    if path.exists() and b"connection_messages" not in (config := path.read_bytes()):
        write_atomically(path, config + b"\n" + _QUIET_LOG.encode())
        reload(state, broker)


def write_rules(state: Path, authority: Identity) -> None:
    """The revocation list stops new connections; only the access rules stop one that is open."""
    folder = config_path(state).parent
    revoked = records.revoked_names(state)
    serials = [serial for name in revoked for serial in records.issued_serials(state, name)]
    write_atomically(folder / "acl", access_rules(revoked).encode())
    write_atomically(folder / "revoked.crl", revocation_list(authority, serials))


def access_rules(revoked: Iterable[str]) -> str:
    allowed = _ACL.format(
        hub=records.HUB_NAME,
        model=topics.MODEL,
        up=topics.up("%u"),
        down=topics.down("%u"),
        every_up=topics.EVERY_UP,
        every_down=topics.down("+"),
    )
    return allowed + "".join(f"\nuser {name}\ntopic deny #\n" for name in revoked)


def reload(state: Path, broker: Broker) -> bool:
    """Make the Mosquitto that runs with our configuration read it again. False if none is running."""
    reloaded = False
    # A pid file would be wrong after a crash, or after a second start that failed.
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.name() == "mosquitto" and _was_started_with(process, config_path(state)):
                process.send_signal(signal.SIGHUP)
                reloaded = True
    if not reloaded and _is_listening(local_host(broker), broker.port):
        raise LinkError(
            f"The change is saved and the hub obeys it, but the broker on port {broker.port} does not yet: "
            f"it is not a Mosquitto that you started with -c {config_path(state)}. Reload or restart it."
        )
    return reloaded


def _was_started_with(process: psutil.Process, config: Path) -> bool:
    paths = [Path(word) for word in process.cmdline() if word.endswith(config.name)]
    return any((path if path.is_absolute() else process.cwd() / path).samefile(config) for path in paths)


def _is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=2):
        return True
    return False
