"""Input past a documented limit is rejected by name, under a cap on memory and CPU time."""

import json
import os
import shutil
import sqlite3

import pytest
from fake_probe import install
from harness import ROOT, cap_resources, get_finding, read_summary
from launch_config import write_script
from sysroot import Sysroot

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def reject(linerate):
    """Returns the error message."""
    return lambda *arguments, **options: (
        linerate(*arguments, status=2, preexec_fn=cap_resources, **options).stderr
    )


def format_matrices(count):
    header = "memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n" + "0 " * 256 + "\n"
    rows = "".join(f"{row}{' 1' * 256}\n" for row in range(256))
    return "".join(f"Running copy_{index}.\n{header}{rows}" for index in range(count))


LOGS = {
    "probe": (
        lambda: "@rank 0 0 n1 *;\n" + "@down 0 0;\n" * (1 << 22),
        "more rank records than the limit of 4194304",
    ),
    "nvbandwidth": (
        lambda: "nvbandwidth Version: v0.8\n" + format_matrices(100),
        "more matrix cells than the limit of 1048576",
    ),
    "nvbandwidth-json": (
        lambda: '"nvbandwidth" :\n[\n' + ("{}," * 1000 + "\n") * 8000,
        "more JSON values than the limit of 1048576",
    ),
    "dcgm": (
        lambda: '"DCGM Diagnostic" :\n[\n' + f'"{"x" * 4000}",\n' * 9000,
        "more bytes of JSON than the limit of 33554432",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", LOGS)
def test_benchmark_output_past_limit_is_rejected(reject, tool):
    format_log, message = LOGS[tool]
    assert message in reject("report", "-", input=format_log())


def write_sparse_file(path, size_bytes):
    path.touch()
    os.truncate(path, size_bytes)


def test_collector_output_past_limit_leaves_node_undecided(linerate, tmp_path):
    env = install(tmp_path)
    write_script(
        tmp_path / "bin/mpirun",
        '[[ $1 == --version ]] && exec echo "mpirun (Open MPI) 4.1.4"\n'
        "echo linerate-inventory 1; exec yes @host",
    )
    arguments = ("inventory", "--hosts", "n1", "-o", "out")
    linerate(*arguments, env=env, status=1, preexec_fn=cap_resources)
    summary = read_summary(tmp_path / "out")
    assert summary["nodes"][0]["verdict"] == "undecided"
    assert "more than 4 MiB" in get_finding(summary, "inventory_missing")["text"]
    assert (tmp_path / "out/inventory/000/n1.log").stat().st_size < 5 << 20


@pytest.mark.parametrize(
    ("name", "write_file", "message"),
    [
        ("dmesg.txt", lambda path: write_sparse_file(path, 1 << 40), "limit of 64 MiB"),
        ("sys/class/dmi/id/bios_version", lambda path: path.write_text("x" * (5 << 20)), "4 MiB"),
    ],
)
def test_captured_file_past_limit_leaves_node_undecided(
    linerate, tmp_path, name, write_file, message
):
    write_file(Sysroot(tmp_path / "n1").path / name)
    linerate("inventory", "--sysroot", "n1", "-o", "out", status=1, preexec_fn=cap_resources)
    summary = read_summary(tmp_path / "out")
    assert summary["nodes"][0]["verdict"] == "undecided"
    assert message in get_finding(summary, "inventory_missing")["text"]


def test_snapshot_with_too_many_devices_leaves_node_undecided(linerate, tmp_path):
    linerate("inventory", "--sysroot", Sysroot(tmp_path / "n1").path, "-o", "out", status=None)
    ports = "".join(f"@port mlx5_{index} 1\n" for index in range(200_000))
    (tmp_path / "out/inventory/000/n1.log").write_text(f"linerate-inventory 1\n{ports}@end\n")
    linerate("report", "out", "-o", "again", status=1, preexec_fn=cap_resources)
    finding = get_finding(read_summary(tmp_path / "again"), "inventory_missing")
    assert "more than 1024 devices" in finding["text"]


@pytest.mark.parametrize(
    ("name", "write_file", "message"),
    [
        ("burn-in.json", lambda path: write_sparse_file(path, 1 << 29), "limit of 128 MiB"),
        ("burn-in.json", lambda path: path.write_text("[" + "{}," * 5_000_000), "limit of 8388608"),
        ("inventory/hardware.json", lambda path: write_sparse_file(path, 1 << 29), "of 1 MiB"),
    ],
)
def test_record_past_limit_is_rejected(reject, tmp_path, name, write_file, message):
    shutil.copytree(FIXTURES / "burn-in-1", tmp_path / "run")
    write_file(tmp_path / "run" / name)
    error = reject("report", "run")
    assert f"run/{name}" in error and message in error


@pytest.mark.parametrize(
    ("format_text", "message"),
    [
        (lambda: "#" * (17 << 20), "limit of 16 MiB"),
        (
            lambda: (
                "- tree:\n    switches:\n" + '    - {switch: s, nodes: "n[1-200000]"}\n' * 10_000
            ),
            "topology.yaml:8:7: [0].tree.switches[5]: past the limit of 1048576 node names",
        ),
    ],
    ids=["size", "names"],
)
def test_topology_past_limit_is_rejected(reject, tmp_path, format_text, message):
    (tmp_path / "topology.yaml").write_text(format_text())
    flags = ("--hosts", "n[1-2]", "--topology", "topology.yaml", "--dry-run")
    assert message in reject("validate", *flags, env=install(tmp_path))


def test_history_past_limit_is_rejected(reject, tmp_path):
    shutil.copy(FIXTURES / "history-1.db", tmp_path / "lab.db")
    write_sparse_file(tmp_path / "lab.db", 5 << 30)
    assert "lab.db: larger than the limit of 4 GiB" in reject("history", "--db", "lab.db")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("UPDATE contexts SET json = zeroblob(17 << 20) WHERE id = 1", "too big"),
        (
            """DROP TABLE samples;
            CREATE VIEW samples (run_id, series_id, value, has_failed, context_id) AS
            WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n FROM endless)
            SELECT 1, 1, 1.0, 0, 1 FROM endless""",
            "history lab.db: ",
        ),
    ],
    ids=["long-row", "endless-view"],
)
def test_history_with_unbounded_rows_is_rejected(reject, tmp_path, script, message):
    shutil.copy(FIXTURES / "history-1.db", tmp_path / "lab.db")
    with sqlite3.connect(tmp_path / "lab.db") as connection:
        connection.executescript(script)
    assert message in reject("history", "--db", "lab.db")


def build_scenario(test_count, **entry):
    tests = [{"id": f"t{index}", **entry} for index in range(test_count)]
    return {"name": "scenario", "Tests": tests}


NCCL_TEST = {"name": "base", "test_template_name": "NcclTest"}
IMPORTS = {
    "size": (lambda: {"rccl": {"a": "x" * (17 << 20)}}, "limit of 16 MiB"),
    "documents": (lambda: [{"rccl": {}}] * 100_000, "more documents than the limit of 4096"),
    "tests": (
        lambda: build_scenario(100_000, test_template_name="Sleep"),
        "more tests than the limit of 4096",
    ),
    "definitions": (
        lambda: [
            {**NCCL_TEST, "description": "x" * (4 << 20)},
            build_scenario(4000, test_name="base"),
        ],
        "definitions exceed the limit of 16 MiB",
    ),
    "nodes": (
        lambda: build_scenario(1, **NCCL_TEST, nodes=["n[1-200000]"] * 10_000),
        "past the limit of 1048576 node names",
    ),
    "list": (
        lambda: {
            "rccl": {
                "rccl_collective": [f"c{index}" for index in range(20_000)],
                "rccl_algo": ["tree"] * 20_000,
            }
        },
        "rccl_collective has more entries than the limit of 256",
    ),
}


@pytest.mark.parametrize("limit", IMPORTS)
def test_imported_file_past_limit_is_rejected(reject, tmp_path, limit):
    build_document, message = IMPORTS[limit]
    (tmp_path / "in.json").write_text(json.dumps(build_document()))
    error = reject("import", "in.json")
    assert "in.json" in error and message in error
