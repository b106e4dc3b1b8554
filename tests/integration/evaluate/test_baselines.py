"""Regressions against a baseline, and outliers among many runs."""

import json

import pytest
from harness import read_summary
from nccl_log import SIZES, nccl_log
from report_command import GIB, ReportRun, scale_speed, write_input

LARGEST_FOUR = set(SIZES[-4:])


def compare(linerate, log, baselines, *flags, verdict="pass"):
    for index, baseline in enumerate(baselines):
        flags += ("--baseline", write_input(linerate, f"old{index}.log", baseline))
    report = ReportRun(linerate, log, *flags, verdict=verdict)
    assert ("regression" in report.codes) == (verdict == "fail")
    return report


def test_baseline_passes_unchanged_run(linerate):
    report = compare(linerate, nccl_log(noise=0.02, seed=1), [nccl_log()])
    assert report.get_at_largest_size("baseline") == 359.8


def test_baseline_reports_adjacent_losses_once_per_placement(linerate):
    report = compare(
        linerate, scale_speed(nccl_log(), 0.9, LARGEST_FOUR), [nccl_log()], verdict="fail"
    )
    assert len(report.reasons) == 2
    report.assert_finding(
        "regression", change=0.1, size_count=4, min_size_bytes=GIB, max_size_bytes=8 * GIB
    )
    assert {int(row["size_bytes"]) for row in report.select_rows(change="worse")} == LARGEST_FOUR


def test_baseline_fails_small_sizes_by_latency(linerate):
    report = compare(
        linerate, scale_speed(nccl_log(), 0.8, set(SIZES[:4])), [nccl_log()], verdict="fail"
    )
    report.assert_finding("regression", metric="latency")


@pytest.mark.parametrize(
    ("factor", "flags", "status"),
    [
        (0.96, [], 0),
        (0.94, [], 1),
        (0.9, ["--tolerance", "15%"], 0),
        (0.96, ["--tolerance=0.02"], 1),
    ],
)
def test_regression_must_exceed_tolerance(linerate, factor, flags, status):
    compare(
        linerate,
        scale_speed(nccl_log(), factor),
        [nccl_log()],
        *flags,
        verdict="fail" if status else "pass",
    )


def test_improvement_is_marked_and_passes(linerate):
    report = compare(linerate, scale_speed(nccl_log(), 1.2, LARGEST_FOUR), [nccl_log()])
    assert {int(row["size_bytes"]) for row in report.select_rows(change="better")} == LARGEST_FOUR


def test_single_size_loss_warns_unless_large(linerate):
    baselines = [nccl_log()]
    for factor, size in ((0.8, GIB), (0.5, 1024)):
        assert (
            "possible_regression"
            in compare(linerate, scale_speed(nccl_log(), factor, {size}), baselines).codes
        )
    report = compare(linerate, scale_speed(nccl_log(), 0.6, {GIB}), baselines, verdict="fail")
    report.assert_finding("regression", size_bytes=GIB, change=0.4)
    compare(linerate, scale_speed(nccl_log(), 0.8, {GIB, 2 * GIB}), baselines, verdict="fail")


def test_baseline_fails_run_of_one_size(linerate):
    compare(linerate, nccl_log(peak=320, sizes=[GIB]), [nccl_log(sizes=[GIB])], verdict="fail")


def test_baseline_repeats_set_noise(linerate):
    slower = scale_speed(nccl_log(), 0.9)
    compare(linerate, slower, [scale_speed(nccl_log(), f) for f in (0.99, 1, 1.01)], verdict="fail")
    report = compare(linerate, slower, [scale_speed(nccl_log(), f) for f in (0.88, 1, 1.1)])
    assert "possible_regression" in report.codes


def test_baseline_fails_large_loss_despite_noise(linerate):
    noisy = [scale_speed(nccl_log(), factor) for factor in (0.3, 1, 2)]
    compare(linerate, scale_speed(nccl_log(), 0.7), noisy, verdict="fail")


def test_baseline_joins_by_size_and_reports_missing_sizes(linerate):
    report = compare(linerate, nccl_log(sizes=SIZES[3:]), [nccl_log(sizes=SIZES[:-2])])
    assert report.get_at_largest_size("baseline") is None
    assert all(
        row["baseline"] in ("", row["value"]) for row in report.select_rows() if row["value"]
    )
    missing = {
        item["missing_from"]: item["size_count"]
        for item in report.select_findings("sizes_not_compared")
    }
    assert missing == {"this run": 3, "the baseline": 2}


def test_sweep_without_baseline_is_inconclusive(linerate):
    logs = [nccl_log(), nccl_log(operation="broadcast")]
    report = compare(
        linerate, logs, [nccl_log(operation="alltoall"), nccl_log()], verdict="inconclusive"
    )
    assert report.results == ["passed", "inconclusive"]
    report.assert_finding("baseline_missing", operation="broadcast")
    report.assert_finding("baseline_run_absent", operation="alltoall")
    compare(linerate, nccl_log(), [nccl_log(sizes=SIZES[:10])], verdict="inconclusive")


@pytest.mark.parametrize(
    "other", [{"operation": "alltoall"}, {"gpus": 4}, {"sizes": [24]}, {"gpu": "NVIDIA H200"}]
)
def test_unmatched_baseline_is_inconclusive(linerate, other):
    assert (
        "baseline_unmatched"
        in compare(linerate, nccl_log(), [nccl_log(**other)], verdict="inconclusive").codes
    )


def test_baseline_prefers_test_of_same_name(linerate, tmp_path):
    for directory, peaks in (("old", (360, 250)), ("new", (250, 250))):
        (tmp_path / directory).mkdir()
        for name, peak in zip(("ring", "tree"), peaks, strict=True):
            (tmp_path / directory / f"{name}.log").write_text(nccl_log(peak=peak))
    report = ReportRun(linerate, tmp_path / "new", "--baseline", "old", status=1)
    assert [test["result"] for test in report.tests] == ["failed", "passed"]


def test_repeats_make_single_size_loss_a_regression(linerate, tmp_path):
    tests = [{"name": "t", "binary": "/bin/cat", "args": [str(tmp_path / "a.log")], "repeat": 3}]
    config = {
        "test_configurations": {
            "c": {"is_gtest": False, "num_gpus": 0, "num_ranks": 1, "tests": tests}
        },
        "test_suites": [{"name": "s", "config": "c"}],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "a.log").write_text(nccl_log())
    linerate("run", "-c", "config.json", "-o", "old")
    (tmp_path / "a.log").write_text(scale_speed(nccl_log(), 0.8, {GIB}))
    linerate("run", "-c", "config.json", "-o", "new", "--baseline", "old", status=1)
    assert {test["result"] for test in read_summary(tmp_path / "new")["tests"]} == {"failed"}


def test_new_variant_is_not_compared_with_rerun_test(linerate, tmp_path):
    def write_graph(name, **peaks):
        series = {
            f"all_reduce_perf-NCCL_ALGO={algorithm}": {str(GIB): {"bus_bw": peak}}
            for algorithm, peak in peaks.items()
        }
        return write_input(linerate, name, json.dumps(series))

    old = write_graph("old.json", Ring=360)
    report = ReportRun(
        linerate, write_graph("both.json", Ring=360, Tree=250), "--baseline", old, status=1
    )
    assert report.results == ["passed", "inconclusive"]
    ReportRun(linerate, write_graph("tree.json", Tree=250), "--baseline", old, status=1)


@pytest.mark.parametrize("in_one_file", [False, True])
@pytest.mark.parametrize(("peak", "code"), [(300, "outlier"), (280, "slow_outlier")])
def test_outlier_warns_or_fails_by_distance(linerate, peak, code, in_one_file):
    logs = [
        nccl_log(
            peak=peak if seed == 3 else 360, hosts=[f"n{seed}"], noise=0.005, seed=seed, gpu="X"
        )
        for seed in range(12)
    ]
    logs.append(nccl_log(peak=50, operation="alltoall"))
    verdict = "fail" if code == "slow_outlier" else "pass"
    report = ReportRun(linerate, "".join(logs) if in_one_file else logs, verdict=verdict)
    assert [(item["host"], item["run_count"]) for item in report.select_findings(code)] == [
        ("n3", 12)
    ]


@pytest.mark.parametrize("peaks", [(360, 220), (360, 360, 220), (360, 350, 220, 365)])
def test_slow_baseline_run_does_not_excuse_loss(linerate, peaks):
    compare(linerate, nccl_log(peak=310), [nccl_log(peak=peak) for peak in peaks], verdict="fail")


def test_runs_on_different_hosts_are_not_repeats(linerate):
    def build_logs(prefix, *peaks):
        return [
            nccl_log(peak=peak, hosts=[f"{prefix}{n}"], gpu="X") for n, peak in enumerate(peaks)
        ]

    baselines = build_logs("n", 300, 330, 360)
    compare(linerate, "".join(baselines), baselines)
    report = compare(linerate, "".join(build_logs("n", 300, 330, 325)), baselines, verdict="fail")
    assert {finding["host"] for finding in report.select_findings("regression")} == {"n2"}
    report = compare(linerate, build_logs("m", 300, 330), baselines, verdict="fail")
    assert report.results == ["failed", "passed"]


def test_parameters_named_hosts_and_round_are_not_pooled(linerate):
    def write_graph(name, *peaks):
        series = {
            f"all_reduce_perf-hosts={n} round=1": {str(GIB): {"bus_bw": peak}}
            for n, peak in enumerate(peaks)
        }
        return write_input(linerate, name, json.dumps(series))

    report = compare(
        linerate,
        write_graph("new.json", 190, 190, 190),
        [write_graph("old.json", 380, 190, 190)],
        verdict="fail",
    )
    assert report.results == ["failed", "passed", "passed"]
    assert report.tests[0]["parameters"] == {"hosts": "0", "round": "1"}


def test_recorded_baseline_is_not_dropped_silently(linerate, tmp_path):
    regressed = compare(linerate, nccl_log(peak=250), [nccl_log()], "--zip", verdict="fail")
    bundle = (regressed.output / "bundle.zip").rename(tmp_path / "regressed.zip")
    other = compare(linerate, nccl_log(), [nccl_log()], "--zip")
    bundles = [bundle, (other.output / "bundle.zip").rename(tmp_path / "unchanged.zip")]
    assert (
        "recorded_baselines_ignored" in ReportRun(linerate, bundles, verdict="inconclusive").codes
    )
