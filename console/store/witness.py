"""The newest commit that a machine has seen, kept outside the database.

The file is written after the commit and never synced, so it can lag but cannot run ahead.
"""

import hashlib
import json
import os
import socket
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import structlog

log = structlog.get_logger()

# Every record has this size, so one write in place replaces the last, even on a full disk.
_RECORD_BYTES = 256


class Commit(NamedTuple):
    """Later ones compare greater."""

    epoch: int
    number: int
    writer: str


class Testimony(NamedTuple):
    commit: Commit
    # False once the file was copied, or the machine restarted and may have lost its last writes.
    is_current: bool


class Witness:
    """One file for each installation and address, shared by the processes of a machine.

    So a fresh database at an old address starts a new file, and a copy that is tried out at
    another address leaves the live database's file alone.
    """

    def __init__(self, folder: Path, chain_key: bytes, address: str) -> None:
        self._installation = _short_hash(chain_key)
        self._path = folder / f"{self._installation}-{_short_hash(address.encode())}"
        self.machine = _short_hash(f"{socket.gethostname()} {folder}".encode())
        self._has_complained = False

    def read(self, *, every_address: bool = False) -> list[Testimony]:
        paths = self._path.parent.glob(f"{self._installation}-*") if every_address else [self._path]
        found = []
        for path in paths:
            with suppress(OSError), path.open("r+b", buffering=0) as file:
                found.append(_read(file.fileno()))
        return [testimony for testimony in found if testimony]

    def write(self, commit: Commit) -> None:
        """Never fails: the commit is made, and its caller must hear so."""
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                self._advance(descriptor, commit)
            finally:
                os.close(descriptor)
        except OSError as error:
            if not self._has_complained:
                log.error("witness not written", file=str(self._path), error=error.strerror)
            self._has_complained = True

    def _advance(self, descriptor: int, commit: Commit) -> None:
        known = _read(descriptor)
        if known is None and os.geteuid() == 0:
            # A command run as root must not lock the service out of its own file.
            folder = self._path.parent.stat()
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
        if known is None or known.commit <= commit:
            body = json.dumps([*commit, _incarnation(descriptor)]).encode().ljust(_RECORD_BYTES)
            os.pwrite(descriptor, _checksum(body) + body, 0)


def _read(descriptor: int) -> Testimony | None:
    record = os.pread(descriptor, len(_checksum(b"")) + _RECORD_BYTES, 0)
    checksum, body = record[:-_RECORD_BYTES], record[-_RECORD_BYTES:]
    if checksum != _checksum(body):
        return None  # new, or half written
    *commit, incarnation = json.loads(body)
    return Testimony(Commit(*commit), incarnation == _incarnation(descriptor))


def _checksum(body: bytes) -> bytes:
    return b"%08x " % zlib.crc32(body)


def _incarnation(descriptor: int) -> str:
    return f"{os.fstat(descriptor).st_ino} {_boot_id()}"


@cache
def _boot_id() -> str:
    path = Path("/proc/sys/kernel/random/boot_id")  # Linux only
    return path.read_text().strip() if path.exists() else ""


def _short_hash(value: bytes) -> str:
    return hashlib.sha256(value).hexdigest()[:16]
