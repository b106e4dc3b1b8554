"""Run directories and bundles that earlier versions wrote."""

import json
import shutil

import pytest
from fake_fleet import get_non_passing_verdicts, list_faults
from harness import ROOT, get_finding, read_summary
from sysroot import read_inventory

FIXTURES = ROOT / "tests/fixtures"


def test_validation_of_format_1_opens_whole(linerate, tmp_path):
    linerate("report", FIXTURES / "validate-1", "-o", "out", status=1)
    summary = read_summary(tmp_path / "out")
    assert get_non_passing_verdicts(summary) == {"n3": "failed", "n5": "failed"}
    assert sorted(list_faults(summary)) == [
        ("nic", "n3 mlx5_1", "failed"),
        ("nic", "n5 mlx5_0", "failed"),
        ("node", "n5", "failed"),
    ]
    assert len(summary["tests"]) == 8
    ports = [port for node in read_inventory(tmp_path / "out")["nodes"] for port in node["ports"]]
    assert [port["firmware"] for port in ports] == ["28.41.1000"] * 10


@pytest.mark.parametrize("name", ["burn-in-1", "burn-in-1.zip"])
def test_burn_in_of_format_1_opens_whole(linerate, tmp_path, name):
    linerate("report", FIXTURES / name, "-o", "out", status=1)
    summary = read_summary(tmp_path / "out")
    assert (len(summary["nodes"]), get_non_passing_verdicts(summary)) == (4, {"n3": "failed"})
    assert get_finding(summary, "iteration_finding")["iteration"] == 2
    timeline = [(point["iteration"], point["min_gbs"]) for point in summary["timeline"]]
    assert timeline == [(1, 48), (2, 20)]
    assert len(read_inventory(tmp_path / "out")["nodes"]) == 4


@pytest.mark.parametrize("member", ["passed", "dropped_nodes", "timeline"])
def test_burn_in_record_without_list_is_rejected(linerate, tmp_path, member):
    path = shutil.copytree(FIXTURES / "burn-in-1", tmp_path / "run") / "burn-in.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), member: None}))
    assert "burn-in.json: corrupt" in linerate("report", "run", status=2).stderr
