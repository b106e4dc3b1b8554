"""A private PostgreSQL server on a Unix socket, with the RCCL test runner's tables."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster import wait_until
from harness import ROOT, need

PASSWORD = "pw-5531-hunter2"
SCHEMA = ROOT / "tests/integration/compat/rccl_results_schema.sql"


class Postgres:
    def __init__(self):
        initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path("initdb"))
        need(str(initdb), "psql")
        self.directory = Path(tempfile.mkdtemp(prefix="linerate-postgres-"))
        data, password_file = self.directory / "data", self.directory / "password"
        password_file.write_text(PASSWORD)
        # The server refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self.directory, user)
        options = {"user": user, "cwd": self.directory, "stdout": subprocess.DEVNULL}
        flags = ["--no-sync", "-EUTF8", "--no-locale", "-Uresults", "-Ascram-sha-256"]
        subprocess.run([initdb, *flags, "--pwfile", password_file, data], check=True, **options)
        flags = ["-D", data, "-k", self.directory, "-h", "", "-F"]
        self.server = subprocess.Popen([initdb.with_name("postgres"), *flags], **options)
        self.dsn = f"host={self.directory} dbname=postgres user=results password={PASSWORD}"
        wait_until(lambda: self.run_psql("-c", "").returncode == 0)

    def run_psql(self, *arguments):
        command = ["psql", "-XAtq", "-vON_ERROR_STOP=1", self.dsn, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def execute(self, statement):
        done = self.run_psql("-c", statement)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def reset_tables(self):
        self.execute("drop schema public cascade; create schema public; " + SCHEMA.read_text())

    def select_rows(self, table):
        return json.loads(self.execute(f"select coalesce(json_agg(t), '[]') from {table} t"))

    def close(self):
        self.server.terminate()
        self.server.wait()
        shutil.rmtree(self.directory)
