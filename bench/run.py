"""`linerate run`: its own cost for each test, and how well --jobs packs tests onto hosts."""

import json
import os
import shutil
from collections.abc import Sequence

from cluster import SCRIPTS, HostCluster

from bench.timing import Bench, Cost

HOSTS = 8


def write_config(bench: Bench, tests: Sequence[object]) -> None:
    config = {
        "env_variables": {"NCCL_DEBUG": "WARN", "NCCL_SOCKET_IFNAME": "eth0"},
        "test_configurations": {"c": {"is_gtest": False, "binary": "/bin/true", "tests": tests}},
        "test_suites": [{"name": "suite", "config": "c"}],
    }
    (bench.directory / "config.json").write_text(json.dumps(config))


def pack(bench: Bench, widths: Sequence[int]) -> None:
    what = f"run --jobs auto on {HOSTS} hosts, 24 tests of {widths} nodes in turn"
    if os.geteuid() != 0 or not shutil.which("/usr/sbin/sshd"):
        bench.leave_out(what, "root and what scripts/test installs")
        return
    for out in ("packed", "serial"):
        shutil.rmtree(bench.directory / out, ignore_errors=True)
    # Each width gets each of the lengths.
    sleeps = [
        {"num_nodes": widths[i % len(widths)], "command_args": str(2 + i % (len(widths) + 1))}
        for i in range(24)
    ]
    write_config(bench, [{"name": "sleep", "binary": "sleep", **keys} for keys in sleeps])
    with HostCluster(HOSTS) as testbed:
        login = ["env", f"TESTBED={testbed.directory}", SCRIPTS / "hosts", "exec", "login"]
        run = [*login, bench.linerate, "run", "-c", "config.json", "--hosts", f"node[1-{HOSTS}]"]
        cost = bench.time([*run, "-j", "auto", "-o", "packed"], runs=1)
        serial = bench.time([*run, "-o", "serial"], runs=1)
    lines = (bench.directory / "packed/journal.jsonl").read_text().splitlines()
    entries = [entry for entry in map(json.loads, lines) if "key" in entry]
    bound = sum(entry["seconds"] * len(entry["hosts"]) for entry in entries) / HOSTS
    note = (
        f"{serial.wall / cost.wall:.2f} times sooner than one at a time; "
        f"no order gives more than {serial.wall / bound:.2f}"
    )
    bench.show(what, cost, "the same work spread evenly over the hosts", Cost(bound), note)


def run(bench: Bench) -> None:
    def clear() -> None:
        shutil.rmtree(bench.directory / "out", ignore_errors=True)

    command = [bench.linerate, "run", "-c", "config.json", "-o", "out"]
    for count in (1_000, 10_000):
        tests = [{"name": f"test{i}", "env_variables": {"NUMBER": str(i)}} for i in range(count)]
        write_config(bench, tests)
        loop = f"mkdir out; for i in $(seq {count}); do /bin/true >out/$i.log 2>&1; done"
        shell = bench.time(["sh", "-c", loop], runs=3, before=clear)
        cost = bench.time(command, runs=3, before=clear)
        note = (
            f"{(cost.wall - shell.wall) / count * 1e3:.2f} ms a test more "
            f"({(cost.cpu - shell.cpu) / count * 1e3:.2f} ms of CPU), report and bundle included"
        )
        bench.show(f"run, {count:,} empty tests", cost, "a shell loop that keeps logs", shell, note)
    dry = bench.time([*command, "--dry-run"], runs=3)
    bench.show("run --dry-run, 10,000 tests", dry, "the same shell loop", shell)
    pack(bench, (1, 2, 4))
    pack(bench, (1, 1, 2, 4))
