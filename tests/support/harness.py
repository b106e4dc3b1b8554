"""How tests find and run the built programs, and read what they write."""

import csv
import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LINERATE_BUILD", ROOT / "build")).resolve()
LINERATE = BUILD / "linerate"
PROBE = BUILD / "linerate-probe"
SHARED_DATA = ROOT.parent / "shared" / "data"
SANITIZED = "LINERATE_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def need(*programs, root=False):
    """Skips where the machine lacks something. CI must lack nothing, so there it fails."""
    missing = [program for program in programs if not shutil.which(program)]
    if root and os.geteuid() != 0:
        missing.append("root")
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs " + ", ".join(missing))


def cap_resources():
    """A preexec_fn that allows 10 CPU seconds and 1 GiB. Sanitizers need more of both."""
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60) if SANITIZED else (10, 10))
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def read_summary(directory):
    return json.loads((Path(directory) / "summary.json").read_text())


def read_measurements(directory):
    with open(Path(directory) / "measurements.csv", newline="") as file:
        return list(csv.DictReader(file))


class Linerate:
    def __init__(self, directory):
        self.directory = directory

    def __call__(self, *arguments, status=0, env=None, timeout=120, **options):
        """Asserts the exit status, unless that is None, and returns the finished process."""
        done = subprocess.run(
            [LINERATE, *map(str, arguments)],
            **{"cwd": self.directory, "capture_output": True, "text": True, **options},
            env={**os.environ, **(env or {})},
            timeout=timeout,
        )
        for sign in ("Sanitizer", "runtime error:", "-CRITICAL **", "-WARNING **"):
            assert sign not in str(done.stderr), done.stderr
        if status is not None:
            assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
        return done


def get_finding_codes(entry, severity=None):
    """The codes in `findings` of summary.json, or of one of its tests."""
    return [f["code"] for f in entry["findings"] if severity in (None, f["severity"])]


def get_finding(entry, code):
    """The first finding with `code` in summary.json, or in one of its tests."""
    assert code in get_finding_codes(entry), entry["findings"]
    return next(finding for finding in entry["findings"] if finding["code"] == code)
