"""linerate-probe under real MPI on this machine."""

import csv
import os
import subprocess

import pytest
from harness import PROBE, need

FACTORS = {
    "all_reduce": 4 / 3,
    "all_gather": 2 / 3,
    "reduce_scatter": 2 / 3,
    "alltoall": 2 / 3,
    "broadcast": 1,
    "sendrecv": 1,
}

# A PMPI wrapper that corrupts one element of the third 4096-byte message.
CORRUPTER = """
#include <mpi.h>
int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    int status = PMPI_Bcast(data, count, type, root, comm);
    static int seen;
    if (count == 1024 && ++seen == 3) ((float *)data)[7] += 1;
    return status;
}
"""


def run_probe(*arguments, ranks=3, mpi_args=()):
    need("mpirun")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    return subprocess.run(
        [*mpirun, *mpi_args, "-n", str(ranks), PROBE, *arguments],
        env={**os.environ, "OMPI_MCA_mpi_yield_when_idle": "1"},
        capture_output=True,
        text=True,
        timeout=100,
    )


@pytest.mark.parametrize("collective", FACTORS)
def test_collective_checks_data_and_applies_bus_factor(linerate, collective):
    result = run_probe(collective, "-b", "12K", "-e", "768K", "-f", "8", "-n", "2", "-m", "2")
    assert result.returncode == 0, result.stdout + result.stderr
    rows = list(csv.DictReader(linerate("parse", "-", input=result.stdout).stdout.splitlines()))
    assert {(r["tool"], r["operation"], r["ranks"], r["status"]) for r in rows} == {
        ("linerate-probe", collective, "3", "ok")
    }
    assert {int(r["size_bytes"]) for r in rows} == {12 << 10, 96 << 10, 768 << 10}
    largest = {
        r["metric"]: float(r["value"])
        for r in rows
        if r["size_bytes"] == str(768 << 10) and r["placement"] == "out_of_place"
    }
    expected = (768 << 10) / largest["latency"] / 1e3 * FACTORS[collective]
    assert largest["bandwidth"] == pytest.approx(expected, rel=0.01)


def build_preload(source, directory):
    """Returns the mpirun arguments that preload the library built from `source`."""
    need("mpicc")
    library = directory / "wrapper.so"
    build = ["mpicc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(build, input=source, text=True, check=True)
    return ["-x", f"LD_PRELOAD={library}"]


def test_collective_reports_data_mismatch_at_its_size(linerate, tmp_path):
    sweep = ["broadcast", "-b", "1K", "-e", "16K", "-f", "2", "-n", "1", "-c", "3"]
    result = run_probe(*sweep, mpi_args=build_preload(CORRUPTER, tmp_path))
    assert result.returncode == 1
    assert "4 KiB" in linerate("report", "-", input=result.stdout, status=1).stdout


def test_max_time_limits_iterations():
    result = run_probe("-b", "8M", "-e", "8M", "-n", "1000000000", "--max-time", "0.1", ranks=2)
    assert "Out of bounds values : 0 OK" in result.stdout


@pytest.mark.parametrize(
    "arguments", [["gossip"], ["-b", "1Q"], ["-n", "0"], ["-f", "1.5"], ["-b", "1G"]], ids=str
)
def test_usage_error_is_printed_once(arguments):
    result = run_probe(*arguments, ranks=2)
    assert result.returncode == 2
    assert result.stderr.count("linerate-probe: ") == 1


def list_pairs(output):
    """(rail, round, node, peer) of each @pair record."""
    records = [line.rstrip(";").split() for line in output.splitlines() if line.startswith("@pair")]
    assert all(int(record[5]) > 0 and int(record[6]) > 0 for record in records)
    return sorted((int(r[2]), int(r[3]), int(r[1]), int(r[4])) for r in records)


def run_pairs(*arguments, ranks, **options):
    return run_probe("pairs", "--round-time", "0.01", *arguments, ranks=ranks, **options)


def test_pairs_measures_every_pair_on_every_rail(linerate):
    result = run_pairs("--nodes", "3", "--rails", "2", ranks=6)
    assert result.returncode == 0, result.stdout + result.stderr
    measured = sorted((rail, node, peer) for rail, _, node, peer in list_pairs(result.stdout))
    assert measured == [(rail, *pair) for rail in (0, 1) for pair in ((0, 1), (0, 2), (1, 2))]
    rows = list(csv.DictReader(linerate("parse", "-", input=result.stdout).stdout.splitlines()))
    assert {(row["metric"], row["status"]) for row in rows} == {
        ("bandwidth", "ok"),
        ("latency", "ok"),
    }


def test_pairs_resumes_schedule_without_absent_nodes():
    result = run_pairs("--nodes", "3", "--absent", "1", "--first-round", "1", ranks=3)
    # Rounds 1 and 2 of four nodes are 0-1,2-3 and 0-2,1-3; nodes 2 and 3 are now 1 and 2.
    assert list_pairs(result.stdout) == [(0, 0, 1, 2), (0, 1, 0, 1)]


def test_pairs_reads_nic_counter_and_rejects_missing_nic():
    # The ranks share a host, so MPI uses shared memory unless it is restricted to TCP.
    arguments = ["--nodes", "2", "--nics", "lo", "--pairs", "0-1"]
    result = run_pairs(*arguments, ranks=2, mpi_args=["--mca", "btl", "self,tcp"])
    records = [line.rstrip(";").split() for line in result.stdout.splitlines() if "@nic" in line]
    assert [int(record[4]) >= int(record[3]) > 0 for record in records] == [True, True]
    result = run_pairs("--nodes", "2", "--nics", "1=missing0", ranks=2)
    assert result.returncode == 1
    assert "@down 1 0;" in result.stdout


# A PMPI wrapper: rank 1 sends corrupt data, or blocks at its first message.
FAULTY_SENDER = """
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>
int MPI_Issend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
               MPI_Request *request) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    while (rank == 1 && getenv("HANG")) pause();
    static char zeros[1 << 20];
    return PMPI_Issend(rank == 1 ? zeros : data, count, type, peer, tag, comm, request);
}
"""


def test_pairs_reports_data_mismatch(linerate, tmp_path):
    result = run_pairs("--nodes", "2", ranks=2, mpi_args=build_preload(FAULTY_SENDER, tmp_path))
    assert result.returncode == 1
    assert "wrong_values" in linerate("parse", "-", input=result.stdout, status=1).stdout


def test_pairs_names_awaited_rank_after_timeout(tmp_path):
    mpi_args = [*build_preload(FAULTY_SENDER, tmp_path), "-x", "HANG=1"]
    result = run_pairs("--nodes", "2", "--timeout", "2", ranks=2, mpi_args=mpi_args)
    assert result.returncode == 3
    assert "@stall 0 0 0 1 0;" in result.stdout


@pytest.mark.parametrize(
    "arguments",
    [["--pairs", "0-1,1-0"], ["--pairs", "0-2"], ["--nics", "a,b"], ["--absent", "5"]],
    ids=str,
)
def test_pairs_rejects_invalid_list(arguments):
    command = [PROBE, "pairs", "--nodes", "2", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.returncode == 2
    assert arguments[0] in result.stderr
