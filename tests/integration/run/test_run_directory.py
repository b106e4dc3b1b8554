"""The run directory under kills, signals, full disks, concurrent runs and corruption."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
import zipfile
from collections import Counter

import pytest
from cluster import wait_until
from harness import LINERATE, ROOT, need, read_measurements, read_summary
from nccl_log import nccl_log
from run_command import read_journal, reasons, run, shell, start, write_config, write_program

WAITS = shell("waits", "echo $HF_TOKEN; touch waiting; until test -e go; do sleep 0.02; done")


def counting_test(name, then="true"):
    return shell(name, f"echo {name} >>starts; {then}")


def count_starts(directory):
    return Counter((directory / "starts").read_text().split())


def read_results(directory):
    return [(test["name"], test["result"]) for test in read_summary(directory)["tests"]]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def waiting(tmp_path):
    """A run in out/ that has finished one test and waits in the second."""
    write_config(
        tmp_path,
        counting_test("first"),
        WAITS,
        counting_test("left-out"),
        counting_test("last"),
        env_variables={"HF_TOKEN": "hunter2hunter2"},
    )
    child = start(tmp_path, "-c", "config.json", "-o", "out", "--test-name=-left-out")
    wait_until((tmp_path / "waiting").exists)
    yield child
    (tmp_path / "go").touch()
    child.communicate()


ALL_PASSED = [("first", "passed"), ("waits", "passed"), ("last", "passed")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_stops_run_and_reports_finished_tests(linerate, tmp_path, waiting, number):
    waiting.send_signal(number)
    assert waiting.wait(30) == 128 + number
    assert read_results(tmp_path / "out") == [("first", "passed")]
    assert read_summary(tmp_path / "out")["verdict"] == "inconclusive"
    assert "--resume out" in waiting.stderr.read()


def test_killed_run_is_unfinished_until_resumed(linerate, tmp_path, waiting):
    wait_until(lambda: next((tmp_path / "out" / "logs").glob("0002*")).stat().st_size)
    waiting.kill()
    waiting.wait()
    assert "unfinished: 1 of 3" in linerate("report", "out", status=1).stdout
    rest = linerate("run", "--resume", "out", "--dry-run").stdout.splitlines()
    assert [line for line in rest if line.startswith("suite")] == ["suite / waits", "suite / last"]
    (tmp_path / "go").touch()
    linerate("run", "--resume", ".", cwd=tmp_path / "out")
    assert read_results(tmp_path / "out") == ALL_PASSED
    assert count_starts(tmp_path) == {"first": 1, "last": 1}
    logs = read_files(tmp_path / "out" / "logs")
    assert len(logs) == 4
    assert b"hunter2" not in b"".join(logs.values())
    linerate("report", "out")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_interrupted_log_is_bundled_only_when_masked(linerate, tmp_path, waiting, number):
    waiting.send_signal(number)
    waiting.wait(30)
    linerate("report", "out", "-o", "again", "--zip", status=1)
    with zipfile.ZipFile(tmp_path / "again" / "bundle.zip") as bundle:
        assert not any(b"hunter2" in bundle.read(name) for name in bundle.namelist())
        assert any("0002_waits" in name for name in bundle.namelist()) == (number == signal.SIGINT)


def test_report_shows_flags_changed_on_resume(linerate, tmp_path, waiting):
    waiting.terminate()
    waiting.wait(30)
    (tmp_path / "go").touch()
    assert "--build-dir" in linerate("run", "--resume", "out", "--build-dir", ".", status=2).stderr
    linerate("run", "--resume", "out", "--jobs", "2")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Command, when resumed" in page and "--jobs 2" in page


def test_directory_in_use_is_rejected(linerate, tmp_path, waiting):
    assert "out" in linerate("run", "-c", "config.json", "-o", "out", status=2).stderr
    assert "in use" in linerate("run", "--resume", "out", status=2).stderr
    (tmp_path / "go").touch()
    assert waiting.wait(30) == 0
    assert read_results(tmp_path / "out") == ALL_PASSED


def test_concurrent_runs_get_directory_exactly_once(tmp_path):
    write_config(tmp_path, counting_test("t"))
    runs = [start(tmp_path, "-c", "config.json", "-o", "out") for _ in range(6)]
    assert sorted(each.communicate() and each.returncode for each in runs) == [0] + [2] * 5
    assert count_starts(tmp_path) == {"t": 1}


def test_default_output_directories_are_unique(tmp_path):
    write_config(tmp_path, counting_test("t"))
    runs = [start(tmp_path, "-c", "config.json", "--report-suffix", "a/b") for _ in range(3)]
    assert [each.communicate() and each.returncode for each in runs] == [0] * 3
    assert len(list(tmp_path.glob("linerate-run-*-a_b*"))) == 3


def test_finished_run_is_never_overwritten(linerate, tmp_path):
    run(linerate, counting_test("t"))
    before = read_files(tmp_path / "out")
    assert "--resume" in linerate("run", "-c", "config.json", "-o", "out", status=2).stderr
    assert read_files(tmp_path / "out") == before
    linerate("run", "--resume", "out")
    assert count_starts(tmp_path) == {"t": 1}
    assert (journal := tmp_path / "out" / "journal.jsonl").read_bytes() == before[journal]


def test_existing_directory_is_used_unless_files_conflict(linerate, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    run(linerate, counting_test("t"))
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"
    (tmp_path / "config").mkdir()
    shutil.copy(tmp_path / "config.json", tmp_path / "config")
    assert "is not empty" in linerate("run", "-c", "config/config.json", "-o", ".", status=2).stderr


def test_resume_rejects_other_config_filter_or_directory(linerate, tmp_path):
    run(linerate, counting_test("t"))
    assert "--test-name" in linerate("run", "--resume", "out", "--test-name", "t", status=2).stderr
    assert "--output" in linerate("run", "--resume", "out", "-o", "other", status=2).stderr
    assert "no run" in linerate("run", "--resume", "nowhere", status=2).stderr
    write_config(tmp_path, counting_test("t", "false"))
    assert "has changed" in linerate("run", "--resume", "out", status=2).stderr


def test_resume_keeps_existing_build(linerate, tmp_path):
    script = "echo build >>starts; mkdir -p build/release; touch build/release/librccl.so"
    write_program(tmp_path / "install.sh", script)
    run(linerate, shell("t", "true"), build_configuration={})
    linerate("run", "--resume", "out")
    assert count_starts(tmp_path) == {"build": 1}


def test_resume_drops_truncated_journal_line(linerate, tmp_path):
    run(linerate, counting_test("a"), counting_test("b"))
    journal = tmp_path / "out" / "journal.jsonl"
    first, second, _ = journal.read_text().splitlines(keepends=True)
    journal.write_text(first + second[:40])
    linerate("report", "out", status=1)
    linerate("run", "--resume", "out")
    assert count_starts(tmp_path) == {"a": 1, "b": 2}
    assert len(read_journal(tmp_path / "out")) == 2


def test_failure_survives_kill_during_rerun(linerate, tmp_path):
    script = 'test -n "$AGAIN" || exit 7; touch waiting; until test -e go; do sleep 0.02; done'
    write_config(tmp_path, shell("t", script, rerun_env_variables={"AGAIN": "1"}))
    child = start(tmp_path, "-c", "config.json", "-o", "out", "--rerun-failed")
    wait_until((tmp_path / "waiting").exists)
    child.kill()
    child.communicate()
    (tmp_path / "go").touch()
    linerate("run", "--resume", "out")
    assert read_results(tmp_path / "out") == [("t", "flaky")]


def assert_nothing_is_half_written(directory):
    for name in ("run.json", "summary.json"):
        if (directory / name).exists():
            json.loads((directory / name).read_text())
    if (directory / "report.html").exists():
        assert (directory / "report.html").read_text().rstrip().endswith("</html>")


@pytest.mark.slow
def test_random_kills_lose_no_result(linerate, tmp_path):
    names = [f"t{i}" for i in range(12)]
    tests = [counting_test(name, "false" if name == "t5" else "true") for name in names]
    expected = [(name, "failed" if name == "t5" else "passed") for name in names]
    write_config(tmp_path, *tests)
    start_time = time.monotonic()
    linerate("run", "-c", "config.json", "-o", "whole", status=1)
    duration, rng, kills = time.monotonic() - start_time, random.Random(1), 0

    while kills < 100:
        directory = tmp_path / f"out{kills}"
        shutil.rmtree(directory, ignore_errors=True)
        finished = []
        while True:
            has_started = (directory / "run.json").exists()
            arguments = (
                ["--resume", directory] if has_started else ["-c", "config.json", "-o", directory]
            )
            (tmp_path / "starts").write_text("")
            child = start(tmp_path, *arguments, "--jobs", rng.choice([1, 3]))
            time.sleep(rng.uniform(0, duration))
            child.kill()
            _, errors = child.communicate()
            assert not {entry["name"] for entry in finished} & set(count_starts(tmp_path))
            assert_nothing_is_half_written(directory)
            now = read_journal(directory) if (directory / "journal.jsonl").exists() else []
            assert now[: len(finished)] == finished
            finished = now
            if child.returncode != -signal.SIGKILL:
                break
            kills += 1
        assert child.returncode == 1, errors
        assert read_results(directory) == expected
        assert not list(directory.rglob(".*draft*"))


def test_full_disk_stops_run_without_failing_test(linerate, tmp_path):
    need("unshare", "mount", root=True)
    write_config(
        tmp_path, counting_test("small"), counting_test("big", "head -c 3000000 /dev/zero | od -v")
    )
    (tmp_path / "disk").mkdir()
    script = """mount -t tmpfs -o size=1m tmpfs disk || exit
        "$0" run -c config.json -o disk/out; echo "status $?"; cp -r disk/out out"""
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", script, LINERATE],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "status 2" in done.stdout, done.stderr
    assert "No space left" in done.stderr
    assert [entry["name"] for entry in read_journal(tmp_path / "out")] == ["small"]
    linerate("run", "--resume", "out")
    assert count_starts(tmp_path) == {"small": 1, "big": 2}


def test_journal_stays_valid_at_file_size_limit(linerate, tmp_path):
    write_config(tmp_path, shell("t", "true", repeat=60))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = linerate("run", "-c", "config.json", "-o", "out", status=2, preexec_fn=limit)
    assert "File too large" in done.stderr
    assert (tmp_path / "out" / "journal.jsonl").read_text().endswith("}\n")
    linerate("run", "--resume", "out")
    assert len(read_results(tmp_path / "out")) == 60


def test_read_only_directory_is_rejected_before_any_test(tmp_path):
    write_config(tmp_path, counting_test("t"))
    (tmp_path / "out").mkdir(mode=0o555)
    # Root writes anywhere, unless it gives that up.
    plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for directory in ("out", "out/below"):
        command = [*plain, LINERATE, "run", "-c", "config.json", "-o", directory]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 2
        assert done.stderr == f"linerate: cannot write to {directory}: Permission denied\n"
    assert not (tmp_path / "starts").exists()


def test_closed_pipe_does_not_stop_run(tmp_path):
    write_config(tmp_path, counting_test("a"), counting_test("b"))
    reader, writer = os.pipe()
    os.close(reader)
    child = start(tmp_path, "-c", "config.json", "-o", "out", stdout=writer, stderr=writer)
    os.close(writer)
    assert child.wait(60) == 0
    assert read_results(tmp_path / "out") == [("a", "passed"), ("b", "passed")]


def test_closed_streams_do_not_corrupt_journal(tmp_path):
    write_config(tmp_path, counting_test("a"))
    script = '"$0" run -c config.json -o out <&- >&- 2>&-'
    subprocess.run(["sh", "-c", script, LINERATE], cwd=tmp_path, check=True)
    assert [entry["name"] for entry in read_journal(tmp_path / "out")] == ["a"]


def test_log_limit_fails_test_and_run_continues(linerate):
    endless = {"name": "endless", "binary": "yes"}
    tests = run(
        linerate, endless, counting_test("next"), env={"LINERATE_LOG_LIMIT": "1M"}, status=1
    )
    assert "limit" in reasons(tests["endless"])
    assert tests["next"]["result"] == "passed"


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("run.json", '"format": 1', '"format": 2', "newer linerate"),
        ("run.json", '"facts"', "facts", "run.json: corrupt"),
        ("journal.jsonl", '"passed"', '"splendid"', "journal.jsonl:1: corrupt"),
        ("journal.jsonl", '"key":"2"', '"key":2', "journal.jsonl:2: corrupt"),
    ],
)
def test_corrupt_record_is_rejected_with_location(linerate, tmp_path, name, old, new, message):
    run(linerate, counting_test("a"), counting_test("b"))
    path = tmp_path / "out" / name
    path.write_text(path.read_text().replace(old, new))
    assert message in linerate("report", "out", status=2).stderr


def test_report_does_not_pass_with_removed_journal_line(linerate, tmp_path):
    run(linerate, counting_test("a"), counting_test("b", "false"), status=1)
    journal = tmp_path / "out" / "journal.jsonl"
    first, _, end = journal.read_text().splitlines(keepends=True)
    journal.write_text(first + end)
    assert "lines were removed" in linerate("report", "out", status=2).stderr
    journal.write_text(first + end.replace(":3}", ":2}"))
    assert "1 of 2 tests ended" in linerate("report", "out", status=1).stdout


def test_report_fails_test_with_missing_log_or_table(linerate, tmp_path):
    (tmp_path / "table").write_text(nccl_log(wrong_at=64))
    run(linerate, counting_test("a"), counting_test("b", "cat table"), status=1)
    (tmp_path / "out" / "logs" / "0002_b.log").write_text("")
    assert "no longer contains the table" in linerate("report", "out", status=1).stdout
    (tmp_path / "out" / "logs" / "0001_a.log").unlink()
    assert "is missing" in linerate("report", "out", status=1).stdout


@pytest.mark.parametrize("log", ["../private", "{}/private", "logs/link", "linked/private"])
def test_journal_paths_cannot_leave_run_directory(linerate, tmp_path, log):
    run(linerate, counting_test("a"))
    (tmp_path / "private").write_text("not for the bundle")
    for link, target in {"logs/link": "private", "config/link": "private", "linked": "."}.items():
        (tmp_path / "out" / link).symlink_to(tmp_path / target)
    journal = tmp_path / "out" / "journal.jsonl"
    journal.write_text(journal.read_text().replace("logs/0001_a.log", log.format(tmp_path)))
    linerate("report", "out", "-o", "again", "--zip", status=1)
    shutil.unpack_archive(tmp_path / "again" / "bundle.zip", tmp_path / "again" / "unpacked")
    assert b"not for the bundle" not in b"".join(read_files(tmp_path / "again").values())


@pytest.mark.parametrize("name", ["format-1", "format-1.zip"])
def test_format_1_directory_and_bundle_open(linerate, tmp_path, name):
    linerate("report", ROOT / "tests" / "fixtures" / name, "-o", "out", status=1)
    assert read_results(tmp_path / "out") == [
        ("fast", "passed"),
        ("slow", "failed"),
        ("flaky", "flaky"),
        ("hangs", "timeout"),
        ("wide", "skipped"),
    ]
    targets = {row["sol"] for row in read_measurements(tmp_path / "out")}
    assert targets == {"", "400"}
