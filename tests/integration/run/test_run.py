"""`linerate run` on the local host: programs, benchmarks, skips, reruns and flags."""

import json
import os
import pty
import shutil
import subprocess
import zipfile

import pytest
from harness import LINERATE, get_finding, need, read_measurements, read_summary
from nccl_log import nccl_log
from run_command import (
    PLAIN_MACHINE,
    log_of,
    read_journal,
    reasons,
    results,
    run,
    shell,
    start,
    write_config,
    write_program,
)

PASSES = shell("passes", "true")
FAILS_ONCE = 'test -n "$AGAIN"'
AGAIN = {"rerun_env_variables": {"AGAIN": "1"}}


def write_benchmark(directory, log, name="all_reduce_perf"):
    """A program of that name which prints `log` and exits 0."""
    (directory / f"{name}.txt").write_text(log)
    program = write_program(directory / "bin" / name, f"cat '{directory}/{name}.txt'")
    return {"name": name, "binary": str(program)}


@pytest.mark.slow
def test_run_without_config_measures_local_host(linerate, tmp_path):
    need("mpirun")
    done = linerate("run", env=PLAIN_MACHINE)
    (directory,) = tmp_path.glob("linerate-run-*")
    assert [test["result"] for test in read_summary(directory)["tests"]] == ["passed"] * 6
    assert len({row["operation"] for row in read_measurements(directory)}) == 6
    assert f"{directory.name}/report.html" in done.stdout


def test_termination_maps_to_result_and_finding(linerate):
    tests = run(
        linerate,
        PASSES,
        shell("fails", "echo out; echo err >&2; exit 3"),
        shell("crashes", "kill -SEGV $$"),
        shell("hangs", "sleep 600", timeout=1),
        shell("times itself", "exit 124"),
        status=1,
    )
    assert list(results(tests).values()) == ["passed", "failed", "failed", "timeout", "timeout"]
    failure = get_finding(tests["fails"], "process_failed")
    assert (failure["status"], failure["output"]) == (3, "err")
    assert get_finding(tests["crashes"], "process_signaled")["signal"] == 11
    assert get_finding(tests["hangs"], "test_timed_out")["timeout_seconds"] == 1
    assert get_finding(tests["times itself"], "timeout_exit_status")["status"] == 124
    assert log_of(linerate, tests["fails"]) == "out\nerr\n"


def test_report_of_moved_directory_or_bundle_matches_run(linerate, tmp_path):
    slow = {**write_benchmark(tmp_path, nccl_log(peak=100)), "sol": {"bandwidth": [{"value": 400}]}}
    tests = run(linerate, PASSES, slow, shell("fails", "false"), status=1)
    assert tests["all_reduce_perf"]["result"] == "failed"
    assert read_journal(tmp_path / "out")[1]["outcome"] == "passed"
    (tmp_path / "out").rename(tmp_path / "moved")
    for source in ("moved", "moved/bundle.zip"):
        linerate("report", source, "-o", "again", status=1)
        again = read_summary(tmp_path / "again")["tests"]
        assert [(t["result"], t["reasons"]) for t in again] == [
            (t["result"], t["reasons"]) for t in tests.values()
        ]


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (nccl_log(wrong_at=1 << 20), "1 MiB"),
        (nccl_log()[:3000], ""),
        ("Usage: all_reduce_perf\n", "no table"),
        ("", "no table"),
    ],
    ids=["data mismatch", "truncated table", "no table", "silence"],
)
def test_benchmark_with_status_0_is_evaluated_by_output(linerate, tmp_path, log, reason):
    tests = run(linerate, write_benchmark(tmp_path, log), status=1)
    assert tests["all_reduce_perf"]["result"] == "failed"
    assert reason in reasons(tests["all_reduce_perf"])


def test_wrapper_is_evaluated_by_its_tables(linerate, tmp_path):
    wrapper = write_benchmark(tmp_path, nccl_log(wrong_at=64), "wrapper.sh")
    tests = run(linerate, {**wrapper, "is_gtest": True}, status=1)
    assert results(tests) == {"wrapper.sh": "failed"}


def test_error_text_does_not_fail_passing_program(linerate):
    noisy = shell("noisy", "echo 'node1: Test NCCL failure common.cu:1 invalid argument'")
    assert results(run(linerate, noisy)) == {"noisy": "passed"}


def test_long_line_fails_only_benchmark(linerate, tmp_path):
    line = "x" * 30_000_000
    programs = write_benchmark(tmp_path, line), write_benchmark(tmp_path, line, "other")
    tests = run(linerate, *programs, status=1)
    assert results(tests) == {"all_reduce_perf": "failed", "other": "passed"}


def test_missing_program_fails_unless_skip_if_missing(linerate):
    missing = {"name": "gone", "binary": "no-such-program"}
    optional = {**missing, "name": "optional", "skip_if_missing": True}
    tests = run(linerate, missing, optional, {**missing, "name": "mpi", "num_ranks": 2}, status=1)
    assert results(tests) == {"gone": "failed", "optional": "skipped", "mpi": "failed"}
    assert get_finding(tests["gone"], "program_not_found")["path"] == "no-such-program"


def test_relative_binary_directory_precedes_path(linerate, tmp_path):
    write_program(tmp_path / "my bin" / "false", "echo ours in $PWD")
    tests = run(linerate, {"name": "t", "binary": "false"}, paths={"test_binary_dir": "my bin"})
    assert log_of(linerate, tests["t"]) == f"ours in {tmp_path}\n"


def test_shortage_skips_test_and_only_skips_fail_run(linerate):
    tests = run(
        linerate,
        shell("gpus", "touch ran", num_ranks=4, num_gpus=4),
        shell("nodes", "touch ran", num_ranks=2, num_nodes=2),
        shell("one rank on two nodes", "touch ran", num_ranks=1, num_nodes=2),
        env={"RCCL_TEST_GPUS_PER_NODE": "2"},
        status=1,
    )
    assert set(results(tests).values()) == {"skipped"}
    gpus = get_finding(tests["gpus"], "too_few_gpus")
    nodes = get_finding(tests["nodes"], "too_few_nodes")
    assert [(each["expected"], each["measured"]) for each in (gpus, nodes)] == [(4, 2), (2, 1)]
    assert not (linerate.directory / "ran").exists()


def test_gpu_shortage_skips_only_tests_that_request_gpus(linerate):
    need("mpirun")
    tests = run(
        linerate,
        shell("ranks", "echo rank", num_ranks=3),
        shell("auto", "echo rank", num_ranks="auto"),
        shell("asks", "true", num_gpus=1),
    )
    assert results(tests) == {"ranks": "passed", "auto": "passed", "asks": "skipped"}
    assert log_of(linerate, tests["ranks"]).count("rank\n") == 3


def test_auto_ranks_equal_gpu_count(linerate):
    need("mpirun")
    test = shell("t", "echo rank", num_ranks="auto", num_gpus=2)
    tests = run(linerate, test, env={"RCCL_TEST_GPUS_PER_NODE": "3"})
    assert log_of(linerate, tests["t"]).count("rank\n") == 3


def test_filter_without_match_fails(linerate):
    assert run(linerate, PASSES, flags=["--test-name", "typo"], status=1) == {}


def test_empty_scope_is_reported_and_builds_nothing(linerate, tmp_path):
    write_program(tmp_path / "install.sh", "touch built")
    write_config(tmp_path, PASSES, build_configuration={})
    done = linerate("run", "-c", "config.json", "--scope", "smoke", status=1)
    assert '"smoke": true' in done.stderr
    assert not (tmp_path / "built").exists()


@pytest.mark.parametrize("build", ["debug", "release"])
def test_debug_build_adds_warning(linerate, tmp_path, build):
    write_program(tmp_path / build / "librccl.so", "")
    run(linerate, write_benchmark(tmp_path, nccl_log()), flags=["--build-dir", build])
    assert ("debug build" in (tmp_path / "out/summary.md").read_text()) == (build == "debug")


def test_skip_mpi_check_excludes_multi_rank_tests(linerate):
    tests = run(linerate, PASSES, shell("mpi", "false", num_ranks=2), flags=["--skip-mpi-check"])
    assert list(tests) == ["passes"]


def test_missing_mpirun_fails_before_any_test(linerate, tmp_path):
    write_config(tmp_path, shell("first", "touch ran"), shell("mpi", "true", num_ranks=2))
    done = linerate("run", "-c", "config.json", "-o", "out", status=2, env={"PATH": "/nonexistent"})
    (line,) = done.stderr.splitlines()
    assert "mpirun" in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.json"]


def test_unset_variable_in_path_fails_before_any_test(linerate, tmp_path):
    write_config(tmp_path, PASSES, {"name": "t", "binary": "${NO_SUCH_ROOT}/t"})
    done = linerate("run", "-c", "config.json", "-o", "out", status=2)
    assert "NO_SUCH_ROOT" in done.stderr
    assert not (tmp_path / "out").exists()


def test_arguments_and_variables_are_passed_verbatim(linerate, tmp_path):
    show = write_program(tmp_path / "show", 'printf "<%s>" "$@" "$ODD" "${GONE-unset}"')
    tests = run(
        linerate,
        {"name": "words", "test_filter": "a *", "command_args": "'c d' *"},
        {"name": "bash", "command_args": '"$ODD" $((1 + 2)) *'},
        defaults={"binary": str(show), "args": ["$b; x"]},
        env_variables={"ODD": "x; 'y' `z`", "GONE": ""},
        env={"GONE": "here"},
    )
    rest = "<x; 'y' `z`><unset>"
    assert log_of(linerate, tests["words"]) == "<a *><$b; x><c d><*>" + rest
    assert log_of(linerate, tests["bash"]) == "<$b; x><x; 'y' `z`><3><*>" + rest
    assert ["bash" in e["command"].split() for e in read_journal(tmp_path / "out")] == [False, True]


def test_pipe_in_arguments_does_not_hide_failure(linerate):
    tests = run(linerate, {"name": "t", "binary": "false", "command_args": "| cat"}, status=1)
    assert results(tests) == {"t": "failed"}


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("-b 8\n-e 1G", "<-b><8><-e><1G>"),
        ("-b 8 # it's small\n\n-e \\\n 1G#2", "<-b><8><-e><1G#2>"),
        ('\'a\n; #b\' "c\\"\nd" $(echo e\necho f)\ng', '<a\n; #b><c"\nd><e><f><g>'),
        ("a 2>&1 |& cat &", "<a>"),
        ("a; echo b && echo c", "<a>b\nc\n"),
    ],
)
def test_multiline_arguments_keep_every_line(linerate, text, printed):
    test = {"name": "t", "binary": "printf", "test_filter": "<%s>", "command_args": text}
    assert log_of(linerate, run(linerate, test)["t"]) == printed


def test_command_list_fails_if_any_command_fails(linerate):
    lists = ["true && false", "true ; false; true", "false ; true", "false && true || true"]
    lists += ["false || true", "false | cat; true", "false &", "false 2>&1 & true"]
    tests = [dict(zip(("binary", "command_args"), t.split(" ", 1), strict=True)) for t in lists]
    tests = run(linerate, *({**test, "name": str(test)} for test in tests), status=1)
    assert list(results(tests).values()) == ["failed"] * len(lists)


def test_passed_rerun_is_flaky_and_keeps_both_logs(linerate, tmp_path):
    test = shell("t", f'echo "again=$AGAIN"; {FAILS_ONCE}', **AGAIN)
    tests = run(linerate, test, flags=["--rerun-failed"])
    assert results(tests) == {"t": "flaky"}
    first_attempt = get_finding(tests["t"], "first_attempt_failed")
    assert first_attempt["first_code"] == "process_failed"
    assert "status 1" in first_attempt["reason"]
    logs = sorted(path.read_text() for path in (tmp_path / "out" / "logs").iterdir())
    assert logs == ["again=\n", "again=1\n"]


def test_passed_rerun_does_not_hide_other_failure(linerate):
    flaky, plain = shell("flaky", FAILS_ONCE, **AGAIN), shell("plain", "false")
    tests = run(linerate, flaky, plain, flags=["--rerun-failed"], status=1)
    assert results(tests) == {"flaky": "flaky", "plain": "failed"}


def test_rerun_does_not_clear_data_mismatch(linerate, tmp_path):
    (tmp_path / "log").write_text(nccl_log(wrong_at=64))
    (tmp_path / "log1").write_text(nccl_log())
    tests = run(linerate, shell("t", "cat log$AGAIN", **AGAIN), flags=["--rerun-failed"], status=1)
    assert results(tests) == {"t": "failed"}


def test_failed_rerun_stops_only_its_suite(linerate, tmp_path):
    write_config(
        tmp_path,
        shell("bad", "false", **AGAIN),
        PASSES,
        test_suites=[{"name": "a", "config": "c"}, {"name": "b", "config": "c"}],
    )
    flags = ["--rerun-failed", "--stop-on-rerun-failure"]
    linerate("run", "-c", "config.json", "-o", "out", *flags, status=1)
    tests = read_summary(tmp_path / "out")["tests"]
    assert [test["result"] for test in tests] == ["failed", "skipped"] * 2


@pytest.mark.parametrize(
    "flags", [["--jobs", "0"], ["--scope", "x"], ["--stop-on-rerun-failure"], ["--output", ""]]
)
def test_invalid_flag_is_named(linerate, tmp_path, flags):
    assert flags[0] in linerate("run", *flags, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_dry_run_prints_commands_and_writes_nothing(linerate, tmp_path):
    write_config(
        tmp_path,
        shell("one", "touch ran"),
        shell("many", "touch ran", num_ranks=4, num_nodes=2, mpi_args="--mca pml ob1"),
        env_variables={"NCCL_DEBUG": "INFO", "GONE": "", "HF_TOKEN": "hunter2hunter2"},
    )
    flags = ["--hosts", "a,b,c", "--mpi-args", "--mca pml ucx", "--dry-run"]
    stdout = linerate("run", "-c", "config.json", *flags).stdout
    for text in ("suite / many", "NCCL_DEBUG=INFO", "unset: GONE", "a:2,b:2", "pml ucx", "ran'"):
        assert text in stdout
    assert "hunter2" not in stdout
    assert "ob1" not in stdout
    assert [path.name for path in tmp_path.iterdir()] == ["config.json"]


def test_dry_run_accepts_real_runner_configs(linerate, tmp_path, shared_data):
    configs = sorted((shared_data / "runner-configs").glob("*.json"))
    assert configs
    for config in configs:
        assert "command: " in linerate("run", "-c", config, "--dry-run").stdout
    assert not list(tmp_path.iterdir())


def test_secrets_reach_test_but_no_output_file(linerate, tmp_path):
    script = 'echo "$HF_TOKEN $DB_PASSWORD"; test "$HF_TOKEN" = "$(cat expected)"'
    (tmp_path / "expected").write_text("hunter2-config")
    tests = run(
        linerate,
        shell("t", script, env_variables={"HF_TOKEN": "hunter2-config"}),
        shell("fails", "echo $DB_PASSWORD; false"),
        flags=["--mpi-args", "-x API_KEY=hunter2-flag"],
        status=1,
        env={"DB_PASSWORD": "hunter2-caller"},
    )
    assert results(tests) == {"t": "passed", "fails": "failed"}
    zipfile.ZipFile(tmp_path / "out" / "bundle.zip").extractall(tmp_path / "out" / "unpacked")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []


def test_bundle_contains_artifacts_but_no_links(linerate, tmp_path):
    (tmp_path / "private").write_text("private")
    script = 'cd "$LINERATE_ARTIFACTS"; echo x >trace.txt; ln -s "$OLDPWD/private" link'
    run(linerate, shell("t", script))
    names = zipfile.ZipFile(tmp_path / "out" / "bundle.zip").namelist()
    assert [os.path.basename(name) for name in names if "artifacts/" in name] == ["trace.txt"]


def test_artifacts_directory_starts_empty_and_stays_only_if_used(linerate, tmp_path):
    empty = 'cd "$LINERATE_ARTIFACTS" && test -z "$(ls -A)"'
    scripts = [empty, f"{empty} && touch .x", empty, empty]
    run(linerate, *(shell(f"t{i}", script) for i, script in enumerate(scripts)))
    assert [path.name for path in (tmp_path / "out/artifacts").iterdir()] == ["0002_t1"]


def test_log_name_is_unique_and_inside_run_directory(linerate, tmp_path):
    names = ["../../x", "a/b", "a b", "é" * 300, "\033[31m"]
    tests = run(linerate, *(shell(name, f"echo {i}") for i, name in enumerate(names)))
    assert [log_of(linerate, test) for test in tests.values()] == [f"{i}\n" for i in range(5)]
    assert len(list((tmp_path / "out" / "logs").iterdir())) == 5


def test_jobs_overlap_lightweight_tests_and_keep_config_order(linerate, tmp_path):
    barrier = "touch {0}; until test -e {1}; do sleep 0.01; done"
    tests = run(
        linerate,
        shell("a", barrier.format("a", "b"), timeout=30),
        shell("alone", "sleep 0.1; ! test -e a -o -e b", serial_only=True),
        shell("b", barrier.format("b", "a"), timeout=60),
        flags=["--jobs", "3"],
    )
    assert list(tests) == ["a", "alone", "b"]
    shared = {e["name"]: e.get("shared_fabric", False) for e in read_journal(tmp_path / "out")}
    assert shared == {"a": True, "alone": False, "b": True}


@pytest.mark.parametrize("flags", [[], ["--jobs", "auto"]])
def test_local_tests_run_serially_without_job_count(linerate, flags):
    exclusive_section = "mkdir turn && sleep 0.05 && rmdir turn"
    assert (
        len(run(linerate, *(shell(f"t{i}", exclusive_section) for i in range(3)), flags=flags)) == 3
    )


def test_progress_bar_appears_only_on_terminal(tmp_path):
    write_config(tmp_path, shell("t", "until test -e go; do sleep 0.02; done", timeout=60))
    controller, terminal = pty.openpty()
    command = ["env", "TERM=xterm", LINERATE, "run", "-c", "config.json"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal
    ) as child:
        os.close(terminal)
        seen = b""
        while b"] 0/1" not in seen:
            seen += os.read(controller, 4096)
        (tmp_path / "go").touch()
    os.close(controller)
    assert child.returncode == 0
    _, progress = start(tmp_path, "-c", "config.json").communicate()
    assert "[1/1] passed  suite / t" in progress
    assert "\033" not in progress


def test_probe_is_found_beside_moved_executable(tmp_path):
    for name in ("linerate", "linerate-probe"):
        shutil.copy(LINERATE.parent / name, tmp_path / name)
    done = subprocess.run(
        [tmp_path / "linerate", "run", "--dry-run"], cwd="/", capture_output=True, text=True
    )
    assert f"{tmp_path}/linerate-probe" in done.stdout


def test_criteria_are_recorded_once(linerate, tmp_path):
    program = write_benchmark(tmp_path, nccl_log(peak=100))
    tests = run(
        linerate,
        *({**program, "name": f"t{i}"} for i in range(3)),
        sol={"bandwidth": [{"value": 400}]},
        status=1,
    )
    assert set(results(tests).values()) == {"failed"}
    criteria = [json.dumps(entry["criteria"]) for entry in read_journal(tmp_path / "out")]
    assert "400" in criteria[0]
    assert criteria[1:] == ["1", "1"]
