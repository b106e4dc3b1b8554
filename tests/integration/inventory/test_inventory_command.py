"""`linerate inventory`: its flags, vendor tools and output files."""

import csv
import os
import socket

import pytest
from harness import get_finding, read_summary
from launch_config import write_script
from sysroot import Sysroot, create_gpu_node, read_inventory, take_inventory


def run_with_nvidia_smi(linerate, script, *flags, status):
    write_script(linerate.directory / "bin/nvidia-smi", script)
    path = f"{linerate.directory / 'bin'}:{os.environ['PATH']}"
    linerate("inventory", "-o", "out", *flags, status=status, env={"PATH": path})
    return read_summary(linerate.directory / "out")


def test_inventory_reads_local_host_and_its_nvidia_smi(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "capture", count=2)
    script = f"""cd {node.path}
        case $2 in -x) cat nvidia-smi.xml ;;
        -s) cat nvlink-status.txt ;; -e) cat nvlink-errors.txt ;; esac"""
    run_with_nvidia_smi(linerate, script, status=None)
    (local,) = read_inventory(tmp_path / "out")["nodes"]
    assert (local["name"], local["kernel"]) == (socket.gethostname(), os.uname().release)
    assert [(gpu["serial"], gpu["active_links"]) for gpu in local["gpus"][:2]] == [
        ("capture-serial-0", 18),
        ("capture-serial-1", 18),
    ]


def test_hanging_nvidia_smi_is_a_finding(linerate):
    summary = run_with_nvidia_smi(linerate, "exec sleep 600", "--tool-timeout", "1", status=1)
    assert get_finding(summary, "gpu_tool_timed_out")["severity"] == "failure"


def test_tool_whose_pipe_outlives_it_does_not_hang_collector(linerate):
    """As a process in uninterruptible sleep does. The loop ends when the pipe is closed."""
    script = "setsid timeout 20 bash -c 'while echo; do sleep 0.5; done' & exec sleep 600"
    summary = run_with_nvidia_smi(linerate, script, "--tool-timeout", "1", status=1)
    assert get_finding(summary, "gpu_tool_timed_out")["severity"] == "failure"


def test_inventory_json_distinguishes_unreadable_absent_and_zero(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "node1", count=2)
    node.remove("sys/class/infiniband/mlx5_0/fw_ver")
    node.remove("sys/class/infiniband/mlx5_1/fw_ver")
    # Reading a directory fails even for root, as reading some sysfs files does.
    (node.path / "sys/class/infiniband/mlx5_1/fw_ver").mkdir()
    take_inventory(linerate, [node], status=0)
    (result,) = read_inventory(tmp_path / "out")["nodes"]
    assert [port.get("firmware") for port in result["ports"]] == [None, "unreadable", "28.41.1000"]
    assert result["gpus"][0]["uncorrectable_errors"] == 0


def test_inventory_pairs_each_nic_with_nearest_gpu(linerate, tmp_path):
    node = Sysroot(tmp_path / "node1")
    node.add_nvidia_gpus(range(4))
    for name, slot in (("mlx5_0", 2), ("mlx5_1", 0), ("mlx5_2", 3), ("mlx5_10", 1), ("mlx5_11", 7)):
        node.add_nic(name, slot)
    take_inventory(linerate, [node], status=0)
    ports = read_inventory(tmp_path / "out")["nodes"][0]["ports"]
    assert [(port["device"], port["role"], port.get("gpu")) for port in ports] == [
        ("mlx5_0", "compute", 2),
        ("mlx5_1", "compute", 0),
        ("mlx5_2", "compute", 3),
        ("mlx5_10", "compute", 1),
        ("mlx5_11", "auxiliary", None),
    ]
    assert ports[1]["pcie_path"] == ["0000:10:01.0", "0000:11:00.0", "0000:12:01.0"]


def test_node_text_stays_text_in_every_output(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "=a <b> & 'c'", count=2)
    (node.path / "sys/class/dmi/id/product_name").write_bytes(b'@SUM(1),"<img src=x>\x1b[2J\xff\n')
    node.set_port_down("mlx5_1")
    summary = take_inventory(linerate, [node], status=1)
    assert summary["nodes"][0]["name"] == "=a <b> & 'c'"
    with open(tmp_path / "out/inventory.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["kind"] for row in rows] == ["node", "gpu", "gpu", "port", "port", "port"]
    assert all(None not in row and None not in row.values() for row in rows)
    assert rows[0]["node"].startswith("'=") and rows[0]["model"].startswith("'@")
    page = (tmp_path / "out/report.html").read_text()
    assert "<img src=x>" not in page and "\x1b" not in page and "&lt;img src=x&gt;" in page


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "".join(f"[1,0]<stdout>:{line}\n" for line in text.splitlines()),
        lambda text: f"Warning: Permanently added 'node1'\n{text}srun: step ended\n",
    ],
    ids=["crlf", "rank-prefix", "launcher-messages"],
)
def test_report_reads_collector_output_as_launchers_deliver_it(linerate, tmp_path, rewrite):
    take_inventory(linerate, [create_gpu_node(tmp_path / "node1", count=2)], status=0)
    log = tmp_path / "out/inventory/000/node1.log"
    log.write_text(rewrite(log.read_text()))
    linerate("report", "out", "-o", "again")
    assert read_inventory(tmp_path / "again") == read_inventory(tmp_path / "out")


def test_truncated_collector_output_is_inconclusive(linerate, tmp_path):
    take_inventory(linerate, [create_gpu_node(tmp_path / "node1", count=2)], status=0)
    log = tmp_path / "out/inventory/000/node1.log"
    log.write_text(log.read_text().partition("@port mlx5_1")[0])
    linerate("report", "out", "-o", "again", status=1)
    summary = read_summary(tmp_path / "again")
    assert (summary["verdict"], summary["nodes"][0]["verdict"]) == ("inconclusive", "undecided")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sysroot", "missing"], "missing/sys is not a directory"),
        (["--sysroot", "a/node1", "b/node1"], "would both be node 'node1'"),
        (["--sysroot", "a/node1", "--slurm"], "--sysroot cannot be combined"),
        (["a/node1"], "--sysroot"),
        (["--tool-timeout", "0"], "--tool-timeout"),
    ],
)
def test_inventory_rejects_invalid_arguments(linerate, tmp_path, arguments, message):
    for parent in "ab":
        Sysroot(tmp_path / parent / "node1")
    assert message in linerate("inventory", "-o", "out", *arguments, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_report_checks_recorded_inventory_against_its_own_hardware_flag(linerate, tmp_path):
    take_inventory(
        linerate, [create_gpu_node(tmp_path / "node1", count=1)], "--hardware", "nics=2", status=1
    )
    linerate("report", "out/bundle.zip", "-o", "again", status=1)
    linerate("report", "out/bundle.zip", "-o", "again", "--hardware", "nics=1")


def test_inventory_rejects_output_directory_with_old_snapshots(linerate, tmp_path):
    (tmp_path / "out/inventory/000").mkdir(parents=True)
    assert "inventory is not empty" in linerate("inventory", "-o", "out", status=2).stderr


@pytest.mark.parametrize(
    ("statuses", "verdicts"),
    [
        ((0, 0, 9), ["passed", "passed", "failed"]),
        ((9, 9, 9), ["undecided"] * 3),
        ((0, 4, 12), ["passed"] * 3),
        ((6, 6, 6), ["passed"] * 3),
    ],
    ids=[
        "driver-down-on-one",
        "driver-down-on-all",
        "no-permission-or-library",
        "job-without-gpus",
    ],
)
def test_nvidia_smi_status_fails_only_node_that_it_singles_out(
    linerate, tmp_path, statuses, verdicts
):
    first = create_gpu_node(tmp_path / "node1", count=1)
    take_inventory(linerate, [first, first.copy("node2"), first.copy("node3")], status=0)
    for log, status in zip(sorted(tmp_path.glob("out/inventory/000/*")), statuses, strict=True):
        if status:
            before_tools = log.read_text().partition("@tool")[0]
            log.write_text(f"{before_tools}@tool nvidia-smi.xml\n@status {status}\n@end\n")
    linerate("report", "out", "-o", "again", status=None)
    assert [node["verdict"] for node in read_summary(tmp_path / "again")["nodes"]] == verdicts


def test_lost_gpu_fails_node_whatever_nvidia_smi_exits_with(linerate):
    message = "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error"
    summary = run_with_nvidia_smi(linerate, f"echo '{message}'; exit 6", status=1)
    assert get_finding(summary, "gpu_tool_failed")["message"] == message


def test_inventory_runs_each_nvidia_smi_query_once(linerate, tmp_path):
    run_with_nvidia_smi(linerate, f'echo "$*" >>{tmp_path}/calls', status=None)
    assert sorted((tmp_path / "calls").read_text().splitlines()) == [
        "-q -x",
        "nvlink -e",
        "nvlink -s",
    ]
