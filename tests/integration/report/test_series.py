"""Directories as series, --label and --group-by."""

import shutil

import pytest
from nccl_log import nccl_log
from page_data import decode_curves, read_group_labels, read_page_data
from report_inputs import write, write_recorded

BOTH_OPERATIONS = ("all_reduce", "all_gather")


@pytest.fixture(autouse=True)
def sites(tmp_path):
    """Two sites with different file names: three all_reduce logs and one all_gather log each."""
    for site, peak in [("aws", 360), ("gcp", 300)]:
        for run, offset in enumerate([-10, 0, 20]):
            log = nccl_log(peak + offset, hosts=[f"{site}{run}a", f"{site}{run}b"])
            write(tmp_path / site / f"{site}-job{run}.log", log)
        write(tmp_path / site / "gather.log", nccl_log(peak, "all_gather"))


def report_labels(linerate, *arguments):
    linerate("report", *arguments, "-o", "out")
    return dict(read_group_labels(linerate.directory / "out"))


def test_directories_are_series_with_matching_runs_as_repeats(linerate, tmp_path):
    labels = report_labels(linerate, "aws/", "gcp/")
    assert labels == dict.fromkeys(BOTH_OPERATIONS, ["aws", "gcp"])
    data = read_page_data(tmp_path / "out")
    [curve, *_] = decode_curves(data, data["groups"][0]["runs"][0])
    largest = [round(curve[key][-1]) for key in ("low", "values", "high")]
    assert largest == [350, 360, 380]


def test_series_keeps_runs_of_different_kinds_apart(linerate, tmp_path):
    write(tmp_path / "aws/wide.log", nccl_log(hosts=list("abcd")))
    labels = report_labels(linerate, "aws", "gcp")
    assert labels["all_reduce"] == ["aws, 16 ranks", "aws, 32 ranks", "gcp, 16 ranks"]


def test_series_keeps_swept_settings_apart(linerate, tmp_path):
    for site in ("one", "two"):
        for algorithm in ("Ring", "Tree"):
            write_recorded(tmp_path / site, algorithm, nccl_log(), {"ALGO": algorithm})
    assert report_labels(linerate, "one", "two")["all_reduce"] == [
        f"{site}, ALGO={algorithm}" for site in ("one", "two") for algorithm in ("Ring", "Tree")
    ]


def test_single_directory_keeps_a_run_per_log(linerate):
    assert report_labels(linerate, "aws")["all_reduce"] == ["aws-job0", "aws-job1", "aws-job2"]


def test_series_name_omits_the_common_part_of_the_paths(linerate, tmp_path):
    for site in ("aws", "gcp"):
        shutil.copytree(tmp_path / site, tmp_path / "results" / site / "logs")
    labels = report_labels(linerate, "results/aws/logs", "results/gcp/logs")
    assert labels["all_reduce"] == ["aws", "gcp"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Amazon", "gke"], ["Amazon", "gke"]),
        (["gcp/=gke"], ["aws", "gke"]),
        (["gcp=gke", "Amazon"], ["Amazon", "gke"]),
        (["aws=MTU=9000"], ["MTU=9000", "gcp"]),
    ],
)
def test_label_names_a_directory_and_survives_the_bundle(linerate, labels, expected):
    flags = [f"--label={label}" for label in labels]
    expected_labels = dict.fromkeys(BOTH_OPERATIONS, expected)
    assert report_labels(linerate, "aws/", "gcp", *flags, "--zip") == expected_labels
    shutil.move(linerate.directory / "out/bundle.zip", linerate.directory)
    assert report_labels(linerate, "bundle.zip") == expected_labels


def test_label_per_test_names_the_tests_in_order(linerate):
    labels = report_labels(linerate, "aws", *(f"--label={label}" for label in "wxyz"))
    assert labels == {"all_reduce": ["w", "x", "y"], "all_gather": ["z"]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label=a"], "got 1 label (the first is 'a') for 2 paths and 8 tests"),
        (["--label=a", "--label=b", "--label=c"], "got 3 labels"),
        (["--label=gpc=gke"], "'gpc=gke'"),
        (["--group-by=rnaks"], "--group-by rnaks: no run has"),
    ],
)
def test_option_that_matches_nothing_is_an_error(linerate, tmp_path, flags, message):
    assert message in linerate("report", "aws", "gcp", *flags, "-o", "out", status=2).stderr
    assert not (tmp_path / "out").exists()
