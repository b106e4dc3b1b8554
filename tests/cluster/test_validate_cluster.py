"""`validate` with real mpirun and real Slurm, over shaped links."""

import json
import signal
from contextlib import contextmanager

import pytest
from cluster import HostCluster, wait_until
from fake_fleet import get_non_passing_verdicts, get_reasons, list_faults
from harness import need, read_summary

pytestmark = pytest.mark.cluster

FAST, SLOW = "400mbit", "50mbit"
ALL = "node[1-8]"


@pytest.fixture(scope="module")
def testbed():
    behind = ["node5", "node6", "node7", "node8"]
    with HostCluster(8, rate=FAST, slurm=True, second_nic=True, second_switch=behind) as testbed:
        yield testbed


@contextmanager
def slowed(testbed, *hosts, nic="eth0"):
    for host in hosts:
        testbed.rate(host, SLOW, nic)
    try:
        yield
    finally:
        for host in hosts:
            testbed.rate(host, "off" if host == "uplink" else FAST, nic)


@contextmanager
def filtered(testbed, hosts, rule):
    need("nft")
    table = f"table ip fault {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}"
    for host in hosts:
        testbed.on(host, "nft", table)
    try:
        yield
    finally:
        for host in hosts:
            testbed.on(host, "nft", "delete table ip fault")


@pytest.fixture
def validate(testbed, tmp_path):
    """A quick probe on one NIC, with a margin between fast and slow that a busy machine keeps."""

    def run(*flags, status, stage=None, timeout=60, within=()):
        probe = {"name": "probe", "command_args": "sendrecv -b 1M -e 1M -n 1000 --max-time 0.4"}
        config = {
            "env_variables": {"OMPI_MCA_btl_tcp_if_include": "eth0"},
            "test_configurations": {
                "probe": {"binary": "linerate-probe", "timeout": timeout, "tests": [probe]}
            },
            "validation": {
                "slow_below": 0.4,
                "relative": True,
                "reach_timeout": 60,
                "stages": [{"name": "pairs", "scope": "pair", "config": "probe", **(stage or {})}],
            },
        }
        (tmp_path / "fleet.json").write_text(json.dumps(config))
        arguments = ["validate", "-c", "fleet.json", "-o", "out", *flags]
        run.done = testbed.linerate(*arguments, cwd=tmp_path, status=status, within=within)
        return read_summary(tmp_path / "out")

    return run


def jobs(testbed):
    return testbed.on("login", "squeue", "--noheader").strip()


def drained(testbed):
    return testbed.on("login", "sinfo", "--noheader", "--Node", "--states=drain", "--format=%N %E")


@pytest.fixture
def slurm(testbed):
    wait_until(lambda: testbed.on("login", "sinfo", "-h", "-o", "%t %D").strip() == "idle 8")
    yield
    wait_until(lambda: not jobs(testbed))
    for line in drained(testbed).splitlines():
        testbed.on("login", "scontrol", "update", f"NodeName={line.split()[0]}", "State=RESUME")


def test_no_config_is_needed(testbed, tmp_path):
    # One pair, since on a busy machine two may differ by more than the default allows.
    testbed.linerate("validate", "--relative", "--hosts", "node[1-2]", "-o", "out", cwd=tmp_path)
    assert [node["bandwidth_gbs"] > 0 for node in read_summary(tmp_path / "out")["nodes"]] == [
        True
    ] * 2


def test_validate_passes_healthy_fleet_without_orphan_processes(testbed, validate):
    summary = validate("--hosts", ALL, status=0)
    assert len(summary["nodes"]) == 8
    assert get_non_passing_verdicts(summary) == {}
    assert [testbed.processes(node) for node in testbed.nodes] == [[]] * 8


def test_validate_fails_slow_node(testbed, validate):
    with slowed(testbed, "node6"):
        summary = validate("--hosts", ALL, status=1)
    assert get_non_passing_verdicts(summary) == {"node6": "failed"}


def test_validate_fails_two_slow_neighbors_in_odd_fleet(testbed, validate):
    with slowed(testbed, "node3", "node4"):
        summary = validate("--hosts", "node[1-7]", status=1)
    assert get_non_passing_verdicts(summary) == {"node3": "failed", "node4": "failed"}


def test_validate_fails_unreachable_node(testbed, validate):
    with testbed.link_down("node2"):
        # ssh then finds no route within seconds, and no short deadline can catch a live node.
        testbed.on("login", "ip", "neigh", "flush", "all")
        summary = validate("--hosts", "node[1-3]", status=1)
    assert get_non_passing_verdicts(summary) == {"node2": "failed"}
    assert "reachability" in get_reasons(summary, "node2")


def test_validate_fails_node_that_drops_packets(testbed, validate):
    with filtered(testbed, ["node1"], "ip saddr 10.77.0.2-10.77.0.8 drop"):
        summary = validate("--hosts", "node[1-4]", timeout=7, status=1)
    assert get_non_passing_verdicts(summary) == {"node1": "failed"}
    assert testbed.processes("node1") == []


def test_ssh_failure_on_all_nodes_is_setup_fault(testbed, validate):
    with filtered(testbed, testbed.nodes[:4], "tcp dport 22 reject with tcp reset"):
        summary = validate("--hosts", "node[1-4]", status=1)
    assert list_faults(summary) == [("setup", "set-up", "failed")]
    assert set(get_non_passing_verdicts(summary).values()) == {"undecided"}


def test_validate_fails_slow_nic(testbed, validate):
    stage = {
        "scope": "rail",
        "rails": ["eth0", "eth1"],
        "rail_env_variables": {"OMPI_MCA_btl_tcp_if_include": "{rail}"},
    }
    with slowed(testbed, "node2", nic="eth1"):
        summary = validate("--hosts", "node[1-4]", stage=stage, status=1)
    assert list_faults(summary) == [("nic", "node2 eth1", "failed")]


def test_slurm_topology_identifies_slow_uplink_without_draining(testbed, validate, slurm):
    with slowed(testbed, "uplink"):
        summary = validate("--slurm", "--drain", status=1)
    assert list_faults(summary) == [("switch", "leaf1 - leaf2", "failed")]
    assert get_non_passing_verdicts(summary) == {}
    assert drained(testbed) == ""


def test_drain_records_reason_of_slow_node(testbed, validate, slurm, tmp_path):
    testbed.on("login", "scontrol", "update", "NodeName=node8", "State=DRAIN", "Reason=other work")
    with slowed(testbed, "node2"):
        summary = validate("--partition", "test", "--drain", status=1)
    assert len(summary["nodes"]) == 7
    assert get_non_passing_verdicts(summary) == {"node2": "failed"}
    assert drained(testbed).startswith("node2 linerate: node2 failed stage pairs")
    exclude = "--exclude=" + (tmp_path / "out/bad-hosts.txt").read_text().strip()
    testbed.on("login", "sbatch", "--test-only", exclude, "--wrap=true")


def test_drain_is_rejected_above_max_drain(testbed, validate, slurm):
    within = ["salloc", "--nodelist=node[1-4]", "--nodes=4"]
    with slowed(testbed, "node2"):
        summary = validate("--drain", "--max-drain", 0, within=within, status=1)
    assert len(summary["nodes"]) == 4
    assert get_non_passing_verdicts(summary) == {"node2": "failed"}
    assert "Refusing to drain" in validate.done.stderr
    assert drained(testbed) == ""


def test_requested_node_unavailable_in_slurm_is_undecided(testbed, validate, slurm):
    reservation = ["ReservationName=new", "StartTime=now", "Duration=10", "Users=root"]
    testbed.on("login", "scontrol", "create", "reservation", *reservation, "Nodes=node[1-2]")
    try:
        summary = validate("--reservation", "new", "--hosts", "node[1-3]", status=1)
    finally:
        wait_until(lambda: not jobs(testbed))
        testbed.on("login", "scontrol", "delete", "ReservationName=new")
    assert get_non_passing_verdicts(summary) == {"node3": "undecided"}
    assert "not in the reservation" in get_reasons(summary, "node3")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_signal_releases_allocation_and_run_resumes(testbed, slurm, tmp_path, number):
    flags = ["--slurm", "--relative", "--hosts", "node[1-2]", "-o", "out"]
    journal = tmp_path / "out/journal.jsonl"
    with testbed.start_linerate("validate", *flags, cwd=tmp_path) as started:
        wait_until(lambda: journal.exists() and journal.read_text())
        assert jobs(testbed)
        testbed.signal(started, number)
        started.communicate()
    wait_until(lambda: testbed.on("login", "sinfo", "-h", "-o", "%t %D").strip() == "idle 8")
    testbed.linerate("validate", "--resume", "out", cwd=tmp_path)
    assert len(read_summary(tmp_path / "out")["tests"]) == 3
