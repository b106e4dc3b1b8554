"""Gates, and what a log's own status means for a result."""

import csv
import json
import re

import pytest
from harness import read_summary
from nccl_log import SIZES, nccl_log
from report_command import GIB, ReportRun, scale_speed


def check_limit(linerate, log, verdict, **keys):
    report = ReportRun(linerate, log, gates={"limits": [keys]}, verdict=verdict)
    if verdict == "fail":
        assert report.codes & {"limit_missed", "average_limit_missed"}
    return report


def test_limit_applies_at_its_size_or_range(linerate):
    log = scale_speed(nccl_log(), 0.9, {2 * GIB})
    check_limit(linerate, log, "pass", min=340, match={"size_bytes": "4G"})
    check_limit(linerate, log, "pass", min=340)
    check_limit(linerate, log, "pass", min=340, margin="6%", match={"size_bytes": "2G"})
    report = check_limit(
        linerate, log, "fail", min=340, match={"size_bytes": "1G..", "placement": "in_place"}
    )
    assert report.reasons == [
        "all_reduce bandwidth (in-place) at 2 GiB is 323.28 GB/s (required: at least 340 GB/s)."
    ]
    report.assert_finding("limit_missed", size_bytes=2 * GIB, measured=323.28, threshold=340)


def test_latency_limit_is_upper_bound(linerate):
    check_limit(linerate, nccl_log(latency=25), "pass", metric="latency", max=25)
    check_limit(linerate, nccl_log(latency=26), "fail", metric="latency", max=25)


def test_average_limit_above_is_strict(linerate):
    log = nccl_log()
    average = float(log.split("Avg bus bandwidth    :")[1].split()[0])
    check_limit(linerate, log, "pass", metric="average_bandwidth", above=average - 0.01)
    check_limit(linerate, log, "pass", metric="average_bandwidth", min=average)
    report = check_limit(linerate, log, "fail", metric="average_bandwidth", above=average)
    assert [finding["measured"] for finding in report.select_findings("average_limit_missed")] == [
        average
    ]


def test_gate_without_measurement_is_inconclusive(linerate):
    report = check_limit(linerate, nccl_log(), "inconclusive", min=1, match={"size_bytes": "16G"})
    report.assert_finding("size_not_measured", criterion="bandwidth limit for size_bytes=16G")
    report = check_limit(
        linerate, nccl_log(), "inconclusive", min=1, match={"operation": "reduce_all"}
    )
    report.assert_finding(
        "criterion_unmatched", criterion="bandwidth limit for operation=reduce_all"
    )
    check_limit(
        linerate, nccl_log(), "pass", min=1, match={"operation": "alltoall"}, required=False
    )


def test_inherited_gate_ignores_other_operations_unless_required(linerate):
    logs = [nccl_log(), nccl_log(peak=50, operation="alltoall")]
    gate = {"min": 300, "match": {"operation": "all_reduce"}}
    assert "no_target" in check_limit(linerate, logs, "pass", **gate).codes
    report = check_limit(linerate, logs, "inconclusive", required=True, **gate)
    assert report.results == ["passed", "inconclusive"]
    assert "gate_without_measurement" in report.codes


def test_program_without_table_is_inconclusive_only_for_own_gate(linerate, tmp_path):
    (tmp_path / "a.log").write_text(nccl_log())
    gates = {"limits": [{"min": 300}]}
    tests = [
        {"name": "bench", "binary": "/bin/cat", "args": [str(tmp_path / "a.log")]},
        {"name": "plain", "binary": "/bin/true"},
        {"name": "silent", "binary": "/bin/true", "gates": gates},
    ]
    config = {
        "gates": gates,
        "test_configurations": {
            "c": {"is_gtest": False, "num_gpus": 0, "num_ranks": 1, "tests": tests}
        },
        "test_suites": [{"name": "s", "config": "c"}],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    linerate("run", "-c", "config.json", "-o", "out", status=1)
    results = [test["result"] for test in read_summary(tmp_path / "out")["tests"]]
    assert results == ["passed", "passed", "inconclusive"]


def test_dip_gate_compares_with_previous_listed_size(linerate):
    log = scale_speed(nccl_log(), 0.9, {4 * GIB})
    ReportRun(linerate, log)
    ReportRun(linerate, log, gates={"dips": [{"sizes": ["2G", "8G"]}]})
    ReportRun(linerate, log, gates={"dips": [{"margin": 0.2}]})
    report = ReportRun(linerate, log, gates={"dips": [{"sizes": ["4G", "1G"]}]}, verdict="fail")
    report.assert_finding(
        "dip_gate_failed",
        size_bytes=4 * GIB,
        measured=323.6,
        expected=358.4,
        reference_size_bytes=GIB,
    )
    report = ReportRun(
        linerate, log, gates={"dips": [{"sizes": ["1G", "16G"]}]}, verdict="inconclusive"
    )
    report.assert_finding("size_not_measured", missing="16 GiB")


def test_dip_gate_compares_with_peak_outside_its_sizes(linerate):
    log = scale_speed(nccl_log(), 0.9, {2 * GIB, 4 * GIB, 8 * GIB})
    dip = {"match": {"size_bytes": "4G.."}}
    ReportRun(linerate, log, gates={"dips": [dip]})
    report = ReportRun(linerate, log, gates={"dips": [dip | {"reference": "peak"}]}, verdict="fail")
    report.assert_finding("dip_gate_failed", size_count=2, reference_size_bytes=GIB)


def test_latency_dip_gate_fails_when_time_falls(linerate):
    gates = {"dips": [{"metric": "latency"}]}
    ReportRun(linerate, nccl_log(), gates=gates)
    report = ReportRun(linerate, scale_speed(nccl_log(), 1.2, {1024}), gates=gates, verdict="fail")
    report.assert_finding("dip_gate_failed", metric="latency", size_bytes=1024)


def test_collapse_fails_without_criteria(linerate):
    log = scale_speed(nccl_log(), 0.2, {4 * GIB, 8 * GIB})
    ReportRun(linerate, log, verdict="fail").assert_finding("bandwidth_collapse", measured=71.96)
    ReportRun(linerate, log, gates={"collapse": 0})
    ReportRun(linerate, log.replace("nccl-tests version", "linerate-probe version"))
    halved = scale_speed(nccl_log(), 0.5, {8 * GIB})
    assert "bandwidth_drop" in ReportRun(linerate, halved).codes
    report = ReportRun(linerate, halved, gates={"collapse": "70%"}, verdict="fail")
    report.assert_finding("bandwidth_collapse", threshold=0.7)


@pytest.mark.parametrize(
    ("log", "code", "values"),
    [
        (nccl_log(wrong_at=1 << 26), "data_mismatch", {"size_bytes": 1 << 26}),
        (nccl_log().split("# Out of bounds")[0], "table_truncated", {"row_count": 31}),
        (nccl_log().replace("359.80", "   nan"), "invalid_cell", {}),
        (nccl_log().replace("359.80", "35x.80"), "unreadable_rows", {}),
    ],
    ids=["mismatch", "truncated", "nan", "unreadable"],
)
def test_corrupt_log_fails(linerate, log, code, values):
    ReportRun(linerate, log, verdict="fail").assert_finding(code, severity="failure", **values)


def test_unchecked_speed_and_data_are_reported(linerate):
    report = ReportRun(linerate, re.sub(r"(\.\d\d) +0\b(?!\.)", r"\1 N/A", nccl_log()))
    assert {"no_target", "data_not_checked"} <= report.codes


def test_single_rank_log_is_skipped(linerate):
    report = ReportRun(linerate, nccl_log(hosts=("n1",), gpus=1, sizes=SIZES[:8]), status=1)
    assert report.results == ["skipped"]
    assert "single_rank" in report.codes


def test_default_checks_fail_only_faulty_public_logs(linerate, shared_data):
    expected = {}
    for listing in shared_data.glob("logs/*/expected.tsv"):
        with listing.open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                if row["status"] != "no_data":
                    expected[listing.parent / row["file"]] = row["status"] != "ok"
    expected[shared_data / "logs/nccl/pairwise-slow-exponent-time.log"] = True
    report = ReportRun(linerate, list(expected), status=1)
    failed = [test["result"] == "failed" for test in report.tests]
    assert dict(zip(expected, failed, strict=True)) == expected


def test_deep_dip_fails_without_criteria(linerate):
    log = scale_speed(nccl_log(), 0.4, {128 << 20, 256 << 20})
    ReportRun(linerate, log, verdict="fail").assert_finding("bandwidth_dip", size_count=2)
    ReportRun(linerate, log, gates={"collapse": 0})
    assert "bandwidth_drop" in ReportRun(linerate, scale_speed(nccl_log(), 0.4, {GIB})).codes
