"""`validate` that is interrupted or killed, and then resumed."""

import fcntl
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from cluster import wait_until
from fake_fleet import GROUP, HEALTH, PAIRS, Fleet, get_non_passing_verdicts
from harness import LINERATE, get_finding, get_finding_codes, need, read_summary

KILLS = int(os.environ.get("LINERATE_KILLS", "8"))
SCENARIO = {
    "faults": "sleep 0.02; on n2 && exit 1; ((ranks > 1)) && on n5 && speed=9",
    "stages": [HEALTH, PAIRS, GROUP],
}


@pytest.fixture
def fleet(linerate):
    return Fleet(linerate)


def start_process(fleet, *arguments):
    return subprocess.Popen(
        [LINERATE, *arguments],
        cwd=fleet.directory,
        env={**os.environ, **fleet.env},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def read_journal_lines(fleet):
    """The journal's complete lines."""
    path = fleet.out / "journal.jsonl"
    return path.read_text().split("\n")[:-1] if path.exists() else []


def list_keys(lines):
    return [entry["key"] for entry in map(json.loads, lines) if "key" in entry]


def test_resume_after_random_kill_matches_uninterrupted_run(fleet, linerate):
    start_time = time.monotonic()
    uninterrupted = fleet.validate(7, status=1, **SCENARIO)
    seconds = time.monotonic() - start_time
    assert get_non_passing_verdicts(uninterrupted) == {"n2": "failed", "n5": "failed"}
    expected = sorted(list_keys(read_journal_lines(fleet)))

    rng = random.Random(7)
    for _ in range(KILLS):
        shutil.rmtree(fleet.out)
        with start_process(fleet, *fleet.arguments(7)) as process:
            wait_until((fleet.out / "run.json").exists)
            time.sleep(rng.uniform(0, seconds))
            process.kill()
        # A child that the kill caught between fork and exec shares the lock for a moment.
        with open(fleet.out / "journal.jsonl") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
        kept = read_journal_lines(fleet)
        for written in fleet.out.glob("*.json"):
            json.loads(written.read_text())
        linerate("validate", "--resume", "out", env=fleet.env, status=1)
        assert read_journal_lines(fleet)[: len(kept)] == kept
        assert sorted(list_keys(read_journal_lines(fleet))) == expected
        assert read_summary(fleet.out)["nodes"] == uninterrupted["nodes"]


def test_resume_after_interrupt_repeats_no_finished_test(fleet, linerate):
    fleet.set_up(
        faults="on n3 && [[ ! -e $here/go ]] && exec sleep 100", reach_timeout=0, partners=1
    )
    with start_process(fleet, *fleet.arguments(4)) as process:
        wait_until(lambda: read_journal_lines(fleet) and len(fleet.launches()) == 2)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 128 + signal.SIGINT
    summary = read_summary(fleet.out)
    assert summary["verdict"] == "inconclusive"
    assert get_non_passing_verdicts(summary) == {f"n{i}": "undecided" for i in range(1, 5)}

    (fleet.directory / "bin/go").touch()
    linerate("validate", "--resume", "out", env=fleet.env)
    assert sorted(fleet.launches()) == [["n1", "n2"], ["n3", "n4"], ["n3", "n4"]]


@pytest.mark.parametrize("hanging_stage", ["health", "pairs"])
def test_interrupted_run_claims_no_pass_fault_or_coverage(fleet, hanging_stage):
    (fleet.directory / "switches").write_text("n[1-4] leaf1\nn[5-8] leaf2\n")
    fleet.set_up(
        faults=f'[[ $KIND == {hanging_stage} ]] && on n5 && touch "$here/hung" && exec sleep 100',
        stages=[HEALTH, PAIRS],
        topology="switches",
    )
    with start_process(fleet, *fleet.arguments(8, "--jobs", "1")) as process:
        wait_until((fleet.directory / "bin/hung").exists)
        process.send_signal(signal.SIGINT)
    summary = read_summary(fleet.out)
    assert list(get_non_passing_verdicts(summary).values()) == ["undecided"] * 8
    assert summary["faults"] == []
    assert get_finding(summary, "nodes_not_tested")["stage"] == hanging_stage
    assert "uplink_capacity_not_tested" not in get_finding_codes(summary)
    assert (fleet.out / "good-hosts.txt").read_text().strip() == ""


def test_run_killed_between_stages_passes_no_node(fleet, linerate):
    fleet.validate(4, status=0)
    lines = [line for line in read_journal_lines(fleet) if "finished" not in json.loads(line)]
    (fleet.out / "journal.jsonl").write_text("".join(f"{line}\n" for line in lines))
    linerate("report", "out", "-o", "again", status=1)
    summary = read_summary(fleet.directory / "again")
    assert get_finding(summary, "validation_unfinished")["hosts"] == "n[1-4]"
    assert list(get_non_passing_verdicts(summary).values()) == ["undecided"] * 4


def test_resume_rejects_changed_stages(fleet, linerate):
    fleet.validate(4, status=0)
    before = read_journal_lines(fleet)
    linerate(*fleet.arguments(4), env=fleet.env, status=2)
    fleet.set_up(stages=[GROUP])
    linerate("validate", "--resume", "out", env=fleet.env, status=2)
    assert read_journal_lines(fleet) == before


def test_second_run_is_rejected_while_directory_is_locked(fleet, linerate):
    fleet.set_up(faults="until [[ -e $here/go ]]; do sleep 0.02; done", reach_timeout=0, partners=1)
    with start_process(fleet, *fleet.arguments(4)) as first:
        try:
            wait_until(lambda: len(fleet.launches()) == 2)
            linerate(*fleet.arguments(4), env=fleet.env, status=2)
            linerate("validate", "--resume", "out", env=fleet.env, status=2)
        finally:
            (fleet.directory / "bin/go").touch()
    assert (first.returncode, len(fleet.launches())) == (0, 2)


def test_full_disk_fails_no_node_and_run_resumes(fleet, linerate):
    need("unshare", "mount", root=True)
    fleet.set_up(faults="on n5 && [[ ! -e $here/room ]] && yes | head -c 3000000")
    (fleet.directory / "out").mkdir()
    script = """mount -t tmpfs -o size=1m tmpfs out || exit
        "$@"; echo "status $?"; touch bin/room; mount -o remount,size=20m out
        "$1" validate --resume out"""
    command = ["-m", "sh", "-c", script, "-", LINERATE, *fleet.arguments(8)]
    done = linerate(*command, executable="unshare", env=fleet.env)
    assert "status 2" in done.stdout
    assert "No space left" in done.stderr
    assert "All 8 nodes passed.\n" in done.stdout


@pytest.mark.parametrize(
    "corruption",
    [
        {"stages": []},
        {"stages": [{"name": "pairs", "scope": "ring", "tests": ["bench"]}]},
        {"stages": [{"name": "other", "scope": "pair", "tests": ["bench"]}]},
        {"nodes": []},
        {"nodes": ["n1", "n2", "n3", "n4", "n5", 7, "n5"]},
    ],
)
def test_corrupt_validation_plan_never_passes(fleet, linerate, corruption):
    fleet.validate(4, status=0)
    record = json.loads((fleet.out / "run.json").read_text())
    record["validation"].update(corruption)
    (fleet.out / "run.json").write_text(json.dumps(record))
    linerate("report", "out", "-o", "again", status=1)
    codes = get_finding_codes(read_summary(fleet.directory / "again"))
    assert {"validation_corrupt", "nodes_not_tested"} & set(codes)
