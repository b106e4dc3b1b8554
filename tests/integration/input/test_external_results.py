"""CloudAI's result directories and CVS's result files."""

import csv
import json

import pytest
from harness import ROOT
from nccl_log import nccl_log
from report_command import GIB, H100, ReportRun


def read_tsv(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def cloudai_run(root, name, log, iteration=0, iterations=1, step=0, algorithm="Ring", job=None):
    directory = root / "results" / name / str(iteration) / str(step or "")
    directory.mkdir(parents=True)
    (directory / "test-run.toml").write_text(
        f'name = "{name}"\nnnodes = 2\nnodes = []\niterations = {iterations}\n'
        f"current_iteration = {iteration}\nstep = {step}\n"
        '[test_definition]\ntest_template_name = "NcclTest"\n'
        '[test_definition.cmd_args]\nsubtest_name = "all_reduce_perf_mpi"\niters = 20\n'
        f'[test_definition.extra_env_vars]\nNCCL_ALGO = "{algorithm}"\n'
    )
    if log is not None:
        (directory / "stdout.txt").write_text(log)
    if job:
        (directory / "slurm-job.toml").write_text(f'state = "{job}"\n')
    return root / "results"


def test_all_of_cloudais_attainments_are_reproduced(linerate, shared_data):
    data = shared_data / "cloudai"
    files = ("--sol", data / "system.toml", "--sol", data / "scenario.toml")
    report = ReportRun(linerate, data / "results", *files)
    rows = {
        (row["test"], row["metric"], row["placement"] or "-", row["size_bytes"]): row
        for row in report.select_rows() + report.select_rows("latency")
    }
    expected = read_tsv(data / "expected.tsv")
    assert len(expected) == 68
    for want in expected:
        row = rows[want["test"], want["metric"], want["placement"], want["size_bytes"]]
        assert row["operation"] == want["operation"]
        for column in ("value", "sol", "attainment"):
            assert float(row[column] or -1) == pytest.approx(
                -1 if want[column] == "-" else float(want[column]), abs=1e-9
            )


def test_steps_and_iterations_keep_only_the_parameters_that_differ(linerate, tmp_path):
    cloudai_run(tmp_path, "sweep", nccl_log(), step=1)
    cloudai_run(tmp_path, "sweep", nccl_log(), step=2, algorithm="Tree")
    for iteration in range(2):
        results = cloudai_run(tmp_path, "twice", nccl_log(), iteration, 2)
    assert {
        (row["test"], row["parameters"], row["repeat"])
        for row in ReportRun(linerate, results).select_rows()
    } == {
        ("sweep", "step=1 NCCL_ALGO=Ring", ""),
        ("sweep", "step=2 NCCL_ALGO=Tree", ""),
        ("twice", "NCCL_ALGO=Ring", "1"),
        ("twice", "NCCL_ALGO=Ring", "2"),
    }


def test_runs_algorithm_chooses_its_ceiling(linerate, tmp_path):
    results = cloudai_run(tmp_path, "tree", nccl_log(peak=180), algorithm="Tree")
    assert (
        ReportRun(linerate, results, "--hardware", "nics=8,nic_gbps=100").get_at_largest_size()
        == 187.5
    )


def test_single_rank_on_two_nodes_fails(linerate, tmp_path):
    results = cloudai_run(tmp_path, "alone", nccl_log(hosts=("n1",), gpus=1, sizes=[1024]))
    assert "ranks_not_joined" in ReportRun(linerate, results, status=1).codes


def test_bundle_of_external_results_reads_back(linerate, tmp_path):
    cloudai_run(tmp_path, "sweep", nccl_log(), step=1)
    results = cloudai_run(tmp_path, "sweep", nccl_log(), step=2, algorithm="Tree", job="FAILED")
    graph = json.dumps({"all_reduce_perf-float-16": {str(8 * GIB): {"bus_bw": 36}}})
    first = ReportRun(linerate, [results, graph], "--zip", "--hardware", H100, status=1)
    assert [test["result"] for test in first.tests] == ["passed", "failed", "failed"]
    rows = [row | {"source": ""} for row in first.select_rows()]
    again = ReportRun(linerate, (first.output / "bundle.zip").rename(tmp_path / "a.zip"), status=1)
    assert again.reasons == first.reasons
    assert [row | {"source": ""} for row in again.select_rows()] == rows


def test_lists_go_by_test_id_and_the_scalar_fills_in(linerate, tmp_path):
    for name in ("listed", "scalar", "bare"):
        results = cloudai_run(tmp_path, name, nccl_log())
    (tmp_path / "scenario.toml").write_text(
        'name = "s"\n[[sol.bandwidth]]\nvalue = 400\nmatch = { placement = "in_place" }\n'
        '[[Tests]]\nid = "listed"\n[[Tests.sol.bandwidth]]\nvalue = 380\n'
        '[[Tests]]\nid = "scalar"\nsol = 390.0\n[[Tests]]\nid = "gone"\nsol = 1\n'
        '[[Tests]]\nid = "llm"\n[[Tests.sol.ttft]]\nvalue = 1\n'
    )
    report = ReportRun(linerate, results, "--sol", "scenario.toml", verdict="inconclusive")
    assert {
        name: [
            report.get_at_largest_size(test=name, placement=half)
            for half in ("in_place", "out_of_place")
        ]
        for name in ("listed", "scalar", "bare")
    } == {"listed": [380, 380], "scalar": [400, 390], "bare": [400, None]}
    assert [item["test"] for item in report.select_findings("test_criteria_unmatched")] == ["gone"]


@pytest.mark.parametrize(
    ("log", "job", "code"),
    [
        (None, None, "log_missing"),
        ("", None, "table_not_printed"),
        (nccl_log(), "TIMEOUT", "cloudai_job_failed"),
    ],
    ids=["missing", "empty", "timeout"],
)
def test_cloudai_run_failure_is_reported(linerate, tmp_path, log, job, code):
    results = cloudai_run(tmp_path, "t", log, job=job)
    assert code in ReportRun(linerate, results, status=1).codes


def test_every_cell_of_cvss_heatmap_is_reproduced(linerate, shared_data):
    data = shared_data / "cvs"
    golden = data / "golden_reference.json"
    report = ReportRun(linerate, data / "actual_graph.json", "--baseline", golden, status=1)
    cells = read_tsv(data / "expected_heatmap.tsv")
    assert len(cells) == len(report.select_rows()) == 21
    for cell in cells:
        number, unit = cell["column"].split()
        size = int(number) << {"KB": 10, "MB": 20, "GB": 30}[unit]
        (row,) = report.select_rows(operation=cell["row"].split("-")[0], size_bytes=size)
        assert float(row["value"]) == float(cell["actual_bus_bw"])
        assert float(row["baseline"]) == float(cell["golden_bus_bw"])
        assert round(100 * float(row["value"]) / float(row["baseline"]), 2) == float(
            cell["percent"]
        )
    assert [test["result"] for test in report.tests] == ["passed", "failed", "failed"]


def test_cvss_aggregate_is_the_median_of_its_two_raw_cycles(linerate, shared_data):
    data = shared_data / "cvs"
    raw = data / "rccl_result_file.json"
    rows = ReportRun(
        linerate, data / "rccl_result_file_aggregated.json", "--baseline", raw
    ).select_rows()
    assert len(rows) == 6
    for row in rows:
        assert float(row["baseline"]) == pytest.approx(float(row["value"]))


def write_golden(directory, name, value):
    rows = {str(GIB << step): {"bus_bw": value} for step in range(4)}
    golden = {"metadata": {"gpu_model": "H100"}, "result": {name: rows}}
    (directory / "golden.json").write_text(json.dumps(golden, indent=1))
    return "golden.json"


@pytest.mark.parametrize(
    "name", ["all_reduce_perf", "all_reduce_perf-float-16-ch8-16", "all_reduce_perf-NCCL_ALGO=Ring"]
)
def test_log_joins_a_golden_file_that_knows_fewer_dimensions(linerate, tmp_path, name):
    report = ReportRun(linerate, nccl_log(), "--baseline", write_golden(tmp_path, name, "360"))
    assert report.get_at_largest_size("baseline", placement="in_place") == 360
    ReportRun(linerate, nccl_log(), "--baseline", write_golden(tmp_path, name, 420), status=1)


def test_golden_file_of_other_ranks_matches_nothing(linerate, tmp_path):
    golden = write_golden(tmp_path, "all_reduce_perf-float-32", 360)
    assert (
        "baseline_unmatched"
        in ReportRun(linerate, nccl_log(), "--baseline", golden, status=1).codes
    )


def test_bad_value_in_a_golden_file_is_named_with_its_place(linerate, tmp_path):
    golden = write_golden(tmp_path, "all_reduce_perf", "fast")
    errors = linerate("report", golden, status=2).stderr
    assert "golden.json:7:" in errors
    assert "bus_bw must be a number" in errors


def test_golden_file_past_the_limit_is_rejected(linerate, tmp_path):
    golden = tmp_path / write_golden(tmp_path, "all_reduce_perf", 360)
    golden.write_text(golden.read_text() + " " * (17 << 20))
    assert "16 MiB" in linerate("report", golden, status=2).stderr


def cloudai_tasks(root, task_count=2):
    results = cloudai_run(root, "posix", "srun: launching\n")
    directory = results / "posix" / "0"
    definition = directory / "test-run.toml"
    definition.write_text(definition.read_text().replace("NcclTest", "NIXLBench"))
    tasks = directory / "nixlbench"
    tasks.mkdir()
    (tasks / "ntasks").write_text(f"{task_count}\n")
    for task in range(task_count):
        (tasks / f"{task}.stdout").write_text((ROOT / "tests/logs/nixl.log").read_text())
        (tasks / f"{task}.status").write_text("0\n")
        (tasks / f"{task}.hostname").write_text(f"n{task}\n")
    return results, tasks


def test_cloudai_nixlbench_tasks_are_tests(linerate, tmp_path):
    results, _ = cloudai_tasks(tmp_path)
    tests = ReportRun(linerate, results).tests
    assert [(test["parameters"], test["hosts"], test["result"]) for test in tests] == [
        ({"task": "0"}, ["n0"], "passed"),
        ({"task": "1"}, ["n1"], "passed"),
    ]
    assert tests[1]["peak_bandwidth_gbs"] > 0


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("1.status", "137", "cloudai_task_failed"),
        ("1.status", None, "cloudai_file_invalid"),
        ("1.stdout", "", "table_not_printed"),
        ("1.stdout", None, "log_missing"),
        ("ntasks", "3", "log_missing"),
        ("ntasks", None, "cloudai_file_invalid"),
    ],
)
def test_cloudai_nixlbench_task_failure_survives_bundling(linerate, tmp_path, name, content, code):
    results, tasks = cloudai_tasks(tmp_path)
    (tasks / name).unlink()
    if content is not None:
        (tasks / name).write_text(content)
    first = ReportRun(linerate, results, "--zip", status=1)
    assert code in first.codes
    bundle = (first.output / "bundle.zip").rename(tmp_path / "a.zip")
    assert ReportRun(linerate, bundle, status=1).reasons == first.reasons


def test_cloudai_targets_of_other_workloads_are_ignored(linerate, tmp_path):
    foreign = '[[sol.ttft]]\nvalue = 9\n[[sol.bandwidth]]\nvalue = 9000\nmatch = { phase = "a" }\n'
    own = '[[sol.bandwidth]]\nvalue = 400\n[[Tests]]\nid = "t"\n[[Tests.sol.accuracy]]\nvalue = 1\n'
    path = tmp_path / "scenario.toml"
    path.write_text(f'name = "s"\n{foreign}{own}')
    results = cloudai_run(tmp_path, "t", nccl_log())
    assert ReportRun(linerate, results, "--sol", path).get_at_largest_size() == 400
    for old, new, message in [("400", "-1", "toml:8:"), ("ttft", "bandwith", "key 'bandwith'")]:
        path.write_text(f'name = "s"\n{foreign}{own}'.replace(old, new))
        error = linerate("report", results, "--sol", path, status=2).stderr
        assert message in error
