"""`validate` passes a node only against an absolute reference, unless it is relative."""

import json

import pytest
from fake_fleet import GROUP, HEALTH, PAIRS, Fleet, get_non_passing_verdicts
from harness import get_finding, get_finding_codes, read_summary

TARGET = {"sol": {"bandwidth": [{"value": 50}]}}


@pytest.fixture
def fleet(linerate):
    return Fleet(linerate)


def test_validate_without_reference_fails_slow_node_and_passes_none(fleet):
    summary = fleet.validate(6, faults="on n2 && speed=12", relative=False, status=1)
    assert get_non_passing_verdicts(summary) == {
        f"n{i}": "failed" if i == 2 else "undecided" for i in range(1, 7)
    }
    assert get_finding(summary, "no_absolute_reference")["hosts"] == "n[1,3-6]"


def test_validate_without_reference_runs_every_stage_and_is_inconclusive(fleet, linerate):
    summary = fleet.validate(4, stages=[PAIRS, GROUP], relative=False, status=1)
    assert (summary["verdict"], summary["faults"]) == ("inconclusive", [])
    assert fleet.launches("together") == [["n1", "n2", "n3", "n4"]]
    assert (fleet.out / "good-hosts.txt").read_text().strip() == ""

    (fleet.directory / "sol.json").write_text(json.dumps(TARGET))
    linerate("report", "out", "--sol", "sol.json", "-o", "again")
    assert get_non_passing_verdicts(read_summary(fleet.directory / "again")) == {}


def test_relative_flag_passes_nodes_and_is_recorded(fleet, linerate):
    summary = fleet.validate(4, "--relative", relative=False, status=0)
    assert (summary["verdict"], summary["speed_checked"]) == ("pass", True)
    assert "fleet_without_target" in get_finding_codes(summary)
    linerate("report", "out", "-o", "again")


def test_target_is_absolute_reference(fleet):
    assert get_non_passing_verdicts(fleet.validate(4, top=TARGET, relative=False, status=0)) == {}


def test_baseline_is_absolute_reference(fleet):
    fleet.validate(4, status=0)
    fleet.out.rename(fleet.directory / "before")
    assert (
        get_non_passing_verdicts(
            fleet.validate(4, "--baseline", "before", relative=False, status=0)
        )
        == {}
    )


@pytest.mark.parametrize(("health_check", "status"), [(":", 1), ("exit 0", 0)])
def test_target_of_one_stage_does_not_cover_bandwidth_of_another(
    fleet, linerate, health_check, status
):
    fleet.set_up(
        faults=f"[[ $KIND == health ]] && {health_check}", stages=[HEALTH, PAIRS], relative=False
    )
    config = json.loads((fleet.directory / "fleet.json").read_text())
    config["test_configurations"]["pairs"].update(TARGET)
    (fleet.directory / "fleet.json").write_text(json.dumps(config))
    linerate(*fleet.arguments(4), env=fleet.env, status=status)
    assert len(get_non_passing_verdicts(read_summary(fleet.out))) == 4 * status


def test_stages_flag_runs_only_named_stages(fleet):
    fleet.validate(4, "--stages", "together,health", stages=[HEALTH, PAIRS, GROUP], status=0)
    counts = [len(fleet.launches(name)) for name in ("reach", "health", "pairs", "together")]
    assert counts == [4, 4, 0, 1]


@pytest.mark.parametrize("names", ["", "pair", "pairs,"])
def test_stages_flag_rejects_unknown_name(fleet, names):
    assert fleet.validate(4, "--stages", names, stages=[HEALTH, PAIRS], status=2) is None
    assert "the stages are inventory, health, pairs" in fleet.done.stderr
