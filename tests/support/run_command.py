"""Configs for `linerate run`, and what a run leaves in its directory."""

import json
import os
import subprocess
from pathlib import Path

from harness import LINERATE, read_summary

# Whatever this machine has, tests see no allocation, host file or GPU.
PLAIN_MACHINE = {
    "HOME": "/nonexistent",
    "CUDA_VISIBLE_DEVICES": "",
    "RCCL_TEST_MPI_HOSTFILE": "",
}


def shell(name, script, **keys):
    """A test that runs `script` with sh, in the config's working directory."""
    return {"name": name, "binary": "sh", "test_filter": "-c", **keys} | {
        "command_args": "'" + script.replace("'", "'\\''") + "'"
    }


def write_config(directory, *tests, defaults=None, **top):
    """One suite of plain programs, in directory/config.json."""
    config = {
        "test_configurations": {"c": {"is_gtest": False, **(defaults or {}), "tests": tests}},
        "test_suites": [{"name": "suite", "config": "c"}],
        **top,
    }
    path = Path(directory) / "config.json"
    path.write_text(json.dumps(config, indent=1))
    return path


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\n" + script + "\n")
    path.chmod(0o755)
    return path


def run(linerate, *tests, flags=(), status=0, env=None, defaults=None, **top):
    """Runs the tests into out/ and returns the summary's tests by name."""
    write_config(linerate.directory, *tests, defaults=defaults, **top)
    env = {**PLAIN_MACHINE, **(env or {})}
    linerate("run", "-c", "config.json", "-o", "out", *flags, status=status, env=env)
    return {test["name"]: test for test in read_summary(linerate.directory / "out")["tests"]}


def start(directory, *arguments, **options):
    """`linerate run` in the background."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [LINERATE, "run", *map(str, arguments)],
        cwd=directory,
        env={**os.environ, **PLAIN_MACHINE},
        **{**streams, **options},
    )


def results(tests):
    return {name: test["result"] for name, test in tests.items()}


def reasons(test):
    return " ".join(test["reasons"])


def log_of(linerate, test):
    return (linerate.directory / "out" / test["log"]).read_text()


def read_journal(directory):
    """The whole lines that stand for tests."""
    lines = (Path(directory) / "journal.jsonl").read_text().split("\n")[:-1]
    return [entry for entry in map(json.loads, lines) if "key" in entry]
