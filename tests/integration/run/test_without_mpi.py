"""nccl-tests built without MPI, and the ssh launcher, on the local host."""

import shutil
import socket

import pytest
from harness import PROBE, get_finding, need
from launch_config import first_log, first_test, read_failure_categories, write_config
from nccl_log import nccl_log
from nccl_tests_stub import write_nccl_tests_stub

HOST = socket.gethostname()
LAUNCHERS = [["--launcher", "ssh"], ["--launcher", "mpirun"], ["--mpich"]]


@pytest.fixture
def stub(tmp_path):
    need("mpirun", "mpirun.mpich")
    return write_nccl_tests_stub(tmp_path, nccl_log())


@pytest.fixture
def path_without_mpirun(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("bash", "grep", "head", "tail", "uname", "getconf"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return {"PATH": str(tmp_path / "bin")}


@pytest.mark.parametrize("flags", LAUNCHERS, ids=" ".join)
def test_ranks_connect_through_comm_id(linerate, tmp_path, stub, flags):
    linerate(*write_config(tmp_path, num_ranks=2, **stub), *flags)
    assert f"ranks=0/0@{HOST},1/1@{HOST}\n" in first_log(tmp_path)


def test_launcher_falls_back_to_ssh_only_without_mpi_programs(
    linerate, tmp_path, stub, path_without_mpirun
):
    arguments = write_config(tmp_path, num_ranks=2, **stub)
    linerate(*arguments, env=path_without_mpirun)
    assert "ranks=0/0" in first_log(tmp_path)
    shutil.copy(PROBE, stub["binary"])
    rejected = linerate(*arguments, "-o", "mpi", env=path_without_mpirun, status=2)
    assert "cannot find mpirun" in rejected.stderr


def test_bootstrap_port_in_use_is_replaced(linerate, tmp_path, stub):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        arguments = write_config(tmp_path, num_ranks=2, **stub)
        linerate(*arguments, "--launcher", "ssh", env={"NCCL_TESTS_COMM_PORT": str(port)})
    assert "ranks=0/0" in first_log(tmp_path)
    assert f"port={port} " not in first_log(tmp_path)


def test_configured_comm_id_is_kept(linerate, tmp_path):
    variables = {"NCCL_COMM_ID": "configured:1"}
    arguments = write_config(tmp_path, "echo $NCCL_COMM_ID", num_ranks=2, env_variables=variables)
    linerate(*arguments, "--launcher", "ssh")
    assert first_log(tmp_path).split() == ["configured:1"] * 2


@pytest.mark.parametrize("flags", LAUNCHERS[:2], ids=" ".join)
def test_old_binary_without_mpi_is_setup_failure(linerate, tmp_path, stub, flags):
    shutil.copy("/bin/true", stub["binary"])
    linerate(*write_config(tmp_path, num_ranks=2, **stub), *flags, status=1)
    assert read_failure_categories(tmp_path) == {"setup"}
    assert "MPI=1" in get_finding(first_test(tmp_path), "launch_failed")["reason"]


def test_mpi_program_under_ssh_is_setup_failure(linerate, tmp_path):
    linerate(*write_config(tmp_path, binary=PROBE, num_ranks=2), "--launcher", "ssh", status=1)
    assert "uses MPI" in get_finding(first_test(tmp_path), "launch_failed")["reason"]


def test_mpi_binary_gets_no_bootstrap_variables(linerate, tmp_path, stub):
    shutil.copy(PROBE, stub["binary"])
    command = linerate(*write_config(tmp_path, num_ranks=2, **stub), "--dry-run").stdout
    assert "mpirun" in command and "NCCL_COMM_ID" not in command


def test_ssh_launcher_exits_with_first_failure(linerate, tmp_path):
    script = "[ $NCCL_TESTS_COMM_RANK = 2 ] && exit 7; sleep 300"
    arguments = write_config(tmp_path, script, num_ranks=3, timeout=100)
    linerate(*arguments, "--launcher", "ssh", status=1)
    assert get_finding(first_test(tmp_path), "process_failed")["status"] == 7


def test_default_validation_does_not_fall_back_to_ssh(linerate, path_without_mpirun):
    rejected = linerate("validate", "--hosts", "localhost", env=path_without_mpirun, status=2)
    assert "cannot find mpirun" in rejected.stderr
