"""linerate on this machine's NVIDIA GPUs, with the real nvidia-smi, nccl-tests and nvbandwidth."""

import json
import shutil
import socket
import subprocess

import pytest
from harness import get_finding_codes, read_measurements, read_summary

pytestmark = pytest.mark.gpu


def find_program(name):
    return shutil.which(name) or pytest.skip(f"needs an NVIDIA GPU, and {name} in PATH")


@pytest.fixture(scope="module")
def gpu_names():
    command = [find_program("nvidia-smi"), "--query-gpu=name", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        pytest.skip("needs an NVIDIA GPU")
    return done.stdout.splitlines()


def run_test(linerate, test, *flags, status=0):
    configuration = {"is_gtest": False, "num_ranks": 1, "timeout": 100, "tests": [test]}
    config = {"test_configurations": {"gpu": configuration}, "test_suites": [{"config": "gpu"}]}
    (linerate.directory / "config.json").write_text(json.dumps(config))
    linerate("run", "-c", "config.json", "-o", "out", *flags, status=status)
    return read_summary(linerate.directory / "out")["tests"][0]


def test_inventory_lists_every_gpu(linerate, gpu_names):
    linerate("inventory", "-o", "out")
    [node] = json.loads((linerate.directory / "out/inventory.json").read_text())["nodes"]
    assert [gpu["model"] for gpu in node["gpus"]] == gpu_names


def test_inventory_fails_node_with_fewer_gpus_than_stated(linerate, gpu_names):
    linerate(
        "inventory", "-o", "out", "--hardware", f"gpus_per_node={len(gpu_names) + 1}", status=1
    )
    [node] = read_summary(linerate.directory / "out")["nodes"]
    assert (node["name"], node["verdict"]) == (socket.gethostname(), "failed")


def test_all_reduce_runs_and_every_row_is_read(linerate, gpu_names):
    arguments = ["-b", "8", "-e", "1G", "-f", "2", "-g", str(len(gpu_names))]
    test = {"name": "all_reduce", "binary": find_program("all_reduce_perf"), "args": arguments}
    assert run_test(linerate, test)["result"] == "passed"
    rows = [
        row for row in read_measurements(linerate.directory / "out") if row["metric"] == "latency"
    ]
    assert [int(row["size_bytes"]) for row in rows if row["placement"] == "in_place"] == [
        8 << step for step in range(28)
    ]
    assert {row["gpu"] for row in rows} == set(gpu_names)


def test_all_reduce_on_missing_gpu_fails(linerate, gpu_names):
    arguments = ["-g", str(len(gpu_names) + 1)]
    test = {"name": "all_reduce", "binary": find_program("all_reduce_perf"), "args": arguments}
    assert run_test(linerate, test, status=1)["result"] == "failed"


def test_nvbandwidth_is_evaluated_against_the_pcie_link(linerate, gpu_names):
    arguments = ["--testcase", "host_to_device_memcpy_ce", "device_to_host_memcpy_ce"]
    test = {"name": "copies", "binary": find_program("nvbandwidth"), "args": arguments}
    assert get_finding_codes(run_test(linerate, test), "failure") == []
    rows = [row for row in read_measurements(linerate.directory / "out") if row["sol"]]
    assert len(rows) == 2 * len(gpu_names)
