"""`report` on two-node logs that `validate` did not produce."""

from itertools import combinations

import pytest
from fake_fleet import get_non_passing_verdicts, list_faults
from harness import get_finding, read_summary
from nccl_log import nccl_log

HOSTS = [f"gpu{number}" for number in range(8, 14)]
PAIRS = list(combinations(HOSTS, 2))
NEIGHBORS = [(f"gpu{number}", f"gpu{number + 1}") for number in range(1, 12, 2)]


def build_logs(pairs, slow=lambda pair: False, **settings):
    return [
        nccl_log(**{"peak": 90 if slow(pair) else 360, **settings}, hosts=pair, noise=0.01, seed=i)
        for i, pair in enumerate(pairs)
    ]


@pytest.fixture
def report(linerate, tmp_path):
    def run(texts, *flags, status):
        (tmp_path / "logs").mkdir()
        for number, text in enumerate(texts):
            (tmp_path / f"logs/{number}.log").write_text(text)
        run.done = linerate("report", "logs", "-o", "out", *flags, status=status)
        return read_summary(tmp_path / "out")

    return run


def test_pair_logs_of_healthy_round_robin_pass_every_host(report):
    summary = report(build_logs(PAIRS), status=0)
    assert [node["name"] for node in summary["nodes"]] == HOSTS
    assert get_non_passing_verdicts(summary) == {}


@pytest.mark.parametrize("flags", [[], ["--hardware", "gpu=h100,nics=8,nic_gbps=400"]])
@pytest.mark.parametrize("one_file", [False, True])
def test_pair_logs_identify_slow_host_from_rank_lines(report, one_file, flags):
    texts = build_logs(PAIRS, lambda pair: "gpu10" in pair)
    summary = report(["".join(texts)] if one_file else texts, *flags, status=1)
    assert get_non_passing_verdicts(summary) == {"gpu10": "failed"}


@pytest.mark.parametrize("one_file", [False, True])
def test_truncated_pair_logs_count_against_their_hosts(report, one_file):
    texts = [
        "".join(text.splitlines(True)[:30]) if "gpu9" in pair else text
        for pair, text in zip(PAIRS, build_logs(PAIRS), strict=True)
    ]
    summary = report(["".join(texts)] if one_file else texts, status=1)
    assert get_non_passing_verdicts(summary) == {"gpu9": "failed"}


def test_pair_logs_identify_slow_majority(report):
    hosts = [f"gpu{number}" for number in range(1, 9)]
    summary = report(build_logs(combinations(hosts, 2), lambda pair: pair[1] > "gpu3"), status=1)
    assert get_non_passing_verdicts(summary) == dict.fromkeys(hosts[3:], "failed")


def test_single_slow_pair_fails_as_outlier_and_leaves_hosts_undecided(report):
    summary = report(build_logs(NEIGHBORS, lambda pair: "gpu3" in pair), status=1)
    assert get_non_passing_verdicts(summary) == {"gpu3": "undecided", "gpu4": "undecided"}
    assert report.done.stdout.count("gpu3 and gpu4") == 1


def test_host_slow_with_both_ring_neighbors_fails_report(report):
    ring = list(zip(HOSTS, HOSTS[1:] + HOSTS[:1], strict=True))
    summary = report(build_logs(ring, lambda pair: "gpu10" in pair), status=1)
    assert get_non_passing_verdicts(summary) == {"gpu10": "undecided"}


def test_pair_logs_are_compared_only_with_equal_dimensions(report):
    others = [
        *build_logs(PAIRS[:5], operation="alltoall", peak=80),
        *build_logs(PAIRS[:5], sizes=[1024, 2048]),
        *build_logs(PAIRS[:5], gpus=1, peak=45),
        *build_logs(PAIRS[:5], gpu="NVIDIA A100-SXM4-80GB", peak=180),
    ]
    assert list_faults(report(build_logs(PAIRS) + others, status=0)) == []


def test_pair_logs_with_mixed_hidden_settings_fail_no_host(report):
    assert list_faults(report(build_logs(PAIRS) + build_logs(PAIRS, peak=200), status=1)) == []


@pytest.mark.parametrize("pairs", [NEIGHBORS[:3], NEIGHBORS[:1] * 6])
def test_fewer_than_four_pairs_give_no_fleet(report, pairs):
    texts = [nccl_log(peak=360 / (i + 1), hosts=pair) for i, pair in enumerate(pairs)]
    assert "nodes" not in report(texts, status=1 if len(pairs) >= 5 else 0)


def is_across(pair):
    return (pair[0] in HOSTS[:3]) != (pair[1] in HOSTS[:3])


def test_pair_logs_of_split_fabric_give_one_partition_fault(report):
    summary = report(build_logs(PAIRS, is_across), status=1)
    assert list_faults(summary) == [("partition", "gpu[8-10] | gpu[11-13]", "failed")]
    assert get_non_passing_verdicts(summary) == {}


def test_topology_flag_attributes_pair_logs_to_uplinks(report, tmp_path):
    (tmp_path / "switches").write_text("gpu[8-10] leaf1\ngpu[11-13] leaf2\n")
    summary = report(build_logs(PAIRS, is_across), "--topology", "switches", status=1)
    assert list_faults(summary) == [("switch", "leaf1 - leaf2", "failed")]
    assert [node["switch"] for node in summary["nodes"]] == ["leaf1"] * 3 + ["leaf2"] * 3


def test_pair_logs_identify_degraded_host(report):
    pairs = combinations([f"gpu{number}" for number in range(1, 9)], 2)
    texts = [nccl_log(peak=320 if "gpu5" in pair else 360, hosts=pair) for pair in pairs]
    summary = report(texts, status=1)
    assert get_non_passing_verdicts(summary) == {"gpu5": "undecided"}
    assert get_finding(summary, "node_degraded")["loss"] == pytest.approx(1 / 9, abs=0.01)


def write_directories(parent, logs_by_directory):
    for name, texts in logs_by_directory.items():
        (parent / name).mkdir(parents=True)
        for number, text in enumerate(texts):
            (parent / name / f"{number}.log").write_text(text)
    return [parent / name for name in logs_by_directory]


def test_directories_without_a_common_host_are_separate_fleets(linerate, tmp_path):
    other_pairs = list(combinations([f"vm{number}" for number in range(5)], 2))
    slow_site = build_logs(other_pairs, peak=180)
    fast_site = build_logs(PAIRS, lambda pair: "gpu10" in pair)
    paths = write_directories(tmp_path / "sites", {"aws": fast_site, "gcp": slow_site})
    linerate("report", *paths, "-o", "out", status=1)
    assert get_non_passing_verdicts(read_summary(tmp_path / "out")) == {"gpu10": "failed"}

    linerate("report", "sites", "-o", "joined", status=1)
    assert "vm0" in get_non_passing_verdicts(read_summary(tmp_path / "joined"))


def test_directories_with_common_hosts_are_one_fleet(linerate, tmp_path):
    texts = build_logs(PAIRS, lambda pair: "gpu10" in pair)
    paths = write_directories(tmp_path, {f"round{i}": texts[i::3] for i in range(3)})
    linerate("report", *paths, "-o", "out", status=1)
    assert get_non_passing_verdicts(read_summary(tmp_path / "out")) == {"gpu10": "failed"}


def test_directories_of_one_pair_each_are_one_fleet(linerate, tmp_path):
    texts = build_logs(NEIGHBORS)
    paths = write_directories(tmp_path, {f"pair{i}": [text] for i, text in enumerate(texts)})
    linerate("report", *paths, "-o", "out", status=0)
    assert len(read_summary(tmp_path / "out")["nodes"]) == 12
