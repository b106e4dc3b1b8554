"""Runs each directory below tests/cases that has a case.json.

`arguments` is the command line, run in a copy of the directory with tests/cases/stubs on PATH.
`expected` describes the result for the reader. Every other key is an assertion; see observe().
"""

import json
import os
import re
import shutil

import pytest
from harness import ROOT

CASES_DIRECTORY = ROOT / "tests" / "cases"
CASE_NAMES = sorted(
    str(path.parent.relative_to(CASES_DIRECTORY)) for path in CASES_DIRECTORY.rglob("case.json")
)


def observe(case, process, summary):
    """Returns, for each assertion key, the value that equals the case's if the assertion holds."""
    output = process.stdout + process.stderr
    tests = summary.get("tests", [])
    nodes = {node["name"]: node["verdict"] for node in summary.get("nodes", [])}
    codes = {
        finding["code"] for owner in [summary, *tests] for finding in owner.get("findings", [])
    }
    verdict = summary.get("verdict")
    failed_nodes = sorted(name for name in nodes if nodes[name] == "failed")

    def select(key, predicate):
        return [item for item in case.get(key, []) if predicate(item)]

    return {
        "exit_status": process.returncode,
        "verdict": case["verdict"] if verdict in case.get("verdict", []) else verdict,
        "speed_checked": summary.get("speed_checked"),
        "output_matches": select("output_matches", lambda regex: re.search(regex, output)),
        "output_excludes": select("output_excludes", lambda regex: not re.search(regex, output)),
        "finding_codes": select("finding_codes", lambda code: code in codes),
        "failed_test_count": sum(test["result"] == "failed" for test in tests),
        "failed_nodes": failed_nodes if nodes else None,
        "not_passed_nodes": select(
            "not_passed_nodes", lambda n: nodes.get(n, "passed") != "passed"
        ),
        "fault_count": len(summary.get("faults", [])),
    }


@pytest.mark.parametrize("name", CASE_NAMES)
def test_case_gives_expected_result(linerate, tmp_path, name):
    directory = shutil.copytree(CASES_DIRECTORY / name, tmp_path / "case")
    case = json.loads((directory / "case.json").read_text())
    description, arguments = case.pop("expected"), case.pop("arguments").split()
    if "failed_nodes" in case:
        case["failed_nodes"].sort()
    environment = {
        "CASE_DIRECTORY": str(directory),
        "PATH": f"{CASES_DIRECTORY / 'stubs'}:{os.environ['PATH']}",
    }
    process = linerate(*arguments, "-o", "out", status=None, cwd=directory, env=environment)
    summary_path = directory / "out" / "summary.json"
    summary = json.loads(summary_path.read_text()) if summary_path.exists() else {}
    observed = observe(case, process, summary)
    assert case, "case.json asserts nothing"
    assert {key: observed[key] for key in case} == case, f"{description}\n{process.stdout}"
