"""The built-in GPU stages, on synthetic inventories and a stub all_reduce_perf."""

import json
import os
import shutil

import pytest
from fake_fleet import get_non_passing_verdicts, list_faults
from gpu_logs import nvbandwidth_log
from harness import get_finding, get_finding_codes, read_measurements, read_summary
from launch_config import write_script
from nccl_tests_stub import ALL_REDUCE_STUB
from sysroot import Sysroot, create_gpu_node, get_gpu_address

# Runs the command of the first rank on the local host.
MPIRUN = r"""
[[ $1 == --version ]] && exec echo "mpirun (Open MPI) 4.1.4"
while [[ $1 != --host ]]; do shift; done
export STUB_SLOTS=${2//,/ } LINERATE_SYSROOT=${0%/*}/../nodes/${2%%:*}
until [[ $1 == bash ]]; do shift; done
exec "$@"
"""


class GpuFleet:
    """Four nodes with four H100 GPUs and four rails each. No host is contacted."""

    def __init__(self, linerate):
        self.linerate, self.directory = linerate, linerate.directory
        self.nodes = [create_gpu_node(self.directory / f"nodes/n{i}") for i in range(1, 5)]
        write_script(self.directory / "bin/ssh", "exit 0")
        write_script(self.directory / "bin/mpirun", MPIRUN)
        self.env = {
            "PATH": f"{self.directory / 'bin'}:{os.environ['PATH']}",
            "NCCL_TESTS": str(self.directory / "nccl-tests"),
        }

    def install_benchmark(self, fault=":", name="all_reduce_perf"):
        write_script(self.directory / "nccl-tests" / name, ALL_REDUCE_STUB % fault)

    def validate(self, stages, *flags, status):
        arguments = ["--hosts", f"n[1-{len(self.nodes)}]", "--stages", stages, "-o", "out", *flags]
        self.linerate("validate", *arguments, env=self.env, status=status)
        return read_summary(self.directory / "out")

    def list_launches(self):
        """(slots, NIC, GPU, program) of each launch of the benchmark."""
        return [line.split() for line in (self.directory / "launches").read_text().splitlines()]


@pytest.fixture
def fleet(linerate):
    return GpuFleet(linerate)


def test_gpu_stages_derive_ranks_rails_and_targets_from_inventory(fleet, linerate):
    fleet.install_benchmark()
    fleet.install_benchmark(name="all_reduce_perf_mpi")
    summary = fleet.validate("gpu-node,gpu-pair,gpu-group", "--partners", 1, status=0)
    assert (summary["verdict"], get_non_passing_verdicts(summary)) == ("pass", {})
    assert get_finding(summary, "gpu_links_not_measured")["hosts"] == "n[1-4]"
    expected = [[f"n{i}:4", "-", "-"] for i in range(1, 5)] + [["n1:4,n2:4,n3:4,n4:4", "-", "-"]]
    for slots in ("n1:1,n2:1", "n3:1,n4:1"):
        expected += [[slots, f"mlx5_{i}:1", str(i)] for i in range(4)]
    assert sorted(fleet.list_launches()) == sorted([*e, "all_reduce_perf_mpi"] for e in expected)

    linerate("report", "out/bundle.zip", "-o", "again")
    assert read_summary(fleet.directory / "again")["nodes"] == summary["nodes"]
    linerate("validate", "--resume", "out", env=fleet.env)
    assert len(fleet.list_launches()) == len(expected)


def test_benchmark_lookup_is_exempt_from_targets_gates_and_baseline(fleet):
    fleet.install_benchmark()
    fleet.validate("gpu-group", status=0)
    (fleet.directory / "out").rename(fleet.directory / "before")
    (fleet.directory / "gates.json").write_text(json.dumps({"gates": {"limits": [{"min": 100}]}}))
    flags = ["--hardware", "gpu=h100,nics=4,nic_gbps=400", "--sol", "gates.json"]
    summary = fleet.validate("gpu-group", *flags, "--baseline", "before", status=0)
    assert {test["result"] for test in summary["tests"]} == {"passed"}


def test_gpu_pair_stage_names_slow_nic(fleet):
    fleet.install_benchmark("on n3 && [[ $nic == mlx5_2:1 ]] && busbw=20")
    summary = fleet.validate("gpu-pair", status=1)
    assert list_faults(summary) == [("nic", "n3 mlx5_2", "failed")]
    assert get_non_passing_verdicts(summary) == {"n3": "failed"}


def test_gpu_node_stage_fails_uniformly_slow_fleet_against_derived_target(fleet):
    fleet.install_benchmark("busbw=100")
    assert list_faults(fleet.validate("gpu-node", status=1)) == [("setup", "set-up", "failed")]


def test_rails_of_one_pair_run_concurrently(fleet):
    barrier = 'until (($(wc -l <"$directory/launches") >= 4 || SECONDS > 20)); do sleep 0.02; done'
    fleet.install_benchmark(f"{barrier}; ((SECONDS <= 20)) || exit 1")
    fleet.validate("gpu-pair", "--partners", 1, "--jobs", 4, status=0)
    launches = fleet.list_launches()
    assert ([launch[0] for launch in launches[:4]], len(launches)) == (["n1:1,n2:1"] * 4, 8)


def test_gpu_nodes_without_benchmark_are_undecided(fleet):
    summary = fleet.validate("gpu-node,gpu-group", "--relative", status=1)
    assert (summary["verdict"], summary["faults"]) == ("inconclusive", [])
    assert get_finding(summary, "gpu_benchmark_missing")["hosts"] == "n[1-4]"
    assert list(get_non_passing_verdicts(summary).values()) == ["undecided"] * 4


def test_container_that_does_not_start_is_not_reported_as_missing_benchmark(fleet):
    error = "FATAL:   could not open image"
    write_script(fleet.directory / "bin/apptainer", f"echo '{error}'; exit 255")
    summary = fleet.validate("gpu-node", "--container", "./absent.sif", status=1)
    assert error in get_finding(summary, "gpu_stage_not_started")["text"]
    assert "gpu_benchmark_missing" not in get_finding_codes(summary)
    assert list(get_non_passing_verdicts(summary).values()) == ["undecided"] * 4


def test_gpu_stage_skips_nodes_without_gpus(fleet):
    for name in ("n5", "n6"):
        fleet.nodes.append(Sysroot(fleet.directory / "nodes" / name))
        fleet.nodes[-1].add_nic("mlx5_0", 0, board="MT_0000000223", rate=200)
    fleet.install_benchmark()
    summary = fleet.validate("gpu-group", "--relative", status=1)
    assert get_non_passing_verdicts(summary) == {
        "n5": "undecided",
        "n6": "undecided",
    }  # no stage tested them
    assert [launch[0] for launch in fleet.list_launches()] == ["n1:4,n2:4,n3:4,n4:4"]
    assert get_finding(summary, "gpu_stages_skipped")["hosts"] == "n[5-6]"
    assert "gpu_benchmark_missing" not in get_finding_codes(summary)


def test_gpus_key_is_rejected_with_rails(linerate):
    stage = {"name": "a", "scope": "rail", "config": "a", "gpus": True, "rails": ["mlx5_0"]}
    config = {
        "test_configurations": {"a": {"tests": [{"name": "a", "binary": "all_reduce_perf"}]}},
        "validation": {"stages": [stage]},
    }
    (linerate.directory / "config.json").write_text(json.dumps(config))
    done = linerate("validate", "-c", "config.json", "--hosts", "n[1-2]", "--dry-run", status=2)
    assert "gpus cannot be combined" in done.stderr


def install_nvbandwidth(fleet, slow_node=None):
    """Host copies only: the stub node has no nvidia-smi that reports peer access."""
    for index in range(1, 5):
        rates = [55.4, 55.4, 27.0 if f"n{index}" == slow_node else 55.4, 55.4]
        log = nvbandwidth_log(None, rates, host=f"n{index}")
        for gpu in range(4):
            log = log.replace(f"0000:{0x18 + gpu:02x}:00", get_gpu_address(gpu)[:-2])
        (fleet.directory / f"nodes/n{index}/nvbandwidth.log").write_text(log)
    write_script(fleet.directory / "bin/nvbandwidth", 'cat "$LINERATE_SYSROOT/nvbandwidth.log"')
    fleet.install_benchmark()


def test_gpu_node_stage_runs_installed_link_benchmark(fleet):
    install_nvbandwidth(fleet)
    summary = fleet.validate("gpu-node", status=0)
    assert get_non_passing_verdicts(summary) == {}
    assert "gpu_links_not_measured" not in get_finding_codes(summary)
    rows = [row for row in read_measurements(fleet.directory / "out") if row["source_device"]]
    assert len(rows) == 4 * 4


def test_gpu_node_stage_names_slow_pcie_slot_with_serial_number(fleet):
    install_nvbandwidth(fleet, slow_node="n3")
    summary = fleet.validate("gpu-node", status=1)
    assert list_faults(summary) == [("gpu", "n3 gpu2", "failed")]
    assert get_non_passing_verdicts(summary) == {"n3": "failed"}
    assert get_finding(summary, "gpu_fault")["serial"] == "n3-serial-2"


def test_gpu_node_stage_fails_node_whose_link_benchmark_crashes(fleet):
    install_nvbandwidth(fleet)
    (fleet.directory / "nodes/n2/nvbandwidth.log").unlink()
    assert get_non_passing_verdicts(fleet.validate("gpu-node", status=1)) == {"n2": "failed"}


def test_counters_are_not_read_after_stage_that_skipped_every_node(fleet, linerate):
    for node in fleet.nodes:
        shutil.rmtree(node.path / "sys/class/infiniband")
    fleet.install_benchmark("((${#slots[@]} == 1)) || busbw=48")
    fleet.validate("gpu-pair,gpu-group", "--relative", status=0)
    linerate("validate", "--resume", "out", env=fleet.env)
    snapshots = sorted(path.name for path in (fleet.directory / "out/inventory").glob("0*"))
    assert snapshots == ["000", "001-gpu-group"]
