"""Copying a SQLite database, and putting a copy in its place."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from console.store.engines import LOCK_WAIT_S
from console.store.sqlite import MARK_AS_BACKUP

_LOG_FILES = ("-wal", "-shm")


class BackupError(Exception):
    """The database is as it was. The message names the file and the cause."""


def back_up(live: Path, target: Path) -> None:
    """One consistent moment of a database in use. `target` appears whole, or not at all."""
    if target.exists():
        raise BackupError(f"{target} exists already. Choose another name.")
    with _explaining(f"Cannot back up to {target}"), checked_copy(live, target.parent) as copy:
        os.link(copy, target)  # unlike a rename, it never overwrites
        _sync(target.parent)


@contextmanager
def checked_copy(source: Path, folder: Path) -> Iterator[Path]:
    """A private copy in `folder`, sound and marked as a backup, until the block ends."""
    with (
        _explaining(f"Cannot write in {folder}"),
        tempfile.TemporaryDirectory(dir=folder, prefix=".payops-") as scratch,
    ):
        path = Path(scratch, "copy.db")
        path.touch(mode=0o600)
        with (
            _explaining(f"Cannot copy {source}"),
            closing(_connect(source, LOCK_WAIT_S)) as original,
            closing(_connect(path)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")  # one file, whole by itself
            copy.execute(MARK_AS_BACKUP)
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise BackupError(f"{source} is damaged: {verdict.splitlines()[-1]}")
        yield path


def refuse_if_in_use(live: Path) -> None:
    with _alone_with(live):
        pass


def replace(live: Path, copy: Path) -> Path | None:
    """Give `copy` the live name. Returns the name under which the replaced database is kept."""
    kept = live.with_name(f"{live.name}.replaced-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
    with _explaining(f"Cannot replace {live}"), _alone_with(live) as connection:
        if connection:
            # It is a backup from now on. A damaged one is kept just as it is.
            with suppress(sqlite3.DatabaseError):
                connection.execute("PRAGMA journal_mode=DELETE")
                connection.execute(MARK_AS_BACKUP)
        if existed := live.exists():
            os.link(live, kept)
        for suffix in _LOG_FILES:
            # SQLite would play the old database's log into the new one.
            with suppress(FileNotFoundError):
                Path(f"{live}{suffix}").rename(f"{kept}{suffix}")
        copy.replace(live)
        _sync(live.parent)
    return kept if existed else None


@contextmanager
def _alone_with(live: Path) -> Iterator[sqlite3.Connection | None]:
    """Holds SQLite's exclusive lock, which any open connection to a WAL database prevents."""
    if not live.exists():
        yield None
        return
    with _explaining(f"Cannot open {live}"), closing(_connect(live)) as connection:
        try:
            connection.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise BackupError(f"{live} is in use. Stop every payops process first.") from None
            raise
        except sqlite3.DatabaseError:
            readable = False  # which may be why it is being replaced
        else:
            readable = True
        yield connection if readable else None


def _connect(path: Path, wait_s: float = 0) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode=rw"  # never creates the file
    return sqlite3.connect(address, uri=True, timeout=wait_s, isolation_level=None)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise BackupError(f"{failure}: {getattr(error, 'strerror', error)}.") from error
