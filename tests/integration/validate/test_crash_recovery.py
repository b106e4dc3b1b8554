"""`inventory`, the fabric stage and `--duration` after SIGKILL and on a full disk.

LINERATE_KILLS sets the number of kills, and of disk sizes, for each command.
"""

import fcntl
import json
import os
import random
import shutil
import subprocess
import time

import pytest
from fake_fleet import get_non_passing_verdicts, list_faults
from fake_probe import install
from full_disk import PAGE_BYTES, count_pages, run_on_small_disk
from harness import LINERATE, read_summary
from sysroot import Sysroot

TRIAL_COUNT = int(os.environ.get("LINERATE_KILLS", "2"))
HOSTS = ("--hosts", "n[1-4]", "-o", "out")
FABRIC = ("validate", *HOSTS, "--stages", "inventory,fabric")
COMMANDS = {
    "inventory": ("inventory", *HOSTS),
    "fabric": FABRIC,
    "burn-in": (*FABRIC, "--duration", "1s"),
}
SLOW_NIC = """
def get_bandwidth_gbs(sender, receiver, nic):
    return 20 if (sender, nic) == ("n3", "mlx5_1:1") else 48
"""


class Scenario:
    """Four nodes. n2 has a port down, and n3 a NIC that only the fabric stage finds slow."""

    def __init__(self, linerate, name):
        self.linerate, self.arguments = linerate, COMMANDS[name]
        self.output_directory = linerate.directory / "out"
        self.env = install(linerate.directory, SLOW_NIC)
        for host in ("n1", "n2", "n3", "n4"):
            node = Sysroot(linerate.directory / "nodes" / host)
            for slot in range(2):
                node.add_nic(f"mlx5_{slot}", slot)
            if host == "n2":
                node.set_port_down("mlx5_0")
        start_time = time.monotonic()
        linerate(*self.arguments, env=self.env, status=1)
        self.seconds = time.monotonic() - start_time
        self.expected = self.read_verdicts("out")
        failed_hosts = ["n2"] if name == "inventory" else ["n2", "n3"]
        assert self.expected[0] == dict.fromkeys(failed_hosts, "failed")

    def read_verdicts(self, name):
        summary = read_summary(self.linerate.directory / name)
        return get_non_passing_verdicts(summary), list_faults(summary)

    def kill_after(self, seconds):
        with subprocess.Popen(
            [LINERATE, *self.arguments],
            cwd=self.linerate.directory,
            env={**os.environ, **self.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            time.sleep(seconds)
            process.kill()
        # A child that the kill caught between fork and exec shares the lock for a moment.
        for path in self.output_directory.rglob("journal.jsonl"):
            with open(path) as journal:
                fcntl.flock(journal, fcntl.LOCK_EX)

    def check_partial_record(self):
        """It passes no faulty node, and fails no healthy one."""
        done = self.linerate("report", "out", "-o", "partial", status=None)
        assert done.returncode == 1, done.stderr
        summary = read_summary(self.linerate.directory / "partial")
        for node in summary.get("nodes", []):
            assert node["verdict"] in ("undecided", self.expected[0].get(node["name"], "passed"))

    def check_recovery(self):
        journals = {path: path.read_text() for path in self.output_directory.rglob("*.jsonl")}
        arguments = self.arguments
        if (self.output_directory / "run.json").exists():
            self.check_partial_record()
            arguments = (arguments[0], "--resume", "out")
        self.linerate(*arguments, env=self.env, status=1)
        assert self.read_verdicts("out") == self.expected
        for path, text in journals.items():
            assert path.read_text().startswith(text[: text.rfind("\n") + 1])
        for path in self.output_directory.rglob("*.json"):
            json.loads(path.read_text())
        assert not list(self.output_directory.rglob(".*draft*"))


@pytest.fixture(params=COMMANDS)
def scenario(linerate, request):
    return Scenario(linerate, request.param)


@pytest.mark.slow
def test_resume_after_random_kill_gives_same_verdicts(scenario):
    generator = random.Random(19)
    for _ in range(TRIAL_COUNT):
        shutil.rmtree(scenario.output_directory)
        scenario.kill_after(generator.uniform(0, scenario.seconds))
        scenario.check_recovery()


@pytest.mark.slow
def test_resume_after_full_disk_gives_same_verdicts(scenario, linerate):
    records = [
        path
        for path in scenario.output_directory.rglob("*")
        if path.name not in ("report.html", "bundle.zip")
    ]
    # The disk of 5 pages fills during the first snapshot.
    others = range(1, count_pages(records))
    for page_count in [5, *random.Random(19).sample(others, min(TRIAL_COUNT - 1, len(others)))]:
        shutil.rmtree(scenario.output_directory)
        done = run_on_small_disk(
            linerate, page_count * PAGE_BYTES, *scenario.arguments, env=scenario.env
        )
        assert done.returncode == 2, (page_count, done.stderr)
        assert "No space left" in done.stderr
        scenario.check_recovery()
