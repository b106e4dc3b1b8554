"""Runs `linerate report` for the tests of targets, gates and baselines."""

import json

import pytest
from harness import read_measurements, read_summary
from nccl_log import update_average

H100 = "gpu=h100,nics=8,nic_gbps=400"
GIB = 1 << 30


def scale_speed(log, factor, sizes=None, time_columns=(5, 9)):
    """Returns the log with its speed at `sizes`, or at all sizes, multiplied by `factor`."""
    lines = []
    for line in log.splitlines():
        cells = line.split()
        if line[:1] != "#" and (sizes is None or int(cells[0]) in sizes):
            for column in time_columns:
                cells[column] = f"{float(cells[column]) / factor:.2f}"
                cells[column + 1 : column + 3] = [
                    f"{float(cell) * factor:.2f}" for cell in cells[column + 1 : column + 3]
                ]
            line = "  " + "  ".join(cells)
        lines.append(line)
    return update_average("\n".join(lines) + "\n")


def write_input(linerate, name, content):
    """Writes `content` if it is text and returns its path; returns a path unchanged."""
    if not isinstance(content, str):
        return content
    (linerate.directory / name).write_text(content)
    return linerate.directory / name


class ReportRun:
    """`linerate report` on logs given as text or paths, with criteria given as keywords.

    Asserts the verdict, if one is given, and the exit status.
    """

    def __init__(self, linerate, logs, *flags, status=0, verdict=None, **criteria):
        logs = logs if isinstance(logs, list) else [logs]
        paths = [write_input(linerate, f"run{index}.log", log) for index, log in enumerate(logs)]
        if criteria:
            flags += ("--sol", write_input(linerate, "criteria.json", json.dumps(criteria)))
        if verdict:
            status = 0 if verdict == "pass" else 1
        self.output = linerate.directory / "evaluated"
        self.process = linerate("report", *paths, "-o", self.output, *flags, status=status)
        self.summary = read_summary(self.output)
        assert verdict in (None, self.summary["verdict"]), self.process.stdout
        self.tests = self.summary["tests"]
        self.results = [test["result"] for test in self.tests]
        self.reasons = [reason for test in self.tests for reason in test["reasons"]]
        self.findings = [
            item for owner in [self.summary, *self.tests] for item in owner["findings"]
        ]
        self.codes = {finding["code"] for finding in self.findings}
        self.summary_json = json.dumps(self.summary, ensure_ascii=False)

    def select_findings(self, code):
        return [finding for finding in self.findings if finding["code"] == code]

    def assert_finding(self, code, **values):
        """Asserts that the first finding with `code` has these values, and returns it."""
        assert code in self.codes, self.process.stdout
        finding = self.select_findings(code)[0]
        assert {key: finding.get(key) for key in values} == pytest.approx(values, rel=1e-3)
        return finding

    def select_rows(self, metric="bandwidth", **columns):
        expected = {"metric": metric, **{key: str(value) for key, value in columns.items()}}
        return [row for row in read_measurements(self.output) if expected.items() <= row.items()]

    def get_at_largest_size(self, column="sol", **columns):
        """Returns a column of the bandwidth at the largest size; None when it is empty."""
        cell = max(self.select_rows(**columns), key=lambda row: int(row["size_bytes"]))[column]
        return float(cell) if cell else None
