"""The fabric stage of `validate` without a config, behind a stub mpirun."""

import json
import signal

import pytest
from fake_fleet import get_non_passing_verdicts
from fake_fleet import list_faults as list_faults
from fake_probe import install
from harness import get_finding, get_finding_codes, read_summary
from sysroot import Sysroot

HARDWARE = ("--hardware", "nic_gbps=400")
SLOW_SENDER = """
def get_bandwidth_gbs(sender, receiver, nic):
    return 20 if sender == "n3" and nic in ("*", "mlx5_1:1") else 48
"""
DIES_IN_THIRD_ROUND = """
def before_round(hosts, index):
    if "n3" in hosts and (index == 2 or (directory / "dead").exists()):
        (directory / "dead").touch()
        print("mpirun noticed that process rank 2 with PID 9 on node n3 exited on signal 9.")
        sys.exit(137)
"""


@pytest.fixture
def validate(linerate, tmp_path):
    def run(*flags, status, faults="", node_count=6):
        run.env = install(tmp_path, faults)
        hosts = ["--hosts", f"n[1-{node_count}]"]
        linerate("validate", *hosts, "-o", "out", *flags, status=status, env=run.env)
        summary = read_summary(tmp_path / "out")
        linerate("report", "out", "-o", "again", status=status)
        again = read_summary(tmp_path / "again")
        assert (again["nodes"], again["faults"]) == (summary["nodes"], summary["faults"])
        return summary

    return run


def list_launches(directory):
    return [line.split() for line in (directory / "launches").read_text().splitlines()]


def create_nodes(directory, names, nics=("mlx5_0", "mlx5_1"), **properties):
    for name in names:
        node = Sysroot(directory / "nodes" / name)
        for slot, nic in enumerate(nics):
            node.add_nic(nic, slot, **properties)


def test_fabric_passes_healthy_fleet_in_one_launch(validate, tmp_path):
    summary = validate(*HARDWARE, status=0)
    assert [node["bandwidth_gbs"] for node in summary["nodes"]] == [48] * 6
    assert len(list_launches(tmp_path)) == 1


def test_fabric_without_reference_is_inconclusive(validate):
    summary = validate(status=1)
    assert summary["verdict"] == "inconclusive"
    assert "no_absolute_reference" in get_finding_codes(summary)


def test_fabric_reports_uniformly_slow_fleet_as_setup_fault(validate):
    summary = validate("--hardware", "nic_gbps=800", status=1)
    assert list_faults(summary) == [("setup", "set-up", "failed")]
    assert get_finding(summary, "setup_fault")["measured"] == 48
    assert set(get_non_passing_verdicts(summary).values()) == {"undecided"}


def test_fabric_takes_rails_and_rates_from_inventory(validate, tmp_path):
    create_nodes(tmp_path, [f"n{i}" for i in range(1, 7)])
    summary = validate(faults=SLOW_SENDER, status=1)
    assert list_faults(summary) == [("nic", "n3 mlx5_1", "failed")]
    finding = get_finding(summary, "nic_fault")
    assert (finding["direction"], finding["measured"]) == ("send", 20)
    assert get_non_passing_verdicts(summary) == {"n3": "failed"}


def test_fabric_holds_each_nic_to_its_own_rate(validate, tmp_path):
    create_nodes(tmp_path, ["n1", "n2", "n3", "n4"])
    create_nodes(tmp_path, ["n5", "n6"], nics=("ibp1s0", "ibp2s0"), rate=200, board="MT_0000000223")
    faults = "get_bandwidth_gbs = lambda a, b, nic: 24 if {a, b} & {'n5', 'n6'} else 48"
    summary = validate("--stages", "inventory,fabric", faults=faults, status=0)
    assert [node["bandwidth_gbs"] for node in summary["nodes"]] == [48] * 4 + [24] * 2


def test_fabric_leaves_node_undecided_if_its_nic_was_bypassed(validate, tmp_path):
    create_nodes(tmp_path, [f"n{i}" for i in range(1, 7)])
    faults = "is_nic_used = lambda host, nic: (host, nic) != ('n2', 'mlx5_0:1')"
    summary = validate(faults=faults, status=1)
    assert get_non_passing_verdicts(summary) == {"n2": "undecided"}
    assert get_finding(summary, "nic_unconfirmed")["devices"] == "mlx5_0"


def test_fabric_relaunches_without_node_that_crashed(validate, tmp_path):
    summary = validate(*HARDWARE, faults=DIES_IN_THIRD_ROUND, status=1)
    assert get_non_passing_verdicts(summary) == {"n3": "failed"}
    launches = list_launches(tmp_path)
    assert launches[1] == ["n1", "n2", "n4", "n5", "n6"]
    assert [len(hosts) for hosts in launches] == [6, 5, 2, 2, 2]


def test_fabric_completes_schedule_of_node_that_crashed_once(validate, tmp_path):
    faults = DIES_IN_THIRD_ROUND.replace("== 2 or (", "== 2 and not (")
    summary = validate(*HARDWARE, faults=faults, status=0)
    assert get_finding(summary, "fabric_failure_not_reproduced")["hosts"] == "n3"
    assert "n3" in list_launches(tmp_path)[-1]


def test_fabric_rejects_two_names_of_one_host(validate, tmp_path):
    faults = "def before_round(hosts, index): print('@rank 1 0 n1 *;')"
    config = {
        "test_configurations": {"probe": {"binary": "linerate-probe", "tests": [{"name": "p"}]}},
        "validation": {
            "retry_delay": 0,
            "stages": [{"name": "fabric", "scope": "fabric", "config": "probe"}],
        },
    }
    (tmp_path / "fleet.json").write_text(json.dumps(config))
    summary = validate("-c", "fleet.json", *HARDWARE, faults=faults, status=1, node_count=2)
    assert get_finding(summary, "setup_fault")["detail_code"] == "ranks_misplaced"


def test_fabric_fails_node_that_corrupts_data(validate):
    faults = "count_mismatches = lambda a, b, nic: int(a == 'n5' and b in ('n1', 'n2'))"
    summary = validate(*HARDWARE, faults=faults, status=1)
    assert get_non_passing_verdicts(summary) == {"n5": "failed"}
    assert get_finding(summary, "node_fault")["detail_code"] == "pair_data_mismatch"


def test_fabric_holds_each_pair_to_baseline(validate, tmp_path):
    validate(*HARDWARE, status=0)
    (tmp_path / "out").rename(tmp_path / "before")
    faults = "get_bandwidth_gbs = lambda a, b, nic: 41 if a == 'n3' else 48"
    summary = validate("--baseline", "before", faults=faults, status=1)
    assert get_non_passing_verdicts(summary) == {"n3": "failed"}


def test_fabric_resumes_after_interruption(validate, linerate, tmp_path):
    interrupts = """
def before_round(hosts, index):
    if len(hosts) == 5 and not (directory / "resumed").exists():
        os.kill(os.getppid(), 15)
        os.execvp("sleep", ["sleep", "60"])
    crash(hosts, index)
"""
    faults = DIES_IN_THIRD_ROUND.replace("before_round", "crash") + interrupts
    env = install(tmp_path, faults)
    arguments = ["--hosts", "n[1-6]", "-o", "out", *HARDWARE]
    linerate("validate", *arguments, status=128 + signal.SIGTERM, env=env)
    summary = read_summary(tmp_path / "out")
    assert (
        set(get_non_passing_verdicts(summary).values()),
        len(get_non_passing_verdicts(summary)),
    ) == ({"undecided"}, 6)
    assert summary["faults"] == []
    (tmp_path / "resumed").touch()
    linerate("validate", "--resume", "out", status=1, env=env)
    assert get_non_passing_verdicts(read_summary(tmp_path / "out")) == {"n3": "failed"}
    assert [len(hosts) for hosts in list_launches(tmp_path)] == [6, 5, 5, 2, 2, 2]


def test_report_does_not_pass_standalone_pair_log_by_its_median(validate, linerate, tmp_path):
    validate(*HARDWARE, faults=SLOW_SENDER, status=1)
    log = min(path for path in (tmp_path / "out/logs").iterdir() if "@end" in path.read_text())
    (tmp_path / "pairs.log").write_text(log.read_text())
    linerate("report", "pairs.log", *HARDWARE, "-o", "alone", status=1)
    assert "pair_log_not_analyzed" in get_finding_codes(read_summary(tmp_path / "alone"))


def test_fabric_splits_host_list_at_argument_limit(linerate):
    hosts = ["--hosts", "compute-node-[1-12000]", "--stages", "fabric"]
    command = linerate("validate", *hosts, "--dry-run").stdout.split()
    values = [command[i + 1] for i, argument in enumerate(command) if argument == "--host"]
    assert max(map(len, values)) < 128 << 10
    slots = ",".join(values).split(",")
    assert slots[-12000:] == [f"compute-node-{i}:1" for i in range(1, 12001)]


def test_fabric_stage_rejects_other_programs(linerate, tmp_path):
    config = {
        "test_configurations": {"other": {"tests": [{"name": "bench", "binary": "osu_bw"}]}},
        "validation": {"stages": [{"name": "fabric", "scope": "fabric", "config": "other"}]},
    }
    (tmp_path / "fleet.json").write_text(json.dumps(config))
    result = linerate("validate", "-c", "fleet.json", "--hosts", "n[1-2]", "--dry-run", status=2)
    assert "linerate-probe" in result.stderr
