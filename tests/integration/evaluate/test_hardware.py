"""Ceilings from the hardware."""

import re

import pytest
from nccl_log import SIZES, nccl_log
from report_command import H100, ReportRun

ONE = ("n1",)
FOUR = ("n1", "n2", "n3", "n4")
MI300X = "AMD Instinct MI300X"
MI300X_400G = "gpu=mi300x,nics=8,nic_gbps=400"


def split_communicators(log, get_group):
    return re.sub(
        r"Rank +(\d+) Group  0", lambda m: f"Rank {m[1]} Group {get_group(int(m[1]))}", log
    )


def remove_rank_lines(log):
    return re.sub(r"#  Rank.*\n", "", log)


def add_debug_lines(log, *messages):
    lines = "".join(f"node1:1:1 [0] NCCL INFO {message}\n" for message in messages)
    return log.replace("# Using devices", lines + "#\n# Using devices")


def build_osu_log(title, megabytes):
    rows = "".join(f"{1 << step:<10}{megabytes:18.2f}\n" for step in range(23))
    return f"# OSU MPI {title} Test v7.4\n# Size      Bandwidth (MB/s)\n{rows}"


def convert_to_probe(log):
    return log.replace("nccl-tests version 2.17.6", "linerate-probe version 0.1.0")


@pytest.mark.parametrize(
    ("hardware", "layout", "ceiling"),
    [
        (H100, {"hosts": ONE}, 370),
        (H100 + ",algorithm=nvls", {"hosts": ONE}, 480),
        (H100 + ",algorithm=nvls", {"hosts": ONE, "gpus": 4}, 370),
        (H100 + ",algorithm=nvls", {"hosts": ONE, "operation": "all_gather"}, 370),
        ("mi300x", {"hosts": ONE, "gpu": MI300X}, 336),
        ("mi300x", {"hosts": ONE, "gpu": MI300X, "gpus": 2}, 48),
        ("mi300x", {"hosts": ONE, "gpu": MI300X, "operation": "sendrecv"}, 48),
        ("gpu=l40s,gpu_gbs=22", {"hosts": ONE, "gpu": "NVIDIA L40S"}, 22),
        (H100, {}, 400),
        (H100, {"hosts": FOUR, "operation": "broadcast"}, 400),
        ("gpu=h100,nics=32,nic_gbps=100", {}, 400),
        ("gpu=h100,nics=8,nic_gbps=800", {}, 370 * 8 / 7),
        (H100, {"gpus": 1}, 50),
        ("gpu=h100,nics=4,nic_gbps=200", {"gpus": 4}, 100),
        ("gpu=h100,nics=4,nic_gbps=200,gpus_per_node=8", {"gpus": 4}, 50),
        ("gpu=h100,nics=8,nic_gbps=100,algorithm=tree", {}, 187.5),
        ("gpu=h100,nics=8,nic_gbps=100,algorithm=tree", {"hosts": FOUR}, 100),
        ("gpu=h100,nics=8,nic_gbps=100,algorithm=sharp", {"hosts": FOUR}, 193.75),
        (H100 + ",algorithm=tree", {}, 370),
        (H100 + ",algorithm=nvls", {}, 480),
        (H100, {"operation": "alltoall"}, 93.75),
        (H100, {"operation": "alltoall", "hosts": [f"n{i}" for i in range(16)]}, 50 * 127 / 120),
        (H100, {"operation": "sendrecv"}, 50),
        (H100, {"operation": "gather"}, 93.75),
        (H100, {"operation": "scatter", "hosts": ONE}, 370),
        ("gpu=h100,nics=1,nic_gbps=200", {"operation": "scatter"}, 25 * 15 / 8),
        ("gpu=h100,nics=1,nic_gbps=200", {"operation": "alltoall"}, 25 / 8 * 15 / 8),
        (H100, {"operation": "bisection"}, 50),
        ("gpu=h100,nics=4,nic_gbps=400", {"operation": "bisection"}, 25),
        (H100, {"operation": "hypercube"}, 15 / (8 / 50 + 7 / 370)),
        (MI300X_400G, {"operation": "hypercube", "gpu": MI300X}, 15 / (8 / 50 + 7 / 48)),
        ("gpu=gb200,domain_gpus=72", {"hosts": FOUR, "gpus": 4, "gpu": "NVIDIA GB200"}, 722),
    ],
)
def test_ceiling_follows_collective_and_layout(linerate, hardware, layout, ceiling):
    report = ReportRun(linerate, nccl_log(peak=0.9 * ceiling, **layout), "--hardware", hardware)
    assert report.get_at_largest_size() == pytest.approx(ceiling, rel=1e-5)
    ReportRun(
        linerate, nccl_log(peak=0.7 * ceiling, **layout), "--hardware", hardware, verdict="fail"
    )


def test_split_communicators_get_one_nic_or_nvlink(linerate):
    rails = split_communicators(nccl_log(peak=48), lambda rank: rank % 8)
    assert ReportRun(linerate, rails, "--hardware", H100).get_at_largest_size() == 50
    nodes = split_communicators(nccl_log(), lambda rank: rank // 8)
    assert ReportRun(linerate, nodes, "--hardware", H100).get_at_largest_size() == 370


def test_ceiling_shows_its_arithmetic(linerate):
    report = ReportRun(linerate, nccl_log(peak=90, operation="alltoall"), "--hardware", H100)
    assert report.tests[0]["targets"] == [
        "16 ranks on 2 nodes: 8 NICs x 400 Gb/s = 400 GB/s a node; only bytes that cross the "
        "network count: 50 GB/s a rank x 15/8 = 93.75 GB/s."
    ]


def test_result_above_ceiling_is_explained_or_warns(linerate):
    ReportRun(linerate, nccl_log(peak=480), "--hardware", H100).assert_finding(
        "above_target", expected=400, limit=480
    )
    ReportRun(linerate, nccl_log(peak=900), "--hardware", H100).assert_finding(
        "above_hardware_limit", expected=480
    )
    assert not ReportRun(linerate, nccl_log(peak=360), "--hardware", H100).codes


def test_explicit_target_overrides_ceiling(linerate):
    sol = {"bandwidth": [{"value": 380, "match": {"placement": "in_place"}}]}
    report = ReportRun(linerate, nccl_log(), "--hardware", H100, sol=sol)
    assert (
        report.get_at_largest_size(placement="in_place"),
        report.get_at_largest_size(placement="out_of_place"),
    ) == (380, 400)


def test_base_latency_makes_target_a_curve(linerate):
    report = ReportRun(
        linerate, nccl_log(peak=400, latency=25), "--hardware", H100 + ",latency_us=25"
    )
    for metric in ("bandwidth", "latency"):
        for row in report.select_rows(metric, size_bytes=1 << 22):
            assert float(row["attainment"]) == pytest.approx(1, abs=0.002)
    ReportRun(linerate, nccl_log(latency=60), "--hardware", H100 + ",latency_us=25", status=1)


@pytest.mark.parametrize(
    ("layout", "ceiling"),
    [
        ({}, 370),
        ({"gpus": 2}, 370 / 3),
        ({"gpus": 4, "operation": "sendrecv"}, 370 / 3),
        ({"gpu": "NVIDIA H100 PCIe"}, 16),
        ({"gpu": "NVIDIA H20-3e"}, 370),
        ({"gpu": "NVIDIA A800-SXM4-80GB"}, 160),
        ({"gpu": "AMD Instinct MI355X", "gpus": 4}, 144),
    ],
)
def test_recognized_gpu_gates_one_node_run(linerate, layout, ceiling):
    report = ReportRun(linerate, nccl_log(peak=0.9 * ceiling, hosts=ONE, **layout))
    assert report.get_at_largest_size() == pytest.approx(ceiling, rel=1e-4)
    assert report.summary["speed_checked"]
    slow = nccl_log(peak=0.7 * ceiling, hosts=ONE, **layout)
    ReportRun(linerate, slow, verdict="fail").assert_finding("below_target", expected=ceiling)


def test_host_memory_uses_only_configured_rates(linerate):
    local = convert_to_probe(nccl_log(peak=5, hosts=ONE, gpus=2, gpu="host memory"))
    report = ReportRun(linerate, local, "--hardware", H100, verdict="inconclusive")
    report.assert_finding("ceiling_unavailable", missing="host_gbs")
    ReportRun(linerate, [local, nccl_log()], "--hardware", H100, verdict="pass")
    assert ReportRun(linerate, local, "--hardware", "host_gbs=6").get_at_largest_size() == 6
    pair = convert_to_probe(nccl_log(peak=1.2, gpus=1, gpu="host memory"))
    assert ReportRun(linerate, pair, "--hardware", "nic_gbps=10").get_at_largest_size() == 1.25
    ReportRun(linerate, pair, "--hardware", "nic_gbps=100", status=1)


@pytest.mark.parametrize(
    ("operation", "hosts", "healthy", "slow"),
    [("sendrecv", 2, 0.97, 0.7), ("reduce_scatter", 2, 0.34, 0.2), ("all_reduce", 4, 0.25, 0.1)],
)
def test_mpi_collectives_require_lower_attainment(linerate, operation, hosts, healthy, slow):
    for fraction, status in ((healthy, 0), (slow, 1)):
        log = nccl_log(fraction, operation, FOUR[:hosts], gpus=1, gpu="host memory")
        ReportRun(linerate, convert_to_probe(log), "--hardware", "nic_gbps=8", status=status)


@pytest.mark.parametrize(
    ("title", "ceiling"), [("Bandwidth", 50), ("Bi-Directional Bandwidth", 100)]
)
def test_point_to_point_has_one_nic_in_each_direction(linerate, title, ceiling):
    assert (
        ReportRun(
            linerate, build_osu_log(title, ceiling * 900), "--hardware", H100
        ).get_at_largest_size()
        == ceiling
    )
    ReportRun(linerate, build_osu_log(title, ceiling * 90), "--hardware", H100, status=1)


@pytest.mark.parametrize(
    ("hardware", "layout", "ceiling"),
    [
        (H100, {}, 400),
        (H100, {"hosts": ONE}, 370),
        (H100, {"hosts": FOUR, "operation": "alltoall"}, 50 * 31 / 24),
        ("gpu=h100,nics=4,nic_gbps=200", {"gpus": 4, "operation": "all_gather"}, 100),
        ("gpu=h100,nic_gbps=200", {"hosts": ONE}, 370),
        ("nics=2,nic_gbps=200,gpus_per_node=2", {"gpus": 2}, 50),
    ],
)
def test_unlisted_ranks_are_assumed_to_fill_nodes(linerate, hardware, layout, ceiling):
    log = remove_rank_lines(nccl_log(peak=0.9 * ceiling, **layout))
    report = ReportRun(linerate, log, "--hardware", hardware)
    assert report.get_at_largest_size() == pytest.approx(ceiling)
    assert "assumed to fill" in report.tests[0]["targets"][0]
    slow = remove_rank_lines(nccl_log(peak=0.09 * ceiling, **layout))
    ReportRun(linerate, slow, "--hardware", hardware, status=1)


@pytest.mark.parametrize(
    ("log", "hardware", "missing"),
    [
        (nccl_log(), "gpu=h100", "nics and nic_gbps"),
        (nccl_log(), "gpu=h100,nics=8", "nics and nic_gbps"),
        (nccl_log(hosts=ONE, gpu="Unknown GPU"), "nic_gbps=400", "gpu or gpu_gbs"),
        (remove_rank_lines(nccl_log()), "nics=8,nic_gbps=400", "gpu or gpus_per_node"),
        (remove_rank_lines(nccl_log(operation="broadcast")), H100, "sol"),
        (nccl_log(peak=45), "gpu=h100,nic_gbps=400", "nics"),
        (build_osu_log("Bandwidth", 4000), "gpu=h100", "nic_gbps"),
    ],
    ids=range(7),
)
def test_incomplete_hardware_is_inconclusive(linerate, log, hardware, missing):
    report = ReportRun(linerate, log, "--hardware", hardware, verdict="inconclusive")
    assert report.results == ["inconclusive"]
    assert (
        report.assert_finding("ceiling_unavailable", missing=missing)["text"]
        in report.process.stdout
    )


def test_log_without_target_names_the_hardware_keys_to_state(linerate):
    report = ReportRun(linerate, nccl_log())
    note = report.assert_finding("target_needs_hardware", missing="nics and nic_gbps")
    assert note["text"] in report.process.stdout
    assert "target_needs_hardware" not in ReportRun(linerate, nccl_log(hosts=ONE)).codes


def test_incomplete_hardware_is_inconclusive_only_for_its_tests(linerate):
    logs = [nccl_log(), nccl_log(hosts=ONE)]
    report = ReportRun(linerate, logs, "--hardware", "gpu=h100", verdict="inconclusive")
    assert report.results == ["inconclusive", "passed"]


def test_contradicted_gpu_model_is_named_and_not_failed(linerate):
    log = nccl_log(peak=20, hosts=ONE, gpu="NVIDIA H100 PCIe")
    report = ReportRun(linerate, log, "--hardware", "gpu=h100", verdict="inconclusive")
    report.assert_finding("gpu_model_mismatch", expected="h100", measured="NVIDIA H100 PCIe")
    ReportRun(linerate, nccl_log(peak=230, hosts=ONE), "--hardware", "gpu=a100", verdict="fail")
    report = ReportRun(linerate, nccl_log(hosts=ONE), "--hardware", "gpu=h200")
    report.assert_finding("gpu_model_mismatch", severity="warning")


def test_sockets_fail_where_rdma_nics_are_configured(linerate):
    log = add_debug_lines(nccl_log(), "Using network Socket")
    ReportRun(linerate, log, "--hardware", H100, verdict="fail").assert_finding(
        "socket_transport", node_count=2
    )
    ReportRun(linerate, log, "--hardware", H100 + ",rdma=false")
    ReportRun(
        linerate, add_debug_lines(nccl_log(hosts=ONE), "Using network Socket"), "--hardware", H100
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gpu=h1000", "unknown GPU"),
        ("nic_gpbs=400", "did you mean 'nic_gbps'"),
        ("nics=eight", "invalid value 'eight' for nics"),
        ("nic_gbps=-4", "invalid value '-4' for nic_gbps"),
        ("algorithm=fast", "ring"),
        ("nics=1,nics=2", "twice"),
        ("", "expected keys"),
    ],
)
def test_invalid_hardware_flag_is_one_error_line(linerate, spec, message):
    (errors,) = linerate("report", "a.log", "--hardware", spec, status=2).stderr.splitlines()
    assert "--hardware" in errors
    assert message in errors


@pytest.mark.parametrize(
    ("log", "hardware", "ceiling", "attainment"),
    [
        ("superbench-allreduce.log", "gpu=a100", 240, 0.98),
        ("superbench-alltoall.log", "gpu=a100", 240, 0.93),
        ("odissei-allgather.log", "gpu=h100,nics=4,nic_gbps=200", 100, 0.98),
        ("odissei-allreduce-spliced.log", "gpu=h100,nics=4,nic_gbps=200", 100, 1.56),
        ("alps-2nodes.out", "gpu=gh200,nics=4,nic_gbps=200", 100, 1.58),
        ("p5-h100-tag-output.log", "gpu=h100,nics=32,nic_gbps=100", 400, 1.22),
        ("rccl-mi355x-8gpu-allreduce.log", "gpu=mi355x", 403.2, 0.99),
    ],
)
def test_healthy_public_logs_pass(linerate, shared_data, log, hardware, ceiling, attainment):
    report = ReportRun(linerate, shared_data / "logs/nccl" / log, "--hardware", hardware)
    assert report.get_at_largest_size() == pytest.approx(ceiling)
    assert report.get_at_largest_size("attainment") == pytest.approx(attainment, abs=0.01)
    assert "above_hardware_limit" not in report.codes


@pytest.mark.parametrize(
    ("log", "hardware"),
    [
        ("superbench-allgather.log", "gpu=a100"),
        ("superbench-alltoall.log", "gpu=a100"),
        ("odissei-allreduce-spliced.log", "gpu=h100,nics=4,nic_gbps=200"),
        ("alps-2nodes.out", "gpu=gh200,nics=4,nic_gbps=200"),
        ("alps-8nodes-wrong.out", "gpu=gh200,nics=4,nic_gbps=200"),
        ("alps-256nodes-wrong.out", "gpu=gh200,nics=4,nic_gbps=200"),
        ("p5-h100-tag-output.log", "gpu=h100,nics=32,nic_gbps=100"),
        ("rccl-mi355x-2nodes-allreduce.log", "gpu=mi355x,nics=8,nic_gbps=400"),
    ],
)
def test_public_sweeps_do_not_fail_wherever_truncated(linerate, shared_data, log, hardware):
    # The trailer's average would show that rows were removed.
    text = re.sub(
        r"(Avg bus bandwidth *: )\S+", r"\1nan", (shared_data / "logs/nccl" / log).read_text()
    )
    lines = text.splitlines(keepends=True)
    rows = [re.search(r"(\d+) +\d+ +(float|double|half)", line) for line in lines]
    truncated_logs = [
        "".join(
            line
            for line, row in zip(lines, rows, strict=True)
            if not row or int(row[1]) <= 1 << step
        )
        for step in range(23, 32)
    ]
    report = ReportRun(linerate, truncated_logs, "--hardware", hardware, status=1)
    assert "sweep_too_short" in report.codes
    failures = {item["code"] for item in report.findings if item["severity"] == "failure"}
    assert failures <= {"data_mismatch", "data_check_failed"}


@pytest.mark.parametrize(
    "log",
    [
        nccl_log(),
        nccl_log(peak=37, hosts=ONE, gpu="Unknown GPU"),
        nccl_log(hosts=ONE, sizes=SIZES[:20]),
        add_debug_lines(nccl_log(peak=150, hosts=ONE), "NCCL_PROTO set by environment to LL"),
    ],
    ids=["no NIC rate", "unknown GPU", "short sweep", "tuning"],
)
def test_derived_check_that_cannot_apply_leaves_speed_unchecked(linerate, log):
    report = ReportRun(linerate, log, verdict="pass")
    assert not report.summary["speed_checked"]
    assert "NO ERRORS" in report.process.stdout


def test_nics_in_debug_output_give_ceiling_between_nodes(linerate):
    nics = [
        f"NET/IB: [{n}] mlx5_{n}:uverbs{n}:1/IB provider=Mlx5 speed={speed} context=0x1"
        for n, speed in enumerate([200000] * 8 + [100000] * 2)
    ]
    assert ReportRun(linerate, add_debug_lines(nccl_log(peak=190), *nics)).summary["speed_checked"]
    report = ReportRun(linerate, add_debug_lines(nccl_log(peak=140), *nics), verdict="fail")
    report.assert_finding("below_target", expected=200)


def test_algorithm_in_debug_output_selects_ceiling(linerate):
    log = add_debug_lines(nccl_log(hosts=ONE), "NCCL_ALGO set by environment to NVLS")
    ReportRun(linerate, log, "--hardware", "gpu=h100", verdict="fail").assert_finding(
        "below_target", expected=480
    )


@pytest.mark.parametrize(
    ("peak", "debug_line", "verdict", "ceiling"),
    [
        (700, "", "pass", 722),
        (190, "", "inconclusive", 722),
        (60, "", "fail", 722),
        (190, "NCCL_MNNVL_ENABLE set by environment to 0.", "pass", 200),
        (190, "comm 0x1 rank 0 nRanks 8 nNodes 2 localRanks 4 localRank 0 MNNVL 0", "pass", 200),
        (190, "comm 0x1 rank 0 nRanks 8 nNodes 1 localRanks 8 localRank 0 MNNVL 1", "fail", 722),
    ],
)
def test_nvlink_domain_is_not_assumed_against_evidence(
    linerate, peak, debug_line, verdict, ceiling
):
    log = add_debug_lines(nccl_log(peak=peak, gpus=4, gpu="NVIDIA GB200"), debug_line)
    hardware = "gpu=gb200,nics=4,nic_gbps=400,domain_gpus=72"
    assert (
        ReportRun(linerate, log, "--hardware", hardware, verdict=verdict).get_at_largest_size()
        == ceiling
    )


@pytest.mark.parametrize("hosts", [ONE, ("node1", "node2")])
def test_missing_gpu_never_passes(linerate, hosts):
    log = re.sub(
        rf"#  Rank +{len(hosts) * 8 - 1} .*\n", "", nccl_log(operation="broadcast", hosts=hosts)
    )
    report = ReportRun(linerate, log, "--hardware", H100 + ",gpus_per_node=8", verdict="fail")
    report.assert_finding(
        "gpu_count_below_configured", measured=len(hosts) * 8 - 1, expected=len(hosts) * 8
    )
    assert (
        "gpu_count_unusual"
        in ReportRun(linerate, log, "--hardware", H100, verdict="inconclusive").codes
    )
