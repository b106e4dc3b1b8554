"""`linerate run` choosing among real hosts."""

import re

import pytest
from cluster import HostCluster, wait_until
from harness import read_measurements, read_summary
from run_command import read_journal, shell, write_config, write_program

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def testbed():
    with HostCluster(4, slurm=True) as testbed:
        yield testbed


def read_printed_hosts(directory):
    """The hosts whose names each test printed, among mpirun's own messages."""
    return {
        test["name"]: sorted(
            re.findall(r"^(?:login|node\d)$", (directory / test["log"]).read_text(), re.M)
        )
        for test in read_summary(directory)["tests"]
        if test["result"] == "passed"
    }


def test_probe_runs_one_rank_per_host(testbed, tmp_path):
    flags = ["--hosts", "node[1-3]", "--test-name", "all_reduce"]
    testbed.linerate("run", *flags, "-o", "out", cwd=tmp_path)
    rows = read_measurements(tmp_path / "out")
    assert {(row["ranks"], row["nodes"]) for row in rows} == {("3", "3")}


def test_concurrent_jobs_use_disjoint_hosts(testbed, tmp_path):
    hold = f"mkdir {tmp_path}/$(hostname) && hostname && sleep 0.5 && rmdir {tmp_path}/$(hostname)"
    widths = [1, 2, 4, 1, 2, 1, 5]
    tests = [shell(f"t{i}", hold, num_nodes=width) for i, width in enumerate(widths)]
    write_config(tmp_path, *tests, shell("alone", hold, serial_only=True))
    flags = ["--hosts", "node[1-4]", "--jobs", "auto"]
    testbed.linerate("run", "-c", "config.json", *flags, "-o", "out", cwd=tmp_path)

    entries = {entry["name"]: entry for entry in read_journal(tmp_path / "out")}
    hosts = read_printed_hosts(tmp_path / "out")
    assert list(hosts) == [*(f"t{i}" for i in range(6)), "alone"]
    assert [len(names) for names in hosts.values()] == [*widths[:6], 1]
    assert hosts == {name: entries[name]["hosts"] for name in hosts}
    assert entries["t6"]["outcome"] == "skipped"
    assert not entries["alone"].get("shared_fabric") and entries["t1"]["shared_fabric"]


def test_probe_uses_whole_slurm_allocation(testbed, tmp_path):
    flags = ["--test-name", "broadcast", "-o", "out"]
    testbed.linerate("run", *flags, cwd=tmp_path, within=["salloc", "-N2"])
    assert {row["nodes"] for row in read_measurements(tmp_path / "out")} == {"2"}


def test_srun_skips_test_wider_than_cluster(testbed, tmp_path):
    write_config(tmp_path, *(shell(str(n), "hostname", num_nodes=n) for n in (4, 5)))
    flags = ["--launcher", "srun", "--jobs", "auto", "-o", "out"]
    testbed.linerate("run", "-c", "config.json", *flags, cwd=tmp_path)
    assert read_printed_hosts(tmp_path / "out") == {"4": testbed.nodes}


def test_srun_skips_test_wider_than_partition(testbed, tmp_path):
    write_config(tmp_path, *(shell(str(n), "hostname", num_nodes=n) for n in (1, 2, 3)))
    flags = ["-c", "config.json", "--launcher", "srun", "--jobs", "auto"]
    small = ["PartitionName=small", "Nodes=node[1-2]", "Default=YES"]
    testbed.script("slurm", "exec", "scontrol", "create", *small)
    try:
        testbed.linerate("run", *flags, "-o", "default", cwd=tmp_path)
        testbed.linerate(
            "run", *flags, "-o", "named", cwd=tmp_path, env={"SLURM_PARTITION": "test"}
        )
        testbed.script("slurm", "exec", "scontrol", "update", "PartitionName=small", "MaxNodes=1")
        testbed.linerate("run", *flags, "-o", "limited", cwd=tmp_path)
    finally:
        testbed.script("slurm", "exec", "scontrol", "update", "PartitionName=test", "Default=YES")
    passed = [list(read_printed_hosts(tmp_path / name)) for name in ("default", "named", "limited")]
    assert passed == [["1", "2"], ["1", "2", "3"], ["1"]]


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_allocation_end_fails_no_test_and_resume_continues(testbed, tmp_path, launcher):
    waits = shell("waits", "touch waiting; test -e go || sleep 60")
    tests = shell("fails", "false"), waits, shell("last", "true")
    write_config(tmp_path, *tests, defaults={"num_nodes": 2})
    salloc = ["salloc", "-N2", "-J", launcher]
    flags = ["-c", "config.json", "--launcher", launcher, "-o", "out"]
    child = testbed.start_linerate("run", *flags, cwd=tmp_path, within=salloc)
    wait_until((tmp_path / "waiting").exists)
    testbed.script("slurm", "exec", "scancel", "--name", launcher)
    assert "has ended" in child.communicate(timeout=60)[1]
    assert [test["name"] for test in read_summary(tmp_path / "out")["tests"]] == ["fails"]
    (tmp_path / "go").touch()
    testbed.linerate("run", "--resume", "out", cwd=tmp_path, within=salloc, status=1)
    assert list(read_printed_hosts(tmp_path / "out")) == ["waits", "last"]


def test_missing_remote_program_is_named_behind_shell(testbed, tmp_path):
    write_config(tmp_path, {"name": "t", "binary": "/no/program", "command_args": "$HOME"})
    done = testbed.linerate("run", "-c", "config.json", "--hosts", "node1", cwd=tmp_path, status=1)
    assert "node1 cannot run /no/program" in done.stdout
    # sbatch exports the name of its first node, and Slurm hands that to the others.
    flags = {"cwd": tmp_path, "env": {"HOSTNAME": "login"}, "within": ["salloc", "-w", "node2"]}
    for keys in ({"command_args": "$HOME"}, {}):
        write_config(tmp_path, {"name": "t", "binary": "/no/program", "num_ranks": 2, **keys})
        done = testbed.linerate("run", "-c", "config.json", status=1, **flags)
        assert "node2 cannot run /no/program" in done.stdout


def test_rccl_host_file_keeps_single_rank_local(testbed, tmp_path):
    (tmp_path / "hosts").write_text("node2 slots=8\nnode3 slots=8\n")
    write_config(tmp_path, shell("one", "hostname"), shell("two", "hostname", num_nodes=2))
    env = {"RCCL_TEST_MPI_HOSTFILE": "hosts"}
    testbed.linerate("run", "-c", "config.json", "-o", "out", cwd=tmp_path, env=env)
    assert read_printed_hosts(tmp_path / "out") == {"one": ["login"], "two": ["node2", "node3"]}


def test_gpu_count_comes_from_hosts(testbed, tmp_path):
    # Open MPI puts its prefix's bin first on the PATH of remote ranks.
    prefix = tmp_path / "mpi"
    write_program(
        prefix / "bin/nvidia-smi", "[ $(hostname) = login ] || printf 'GPU 0: A\nGPU 1: A\n'"
    )
    (prefix / "bin/orted").symlink_to("/usr/bin/orted")
    write_config(
        tmp_path,
        shell("auto", "hostname", num_ranks="auto", num_nodes=2),
        shell("too many", "hostname", num_ranks=4, num_gpus=4),
        mpi_args=["--prefix", str(prefix)],
    )
    testbed.linerate("run", "-c", "config.json", "--hosts", "node[1-2]", "-o", "out", cwd=tmp_path)
    assert read_printed_hosts(tmp_path / "out") == {"auto": ["node1", "node1", "node2", "node2"]}


def test_gtest_moves_to_hosts_with_amd_gpus(testbed, tmp_path):
    # The driver lists a CPU, which has no SIMD units, and two GPUs.
    driver = """mount -t tmpfs tmpfs /sys/class; cd /sys/class; for units in 0 1216 1024; do
        mkdir -p kfd/kfd/topology/nodes/$units
        echo simd_count $units >kfd/kfd/topology/nodes/$units/properties; done"""
    gtest = {"is_gtest": True, "binary": "hostname"}
    tests = {"name": "one"}, {"name": "two", "num_ranks": 2}, {"name": "three", "num_ranks": 3}
    write_config(tmp_path, *tests, defaults=gtest)
    (tmp_path / "hosts").write_text("node4\n")
    options = {"cwd": tmp_path, "env": {"RCCL_TEST_MPI_HOSTFILE": "hosts"}}
    testbed.on("node4", "sh", "-ec", driver)
    try:
        testbed.linerate("run", "-c", "config.json", "-o", "out", **options)
        testbed.linerate("run", "-c", "config.json", "-o", "plain", "--skip-mpi-check", **options)
    finally:
        testbed.on("node4", "umount", "/sys/class")
    assert read_printed_hosts(tmp_path / "out") == {"one": ["node4"], "two": ["node4", "node4"]}
    assert read_printed_hosts(tmp_path / "plain") == {"one": ["login"]}
