"""The fabric stage with the real probe and mpirun, over links shaped to 100 Mbit/s."""

import json
from contextlib import contextmanager

import pytest
from cluster import HostCluster
from fake_fleet import get_non_passing_verdicts, list_faults
from harness import PROBE, get_finding, read_summary

pytestmark = pytest.mark.cluster

FAST, SLOW = "100mbit", "25mbit"
# Half the link rate, so that a busy machine passes and a slow link fails.
CRITERIA = ("--hardware", "nic_gbps=0.1", "--min-attainment", "50%")


@pytest.fixture(scope="module")
def testbed():
    second_switch = ["node4", "node5", "node6"]
    with HostCluster(6, rate=FAST, second_nic=True, second_switch=second_switch) as testbed:
        yield testbed


@contextmanager
def limit_rate(testbed, host, nic="eth0"):
    testbed.rate(host, SLOW, nic)
    try:
        yield
    finally:
        testbed.rate(host, "off" if host == "uplink" else FAST, nic)


def build_arguments(directory, hosts, rails, probe_flags=""):
    stage = {"name": "fabric", "scope": "fabric", "config": "probe", "rails": rails}
    test = {"name": "pairs", "args": probe_flags.split()}
    config = {
        "test_configurations": {"probe": {"binary": "linerate-probe", "tests": [test]}},
        "validation": {"slow_below": 0.5, "reach_timeout": 0, "stages": [stage]},
    }
    (directory / "fleet.json").write_text(json.dumps(config))
    flags = ["--stages", "fabric", "--hosts", hosts, "-o", "out"]
    return ["validate", "-c", "fleet.json", *flags, *CRITERIA]


def list_failed_faults(summary):
    """Without the suspicions of degradation that a busy machine can cause."""
    return [fault for fault in list_faults(summary) if fault[2] != "undecided"]


def test_fabric_copies_probe_to_node_that_lacks_it(testbed, tmp_path):
    testbed.on("node2", "mount", "--bind", "/dev/null", PROBE)
    try:
        testbed.linerate(*build_arguments(tmp_path, "node[1-2]", ["eth0"]), cwd=tmp_path)
    finally:
        testbed.on("node2", "umount", PROBE)
    assert get_non_passing_verdicts(read_summary(tmp_path / "out")) == {}
    assert "LINERATE_PROGRAM_0=" not in (tmp_path / "out/journal.jsonl").read_text()
    assert "tmp." not in testbed.on("node2", "ls", "/run/tmp")


def test_fabric_names_slow_nic_and_slow_direction(testbed, tmp_path):
    arguments = build_arguments(tmp_path, "node[1-6]", ["eth0", "eth1"])
    with limit_rate(testbed, "node2", "eth1"), limit_rate(testbed, "node5"):
        # Restores what node5 sends; what it receives stays slow.
        shaper = ["tbf", "rate", FAST, "burst", "128kb", "latency", "50ms"]
        testbed.on("node5", "tc", "qdisc", "replace", "dev", "eth0", "root", *shaper)
        testbed.linerate(*arguments, cwd=tmp_path, status=1)
    summary = read_summary(tmp_path / "out")
    assert list_failed_faults(summary) == [
        ("nic", "node2 eth1", "failed"),
        ("nic", "node5 eth0", "failed"),
    ]
    findings = [finding for finding in summary["findings"] if finding["code"] == "nic_fault"]
    assert [finding.get("direction") for finding in findings] == [None, "receive"]


def test_fabric_reports_partition_as_one_fault(testbed, tmp_path):
    with limit_rate(testbed, "uplink"):
        testbed.linerate(*build_arguments(tmp_path, "node[2-5]", ["eth0"]), cwd=tmp_path, status=1)
    summary = read_summary(tmp_path / "out")
    assert list_failed_faults(summary) == [("partition", "node[2-3] | node[4-5]", "failed")]


def test_fabric_names_node_that_dies_during_launch(testbed, tmp_path):
    # One script on the test host, whose PID namespace has only its own processes: entering the host
    # after the first result could take longer than the remaining rounds.
    crash = (
        f"until grep -qs @pair {tmp_path}/out/logs/*; do sleep 0.02; done; "
        "kill -KILL $(ps -C sshd,orted,prted,linerate-probe -o pid=) || true"
    )
    arguments = build_arguments(tmp_path, "node[1-6]", ["eth0"], "--round-time 0.4")
    with testbed.start_linerate(*arguments, cwd=tmp_path) as process:
        testbed.on("node6", "timeout", "100", "sh", "-c", crash)
        process.communicate(timeout=120)
    summary = read_summary(tmp_path / "out")
    assert list_failed_faults(summary) == [("node", "node6", "failed")]
    assert get_finding(summary, "node_fault")["failure_count"] == 3
    assert all(node["bandwidth_gbs"] > 0 for node in summary["nodes"][:5])
