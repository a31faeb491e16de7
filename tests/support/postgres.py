"""A throwaway PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.programs import missing


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = debian[-1] if debian else shutil.which("initdb")
    if not found:
        missing("PostgreSQL", "`apt-get install postgresql` or `brew install postgresql`")
    return Path(found).parent


class Postgres:
    def __init__(self, replica_of=None):
        self._bin, self._primary = _programs(), replica_of
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="payops-postgres-"))
        # It will not run as root.
        self._as = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []
        if self._as:
            shutil.chown(self.folder, "postgres")
        self._data = self.folder / "data"

    def __enter__(self):
        if self._primary:
            source = ("-h", "127.0.0.1", "-p", str(self._primary.port), "-U", "payops")
            self.run("pg_basebackup", *source, "-D", self._data, "-R", "-N", "-c", "fast")
        else:
            self.run("initdb", "-D", self._data, "-U", "payops", "-A", "trust", "-E", "UTF8", "-N")
        self.start()
        return self

    def __exit__(self, *error):
        self.run("pg_ctl", "-D", self._data, "-m", "immediate", "stop", check=False)
        shutil.rmtree(self.folder)

    def run(self, program, *arguments, check=True):
        command = [*self._as, self._bin / program, *arguments]
        return subprocess.run(command, cwd=self.folder, check=check, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c max_connections=200"
        self.run(
            "pg_ctl", "-D", self._data, "-l", self.folder / "log", "-o", options, "-w", "start"
        )

    def stop(self, mode="fast"):
        self.run("pg_ctl", "-D", self._data, "-m", mode, "-w", "stop")

    def take_over(self):
        """A stopped replica becomes the primary, at its stopped primary's address."""
        self.port = self._primary.port
        self.start()
        self.run("pg_ctl", "-D", self._data, "-w", "promote")

    def execute(self, statement, database="postgres"):
        address = f"host=127.0.0.1 port={self.port} user=payops dbname={database}"
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, template="template1"):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def drop_database(self, name):
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def url(self, name):
        return f"postgresql+psycopg://payops@127.0.0.1:{self.port}/{name}"
