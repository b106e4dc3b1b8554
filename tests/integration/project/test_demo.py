"""scripts/demo: a real measurement, and a synthetic fleet."""

import os
import subprocess

import pytest
from harness import BUILD, ROOT, need, read_measurements, read_summary

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("demo")]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    need("mpirun")
    directory = tmp_path_factory.mktemp("demo")
    result = subprocess.run(
        [ROOT / "scripts/demo", "out"],
        cwd=directory,
        env={**os.environ, "LINERATE_BUILD": str(BUILD)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    for name in ("measured", "synthetic"):
        assert str(directory / "out" / name / "report.html") in result.stdout
    return directory / "out"


def test_demo_compares_two_transports_with_measured_target(output_directory):
    measured = output_directory / "measured"
    assert len({str(test["parameters"]) for test in read_summary(measured)["tests"]}) == 2
    targets = [float(r["sol"]) for r in read_measurements(measured) if r["metric"] == "bandwidth"]
    assert min(targets) > 0


def test_demo_names_slow_nic_and_cause_in_labelled_synthetic_fleet(output_directory):
    summary = read_summary(output_directory / "synthetic")
    (fault,) = summary["faults"]
    assert (fault["part"], fault["name"]) == ("nic", "synthetic11 mlx5_3")
    assert "symbol_error" in fault["cause"]
    assert [n["name"] for n in summary["nodes"] if n["verdict"] != "passed"] == ["synthetic11"]
    assert "Synthetic fleet" in (output_directory / "synthetic/report.html").read_text()
