"""Relative paths when `--resume` is given in another working directory."""

import json

import pytest
from harness import read_summary
from run_command import log_of, run, shell, write_program


@pytest.fixture
def other_directory(tmp_path):
    (tmp_path / "other").mkdir()
    return tmp_path / "other"


def remove_last_test(run_directory):
    journal = run_directory / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-2]))


def test_resume_resolves_new_flags_in_current_directory(linerate, tmp_path, other_directory):
    run(linerate, shell("t", "true"))
    (tmp_path / "note.txt").write_text("original directory")
    (other_directory / "note.txt").write_text("current directory")
    linerate("run", "--resume", "../out", "--attach", "note.txt", cwd=other_directory)
    attached = tmp_path / "out/artifacts/attached/1-note.txt"
    assert attached.read_text() == "current directory"


def test_resume_resolves_recorded_paths_in_original_directory(linerate, tmp_path, other_directory):
    (tmp_path / "note.txt").write_text("original directory")
    (tmp_path / "sol.yaml").write_text("sol: {bandwidth: [{value: 1}]}")
    write_program(tmp_path / "bin/program", "pwd")
    second = {"name": "second", "binary": "program", "test_binary_dir": "bin"}
    flags = ["--attach", "note.txt=Note", "--sol", "sol.yaml"]
    run(linerate, shell("first", "true"), second, flags=flags, status=None)
    remove_last_test(tmp_path / "out")

    resume = ["run", "--resume", "../out"]
    (other_directory / "sol.yaml").write_text("sol: {bandwidth: [{value: 2}]}")
    rejected = linerate(*resume, "--sol", "sol.yaml", cwd=other_directory, status=2)
    assert "differs from the recorded value" in rejected.stderr
    linerate(*resume, "--sol", "../sol.yaml", cwd=other_directory, status=None)
    resumed = read_summary(tmp_path / "out")["tests"][1]
    assert (resumed["result"], log_of(linerate, resumed)) == ("passed", f"{tmp_path}\n")
    (attached,) = (tmp_path / "out/artifacts/attached").iterdir()
    assert attached.read_text() == "original directory"


def test_validate_resume_keeps_original_workdir(linerate, tmp_path, other_directory):
    write_program(tmp_path / "program", "true")
    config = {
        "test_configurations": {"c": {"tests": [{"name": "t", "binary": "./program"}]}},
        "validation": {"stages": [{"name": "single", "scope": "node", "config": "c"}]},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    flags = ["-c", "config.json", "--hosts", "localhost", "--launcher", "ssh", "--relative"]
    linerate("validate", *flags, "-o", "out")
    resumed = linerate("validate", "--resume", "../out", "--dry-run", cwd=other_directory)
    assert f"{tmp_path}/program" in resumed.stdout
