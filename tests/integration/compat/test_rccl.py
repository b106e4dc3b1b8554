"""What the RCCL test runner does around its tests: builds, coverage and result files."""

import json
import signal
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from cluster import wait_until
from harness import LINERATE, need
from launch_config import first_log, write_config, write_script
from nccl_log import SIZES, nccl_log
from postgres import Postgres

RECORD_INVOCATION = 'printf "%s\\n" "$@" >arguments; env >environment'
INSTALL = (
    RECORD_INVOCATION + "; mkdir -p build/{release,debug}; touch build/{release,debug}/librccl.so"
)


def variables(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines() if "=" in line)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def tree(tmp_path):
    """RCCL and rccl-tests, whose install scripts note how they were called."""
    write_script(tmp_path / "rccl/install.sh", INSTALL)
    write_script(tmp_path / "rccl/rccl-tests/install.sh", RECORD_INVOCATION)
    (tmp_path / "rocm").mkdir()
    return tmp_path / "rccl"


def configure(tree, script="echo $LD_LIBRARY_PATH", **top):
    paths = {"workdir": tree, "rocm_path": tree.parent / "rocm", "mpi_path": "/mpi"}
    return write_config(tree.parent, script, {"paths": paths, **top})


def test_builds_receive_flags_and_variables(linerate, tmp_path, tree):
    library = {
        "install_flags": ["--debug", "--enable-code-coverage", "--enable-mpi-tests", "$FLAG"],
        "cmake_options": {"TRACE": "ON", "LEVEL": 3},
        "parallel_jobs": 7,
        "generator": "Ninja",
        "env_variables": {"CXXFLAGS": "-O1 -g"},
    }
    tests = {"install_flags": ["--mpi", "--rocm_home=/other"]}
    arguments = configure(tree, build_configuration=library, rccl_tests_build_configuration=tests)
    linerate(*arguments, "--skip-mpi-check", env={"FLAG": "-t", "LD_LIBRARY_PATH": "/mine"})

    *flags, options = (tree / "arguments").read_text().splitlines()
    assert flags == ["--debug", "-t", "-j", "7", "--cmake-options"]
    assert options.startswith(
        "-DTRACE=ON -DLEVEL=3 -DENABLE_MPI_TESTS=OFF -DENABLE_CODE_COVERAGE=OFF"
    )
    rocm, built = f"{tmp_path}/rocm", f"{tree}/build/debug"
    expected = {"CXXFLAGS": "-O1 -g", "CMAKE_GENERATOR": "Ninja", "ROCM_PATH": rocm}
    assert expected.items() <= variables(tree / "environment").items()
    given = (tree / "rccl-tests/arguments").read_text().split()
    assert given == ["--mpi", "--rocm_home=/other", "--rccl_home", built, "--mpi_home", "/mpi"]
    assert variables(tree / "rccl-tests/environment")["NCCL_HOME"] == built
    assert first_log(tmp_path).strip() == f"{built}:/mine:{rocm}/lib:/mpi/lib"


@pytest.mark.parametrize("command", ["[ $MPI_HOME = /mpi ] && touch made", ["touch", "made"]])
def test_build_command_replaces_install_script(linerate, tree, command):
    linerate(*configure(tree, rccl_tests_build_configuration={"build_command": command}))
    assert (tree / "rccl-tests/made").exists()
    assert not (tree / "rccl-tests/arguments").exists()


@pytest.mark.parametrize(
    "sections",
    [{}, {"build_configuration": {"enabled": False}, "rccl_tests_build_configuration": {}}],
)
def test_build_is_skipped_unless_configured(linerate, tree, sections):
    linerate(*configure(tree, **sections))
    assert not list(tree.rglob("arguments"))


def test_dry_run_prints_build_without_running_it(linerate, tree):
    arguments = configure(tree, build_configuration={"env_variables": {"GIT_TOKEN": "tk-839201"}})
    said = linerate(*arguments, "--dry-run").stdout
    assert f"{tree}/install.sh --cmake-options" in said
    assert "tk-839201" not in said
    assert not (tree / "arguments").exists()


def test_build_dir_must_exist_and_is_not_rebuilt(linerate, tmp_path, tree):
    arguments = configure(tree, build_configuration={})
    assert "librccl.so" in linerate(*arguments, "--no-build", status=2).stderr
    (tmp_path / "librccl.so").touch()
    linerate(*arguments, "--build-dir", ".")
    assert first_log(tmp_path).startswith(f"{tmp_path}:")
    assert not (tree / "arguments").exists()


@pytest.mark.parametrize("name", ["RCCL_LIB_PATH", "RCCL_BUILD_DIR"])
def test_library_path_variable_must_contain_rccl(linerate, tree, name):
    assert "typo/librccl.so" in linerate(*configure(tree), env={name: "typo"}, status=2).stderr


def test_resume_requires_original_rccl_build(linerate, tmp_path, tree):
    library, env = write_script(tmp_path / "mine/librccl.so", ""), {"RCCL_LIB_PATH": "mine"}
    linerate(*configure(tree, build_configuration={}), env=env)
    assert "/mine, and now finds" in linerate("run", "--resume", "out", status=2).stderr
    linerate(*write_config(tmp_path, "true", copies=2)[:3], "-o", "cut", env=env)
    journal = tmp_path / "cut/journal.jsonl"
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    library.unlink()
    assert "librccl.so" in linerate("run", "--resume", "cut", env=env, status=2).stderr


def test_build_reports_unset_variable_before_starting(linerate, tree):
    tests = {"source_dir": "$NOT_SET_HERE/tests"}
    arguments = configure(tree, build_configuration={}, rccl_tests_build_configuration=tests)
    assert "NOT_SET_HERE" in linerate(*arguments, status=2).stderr
    assert not (tree.parent / "out").exists()
    assert not (tree / "arguments").exists()


def test_build_failure_shows_masked_log_tail(linerate, tmp_path, tree):
    write_script(tree / "install.sh", "seq 500; echo error: cannot use $GIT_TOKEN; exit 3")
    library = {"env_variables": {"GIT_TOKEN": "tk-839201"}}
    said = linerate(*configure(tree, build_configuration=library), status=2).stderr
    assert "exited with status 3" in said
    assert "error: cannot use [masked]" in said
    assert "tk-839201" not in (tmp_path / "out/logs/build-rccl.log").read_text()
    assert [log.name for log in (tmp_path / "out/logs").iterdir()] == ["build-rccl.log"]


def test_sigint_aborts_build(tmp_path, tree):
    write_script(tree / "install.sh", "echo $$ >id; mv id pid; exec sleep 300")
    arguments = configure(tree, build_configuration={})
    with subprocess.Popen([LINERATE, *arguments], cwd=tmp_path) as process:
        wait_until((tree / "pid").exists)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert not Path("/proc", (tree / "pid").read_text().strip()).exists()


def test_coverage_reports_executed_lines(linerate, tmp_path, tree):
    need("clang", "llvm-cov", "llvm-profdata")
    (tree / "rccl.c").write_text("int used(void) { return 0; }\nint idle(void) { return 1; }\n")
    (tree / "main.c").write_text("int used(void);\nint main(void) { return used(); }\n")
    compile_both = """mkdir -p build/debug; [[ $* == *--enable-code-coverage* ]] || exit
        clang -shared -fprofile-instr-generate -fcoverage-mapping rccl.c -o build/debug/librccl.so
        clang main.c -Lbuild/debug -lrccl -o main"""
    write_script(tree / "install.sh", compile_both)
    arguments = configure(tree, f"{tree}/main", build_configuration={})
    with closing(Postgres()) as database:
        database.reset_tables()
        env = {"RCCL_RESULTS_DSN": database.dsn}
        done = linerate(*arguments, "--coverage-report", "--db-push", env=env)
        assert [row["functions_pct"] for row in database.select_rows("coverage")] == [50]
    assert "50.0% of lines" in done.stderr
    pages = tmp_path / "out/report"
    assert "rccl.c" in (pages / "index.html").read_text()
    assert "50.00%" in (pages / "coverage_summary.txt").read_text()
    assert "idle" in (pages / "function_coverage_report.txt").read_text()
    (totals,) = tmp_path.glob("out/results/*/coverage.json")
    assert json.loads(totals.read_text())["functions_pct"] == 50


def test_coverage_rejects_uninstrumented_library(linerate, tree):
    need("llvm-cov", "llvm-profdata")
    done = linerate(*configure(tree, build_configuration={}), "--coverage-report", status=2)
    assert "built without coverage" in done.stderr


def test_emitted_results_match_rccl_runner_format(linerate, tmp_path):
    (tmp_path / "table").write_text(nccl_log(hosts=["node1"], gpus=1, operation="sendrecv"))
    benchmark = write_script(tmp_path / "sendrecv_perf", f"cat {tmp_path}/table")
    tests = [
        {"name": "perf", "binary": benchmark, "command_args": "-d half -t 2"},
        {"name": "bad", "binary": "/bin/false"},
    ]
    top = {
        "env_variables": {"NCCL_DEBUG": "WARN", "HF_TOKEN": "tk-839201"},
        "test_configurations": {"c": {"is_gtest": False, "num_gpus": 0, "tests": tests}},
    }
    arguments = [*write_config(tmp_path, top=top)[:3], "--emit-results", "--results-dir", "all"]
    labels = ["--run-label", "été", "--tags", "b, c", "--tag", "a"]
    for directory in ("first", "second"):
        linerate(
            *arguments, *labels, "-o", directory, status=1, env={"RCCL_TEST_GPUS_PER_NODE": "8"}
        )

    results = tmp_path / "all"
    run = json.loads((results / "latest.json").read_text())
    assert (run["label"], run["tags"], run["schema_version"]) == ("été", ["a", "b", "c"], 1)
    assert run["env"] == {"NCCL_DEBUG": "WARN", "HF_TOKEN": "[masked]"}
    assert [run["summary"][key] for key in ("total", "passed", "failed")] == [2, 1, 1]
    assert [line["run_id"] for line in read_lines(results / "index.jsonl")][1:] == [run["run_id"]]

    own = results / run["run_id"]
    perf, bad = read_lines(own / "tests.jsonl")
    expected = {"result": "PASSED", "exit_code": 0, "dtype": "half", "exec_mode": "threaded"}
    assert expected.items() <= perf.items()
    assert (bad["result"], bad["exit_code"], bad["num_ranks"]) == ("FAILED", 1, 1)
    rows = read_lines(own / "perf.jsonl")
    assert [row["size_bytes"] for row in rows if row["place"] == "in_place"] == SIZES
    assert (rows[-1]["collective"], rows[-1]["count_elements"]) == ("sendrecv", SIZES[-1] // 4)
    assert rows[-1]["busbw_gbs"] == pytest.approx(360, rel=0.01)
    with tarfile.open(results / "latest.tar.gz") as archive:
        log = archive.extractfile(f"{run['run_id']}/{perf['log_relpath']}").read()
    assert log == (tmp_path / "second" / perf["log_relpath"]).read_bytes()


GROUP, VALUES = "time algbw busbw #wrong", "10.5 0.10 0.20 0"


def emit_rows(linerate, tmp_path, script, *flags, **test):
    arguments = write_config(tmp_path, script, **test)
    linerate(*arguments, "--emit-results", *flags, status=None)
    (rows,) = tmp_path.glob("out/results/*/perf.jsonl")
    return read_lines(rows)


@pytest.mark.parametrize(
    ("caption", "names", "cells", "labels"),
    [
        ("out-of-place in-place", "redop root {0} {0} algo proto nchannels",
         "sum -1 {0} {0} RING LL 4", ("sum", "-1")),
        ("out-of-place in-place", "redop root {0} {0} timestamp",
         "sum -1 {0} {0} 2026-01-02 03:04:05", ("sum", "-1")),
        ("out-of-place in-place", "redop root" + " {0} i_min i_max i_p99 i_cv%" * 2,
         "sum -1" + " {0} 1 2 3 4" * 2, ("sum", "-1")),
        ("out-of-place in-place", "redop root {0} {0}", "-1 {0} {0}", (None, "-1")),
        ("out-of-place in-place", "root {0} {0}", "0 {0} {0}", (None, "0")),
        ("in-place", "redop root {0}", "sum -1 {0}", ("sum", "-1")),
    ],
)  # fmt: skip
def test_emitted_rows_follow_the_tables_columns(linerate, tmp_path, caption, names, cells, labels):
    (tmp_path / "table").write_text(
        f"# {caption}\n# size count type {names.format(GROUP)}\n"
        f"1024 256 float {cells.format(VALUES)}\n"
    )
    keys = "place", "redop", "root", "time_us", "algbw_gbs", "busbw_gbs", "wrong"
    assert [tuple(map(row.get, keys)) for row in emit_rows(linerate, tmp_path, "cat table")] == [
        (placement.replace("-", "_"), *labels, 10.5, 0.1, 0.2, "0") for placement in caption.split()
    ]


@pytest.mark.parametrize("label", ["[1,0]<stdout>:", " 0: "])
def test_emitted_rows_may_follow_a_ranks_label(linerate, tmp_path, label):
    (tmp_path / "table").write_text("".join(label + line for line in nccl_log().splitlines(True)))
    assert len(emit_rows(linerate, tmp_path, "cat table")) == 2 * len(SIZES)


def test_emitted_rows_are_the_first_attempts(linerate, tmp_path):
    (tmp_path / "table").write_text(nccl_log(peak=100))
    (tmp_path / "table1").write_text(nccl_log(peak=300))
    script, again = "cat table$AGAIN; [[ $AGAIN ]]", {"rerun_env_variables": {"AGAIN": "1"}}
    rows = emit_rows(linerate, tmp_path, script, "--rerun-failed", **again)
    assert rows[-1]["busbw_gbs"] == pytest.approx(100, rel=0.01)
