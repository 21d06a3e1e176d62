"""A real PostgreSQL server on loopback, in a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from support.waiting import free_port


def programs():
    """The folder of the server's programs, which Debian keeps off the path."""
    found = [*map(Path, filter(None, [shutil.which("initdb")]))]
    found += sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return found[0].resolve().parent if found else None


class Postgres:
    def __init__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="heedful-postgres-")), count()
        # The server refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._run("initdb", "-U", "heedful", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, capture_output=True)

    def start(self):
        settings = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "-w", "-l", self._folder / "log", "-o", settings, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "fast", "stop")

    def new_database(self):
        name = f"calls{next(self._numbers)}"
        with connect(self._address("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._address(name)

    def _address(self, database):
        return f"postgresql://heedful:pass-in-the-url@127.0.0.1:{self.port}/{database}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)


@contextmanager
def pooled(url):
    """Its address behind PgBouncer, which lends a connection for one transaction at a time."""
    port, own = free_port(), urlsplit(url).port
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={own} user=heedful\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([pooler(), settings], user=user, stderr=subprocess.PIPE) as process:
            try:
                next(line for line in process.stderr if b"process up" in line)
                threading.Thread(target=process.stderr.read, daemon=True).start()
                yield url.replace(f":{own}/", f":{port}/")
            finally:
                process.terminate()
                process.wait()


def pooler():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def stored(record):
    """All that a folder or a database holds, as text."""
    if str(record).startswith("postgresql://"):
        with connect(record) as connection:
            rows = connection.execute(
                "SELECT line FROM heedful_lines ORDER BY conversation, position"
            )
            return "\n".join(line for (line,) in rows)
    files = (path for path in sorted(Path(record).rglob("*")) if path.is_file())
    return "\n".join(path.read_text(errors="replace") for path in files)


def connect(address, **options):
    import psycopg  # only the integration tests have it

    return psycopg.connect(address, **options)
