"""The four headlines in every output, and what a skipped benchmark means for the verdict."""

from xml.etree import ElementTree

import pytest
from harness import read_summary
from nccl_log import SIZES, nccl_log
from report_command import H100, ReportRun
from run_command import run, write_program

PAIRS = [(f"n{index}", f"n{index + 1}") for index in range(0, 8, 2)]


@pytest.mark.parametrize(
    ("settings", "flags", "verdict", "headline", "junit_element"),
    [
        ({}, ["--hardware", H100], "pass", "Pass", None),
        ({}, [], "pass", "No errors", None),
        ({"sizes": SIZES[:20]}, ["--hardware", H100], "inconclusive", "Inconclusive", "error"),
        ({"peak": 36}, ["--hardware", H100], "fail", "Fail", "failure"),
    ],
)
def test_verdict_is_in_every_output(linerate, settings, flags, verdict, headline, junit_element):
    logs = [nccl_log(hosts=pair, **settings) for pair in PAIRS]
    report = ReportRun(linerate, logs, *flags, verdict=verdict)
    speed_checked = headline in ("Pass", "Fail")
    assert report.summary["speed_checked"] == speed_checked
    assert f"\n{headline.upper()}  " in report.process.stdout
    assert (report.output / "summary.md").read_text().startswith(f"## {headline.upper()}: ")
    assert f"<strong>{headline}</strong>" in (report.output / "report.html").read_text()
    metrics = (report.output / "metrics.prom").read_text().splitlines()
    assert f'linerate_verdict{{verdict="{verdict}"}} 1' in metrics
    assert f"linerate_speed_checked {int(speed_checked)}" in metrics
    junit = ElementTree.parse(report.output / "junit.xml")
    elements = {name for name in ("error", "failure") if junit.find(f".//{name}") is not None}
    assert elements == {junit_element} - {None}


@pytest.fixture
def benchmarks(tmp_path):
    """A benchmark that runs, and one that is skipped because it needs two nodes."""
    (tmp_path / "a.log").write_text(nccl_log(hosts=("n1",)))
    for name in ("all_reduce_perf", "alltoall_perf"):
        write_program(tmp_path / name, f"cat {tmp_path}/a.log")
    return [
        {"name": "one", "binary": str(tmp_path / "all_reduce_perf"), "num_gpus": 0, "num_ranks": 1},
        {"name": "two", "binary": str(tmp_path / "alltoall_perf"), "num_nodes": 2, "num_ranks": 16},
    ]


@pytest.mark.parametrize(
    ("criteria", "result"),
    [
        ({}, "skipped"),
        ({"hardware": {"gpu": "h100"}}, "inconclusive"),
        ({"sol": {"bandwidth": [{"value": 400}]}}, "inconclusive"),
        ({"gates": {"limits": [{"min": 300}]}}, "inconclusive"),
        ({"sol": {"bandwidth": [{"value": 400, "match": {"operation": "allreduce"}}]}}, "skipped"),
    ],
)
def test_skipped_benchmark_is_inconclusive_if_covered(linerate, benchmarks, criteria, result):
    tests = run(
        linerate,
        *benchmarks,
        flags=["--skip-inventory"],
        status=int(result == "inconclusive"),
        **criteria,
    )
    assert (tests["one"]["result"], tests["two"]["result"]) == ("passed", result)


@pytest.mark.parametrize(("gpus_per_node", "result"), [(8, "failed"), (7, "skipped")])
def test_fewer_gpus_than_configured_fails_and_does_not_skip(linerate, gpus_per_node, result):
    tests = run(
        linerate,
        {"name": "plain", "binary": "/bin/true"},
        {"name": "eight", "binary": "/bin/true", "num_gpus": 8, "num_ranks": 8},
        hardware={"gpus_per_node": gpus_per_node},
        flags=["--skip-inventory"],
        env={"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6"},
        status=int(result == "failed"),
    )
    assert tests["eight"]["result"] == result


def test_unit_tests_pass_under_bandwidth_targets(linerate, tmp_path):
    sol = {"bandwidth": [{"value": 400}]}
    test = {"name": "unit", "binary": "/bin/true"}
    run(linerate, test, flags=["--skip-inventory"], sol=sol, hardware={"gpu": "h100"})
    assert not read_summary(tmp_path / "out")["speed_checked"]


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ({"peak": 300, "sizes": SIZES[:25]}, {}),
        ({"peak": 300, "sizes": SIZES[:18]}, {}),
        ({"peak": 120}, {"NCCL_PROTO": "LL"}),
        ({"peak": 20}, {"NCCL_P2P_DISABLE": "1"}),
        ({"peak": 40, "hosts": ("n1", "n2")}, {}),
    ],
)
def test_rccl_runner_config_without_targets_exits_0(linerate, tmp_path, settings, variables):
    log = nccl_log(**{"hosts": ("n1",), "gpu": "AMD Instinct MI300X", **settings})
    (tmp_path / "a.log").write_text(log)
    binary = write_program(tmp_path / "all_reduce_perf", f"cat {tmp_path}/a.log")
    test = {"name": "perf", "binary": str(binary), "num_gpus": 0, "num_ranks": 1}
    assert run(linerate, test | {"env_variables": variables})["perf"]["result"] == "passed"
