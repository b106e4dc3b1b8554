"""The fabric stage: its report on synthetic fleets, and its launch on 16 shaped test hosts."""

import json
import os
import time
from pathlib import Path

from cluster import HostCluster
from fake_probe import install

from bench.timing import Bench, Cost

RAIL_COUNT = 8
# Noise in every result, and one NIC that sends at half speed.
FAULTS = """
import random
random.seed(1)
def get_bandwidth_gbs(sender, receiver, nic):
    return (24 if sender == "n7" and nic == "nic3" else 48) - random.random()
"""


def create_run(bench: Bench, node_count: int, *flags: str) -> Path:
    """Runs the stage behind a stub mpirun, and returns its run directory."""
    directory = bench.directory / f"fabric-{node_count}{''.join(flags)}"
    directory.mkdir()
    rails = [f"nic{index}" for index in range(RAIL_COUNT)]
    probe = {"binary": "linerate-probe", "timeout": 600, "tests": [{"name": "pairs"}]}
    stage = {"name": "fabric", "scope": "fabric", "config": "probe", "rails": rails}
    config = {
        "test_configurations": {"probe": probe},
        "validation": {"reach_timeout": 0, "stages": [stage]},
    }
    (directory / "fleet.json").write_text(json.dumps(config))
    command = ["env", f"PATH={install(directory, FAULTS)['PATH']}", bench.linerate, "validate"]
    command += ["-c", directory / "fleet.json", "--hosts", f"n[1-{node_count}]", *flags]
    command += ["--stages", "fabric", "--hardware", "nic_gbps=400", "-o", directory / "run"]
    bench.time(command, runs=1)
    return directory / "run"


def time_report(bench: Bench, node_count: int, *flags: str) -> tuple[Cost, Path]:
    directory = create_run(bench, node_count, *flags).parent
    report = [bench.linerate, "report", directory / "run", "-o", directory / "report"]
    cost = bench.time(report, runs=1)
    summary = json.loads((directory / "report/summary.json").read_text())
    assert [fault["name"] for fault in summary["faults"]] == ["n7 nic3"]
    return cost, directory / "report/report.html"


def time_on_test_hosts(bench: Bench) -> None:
    """All pairs in one launch, against a launch for each pair that measures for as long."""
    test = {"name": "pair", "command_args": "sendrecv -b 1M -e 1M -n 10000 --max-time 0.2"}
    probe = {"binary": "linerate-probe", "num_nodes": 2, "num_ranks": 2, "tests": [test]}
    stage = {"name": "pairs", "scope": "pair", "config": "probe"}
    config = {"test_configurations": {"probe": probe}, "validation": {"stages": [stage]}}
    (bench.directory / "pairs.json").write_text(json.dumps(config))
    arguments = ["validate", "--hosts", "node[1-16]", "--all-pairs", "--hardware", "nic_gbps=0.1"]
    costs = []
    with HostCluster(16, rate="100mbit") as testbed:
        for flags in (["-o", "fabric"], ["-o", "pairs", "-c", "pairs.json"]):
            start = time.perf_counter()
            testbed.linerate(*arguments, *flags, cwd=bench.directory, status=None, timeout=600)
            costs.append(Cost(time.perf_counter() - start))
    bench.show("`validate --all-pairs`, 16 test hosts", costs[0], "an mpirun per pair", costs[1])


def run(bench: Bench) -> None:
    if os.geteuid() == 0:
        time_on_test_hosts(bench)
    else:
        bench.leave_out("`validate --all-pairs`, 16 test hosts", "root")
    small, _ = time_report(bench, 1024)
    for what, node_count, flags in (
        ("16,384 nodes", 16384, ()),
        ("all pairs of 1,024 nodes", 1024, ("--all-pairs",)),
    ):
        cost, page = time_report(bench, node_count, *flags)
        note = f"page of {page.stat().st_size / 1e6:.1f} MB"
        bench.show(f"`report`, fabric stage, {what}", cost, "1,024 nodes", small, note)
