"""A node does not pass on a stage that did not run, or on records that are missing."""

import json

import pytest
from fake_fleet import HEALTH, PAIRS, Fleet, get_non_passing_verdicts
from fake_probe import install
from harness import get_finding, read_summary
from sysroot import Sysroot, create_gpu_node

ALL_UNDECIDED = {"n1": "undecided", "n2": "undecided"}


def validate(linerate, *flags, status=1, faults="", node_count=2):
    env = install(linerate.directory, faults)
    linerate(
        "validate", "--hosts", f"n[1-{node_count}]", "-o", "out", *flags, status=status, env=env
    )
    return read_summary(linerate.directory / "out")


def test_gpu_stages_without_inventory_leave_nodes_undecided(linerate, tmp_path):
    (tmp_path / "nodes").mkdir()  # the collector fails without a node's tree
    summary = validate(linerate, "--hardware", "nic_gbps=400")
    assert get_finding(summary, "gpu_stage_without_inventory")["hosts"] == "n[1-2]"
    assert get_non_passing_verdicts(summary) == ALL_UNDECIDED


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--hardware", "gpus_per_node=8,nic_gbps=400"], "stated_gpus_not_found"),
        (["--stages", "gpu-node", "--relative"], "gpu_stage_not_applicable"),
    ],
)
def test_requested_gpu_test_does_not_pass_nodes_without_gpus(linerate, flags, code):
    summary = validate(linerate, *flags)
    assert get_finding(summary, code)["stage"] == "gpu-node"
    assert get_non_passing_verdicts(summary) == ALL_UNDECIDED


def test_gpu_pair_stage_alone_does_not_pass_nodes_without_rdma_ports(linerate, tmp_path):
    for name in ALL_UNDECIDED:
        Sysroot(tmp_path / "nodes" / name).add_nvidia_gpus([0, 1])
    summary = validate(linerate, "--stages", "gpu-pair", "--relative")
    assert get_finding(summary, "gpu_stage_not_applicable")["stage"] == "gpu-pair"
    assert get_non_passing_verdicts(summary) == ALL_UNDECIDED


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("002-pairs/n2.log", {"n2": "undecided"}),
        ("002-pairs/*", ALL_UNDECIDED),
        ("000/*", ALL_UNDECIDED),
        ("001-health/*", {}),
    ],
)
def test_report_needs_first_and_last_snapshot(linerate, tmp_path, pattern, expected):
    create_gpu_node(tmp_path / "nodes/n1", count=1).copy("n2")
    Fleet(linerate).validate(2, status=0, stages=(HEALTH, PAIRS))
    for path in list((tmp_path / "out/inventory").glob(pattern)):
        path.unlink()
    linerate("report", "out", "-o", "again", status=1 if expected else 0)
    assert get_non_passing_verdicts(read_summary(tmp_path / "again")) == expected


def test_report_does_not_pass_node_that_burn_in_dropped(linerate, tmp_path):
    flags = ["--stages", "fabric", "--hardware", "nic_gbps=400", "--duration", "0.001s"]
    validate(linerate, *flags, status=0)
    path = tmp_path / "out/burn-in.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "dropped_nodes": ["n2"]}))
    linerate("report", "out", "-o", "again", status=1)
    assert get_finding(read_summary(tmp_path / "again"), "burn_in_node_dropped")["hosts"] == "n2"


def test_inventory_stage_is_required_if_selected_by_name(linerate, tmp_path):
    (tmp_path / "nodes").mkdir()
    summary = validate(linerate, "--stages", "inventory,fabric", "--hardware", "nic_gbps=400")
    assert get_non_passing_verdicts(summary) == ALL_UNDECIDED


def test_node_whose_ranks_ran_on_another_node_is_undecided(linerate):
    summary = Fleet(linerate).validate(3, status=1, stages=(HEALTH,), faults="on n3 && names=(n1)")
    assert get_non_passing_verdicts(summary) == {"n3": "undecided"}
    assert get_finding(summary, "test_not_started")["detail_code"] == "ranks_on_other_node"


def test_fabric_does_not_pass_slow_nodes_on_results_with_slower_class(linerate, tmp_path):
    for number in range(1, 7):
        properties = {"board": "MT_0000000223", "rate": 100} if number > 2 else {}
        Sysroot(tmp_path / f"nodes/n{number}").add_nic("mlx5_0", 0, **properties)
    faults = "get_bandwidth_gbs = lambda sender, receiver, nic: 12"
    assert (
        get_non_passing_verdicts(validate(linerate, faults=faults, node_count=6)) == ALL_UNDECIDED
    )
