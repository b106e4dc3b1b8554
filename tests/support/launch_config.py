"""Configs of a few lines of shell, for the tests of launchers and builds."""

import json

from harness import read_summary


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


def write_config(directory, script=None, top=None, copies=1, **test):
    """Returns the arguments that run `script`, or else the `binary`, into directory/out."""
    if script:
        test["binary"] = write_script(directory / "job.sh", script)
    test = {"is_gtest": False, "num_gpus": 0, **test}
    tests = [{"name": f"job{copy}", **test} for copy in range(copies)]
    config = {
        "test_configurations": {"c": {"tests": tests}},
        "test_suites": [{"name": "suite", "config": "c"}],
        **(top or {}),
    }
    (directory / "config.json").write_text(json.dumps(config, default=str))
    return ["run", "-c", "config.json", "-o", "out"]


def first_test(directory):
    return read_summary(directory / "out")["tests"][0]


def first_log(directory):
    return (directory / "out" / first_test(directory)["log"]).read_text()


def read_failure_categories(directory):
    """The categories of the first test's failures in the journal."""
    entry = json.loads((directory / "out/journal.jsonl").read_text().splitlines()[0])
    return {each["cause"] for each in entry["findings"] if each["severity"] == "failure"}
