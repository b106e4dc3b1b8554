"""`linerate history`: what it stores, the changes that it finds, and its exit status."""

import datetime
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
import zipfile

import pytest
from full_disk import run_on_small_disk
from gpu_logs import dcgm_log, nvbandwidth_log
from harness import LINERATE, ROOT, get_finding, get_finding_codes, read_summary
from nccl_log import nccl_log

SIZES = [1 << step for step in range(20, 34)]


def format_date(day):
    return (datetime.date(2026, 3, 1) + datetime.timedelta(days=day)).isoformat()


def write_nights(directory, peaks, name="{date}/all_reduce.log", get_log=None):
    """A log for each peak, with 1% noise between nights."""
    generator = random.Random(1)
    paths = []
    for day, peak in enumerate(peaks):
        log = nccl_log(peak * generator.gauss(1, 0.01), sizes=SIZES, noise=0.003, seed=day)
        paths.append(directory / "nightly" / name.format(date=format_date(day), day=day))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        paths[-1].write_text(get_log(day, log) if get_log else log)
    return paths


def run_history(linerate, *arguments, status):
    linerate("history", *arguments, "-o", "out", status=status)
    return read_summary(linerate.directory / "out")


def query(directory, sql):
    with sqlite3.connect(directory / "linerate-history.db") as connection:
        return connection.execute(sql).fetchall()


def test_step_is_one_change_with_its_run_and_context(linerate, tmp_path):
    def upgrade(day, log):
        return log.replace("22807", "22901") if day >= 20 else log

    write_nights(tmp_path, [360] * 20 + [320] * 10, get_log=upgrade)
    summary = run_history(linerate, "nightly", status=1)
    [change] = summary["changes"]
    assert (change["kind"], change["run"]) == ("step", "nightly/2026-03-21")
    assert change["ratio"] == pytest.approx(320 / 360, abs=0.015)
    assert change["context"] == ["nccl version: 2.28.7 -> 2.29.1"]
    assert change["min_size_bytes"] < change["max_size_bytes"] == SIZES[-1]
    assert get_finding_codes(summary["tests"][0], "failure") == ["level_regressed"]


def test_skip_report_only_adds(linerate, tmp_path):
    write_nights(tmp_path, [360] * 6 + [300] * 4)
    linerate("history", "--skip-report", "nightly", "-o", "out")
    assert not (tmp_path / "out").exists()
    assert len(run_history(linerate, status=1)["changes"]) == 1


def test_drop_after_the_first_two_runs_fails(linerate, tmp_path):
    write_nights(tmp_path, [360] * 2 + [250] * 10)
    [change] = run_history(linerate, "nightly", status=1)["changes"]
    assert change["run"] == "nightly/2026-03-03"


def test_slow_decline_is_a_drift(linerate, tmp_path):
    write_nights(tmp_path, [360 * (1 - 0.16 * day / 29) for day in range(30)])
    [change] = run_history(linerate, "nightly", status=1)["changes"]
    assert (change["kind"], change["ratio"]) == ("drift", pytest.approx(0.84, abs=0.03))


@pytest.mark.parametrize(
    ("peaks", "change_count"),
    [
        ([360] * 30, 0),
        ([360] * 12 + [150] + [360] * 17, 0),
        ([320] * 15 + [360] * 15, 1),
        ([360] * 10 + [300] * 10 + [360] * 10, 2),
    ],
    ids=["unchanged", "outlier", "improved", "recovered"],
)
def test_latest_level_at_or_above_earlier_ones_passes(linerate, tmp_path, peaks, change_count):
    write_nights(tmp_path, peaks)
    summary = run_history(linerate, "nightly", status=0)
    assert (len(summary["changes"]), summary["speed_checked"]) == (change_count, True)


def test_one_low_latest_run_is_a_warning(linerate, tmp_path):
    write_nights(tmp_path, [360] * 12 + [250])
    summary = run_history(linerate, "nightly", status=0)
    assert get_finding_codes(summary["tests"][0], "warning") == ["latest_result_low"]


def test_crashed_latest_run_fails(linerate, tmp_path):
    write_nights(tmp_path, [360] * 8, get_log=lambda day, log: log[:2500] if day == 7 else log)
    summary = run_history(linerate, "nightly", status=1)
    assert get_finding(summary, "latest_run_failed")["run"] == "nightly/2026-03-08"


@pytest.mark.parametrize("crashed_name", ["alpha", "omega"])
@pytest.mark.parametrize(("crashed_day", "status"), [(7, 1), (6, 0)])
def test_crashed_log_is_not_hidden_by_another_test(
    linerate, tmp_path, crashed_name, crashed_day, status
):
    for name in ("alpha", "omega"):
        paths = write_nights(tmp_path, [360] * 8, name + "-{date}.log")
        if name == crashed_name:
            paths[crashed_day].write_text(paths[crashed_day].read_text()[:2500])
    summary = run_history(linerate, "nightly", status=status)
    assert get_finding_codes(summary, "failure") == ["latest_run_failed"] * status


@pytest.mark.parametrize(
    "log",
    [nvbandwidth_log(None, [55.4, 55.4, 20.0, 55.4]), dcgm_log(4, ["Pass", "Skip"])],
    ids=["slow_gpu", "skipped_check"],
)
def test_latest_run_that_did_not_pass_fails(linerate, tmp_path, log):
    paths = write_nights(tmp_path, [360] * 8)
    paths[-1].with_name("gpus.log").write_text(log)
    summary = run_history(linerate, "nightly", status=1)
    assert get_finding(summary, "latest_run_failed")["run"] == "nightly/2026-03-08"


@pytest.mark.parametrize("is_finished", [True, False])
def test_unfinished_latest_run_fails(linerate, tmp_path, is_finished):
    (tmp_path / "a.log").write_text(nccl_log(360))
    test = {"name": "a", "binary": "/bin/cat", "args": [str(tmp_path / "a.log")]}
    configuration = {"is_gtest": False, "num_gpus": 0, "num_ranks": 1, "tests": [test]}
    config = {
        "test_configurations": {"c": configuration},
        "test_suites": [{"name": "s", "config": "c"}],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    linerate("run", "-c", "config.json", "-o", "run", "--skip-inventory")
    journal = tmp_path / "run/journal.jsonl"
    if not is_finished:
        journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    summary = run_history(linerate, "run", status=0 if is_finished else 1)
    assert get_finding_codes(summary, "failure") == ([] if is_finished else ["latest_run_failed"])


def test_history_warns_of_a_test_that_the_latest_run_lacks(linerate, tmp_path):
    write_nights(tmp_path, [360] * 8)
    write_nights(tmp_path, [360] * 7, "{date}/other.log")
    tests = run_history(linerate, "nightly", status=0)["tests"]
    assert [get_finding_codes(test, "warning") for test in tests] == [[], ["latest_result_missing"]]


def test_short_history_does_not_claim_a_speed_check(linerate, tmp_path):
    write_nights(tmp_path, [360, 300, 200])
    assert run_history(linerate, "nightly", status=0)["speed_checked"] is False


def test_accepted_level_passes_until_the_next_drop(linerate, tmp_path):
    paths = write_nights(tmp_path, [360] * 10 + [320] * 10 + [280] * 5)
    run_history(linerate, *paths[:15], status=1)
    assert "matches no test" in linerate("history", "--accept", "none", status=2).stderr
    run_history(linerate, "--accept", "all_reduce*", status=0)
    run_history(linerate, *paths[15:20], status=0)
    changes = run_history(linerate, *paths[20:], status=1)["changes"]
    assert [change["is_active"] for change in changes] == [False, True]


def test_shown_name_has_the_operation_once_and_is_accepted(linerate, tmp_path):
    write_nights(tmp_path / "nightly", [360] * 8 + [300] * 3)
    (test,) = run_history(linerate, "nightly", status=1)["tests"]
    assert test["name"].startswith("all_reduce, ranks=16")
    run_history(linerate, "--accept", test["name"], status=0)


def test_adding_a_result_twice_changes_nothing(linerate, tmp_path):
    write_nights(tmp_path, [360] * 8)
    shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "nightly/run")
    linerate("history", "nightly", status=None)
    stored = query(tmp_path, "SELECT * FROM runs, samples WHERE run_id = id")
    shutil.copytree(tmp_path / "nightly", tmp_path / "moved")
    linerate("history", "nightly", "moved", status=None)
    assert stored
    assert query(tmp_path, "SELECT * FROM runs, samples WHERE run_id = id") == stored


@pytest.mark.parametrize(
    ("name", "first_line", "source", "expected"),
    [
        ("2026-03-01/a.log", "[2026-04-05 06:07:08] start\n", "log", "2026-04-05 06:07:08"),
        ("a.log", "Sun Apr  5 06:07:08 UTC 2026\n", "log", "2026-04-05 06:07:08"),
        ("a.log", "2026-04-05T06:07:08+02:00 start\n", "log", "2026-04-05 04:07:08"),
        ("2026/03/01/a.log", "built on 2024-01-01 00:00:00\n", "path", "2026-03-01 00:00:00"),
        ("run-20260301-0230.log", "", "path", "2026-03-01 02:30:00"),
        ("slurm-1920260301.out", "", "file", "2001-09-09 01:46:40"),
    ],
)
def test_time_comes_from_log_then_path_then_file(
    linerate, tmp_path, name, first_line, source, expected
):
    [path] = write_nights(tmp_path, [360], name, lambda day, log: first_line + log)
    os.utime(path, (10**9, 10**9))
    linerate("history", "nightly")
    sql = "SELECT time_source, datetime(time, 'unixepoch') FROM runs"
    assert query(tmp_path, sql) == [(source, expected)]


def test_logs_named_by_number_are_one_series(linerate, tmp_path):
    for path in write_nights(tmp_path, [360] * 10 + [300] * 5, "night{day}.log"):
        os.utime(path, (10**9, 10**9))
    [change] = run_history(linerate, "nightly", status=1)["changes"]
    assert change["run"] == "nightly/night10.log"


def write_fleet_nights(directory, get_peak):
    generator = random.Random(2)
    for day in range(16):
        night = directory / "nightly" / format_date(day)
        night.mkdir(parents=True)
        for node in range(8):
            peak = get_peak(day, node) * generator.gauss(1, 0.005)
            log = nccl_log(peak, hosts=[f"node{node}"], sizes=SIZES[-3:], gpu="X")
            (night / f"node{node}.log").write_text(log)


def test_fleet_wide_change_is_reported_once(linerate, tmp_path):
    write_fleet_nights(tmp_path, lambda day, node: 360 if day < 10 else 320)
    [change] = run_history(linerate, "nightly", status=1)["changes"]
    assert (change["host"], change["run"]) == (None, "nightly/2026-03-11")


def test_declining_node_is_named_alone(linerate, tmp_path):
    write_fleet_nights(tmp_path, lambda day, node: 320 if day >= 10 and node == 5 else 360)
    [change] = run_history(linerate, "nightly", status=1)["changes"]
    assert (change["host"], change["run"]) == ("node5", "nightly/2026-03-11")
    assert '<th scope="row">node5' in (tmp_path / "out/report.html").read_text()


def test_run_appends_with_history_flag_and_keeps_secrets_out(linerate, tmp_path):
    (tmp_path / "a.log").write_text(nccl_log(sizes=SIZES))
    test = {
        "name": "it's; DROP TABLE runs",
        "binary": "/bin/cat",
        "args": [str(tmp_path / "a.log")],
    }
    variables = {"HF_TOKEN": "hf_abcdefghijklmnop", "NCCL_ALGO": "Ring"}
    configuration = {"is_gtest": False, "num_gpus": 0, "num_ranks": 1, "env_variables": variables}
    config = {
        "test_configurations": {"c": {**configuration, "tests": [test]}},
        "test_suites": [{"name": "s", "config": "c"}],
    }
    (tmp_path / "c.json").write_text(json.dumps(config))
    linerate("run", "-c", "c.json", "-o", "run", "--history", "linerate-history.db")
    linerate("history", "run")
    assert query(tmp_path, "SELECT path, time_source FROM runs") == [("run", "record")]
    assert query(tmp_path, "SELECT test FROM series")[0][0].startswith("s / it's; DROP")
    content = (tmp_path / "linerate-history.db").read_bytes()
    assert b"Ring" in content
    assert b"hf_abcdefghijklmnop" not in content


def test_unusable_history_stops_a_run_before_it_starts(linerate, tmp_path):
    done = linerate("run", "-o", "run", "--history", "missing/history.db", status=2)
    assert "missing/history.db" in done.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA application_id = 7", "not linerate's"),
        ("PRAGMA user_version = 2", "schema version 2"),
    ],
)
def test_foreign_or_newer_database_is_rejected_unchanged(linerate, tmp_path, sql, message):
    paths = write_nights(tmp_path, [360] * 2)
    linerate("history", paths[0])
    query(tmp_path, sql)
    content = (tmp_path / "linerate-history.db").read_bytes()
    assert message in linerate("history", paths[1], status=2).stderr
    assert (tmp_path / "linerate-history.db").read_bytes() == content


def test_missing_history_is_an_error_and_is_not_created(linerate, tmp_path):
    assert "No such file" in linerate("history", status=2).stderr
    assert not list(tmp_path.iterdir())


def start_history(directory, *arguments):
    command = [LINERATE, "history", *arguments]
    return subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)


def test_concurrent_writers_lose_nothing(tmp_path):
    paths = write_nights(tmp_path, [360] * 12)
    writers = [
        start_history(tmp_path, *paths[index : index + 4], "-o", f"out{index}")
        for index in range(9)
    ]
    assert [writer.wait(120) for writer in writers] == [0] * 9
    assert query(tmp_path, "SELECT count(*) FROM runs") == [(12,)]


@pytest.mark.slow
def test_kill_loses_nothing_committed_and_leaves_no_partial_run(linerate, tmp_path):
    paths = write_nights(tmp_path, [360] * 101)
    started = time.monotonic()
    linerate("history", paths[0])
    duration, generator, run_count = time.monotonic() - started, random.Random(3), 1
    for path in paths[1:]:
        writer = start_history(tmp_path, path)
        time.sleep(generator.uniform(0, duration))
        writer.send_signal(signal.SIGKILL)
        writer.wait()
        counts = query(
            tmp_path, "SELECT count(run_id) FROM runs LEFT JOIN samples ON run_id = id GROUP BY id"
        )
        assert len(set(counts)) == 1
        assert len(counts) >= run_count
        run_count = len(counts)
    linerate("history", "nightly")
    assert query(tmp_path, "SELECT count(*) FROM runs") == [(101,)]


@pytest.mark.parametrize("free_kib", [0, 8, 24, 48])
def test_full_disk_leaves_history_unchanged(linerate, tmp_path, free_kib):
    paths = write_nights(tmp_path, [360] * 100)
    database = tmp_path / "out/linerate-history.db"
    database.parent.mkdir()
    linerate("history", paths[0], "--db", database)
    content = database.read_bytes()
    size_bytes = len(content) + (free_kib << 10)
    done = run_on_small_disk(linerate, size_bytes, "history", "nightly", "--db", database)
    assert done.returncode == 2 and "disk is full" in done.stderr
    assert query(database.parent, "SELECT count(*) FROM runs") == [(1,)]
    assert database.read_bytes() == content
    linerate("history", "nightly", "--db", database)
    assert query(database.parent, "SELECT count(*) FROM runs") == [(100,)]


def test_failed_sample_without_host_names_no_node(linerate, tmp_path):
    shutil.copy(ROOT / "tests/fixtures/history-1.db", tmp_path / "linerate-history.db")
    query(
        tmp_path,
        "UPDATE samples SET has_failed = series_id IN (SELECT id FROM series WHERE host = '')",
    )
    assert "host_fails_repeatedly" not in get_finding_codes(run_history(linerate, status=1))


def test_history_of_schema_1_opens_whole(linerate, tmp_path):
    shutil.copy(ROOT / "tests/fixtures/history-1.db", tmp_path / "linerate-history.db")
    [change] = run_history(linerate, status=1)["changes"]
    assert (change["run"], change["context"]) == (
        "nightly/2026-03-07",
        ["nccl version: 2.28.7 -> 2.29.1"],
    )


def test_baseline_regression_lists_what_else_changed(linerate, tmp_path):
    variable = "node1:1:1 [0] NCCL INFO NCCL_API_TOKEN set by environment to {}\n"
    (tmp_path / "old.log").write_text(variable.format("abcdefgh12345678") + nccl_log(360))
    (tmp_path / "new.log").write_text(
        nccl_log(300, hosts=("node1", "node3")).replace("22807", "22901")
    )
    linerate("report", "new.log", "--baseline", "old.log", "--zip", "-o", "out", status=1)
    linerate("report", "out/bundle.zip", "-o", "again", status=1)
    for directory in ("out", "again"):
        context = get_finding(read_summary(tmp_path / directory)["tests"][0], "regression")[
            "context"
        ]
        assert "nccl version: 2.28.7 -> 2.29.1" in context
        assert "hosts: node[1-2] -> node[1,3]" in context
    with zipfile.ZipFile(tmp_path / "out/bundle.zip") as bundle:
        assert [
            name for name in bundle.namelist() if b"abcdefgh12345678" in bundle.read(name)
        ] == []
