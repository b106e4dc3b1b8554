"""`validate` on synthetic fleets: its stages, verdicts, options and errors."""

import json
import re

import pytest
from fake_fleet import (
    GROUP,
    HEALTH,
    PAIRS,
    RAILS,
    Fleet,
    get_non_passing_verdicts,
    get_reasons,
    list_faults,
)
from harness import LINERATE, ROOT, get_finding, get_finding_codes, read_summary

TARGET = {"sol": {"bandwidth": [{"value": 50}]}}
TWO_SWITCHES = "n[1-4] leaf1\nn[5-8] leaf2\n"
ACROSS = "[[ $hosts =~ n[1-4] && $hosts =~ n[5-8] ]] && speed=12"


@pytest.fixture
def fleet(linerate):
    return Fleet(linerate)


@pytest.mark.parametrize(("nodes", "rounds"), [(2, 1), (8, 1), (5, 2)])
def test_one_partner_passes_healthy_fleet_in_minimum_rounds(fleet, nodes, rounds):
    summary = fleet.validate(nodes, "--partners", 1, status=0)
    assert (summary["verdict"], summary["rounds"]) == ("pass", rounds)
    assert len(summary["nodes"]) == nodes
    assert get_non_passing_verdicts(summary) == {}
    assert len(fleet.launches("pairs")) == (nodes + 1) // 2
    assert ("only_neighbors_tested" in get_finding_codes(summary)) == (nodes > 3)


def test_validate_fails_slow_node_and_report_agrees(fleet, linerate):
    summary = fleet.validate(8, faults="on n6 && speed=12", status=1)
    assert get_non_passing_verdicts(summary) == {"n6": "failed"}
    assert list_faults(summary) == [("node", "n6", "failed")]
    assert summary["rounds"] == 3
    finding = get_finding(summary, "node_fault")
    assert (finding["host"], finding["failure_count"]) == ("n6", 3)
    assert (finding["measured"], finding["expected"]) == pytest.approx((12, 48))
    assert get_reasons(summary, "n6") == finding["text"]
    assert "\n  n6 failed stage pairs" in fleet.done.stdout
    partners = [host for pair in fleet.launches("pairs") if "n6" in pair for host in pair]
    assert len(set(partners) - {"n6"}) == 3
    assert "Round 2 of stage pairs: 4 pairs, 2 suspects: n[5-6]" in fleet.done.stderr
    assert (fleet.out / "bad-hosts.txt").read_text().split() == ["n6"]
    for source in ("out", "out/bundle.zip"):
        linerate("report", source, "-o", "again", status=1)
        assert read_summary(fleet.directory / "again")["nodes"] == summary["nodes"]


@pytest.mark.parametrize("fault", ["exit 3", "kill -SEGV $$", "wrong=7", "exit 0"])
def test_validate_fails_node_on_crash_data_mismatch_or_missing_table(fleet, fault):
    summary = fleet.validate(4, faults=f"on n1 && {fault}", status=1)
    assert get_non_passing_verdicts(summary) == {"n1": "failed"}


@pytest.mark.slow
def test_validate_fails_node_on_timeout(fleet):
    stages = [{**PAIRS, "timeout": 3}]
    summary = fleet.validate(4, faults="on n2 && exec sleep 100", stages=stages, status=1)
    assert get_non_passing_verdicts(summary) == {"n2": "failed"}


@pytest.mark.parametrize(
    ("nodes", "bad"), [(3, [1]), (7, [3, 4]), (5, [5]), (8, [1, 2, 3, 5, 6, 8])]
)
def test_validate_finds_faulty_nodes_at_any_index(fleet, nodes, bad):
    slow = "; ".join(f"on n{number} && speed=12" for number in bad)
    summary = fleet.validate(nodes, faults=slow, top=TARGET, status=1)
    assert get_non_passing_verdicts(summary) == {f"n{number}": "failed" for number in bad}
    assert "fleet_without_target" not in get_finding_codes(summary)


def test_reference_bandwidth_ignores_slow_majority(fleet):
    summary = fleet.validate(8, faults="[[ $hosts =~ n[4-8] ]] && speed=12", status=1)
    assert get_non_passing_verdicts(summary) == {f"n{number}": "failed" for number in range(4, 9)}


def test_reference_bandwidth_ignores_single_fast_outlier(fleet):
    summary = fleet.validate(8, faults="on n1 && (($(nth n1) == 1)) && speed=200", status=0)
    assert get_non_passing_verdicts(summary) == {}


@pytest.mark.parametrize(
    "settings",
    [
        {"faults": "exit 1"},
        {"faults": "speed=12", "top": TARGET},
        {"unreachable": "exit 255"},
        {"unreachable": "on n1 || exit 255"},
        {"faults": "echo 'bench: error while loading shared libraries: libx.so'; exit 127"},
    ],
)
@pytest.mark.parametrize("nodes", [2, 4])
def test_validate_reports_setup_fault_when_all_nodes_fail(fleet, nodes, settings):
    summary = fleet.validate(nodes, status=1, **settings)
    assert list_faults(summary) == [("setup", "set-up", "failed")]
    assert list(get_non_passing_verdicts(summary).values()) == ["undecided"] * nodes


def test_setup_error_on_one_node_leaves_it_undecided(fleet):
    missing = "echo 'bench: error while loading shared libraries: libx.so'; exit 127"
    summary = fleet.validate(6, faults=f"if on n3; then {missing}; fi", status=1)
    assert get_non_passing_verdicts(summary) == {"n3": "undecided"}
    assert "libx.so" in get_reasons(summary, "n3")


def test_chance_failure_is_listed_in_node_reasons(fleet):
    summary = fleet.validate(6, faults="on n3 && (($(nth n3) == 1)) && exit 1", status=0)
    assert get_non_passing_verdicts(summary) == {}
    assert "All 6 nodes passed. 2 passed only when a test was repeated." in fleet.done.stdout
    finding = get_finding(summary, "link_fault")
    assert (finding["severity"], finding["explanation_code"]) == ("warning", "passed_on_retry")
    assert get_reasons(summary, "n3") == finding["text"]
    assert get_reasons(summary, "n1") == ""
    assert fleet.launches("pairs").count(["n3", "n4"]) == 4


@pytest.mark.parametrize("stage", [HEALTH, PAIRS, RAILS, {**GROUP, "group_size": 2}])
def test_setup_failure_during_stage_fails_no_node(fleet, stage):
    breaks = "(($(nth all) > 2)) && exit 1"
    summary = fleet.validate(8, "--jobs", 1, faults=breaks, stages=[stage], status=1)
    assert set(get_non_passing_verdicts(summary).values()) == {"undecided"}
    assert {fault[0] for fault in list_faults(summary)} <= {"setup", "switch"}
    assert get_finding(summary, "setup_degraded")["text"] in get_reasons(summary, "n8")


@pytest.mark.parametrize("node", ["n1", "n2", "n3"])
def test_validate_finds_slow_node_among_three_without_target(fleet, node):
    summary = fleet.validate(3, faults=f"on {node} && speed=12", status=1)
    assert get_non_passing_verdicts(summary) == {node: "failed"}


@pytest.mark.parametrize(
    ("slow", "verdict"), [((1, 3, 5, 7), "failed"), (range(1, 9), "undecided")]
)
def test_validate_does_not_pass_slower_of_two_node_sets(fleet, slow, verdict):
    some = "; ".join(f"on n{number} && speed=34" for number in slow)
    summary = fleet.validate(12, faults=some, status=1)
    assert get_non_passing_verdicts(summary) == {f"n{number}": verdict for number in slow}
    expected = "reference_disputed" if verdict == "undecided" else "partners_pass"
    assert get_finding(summary, "node_fault")["explanation_code"] == expected


def test_slow_node_alone_on_switch_is_undecided(fleet):
    (fleet.directory / "switches").write_text("".join(f"n{i} leaf{i}\n" for i in range(1, 6)))
    summary = fleet.validate(5, faults="on n2 && speed=12", topology="switches", status=1)
    assert get_non_passing_verdicts(summary) == {"n2": "undecided"}
    assert get_finding(summary, "node_fault")["explanation_code"] == "alone_on_switch"


def test_report_merges_validations_by_worst_verdict(fleet, linerate):
    fleet.validate(4, status=0)
    fleet.out.rename(fleet.directory / "first")
    fleet.validate(8, faults="on n2 && exit 1; on n7 && exit 1", status=1)
    for order in (["first", "out"], ["out", "first"]):
        linerate("report", *order, "-o", "both", status=1)
        summary = read_summary(fleet.directory / "both")
        assert (len(summary["nodes"]), get_non_passing_verdicts(summary)) == (
            8,
            {"n2": "failed", "n7": "failed"},
        )


def test_data_mismatch_is_never_attributed_to_chance(fleet):
    summary = fleet.validate(6, faults="on n3 && (($(nth n3) == 1)) && wrong=1", status=1)
    assert list_faults(summary) == [("link", "n3 - n4", "flaky")]


def test_node_failing_every_second_test_is_flaky(fleet):
    summary = fleet.validate(8, faults="on n3 && (($(nth n3) % 2)) && exit 1", status=1)
    assert get_non_passing_verdicts(summary) == {"n3": "flaky"}
    assert list_faults(summary) == [("node", "n3", "flaky")]


def test_repeat_runs_separate_search_that_finds_flaky_node(fleet, linerate):
    fleet.set_up(faults="on n3 && (($(nth n3) % 2 == 0)) && exit 1")
    config = json.loads((fleet.directory / "fleet.json").read_text())
    config["test_configurations"]["pairs"]["repeat"] = 2
    (fleet.directory / "fleet.json").write_text(json.dumps(config))
    linerate(*fleet.arguments(8, "--partners", "1"), env=fleet.env, status=1)
    assert get_non_passing_verdicts(read_summary(fleet.out)) == {"n3": "flaky"}


def test_known_good_node_that_starts_failing_does_not_pass(fleet):
    dies = "on n2 && exit 1; on n3 && (($(nth n3) > 1)) && exit 1"
    summary = fleet.validate(8, faults=dies, status=1)
    assert get_non_passing_verdicts(summary) == {"n2": "failed", "n3": "flaky"}


def test_all_pairs_finds_link_and_passes_both_ends(fleet):
    summary = fleet.validate(5, "--all-pairs", faults="on n1 && on n4 && speed=9", status=1)
    assert list_faults(summary) == [("link", "n1 - n4", "failed")]
    assert get_non_passing_verdicts(summary) == {}
    assert len({tuple(pair) for pair in fleet.launches("pairs")}) == 10


def test_failed_node_skips_later_stages(fleet):
    summary = fleet.validate(
        6,
        unreachable="on n1 && exit 255",
        faults="[[ $KIND == health ]] && on n2 && exit 1",
        stages=[HEALTH, {**RAILS, "enabled": False}, PAIRS, GROUP],
        status=1,
    )
    assert get_non_passing_verdicts(summary) == {"n1": "failed", "n2": "failed"}
    assert "reachability" in get_reasons(summary, "n1")
    assert ["n1"] not in fleet.launches("health")
    assert fleet.launches("rails") == []
    assert {host for pair in fleet.launches("pairs") for host in pair} == {"n3", "n4", "n5", "n6"}
    assert fleet.launches("together") == [["n3", "n4", "n5", "n6"]]


def test_health_check_failing_once_makes_node_flaky(fleet):
    once = "on n2 && (($(nth n2) == 1)) && exit 1"
    assert get_non_passing_verdicts(fleet.validate(3, faults=once, stages=[HEALTH], status=1)) == {
        "n2": "flaky"
    }


def test_node_without_partner_is_undecided(fleet):
    summary = fleet.validate(1, status=1)
    assert get_non_passing_verdicts(summary) == {"n1": "undecided"}
    assert get_finding(summary, "no_partner")["hosts"] == "n1"


@pytest.mark.parametrize(
    ("fault", "expected", "failed_nodes"),
    [
        ("on n3 && [[ $RAIL == nic1 ]]", ("nic", "n3 nic1", "failed"), ["n3"]),
        ("on n3", ("node", "n3", "failed"), ["n3"]),
        ("[[ $RAIL == nic1 ]]", ("switch", "rail nic1", "failed"), []),
    ],
)
def test_rail_stage_distinguishes_nic_node_and_rail(fleet, fault, expected, failed_nodes):
    summary = fleet.validate(4, faults=f"{fault} && speed=12", stages=[RAILS], status=1)
    assert list_faults(summary) == [expected]
    assert [
        name for name, v in get_non_passing_verdicts(summary).items() if v == "failed"
    ] == failed_nodes


def test_rail_slightly_slow_on_every_node_does_not_pass(fleet):
    summary = fleet.validate(8, faults="[[ $RAIL == nic1 ]] && speed=34", stages=[RAILS], status=1)
    assert list_faults(summary) == [("switch", "rail nic1", "undecided")]
    assert set(get_non_passing_verdicts(summary).values()) == {"undecided"}


def test_group_is_bisected_and_rerun_without_faulty_node(fleet):
    summary = fleet.validate(8, faults="on n7 && exit 1", stages=[GROUP], status=1)
    assert get_non_passing_verdicts(summary) == {"n7": "failed"}
    assert fleet.launches("together")[-1] == ["n1", "n2", "n3", "n4", "n5", "n6", "n8"]


def test_group_fault_names_its_switches(fleet):
    (fleet.directory / "switches").write_text(TWO_SWITCHES)
    settings = {"faults": ACROSS, "top": TARGET, "topology": "switches"}
    summary = fleet.validate(8, stages=[GROUP], status=1, **settings)
    assert list_faults(summary) == [("group", "n[1-8]", "failed")]
    assert get_finding(summary, "group_fault")["switches"] == "leaf1 and leaf2"


def test_group_with_passing_halves_is_one_fault(fleet):
    stages = [{**GROUP, "group_size": 4}]
    summary = fleet.validate(8, faults="on n5 && on n8 && exit 1", stages=stages, status=1)
    assert list_faults(summary) == [("group", "n[5-8]", "failed")]
    assert set(get_non_passing_verdicts(summary).values()) == {"undecided"}


@pytest.mark.parametrize(
    "text",
    [
        TWO_SWITCHES,
        '"n[1-4]","leaf1",\r,,\r n[5-8] ; leaf2 \r',
        "\ufeff# rack A\r\nn[1-3],n4\tleaf1 \r\n\r\nn[5,6],leaf2\r\nn7, leaf2\r\nn8 leaf2",
        "SwitchName=leaf1 Nodes=n[1-4]\nswitchname=leaf2 \\\n  nodes=n[5-8] LinkSpeed=1\n"
        "SwitchName=top Switches=leaf[1-2] Nodes=n[1-8]\n",
    ],
)
def test_slow_uplink_fails_no_node(fleet, text):
    (fleet.directory / "câblage 1.txt").write_text(text)
    summary = fleet.validate(8, "--topology", "câblage 1.txt", faults=ACROSS, status=1)
    assert list_faults(summary) == [("switch", "leaf1 - leaf2", "failed")]
    assert get_non_passing_verdicts(summary) == {}


def test_slow_uplink_is_named_among_three_switches(fleet):
    (fleet.directory / "switches").write_text(TWO_SWITCHES + "n9 leaf3\nn10 leaf3\n")
    behind = "{ on n9 && ! on n10 || { on n10 && ! on n9; }; } && speed=12"
    summary = fleet.validate(10, faults=behind, topology="switches", status=1)
    assert list_faults(summary) == [("switch", "leaf3", "failed")]


def test_slow_uplink_without_topology_fails_no_node(fleet):
    across = "[[ $hosts =~ n[1-3] && $hosts =~ n[4-8] ]] && speed=12"
    summary = fleet.validate(8, faults=across, status=1)
    assert get_non_passing_verdicts(summary) == {}
    assert list_faults(summary) == [("partition", "n[1-3] | n[4-8]", "failed")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"n[1-4] leaf1\nn5\n", "switches:2: expected nodes and their switch"),
        (b"n[1-4] leaf1\nn4 leaf2\n", "switches:2: n4 is already on switch leaf1"),
        (b"n[1- leaf1\n", "switches:1: "),
        (b"# nothing\n", "assigns no node to a switch"),
        (TWO_SWITCHES.encode("utf-16"), "UTF-8"),
        (b"n[1-200000] leaf1\n" * 9, "past the limit"),
    ],
    ids=range(6),
)
def test_invalid_topology_is_rejected_before_any_launch(fleet, content, message):
    (fleet.directory / "switches").write_bytes(content)
    assert fleet.validate(8, "--topology", "switches", status=2) is None
    assert message in fleet.done.stderr


def test_baseline_regression_is_attributed_to_its_node(fleet, linerate):
    stages = [PAIRS, {**GROUP, "group_size": 4}]
    fleet.validate(4, stages=stages, status=0)
    fleet.out.rename(fleet.directory / "before")
    flags = ["--baseline", "before"]
    summary = fleet.validate(8, *flags, faults="on n7 && speed=42", stages=stages, status=1)
    assert list_faults(summary) == [("node", "n7", "failed")]
    assert get_non_passing_verdicts(summary) == {"n7": "failed"}
    assert "worse than the baseline's 48 GB/s" in get_reasons(summary, "n7")
    linerate("report", "out/bundle.zip", "-o", "again", status=1)
    assert read_summary(fleet.directory / "again")["nodes"] == summary["nodes"]


def test_baseline_regression_of_all_nodes_fails_no_node(fleet):
    fleet.validate(4, status=0)
    fleet.out.rename(fleet.directory / "before")
    summary = fleet.validate(4, "--baseline", "before", faults="speed=30", status=1)
    assert list_faults(summary) == [("setup", "set-up", "failed")]


def test_matrix_points_are_searched_separately_with_secrets_masked(fleet, linerate):
    fleet.set_up(faults="[[ $ALGO == tree ]] && speed=20; [[ $ALGO == ring ]] && on n2 && speed=20")
    config = json.loads((fleet.directory / "fleet.json").read_text())
    matrix = {"env_variables": {"ALGO": ["tree", "ring"], "API_TOKEN": ["hunter2hunter2"]}}
    config["test_configurations"]["pairs"]["matrix"] = matrix
    (fleet.directory / "fleet.json").write_text(json.dumps(config))
    linerate(*fleet.arguments(6), env=fleet.env, status=1)
    summary = read_summary(fleet.out)
    assert get_non_passing_verdicts(summary) == {"n2": "failed"}
    assert "ALGO=ring" in get_reasons(summary, "n2")
    for name in ("run.json", "summary.json", "report.html"):
        assert "hunter2" not in (fleet.out / name).read_text()


def test_pair_with_all_ranks_on_one_host_does_not_pass(fleet):
    summary = fleet.validate(4, faults="names[1]=${names[0]}", status=1)
    assert list_faults(summary) == [("setup", "set-up", "failed")]


def test_jobs_flag_limits_concurrent_launches(fleet):
    count = 'mkdir "$here/in-$$"; ls -d "$here"/in-* | wc -l >>"$here/seen"; sleep 0.1'
    fleet.validate(16, "--jobs", 3, faults=count + '; rmdir "$here/in-$$"', status=0)
    assert max(map(int, (fleet.directory / "bin/seen").read_text().split())) <= 3


def test_pairs_of_one_round_run_concurrently(fleet):
    barrier = 'touch "$here/in-$$"; until (($(ls "$here"/in-* | wc -l) == 4)); do sleep 0.02; done'
    fleet.validate(8, "--partners", 1, faults=barrier, stages=[{**PAIRS, "timeout": 20}], status=0)
    assert len(fleet.launches("pairs")) == 4


def test_dry_run_lists_nodes_and_plan_without_launching(fleet):
    (fleet.directory / "switches").write_text(TWO_SWITCHES)
    flags = ["--dry-run", "--topology", "switches"]
    assert fleet.validate(8, *flags, stages=[RAILS, GROUP], status=0) is None
    assert fleet.launches() == []
    for text in ("n[5-8] on switch leaf2", "rail nic1: 4 pairs", "RAIL=nic1", "1 group", "mpirun"):
        assert text in fleet.done.stdout


@pytest.mark.parametrize("name", ["validate-nccl.yaml", "validate-rccl.yaml"])
def test_examples_select_ring_algorithm_for_pairs(fleet, linerate, name):
    arguments = ["validate", "-c", ROOT / "examples" / name, "--hosts", "n[1-8]", "--dry-run"]
    plan = linerate(*arguments, env=fleet.env).stdout
    pairs = re.search(r"of stage pairs: 4 pairs\n(.+?)\n\n", plan, re.S)[1]
    assert "NCCL_ALGO=Ring" in pairs
    assert "n1:8,n2:8" in pairs


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([{**PAIRS, "enabled": False}], "no enabled stage"),
        ([PAIRS, PAIRS], "used by an earlier stage"),
        ([{**PAIRS, "name": "reach"}], "used by the reachability check"),
        ([{**PAIRS, "group_size": 4}], "only for a stage of scope group"),
        ([{**RAILS, "rail_env_variables": {"RAIL": "nic0"}}], "with {rail} in a value"),
    ],
)
def test_invalid_stages_are_rejected(fleet, stages, message):
    assert fleet.validate(4, stages=stages, status=2) is None
    assert message in fleet.done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--hosts LIST, --slurm or --kubernetes"),
        (["--hosts", "n[1-2]", "--drain"], "--drain requires --slurm"),
        (["--hosts", "n[1-2]", "--jobs", "0"], "--jobs is '0'"),
        (["--hosts", "n[1-2]", "--partners", "0"], "--partners is '0'"),
        (["--hosts", "n[1-2]", "--max-drain", "-1"], "--max-drain is '-1'"),
        (["--hosts", "n[1-2]", "--launcher", "local"], "instead of each node"),
        (["--slurm", "--kubernetes"], "cannot be combined with"),
    ],
)
def test_invalid_flags_are_rejected(fleet, linerate, flags, message):
    fleet.set_up()
    assert message in linerate("validate", *flags, env=fleet.env, status=2).stderr


@pytest.mark.slow
def test_validate_handles_1024_nodes_within_default_open_file_limit(fleet, linerate):
    fleet.set_up(faults="on n700 && speed=12", reach_timeout=0, partners=1)
    command = ["-c", 'ulimit -n 1024; exec "$@"', "-", LINERATE, *fleet.arguments(1024)]
    linerate(*command, executable="bash", env=fleet.env, status=1)
    summary = read_summary(fleet.out)
    assert (get_non_passing_verdicts(summary), summary["rounds"]) == ({"n700": "failed"}, 3)
    assert len(fleet.launches("pairs")) == 516
