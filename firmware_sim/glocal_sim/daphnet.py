"""Downloading and keeping the Daphnet recordings."""

import math
import os
import tempfile
import zipfile
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from glocal.errors import InputError, LinkError
from glocal.programs.console import progress
from glocal.recordings import find_recordings

URL = "https://archive.ics.uci.edu/static/public/245/daphnet+freezing+of+gait.zip"
CREDIT = (
    "Daphnet Freezing of Gait (CC BY 4.0) was recorded and labelled by Bächlin, Plotnik, Roggen, Maidan, "
    "Hausdorff, Giladi and Tröster, IEEE TITB 14(2), 2010."
)

MEGABYTE = 1_000_000
MAX_DOWNLOAD_MB = 200
MAX_UNPACKED_MB = 1000
TIMEOUT_S = 30


def daphnet_path() -> Path:
    """Where the download is kept."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "glocal" / "daphnet.zip"


def stored_daphnet() -> Path | None:
    return daphnet_path() if daphnet_path().is_file() else None


def fetch_daphnet(url: str, target: Path) -> None:
    """Download the zip. The target changes only once every recording in it has been read."""
    if not url.startswith(("https://", "http://")):
        raise InputError(f"{url!r} is not a web address. Give one that starts with https://.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=target.parent) as folder:
        partial = Path(folder) / "daphnet.zip"
        _download(url, partial)
        try:
            _check(partial)
        except InputError as error:
            reason = str(error).replace(str(partial), "the download")
            raise LinkError(
                f"{url} did not send the Daphnet recordings, so nothing was kept: {reason}"
            ) from None
        partial.replace(target)


def _download(url: str, path: Path) -> None:
    with path.open("wb") as file:
        for megabytes, piece in enumerate(_pieces(url), 1):
            if megabytes > MAX_DOWNLOAD_MB:
                raise LinkError(f"{url} sends over the limit of {MAX_DOWNLOAD_MB} MB. Check the address.")
            file.write(piece)
        file.flush()
        os.fsync(file.fileno())


def _pieces(url: str) -> Iterator[bytes]:
    try:
        with urlopen(url, timeout=TIMEOUT_S) as response:
            total = math.ceil(response.length / MEGABYTE) if response.length else None
            yield from progress(iter(lambda: response.read(MEGABYTE), b""), "Downloading", total, "MB")
            if response.length:
                raise HTTPException(f"the connection closed {response.length} bytes early")
    except (OSError, HTTPException, ValueError) as error:
        raise LinkError(
            f"Cannot download {url}: {getattr(error, 'reason', error)}. Try again, or save it with a browser "
            "and give that zip to any command as DATA."
        ) from None


def _check(path: Path) -> None:
    """No checksum is published, so the test of the download is that all of it reads as Daphnet."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_mb = sum(member.file_size for member in archive.infolist()) / MEGABYTE
    except zipfile.BadZipFile:
        raise InputError("it is not a whole zip. Check the address, and try again.") from None
    if unpacked_mb > MAX_UNPACKED_MB:
        raise InputError(f"it unpacks to over {MAX_UNPACKED_MB} MB. Check the address.")
    for recording in find_recordings([path]):
        if recording.tracks[0].format != "Daphnet":
            raise InputError(f"{recording.name!r} is in another format. Check the address.")
        for _ in recording.chunks():
            pass
