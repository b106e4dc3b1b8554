"""`validate` with external benchmarks: partners, contention, degraded nodes and named errors."""

import pytest
from fake_fleet import PAIRS, RAILS, Fleet, get_non_passing_verdicts, list_faults
from harness import get_finding, get_finding_codes

ACROSS = "[[ $hosts =~ n[1-4] && $hosts =~ n[5-8] ]] && speed=24"
# The three load rounds of eight nodes are the first 12 launches.
CONTENDED = f"(($(nth all) <= 12)) && {ACROSS}"


@pytest.fixture
def fleet(linerate):
    return Fleet(linerate)


@pytest.mark.parametrize(("node_count", "flags"), [(8, []), (7, []), (8, ["--partners", 5])])
def test_each_node_is_tested_with_distinct_near_and_far_partners(fleet, node_count, flags):
    fleet.validate(node_count, *flags, status=0)
    pairs = [[int(host[1:]) for host in pair] for pair in fleet.launches("pairs")]
    for node in range(1, node_count + 1):
        partners = {sum(pair) - node for pair in pairs if node in pair}
        assert len(partners) >= (flags[1] if flags else 3)
    assert len({tuple(pair) for pair in pairs}) == len(pairs)
    assert sum(a <= node_count // 2 < b for a, b in pairs) >= node_count // 2


def test_split_on_every_rail_is_one_fault(fleet):
    summary = fleet.validate(8, faults=ACROSS, stages=[RAILS], status=1)
    assert list_faults(summary) == [("partition", "n[1-4] | n[5-8]", "failed")]
    assert get_non_passing_verdicts(summary) == {}
    finding = get_finding(summary, "fabric_split")
    assert (finding["measured"], finding["expected"]) == pytest.approx((24, 48))
    assert summary["faults"][0]["action"] == finding["action"]
    assert [node["switch"] for node in summary["nodes"]] == ["partition1"] * 4 + ["partition2"] * 4


@pytest.mark.parametrize(
    ("settings", "code", "status"),
    [
        ({}, "oversubscription_measured", 0),
        ({"topology": "switches"}, "oversubscription_measured", 0),
        ({"oversubscription": 2}, "oversubscription_within_limit", 0),
        ({"oversubscription": 1, "topology": "switches"}, "oversubscription_exceeded", 1),
    ],
)
def test_contention_fails_only_against_configured_ratio(fleet, settings, code, status):
    (fleet.directory / "switches").write_text("n[1-4] leaf1\nn[5-8] leaf2\n")
    summary = fleet.validate(8, faults=CONTENDED, status=status, **settings)
    assert get_non_passing_verdicts(summary) == {}
    assert get_finding(summary, code)["ratio"] == pytest.approx(2)
    assert list_faults(summary) == [("switch", "leaf1 - leaf2", "failed")] * status
    assert len(fleet.launches("pairs")) == 13


def test_degraded_node_is_undecided(fleet):
    summary = fleet.validate(8, faults="on n3 && speed=43", status=1)
    assert (summary["verdict"], get_non_passing_verdicts(summary)) == (
        "inconclusive",
        {"n3": "undecided"},
    )
    finding = get_finding(summary, "node_degraded")
    assert (finding["host"], finding["test_count"]) == ("n3", 3)
    assert (finding["measured"], finding["expected"]) == pytest.approx((43, 48))


@pytest.mark.parametrize(
    ("error", "error_count", "explanation"),
    [
        ("uncorrectable ECC error encountered", 1, "hardware_error"),
        ("CUDA-capable device(s) is/are busy or unavailable", 2, "error_names_host"),
    ],
)
def test_error_that_names_its_host_counts_against_that_host(fleet, error, error_count, explanation):
    line = f"n3: Test CUDA failure common.cu:891 '{error}'"
    fault = f'on n3 && (($(nth n3) <= {error_count})) && echo "{line}" && exit 1'
    summary = fleet.validate(8, faults=fault, status=1)
    assert list_faults(summary) == [("node", "n3", "flaky")]
    assert get_non_passing_verdicts(summary) == {"n3": "flaky"}
    assert get_finding(summary, "node_fault")["explanation_code"] == explanation
    assert "n3" in summary["faults"][0]["cause"]
    assert "nvidia-smi" in summary["faults"][0]["action"]


@pytest.mark.parametrize(
    "error",
    [
        "bash: /shared/bench: Stale file handle",
        "kex_exchange_identification: Connection closed by remote host",
    ],
)
def test_setup_error_is_retried_after_delay_and_counts_against_no_node(fleet, error):
    fault = f'on n3 && (($(nth n3) == 1)) && echo "{error}" && exit 1'
    summary = fleet.validate(6, faults=fault, stages=[PAIRS], retry_delay=1, status=0)
    assert fleet.done.stderr.count("Retrying after a setup error in 1 s") == 1
    assert get_finding_codes(summary, "warning") == []


@pytest.mark.parametrize(("error_count", "expected"), [(1, {}), (99, {"n3": "failed"})])
def test_ssh_connection_error_is_retried_after_delay(fleet, error_count, expected):
    error = "ssh: connect to host n3 port 22: Connection refused"
    fault = f'on n3 && (($(nth n3) <= {error_count})) && echo "{error}" && exit 255'
    summary = fleet.validate(8, faults=fault, retry_delay=1, status=len(expected))
    assert get_non_passing_verdicts(summary) == expected
    assert "Retrying after a setup error in 1 s" in fleet.done.stderr
