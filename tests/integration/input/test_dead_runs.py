"""A run that died, and a table that lost rows, never pass."""

import random
import textwrap

import pytest
from harness import get_finding, get_finding_codes, read_summary
from nccl_log import nccl_log, update_average
from parse_command import parse, read_csv, summary

GIB = 1 << 30
GOOD = nccl_log()
PLATEAU = nccl_log(sizes=[GIB << step for step in range(4)], latency=0)
INFO = "n3:7:7 [0] NCCL INFO "
WARNING = "n3:7:9 [0] net_ib.cc:169 NCCL WARN NET/IB : Got completion with error 12\n"
INITIALIZED = INFO + "ncclCommInitRank comm 0x5 rank 3 nranks 16 - Init COMPLETE\n"


def report(linerate, files, status):
    for name, text in files.items():
        path = linerate.directory / "logs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    linerate("report", "logs", "-o", "out", status=status)
    return read_summary(linerate.directory / "out")


@pytest.mark.parametrize("position", ["alone", "before", "between", "after"])
@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("Segmentation fault (core dumped)", "run_failed"),
        ("Killed", "run_failed"),
        ("job.sh: line 9: 4021 Killed      mpirun -np 16 $BINARY", "run_failed"),
        ("job.sh: line 9: 4021 Bus error   ./build/all_reduce_perf -b 8", "run_failed"),
        ("srun: error: Task launch for StepId=7.1 failed on node n3: no route", "run_failed"),
        ("srun: fatal: SLURM_MEM_PER_CPU and SLURM_MEM_PER_GPU conflict", "run_failed"),
        ("All nodes which are allocated for this job are already filled.", "run_failed"),
        ("slurmstepd: error: *** STEP 7.1 ON n3 CANCELLED AT 2026-01-02 ***", "run_cancelled"),
    ],
)
def test_crash_fails_at_any_position(linerate, line, code, position):
    before = GOOD if position in ("between", "after") else ""
    after = GOOD if position in ("before", "between") else ""
    (test,) = report(linerate, {"a.log": f"{before}{line}\n{after}"}, status=1)["tests"]
    assert test["result"] == "failed"
    finding = get_finding(test, code)
    assert (finding["line"], finding["line_text"]) == (before.count("\n") + 1, line)


@pytest.mark.parametrize(
    "line",
    [
        "job.sh: line 9: 4021 Terminated    nvidia-smi dmon",
        "Killed 3 stale processes",
        "srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl for device",
        "+ grep -c 'Segmentation fault' previous.log",
        GOOD.splitlines()[-2],
        WARNING,
    ],
)
def test_harmless_line_beside_table_passes(linerate, line):
    assert summary(linerate, f"{GOOD}{line}\n{GOOD}{line}\n")["status"] == "ok"


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (WARNING, "run_failed"),
        (WARNING.strip(), "run_failed"),
        (INITIALIZED + WARNING, "run_failed"),
        ("[1.1] [n3:1:0] ib_log.c:179  UCX  ERROR Transport retry count exceeded\n", "run_failed"),
        (INFO + "Bootstrap : Using eth0:192.0.2.1<0>\n", "no_table"),
        ("# Avg bus bandwidth    : 151.2\n", "trailer_without_rows"),
        (GOOD + "# Avg bus bandwidth    : 151.2\n", "trailer_without_rows"),
    ],
)
def test_log_without_table_fails(linerate, log, code):
    _, test = report(linerate, {"a.log": GOOD, "b.dat": log}, status=1)["tests"]
    assert test["result"] == "failed"
    assert code in get_finding_codes(test)


@pytest.mark.parametrize("log", [INITIALIZED, WARNING + INITIALIZED])
def test_debug_file_of_healthy_rank_is_skipped(linerate, log):
    result = report(linerate, {"a.log": GOOD, "nccl.n3.7.log": log}, status=0)
    assert [test["name"] for test in result["tests"]] == ["a"]


@pytest.mark.parametrize("name", ["README", "notes.md", "job.sh", "plot.py"])
def test_documentation_that_quotes_errors_is_skipped(linerate, name):
    result = report(linerate, {"a.log": GOOD, name: "Segmentation fault\n" + WARNING}, status=0)
    assert [test["name"] for test in result["tests"]] == ["a"]


def remove_row(log, size):
    return "".join(line for line in log.splitlines(True) if line.split()[0] != str(size))


@pytest.mark.parametrize("size", [GIB << step for step in range(4)])
def test_missing_row_on_plateau_is_inconclusive(linerate, size):
    (test,) = report(linerate, {"a.log": remove_row(PLATEAU, size)}, status=1)["tests"]
    assert test["result"] == "inconclusive"
    assert get_finding(test, "row_missing")["size_bytes"] == size


def test_reduced_max_bytes_explains_missing_rows(linerate):
    notice = f"# Reducing maxBytes to {5 * GIB} due to memory limitation\n# Using devices"
    log = update_average(remove_row(PLATEAU, 8 * GIB)).replace("# Using devices", notice)
    assert report(linerate, {"a.log": log}, status=0)["tests"][0]["result"] == "passed"


def test_altered_row_is_inconclusive(linerate):
    (test,) = report(linerate, {"a.log": PLATEAU.replace("360.00", "390.00", 1)}, 1)["tests"]
    finding = get_finding(test, "average_mismatch")
    assert (test["result"], finding["measured"], finding["expected"]) == (
        "inconclusive",
        363.75,
        360,
    )


def test_wrapped_log_fails_or_keeps_every_value(linerate):
    def get_values(path):
        process = linerate("parse", path, status=None)
        rows = read_csv(process.stdout)
        return process.returncode, [(r["placement"], r["size_bytes"], r["value"]) for r in rows]

    path = linerate.directory / "a.log"
    path.write_text(PLATEAU)
    original = get_values(path)
    for width in range(20, 125):
        parts = [
            line[i : i + width] for line in PLATEAU.splitlines() for i in range(0, len(line), width)
        ]
        path.write_text("\n".join(parts) + "\n")
        status, values = get_values(path)
        assert status != 0 or (status, values) == original, width


@pytest.mark.parametrize("is_labeled", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_rank_lines_parse_in_any_order(linerate, seed, is_labeled):
    """Without MPI, rank 0 prints the table and every process its own rank line."""
    generator = random.Random(seed)
    rank_lines = [line for line in GOOD.splitlines(True) if line.startswith("#  Rank")][1:]
    lines = [line for line in GOOD.splitlines(True) if line not in rank_lines]
    if is_labeled:
        lines = textwrap.indent("".join(lines), "0: ").splitlines(True)
        rank_lines = [f"{rank}: {line}" for rank, line in enumerate(rank_lines, 1)]
    for line in rank_lines:
        lines.insert(generator.randrange(12), line)
    assert parse(linerate, "".join(lines) * 2).rows == parse(linerate, GOOD * 2).rows


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("#wrong impl algo proto kernelVariant sync #channels", "0 GEN RING LL N/A N/A 16"),
        ("#wrong impl kernelVariant", "0 CE"),
        ("#wrong timestamp impl algo", "0 2026-01-02 03:04:05 GEN TREE"),
        ("path #wrong", "nvlink 0"),
    ],
)
def test_unknown_columns_are_ignored(linerate, heading, cells):
    lines = []
    for line in PLATEAU.splitlines():
        if line.endswith("#wrong"):
            line = line.removesuffix("#wrong") + heading
        elif not line.startswith("#"):
            line = line.removesuffix("0") + cells
        lines.append(line + "\n")
    assert parse(linerate, "".join(lines)).rows == parse(linerate, PLATEAU).rows


@pytest.mark.parametrize("content", ["", "start failed: no pattern matches this\n"])
@pytest.mark.parametrize(
    ("log_name", "other_name", "is_sibling"),
    [
        ("a.log", "b.log", True),
        ("slurm-7.out", "slurm-12.out", True),
        ("all_reduce.dat.1", "all_reduce.dat.2", True),
        ("all_reduce.txt", "alltoall.txt", True),
        ("result_alpha.txt", "result_beta.txt", True),
        ("alpha/output", "beta/output", True),
        ("node1/run7", "node2/run8", True),
        ("all_reduce.txt", "hosts.txt", False),
        ("all_reduce.txt", "README.txt", False),
        ("slurm-7.out", "slurm-7.err", False),
        ("a.log", "build/cmake.log", False),
        ("1/rank.0/stdout", "1/rank.1/stdout", False),
    ],
)
def test_file_named_like_log_is_inconclusive(linerate, log_name, other_name, is_sibling, content):
    result = report(linerate, {log_name: GOOD, other_name: content}, status=int(is_sibling))
    others = [test for test in result["tests"] if test["result"] != "passed"]
    assert [get_finding(test, "log_unrecognized")["sibling"] for test in others] == (
        [f"logs/{log_name}"] if is_sibling else []
    )
    assert result["verdict"] == ("inconclusive" if is_sibling else "pass")
