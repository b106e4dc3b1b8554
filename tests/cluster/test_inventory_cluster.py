"""The collector and the drain reason, through real ssh, mpirun and Slurm."""

import json
import os

import pytest
from cluster import HostCluster, wait_until
from harness import read_summary
from sysroot import create_gpu_node, list_failures, read_inventory

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def testbed(tmp_path_factory):
    """Each host has a synthetic tree at /run/sysroot. That of node2 has a narrow PCIe link."""
    with HostCluster(3, slurm=True) as testbed:
        first = create_gpu_node(tmp_path_factory.mktemp("trees") / "node1", count=2)
        trees = [first, first.copy("node2"), first.copy("node3")]
        trees[1].set_nic_pci("mlx5_1", current_link_width=8)
        for tree in trees:
            testbed.on(tree.path.name, "ln", "-s", tree.path, "/run/sysroot")
        yield testbed


def write_config(directory, script):
    test = {"name": "health", "binary": "sh", "args": ["-c", script]}
    config = {
        "env_variables": {"LINERATE_SYSROOT": "/run/sysroot"},
        "test_configurations": {"c": {"is_gtest": False, "num_gpus": 0, "tests": [test]}},
        "validation": {
            "relative": True,
            "stages": [{"name": "health", "scope": "node", "config": "c"}],
        },
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["-c", "config.json", "-o", "out"]


@pytest.mark.parametrize(
    "flags",
    [["--hosts", "node[1-3]"], ["--hosts", "node[1-3]", "--launcher", "ssh"], ["--slurm"]],
    ids=["mpirun", "ssh", "slurm"],
)
def test_inventory_reads_each_host(testbed, tmp_path, flags):
    testbed.linerate("inventory", "-o", "out", *flags, cwd=tmp_path)
    nodes = read_inventory(tmp_path / "out")["nodes"]
    assert [(node["name"], node["hostname"]) for node in nodes] == [(n, n) for n in testbed.nodes]
    assert {node["kernel"] for node in nodes} == {os.uname().release}


def test_inventory_leaves_unreachable_host_undecided(testbed, tmp_path):
    arguments = write_config(tmp_path, "true")
    testbed.linerate("inventory", *arguments, "--hosts", "node[1-4]", cwd=tmp_path, status=1)
    summary = read_summary(tmp_path / "out")
    assert list_failures(summary) == [("node2", "pcie_width_low", "mlx5_1")]
    assert [node["verdict"] for node in summary["nodes"]] == [
        "passed",
        "failed",
        "passed",
        "undecided",
    ]


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_drain_reason_has_cause_or_last_line_of_health_script(testbed, tmp_path, launcher):
    script = "echo checking; [ $(uname -n) != node3 ] || { echo fan 2 has stopped; exit 1; }"
    flags = ["--slurm", "--launcher", launcher, "--drain", "--max-drain", 2]
    wait_until(lambda: testbed.on("login", "sinfo", "-h", "-o", "%t %D").strip() == "idle 3")
    try:
        testbed.linerate(
            "validate", *write_config(tmp_path, script), *flags, cwd=tmp_path, status=1
        )
        query = ["sinfo", "--noheader", "--Node", "--states=drain", "--format=%E"]
        narrow, unhealthy = testbed.on("login", *query).splitlines()
    finally:
        testbed.on("login", "sh", "-c", "scontrol update NodeName=node[2-3] State=RESUME || true")
    assert narrow.startswith("linerate: node2 mlx5_1: PCIe link x8, peers x16; reseat the card")
    assert unhealthy.startswith("linerate: node3: fan 2 has stopped.")
