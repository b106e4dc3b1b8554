"""Explicit speed-of-light targets, and the gate on their attainment."""

import json

import pytest
from nccl_log import SIZES, nccl_log, update_average
from report_command import GIB, H100, ReportRun, scale_speed


def target(value, **match):
    return {"value": value, "match": match}


def test_target_fails_slow_cluster_with_typed_finding(linerate):
    report = ReportRun(
        linerate, nccl_log(peak=36), sol={"bandwidth": [{"value": 400}]}, verdict="fail"
    )
    finding = report.assert_finding(
        "below_target",
        size_bytes=8 * GIB,
        measured=36,
        expected=400,
        attainment=0.09,
        threshold=0.8,
    )
    assert report.reasons[0] == finding["text"]
    assert finding["text"] == (
        "all_reduce bandwidth (out-of-place) at 8 GiB is 36 GB/s, 9.0% of the target of 400 GB/s "
        "(required: 80.0%)."
    )
    assert report.get_at_largest_size("attainment") == pytest.approx(0.09)


@pytest.mark.parametrize(
    ("flags", "gates", "status"),
    [
        ([], {}, 0),
        (["--min-attainment", "0.95"], {}, 1),
        (["--min-attainment", "95%"], {}, 1),
        ([], {"min_attainment": 0.95}, 1),
        (["--min-attainment", "85%"], {"min_attainment": 0.95}, 0),
    ],
)
def test_min_attainment_flag_overrides_file(linerate, flags, gates, status):
    ReportRun(linerate, nccl_log(peak=360), *flags, sol=400, gates=gates, status=status)


def test_min_attainment_zero_only_shows_target(linerate):
    report = ReportRun(linerate, nccl_log(peak=36), "--min-attainment", "0", sol=400)
    assert report.get_at_largest_size() == 400
    assert "target_shown_only" in report.codes
    assert not report.summary["speed_checked"]


def test_target_with_most_keys_is_selected_in_any_order(linerate):
    targets = [
        target(1, operation="all_reduce", placement="in_place", size_bytes="1M"),
        target(380, operation="all_reduce", placement="in_place"),
        {"value": "400"},
    ]
    for listed in (targets, targets[::-1]):
        report = ReportRun(linerate, nccl_log(), sol={"bandwidth": listed})
        assert report.get_at_largest_size(placement="in_place") == 380
        assert report.get_at_largest_size(placement="out_of_place") == 400
        assert report.get_at_largest_size(placement="in_place", size_bytes=1 << 20) == 1


def test_target_with_size_range_gates_each_size(linerate):
    sol = {"bandwidth": [target(350, size_bytes="1G..4G")]}
    report = ReportRun(linerate, scale_speed(nccl_log(), 0.5, {8 * GIB}), sol=sol)
    assert {int(row["size_bytes"]) for row in report.select_rows() if row["sol"]} == {
        GIB,
        2 * GIB,
        4 * GIB,
    }
    report = ReportRun(linerate, scale_speed(nccl_log(), 0.5, {2 * GIB}), sol=sol, status=1)
    report.assert_finding("below_target", size_bytes=2 * GIB)


@pytest.mark.parametrize(
    ("match", "matches"),
    [
        ({"ranks": 16, "nodes": 2}, True),
        ({"nodes": 4}, False),
        ({"gpu": "h100"}, True),
        ({"gpu": "a100"}, False),
        ({"tool": "nccl-tests", "datatype": "float", "redop": "sum"}, True),
        ({"operation": "All_Reduce"}, True),
        ({"operation": "allreduce", "datatype": "FLOAT", "redop": "Sum"}, True),
        ({"operation": "all_reduec"}, False),
        ({"size_bytes": "16G"}, False),
    ],
)
def test_selector_matches_dimensions_or_is_inconclusive(linerate, match, matches):
    verdict = "pass" if matches else "inconclusive"
    report = ReportRun(
        linerate, nccl_log(), sol={"bandwidth": [target(400, **match)]}, verdict=verdict
    )
    assert report.get_at_largest_size() == (400 if matches else None)
    assert ("criterion_unmatched" in report.codes) != matches


def test_short_sweep_is_inconclusive(linerate):
    report = ReportRun(linerate, nccl_log(sizes=SIZES[:20]), sol=400, verdict="inconclusive")
    report.assert_finding("sweep_too_short", size_bytes=4 << 20, large_message_bytes=512 << 20)
    assert report.results == ["inconclusive"]
    small = nccl_log(sizes=SIZES[:18])
    assert (
        "target_never_applied" in ReportRun(linerate, small, sol=400, verdict="inconclusive").codes
    )
    ReportRun(linerate, small, sol=400, gates={"large_message": "1M"}, verdict="fail")


@pytest.mark.parametrize(("size_mib", "floor"), [(32, 0.127), (128, 0.2016), (256, 0.254)])
def test_medium_sweep_fails_below_size_floor(linerate, size_mib, floor):
    sizes = [size_mib << 20]
    ReportRun(linerate, nccl_log(peak=240, sizes=sizes), sol=400, verdict="inconclusive")
    slow = nccl_log(peak=48, sizes=sizes)
    ReportRun(linerate, slow, sol=400, verdict="fail").assert_finding(
        "below_size_floor", threshold=floor
    )
    ReportRun(linerate, slow, "--hardware", H100, verdict="fail")
    ReportRun(linerate, slow, "--min-attainment", "0", sol=400)


def test_slow_cycle_warns_despite_good_median(linerate):
    top = [8 * GIB]
    slow = scale_speed(nccl_log(sizes=top), 0.1).splitlines(keepends=True)[-4]
    log = nccl_log(sizes=top * 2).replace("# Out of bounds", slow + "# Out of bounds")
    ReportRun(linerate, update_average(log), sol=400).assert_finding(
        "slow_cycles", slow_count=1, cycle_count=3
    )


def test_single_rank_run_is_inconclusive_against_target(linerate, tmp_path):
    (tmp_path / "a.log").write_text(nccl_log(hosts=("n1",), gpus=1, sizes=SIZES[:8]))
    test = {"name": "alone", "binary": "/bin/cat", "args": [str(tmp_path / "a.log")]}
    plain = {"is_gtest": False, "num_gpus": 0, "num_ranks": 1, "tests": [test]}
    config = {"test_configurations": {"c": plain}, "test_suites": [{"name": "s", "config": "c"}]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    linerate("run", "-c", "config.json", "-o", "out")
    for sol, code in (
        (400, "target_never_applied"),
        ({"bandwidth": [{"value": 400}]}, "criterion_unmatched"),
    ):
        report = ReportRun(linerate, tmp_path / "out", sol=sol, verdict="inconclusive")
        assert {code, "single_rank"} <= report.codes


def test_min_attainment_without_target_is_inconclusive(linerate):
    log = nccl_log(peak=37)
    report = ReportRun(linerate, log, "--min-attainment=90%", verdict="inconclusive")
    assert "attainment_without_target" in report.codes
    ReportRun(linerate, log, "--min-attainment=0")


def test_latency_target_is_inverted_and_applies_at_smallest_size(linerate):
    sol = {"latency": [{"value": 24}]}
    report = ReportRun(linerate, nccl_log(latency=25), sol=sol)
    assert float(report.select_rows("latency", size_bytes=8)[0]["attainment"]) == pytest.approx(
        0.96
    )
    report.assert_finding("no_target", metric="bandwidth")
    report = ReportRun(linerate, nccl_log(latency=48), sol=sol, status=1)
    report.assert_finding("below_target", size_bytes=8, measured=48, expected=24, attainment=0.5)


def test_zero_latency_is_inconclusive(linerate):
    sol = {"latency": [{"value": 24}]}
    report = ReportRun(linerate, nccl_log(latency=0.001), sol=sol, verdict="inconclusive")
    assert report.select_rows("latency", size_bytes=8)[0]["attainment"] == ""
    assert "zero_measurement" in report.codes


def test_later_sol_file_replaces_list_of_each_metric(linerate, tmp_path):
    (tmp_path / "first.toml").write_text(
        "[[sol.bandwidth]]\nvalue = 999\n[[sol.latency]]\nvalue = 25\n"
    )
    (tmp_path / "second.yaml").write_text(
        "sol:\n  bandwidth: [{value: 380, match: {placement: in_place}}]\n"
    )
    report = ReportRun(linerate, nccl_log(), "--sol", "first.toml", "--sol", "second.yaml")
    assert report.get_at_largest_size(placement="in_place") == 380
    assert report.get_at_largest_size(placement="out_of_place") is None
    assert report.get_at_largest_size(metric="latency") == 25


def test_config_levels_override_targets(linerate, tmp_path):
    (tmp_path / "a.log").write_text(nccl_log())

    def print_log(name, **keys):
        return {"name": name, "binary": "/bin/cat", "args": [str(tmp_path / "a.log")], **keys}

    def sol(value):
        return {"sol": {"bandwidth": [{"value": value}]}}

    plain = {"is_gtest": False, "num_gpus": 0, "num_ranks": 1}
    config = {
        **sol(401),
        "test_configurations": {
            "bare": {**plain, "tests": [print_log("top")]},
            "set": {**plain, **sol(402), "tests": [print_log("configuration")]},
            "both": {
                **plain,
                **sol(402),
                "tests": [print_log("suite"), print_log("test", **sol(404))],
            },
        },
        "test_suites": [
            {"name": "a", "config": "bare"},
            {"name": "b", "config": "set"},
            {"name": "c", "config": "both", **sol(403)},
        ],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    linerate("run", "-c", "config.json", "-o", "out")
    report = ReportRun(linerate, tmp_path / "out")
    found = {row["test"].split("/")[-1]: float(row["sol"]) for row in report.select_rows()}
    assert found == {"top": 401, "configuration": 402, "suite": 403, "test": 404}


@pytest.mark.parametrize(
    ("criteria", "message"),
    [
        (
            {"sol": {"bandwidth": [target(1, operation="a"), target(2, placement="in_place")]}},
            "ambiguous",
        ),
        ({"sol": {"latency": [{"value": 1}, {"value": 1}]}}, "ambiguous"),
        (
            {"sol": {"bandwidth": [target(1, size_bytes="1M..1G"), target(2, size_bytes="1G..")]}},
            "ambiguous",
        ),
        ({"sol": {"bandwidth": [target(1, size_bytes="1Q")]}}, "expected a size"),
        ({"sol": {"bandwidth": [target(1, size_bytes="1G..1M")]}}, "ascending range"),
        ({"sol": {"bandwidth": [target(1, color="red")]}}, "color"),
        ({"sol": {"bandwidth": [{"value": "nan"}]}}, "finite number"),
        ({"sol": {"bandwidth": [{"value": 0}]}}, "value"),
        ({"sol": {"bandwidth": []}}, "bandwidth"),
        ({"sol": {"bandwith": [{"value": 1}]}}, "did you mean 'bandwidth'"),
        ({"sol": 400, "gate": {}}, "did you mean 'gates'"),
        ({"name": "x"}, "contains no sol"),
        ({"gates": {"min_attainment": 80}}, "80%"),
        ({"gates": {"limits": [{"metric": "latency"}]}}, "needs min, above or max"),
        ({"sol": {"bandwidth": [target(1, ranks=n + 1) for n in range(5001)]}}, "more than 5000"),
    ],
)
def test_invalid_criteria_are_rejected_at_load(linerate, tmp_path, criteria, message):
    (tmp_path / "sol.json").write_text(json.dumps(criteria))
    (tmp_path / "a.log").write_text(nccl_log())
    errors = linerate("report", "a.log", "--sol", "sol.json", status=2).stderr
    assert "sol.json" in errors
    assert message in errors


def test_min_attainment_applies_to_derived_ceiling(linerate):
    log = nccl_log(peak=320, hosts=("n1",))
    ReportRun(linerate, log, "--min-attainment=85%", verdict="pass")
    ReportRun(linerate, log, "--min-attainment=90%", verdict="fail")
    ReportRun(linerate, nccl_log(peak=37, hosts=("n1",)), "--min-attainment=0")


@pytest.mark.parametrize(
    ("peak", "verdict"), [(360, "pass"), (305, "inconclusive"), (240, "fail"), (48, "fail")]
)
def test_plateau_of_short_sweep_is_evaluated(linerate, peak, verdict):
    report = ReportRun(
        linerate, nccl_log(peak=peak, latency=15, sizes=SIZES[:25]), sol=400, verdict=verdict
    )
    assert ("plateau_below_target" in report.codes) == (verdict == "fail")
    assert (report.tests[0]["attainment"] is None) == (verdict == "inconclusive")


@pytest.mark.parametrize(("peak", "verdict"), [(380, "pass"), (120, "fail")])
def test_plateau_of_2048_ranks_is_evaluated_at_1_gib(linerate, peak, verdict):
    log = nccl_log(peak=peak, hosts=[f"n{index}" for index in range(256)], sizes=SIZES[:28])
    ReportRun(linerate, log, "--hardware", H100, verdict=verdict)


@pytest.mark.parametrize(
    ("factor", "sizes", "verdict"),
    [
        (0.7, {GIB, 2 * GIB}, "fail"),
        (0.7, {GIB}, "pass"),
        (0.5, {GIB}, "fail"),
        (0.6, {64 << 20, 128 << 20}, "fail"),
        (0.5, {8 << 20, 16 << 20}, "pass"),
    ],
)
def test_dip_below_target_fails_once_curve_has_settled(linerate, factor, sizes, verdict):
    report = ReportRun(linerate, scale_speed(nccl_log(), factor, sizes), sol=400, verdict=verdict)
    assert ("bandwidth_dip" in report.codes) == (verdict == "fail")


def test_healthy_result_does_not_cover_for_unevaluated_one(linerate):
    sol = {"bandwidth": [target(400, operation="all_reduce", size_bytes="8G")]}
    logs = [
        nccl_log(),
        nccl_log(sizes=SIZES[:28]),
        nccl_log(sizes=[8]),
        nccl_log(operation="alltoall"),
    ]
    report = ReportRun(linerate, logs, sol=sol, verdict="inconclusive")
    assert report.results == ["passed", "inconclusive", "passed", "passed"]
    assert "size_not_measured" in report.codes


def test_misspelt_target_is_inconclusive_beside_general_one(linerate):
    sol = {"bandwidth": [{"value": 100}, target(900, operation="all_reduse")]}
    report = ReportRun(linerate, nccl_log(), sol=sol, verdict="inconclusive")
    report.assert_finding(
        "criterion_unmatched", criterion="bandwidth target for operation=all_reduse"
    )


def test_many_warnings_do_not_hide_missing_target(linerate):
    logs = [
        nccl_log().replace("# Using", f"node1:1:1 [0] NCCL WARN event {n}\n# Using")
        for n in range(60)
    ]
    assert "no_target" in ReportRun(linerate, "".join(logs)).codes
