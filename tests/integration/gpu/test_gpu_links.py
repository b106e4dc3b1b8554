"""nvbandwidth, TransferBench, RVS and DCGM: parsing, and the part that a slow matrix names."""

import json
import random
import re

import pytest
from gpu_logs import (
    H100,
    build_matrix,
    dcgm_log,
    format_testcase,
    nvbandwidth_json,
    nvbandwidth_log,
    rvs_log,
    scale_cells,
    transferbench_a2a,
    transferbench_p2p,
)
from harness import get_finding, get_finding_codes, read_measurements, read_summary

SWITCHED = build_matrix(lambda i, j: 396)
MESH = build_matrix(lambda i, j: 48.6, noise=0.012)
SOCKETS = build_matrix(lambda i, j: 26.3 if i // 4 == j // 4 else 22.2, noise=0.02)
BRIDGES = build_matrix(lambda i, j: 257 if i // 2 == j // 2 else 38, noise=0.01)
HOST = [55.4] * 8
MI300X = ("--hardware", "gpu=mi300x")
# name: (healthy matrix, its log, flags)
SYSTEMS = {
    "nvswitch": (SWITCHED, lambda peers: nvbandwidth_log(peers, HOST), ()),
    "nvswitch_json": (SWITCHED, lambda peers: nvbandwidth_json(peers, HOST), ()),
    "four_gpu_board": (build_matrix(lambda i, j: 132, 4), nvbandwidth_log, ()),
    "two_sockets": (SOCKETS, lambda peers: nvbandwidth_log(peers, gpu="NVIDIA RTX A6000"), ()),
    "bridges": (BRIDGES, lambda peers: nvbandwidth_log(peers, gpu="NVIDIA H100 PCIe"), ()),
    "p2p": (MESH, transferbench_p2p, MI300X),
    "p2p_csv": (MESH, lambda peers: transferbench_p2p(peers, separator=","), ()),
    "a2a": (MESH, transferbench_a2a, ()),
    "a2a_plain": (MESH, lambda peers: transferbench_a2a(peers, " "), ()),
    "rvs": (MESH, rvs_log, ()),
}


def report(linerate, *logs, flags=()):
    names = [f"node{index}.log" for index in range(1, len(logs) + 1)]
    for name, log in zip(names, logs, strict=True):
        (linerate.directory / name).write_text(log)
    linerate("report", *names, "-o", "out", *flags, status=None)
    return read_summary(linerate.directory / "out")


def list_faults(summary):
    return [(fault["part"], fault["name"]) for fault in summary.get("faults", [])]


def read_cells(linerate, operation=None):
    return {
        (row["source_device"], row["destination_device"]): float(row["value"])
        for row in read_measurements(linerate.directory / "out")
        if operation in (None, row["operation"])
    }


@pytest.mark.parametrize("system", SYSTEMS)
def test_healthy_matrix_is_read_exactly_and_passes(linerate, system):
    peers, write_log, flags = SYSTEMS[system]
    summary = report(linerate, write_log(peers), flags=flags)
    assert (summary["verdict"], summary["tests"][0]["warnings"]) == ("pass", [])
    expected = {
        (f"gpu{i}", f"gpu{j}"): rate
        for i, row in enumerate(peers)
        for j, rate in enumerate(row)
        if rate
    }
    assert expected.items() <= read_cells(linerate).items()


@pytest.mark.parametrize("system", SYSTEMS)
def test_lowered_gpu_or_link_is_the_only_part_named(linerate, system):
    peers, write_log, flags = SYSTEMS[system]
    generator = random.Random(system)
    for _ in range(4):
        pair = sorted(generator.sample(range(len(peers)), 2))
        gpu = pair[generator.randrange(2)]
        slow_gpu = scale_cells(peers, lambda i, j, gpu=gpu: gpu in (i, j))
        summary = report(linerate, write_log(slow_gpu), flags=flags)
        assert list_faults(summary) == [("gpu", f"node1 gpu{gpu}")]
        assert get_finding_codes(summary["tests"][0], "failure") == ["gpu_slow"]
        slow_link = scale_cells(peers, lambda i, j, pair=pair: sorted((i, j)) == pair)
        summary = report(linerate, write_log(slow_link), flags=flags)
        assert list_faults(summary) == [("gpu", f"node1 gpu{pair[0]} - gpu{pair[1]}")]


def test_slow_host_copy_names_the_slot_with_its_address(linerate):
    summary = report(linerate, nvbandwidth_log(SWITCHED, [*HOST[:5], 47.0, *HOST[:2]]))
    finding = get_finding(summary["tests"][0], "gpu_host_link_slow")
    assert (finding["gpu"], finding["measured"], finding["expected"]) == (5, 47.0, 55.4)
    assert get_finding(summary, "gpu_fault")["address"] == "0000:1d:00.0"
    assert "PCIe slot" in summary["faults"][0]["cause"]


def test_uniformly_slow_matrix_fails_against_the_link_rate(linerate):
    summary = report(linerate, nvbandwidth_log(build_matrix(lambda i, j: 200)))
    assert get_finding(summary["tests"][0], "all_gpus_slow")["expected"] == 370


def test_stated_pcie_rate_is_the_target_of_host_copies(linerate):
    log = nvbandwidth_log(to_device=[26.0] * 8)
    assert report(linerate, log)["verdict"] == "pass"
    summary = report(linerate, log, flags=("--hardware", "gpu=h100,gpu_pcie_gbs=50"))
    assert get_finding(summary["tests"][0], "all_gpus_slow")["expected"] == 50


def test_pair_that_lost_peer_access_is_a_faulty_link(linerate):
    peers = build_matrix(lambda i, j: None if {i, j} == {2, 6} else 396)
    assert list_faults(report(linerate, nvbandwidth_log(peers))) == [("gpu", "node1 gpu2 - gpu6")]


def test_node_slower_than_like_nodes_fails_alone(linerate):
    logs = [
        nvbandwidth_log(build_matrix(lambda i, j, rate=rate: rate, seed=index), host=f"n{index}")
        for index, rate in enumerate([396, 396, 336, 396])
    ]
    results = [test["result"] for test in report(linerate, *logs)["tests"]]
    assert results == ["passed", "passed", "failed", "passed"]


@pytest.mark.parametrize("first_socket_count", [2, 3])
def test_uneven_sockets_fail_no_gpu(linerate, first_socket_count):
    def get_rate(i, j):
        return 26.3 if (i < first_socket_count) == (j < first_socket_count) else 22.2

    summary = report(linerate, nvbandwidth_log(build_matrix(get_rate), gpu="NVIDIA L40S"))
    assert (summary["verdict"], list_faults(summary)) == ("pass", [])


def test_scattered_a2a_matrix_passes(linerate):
    peers = build_matrix(lambda i, j: 29 + (i * 5) % 8 * 1.9, noise=0.08)
    assert report(linerate, transferbench_a2a(peers))["verdict"] == "pass"


def test_matrix_without_a_link_rate_does_not_count_as_a_speed_check(linerate):
    assert report(linerate, transferbench_a2a(MESH))["speed_checked"] is False
    assert report(linerate, transferbench_a2a(MESH), flags=MI300X)["verdict"] == "inconclusive"


def test_receiver_rows_and_nanoseconds_are_converted(linerate):
    extra = format_testcase(
        "device_to_host_memcpy_ce", "memcpy CE CPU(row) <- GPU(column) bandwidth (GB/s)", [HOST]
    ) + format_testcase(
        "host_device_latency_sm", "memory latency SM CPU(row) <-> GPU(column) (ns)", [[750.0] * 8]
    )
    report(linerate, nvbandwidth_log(extra=extra))
    assert read_cells(linerate, "device_to_host_memcpy_ce")["gpu3", "cpu0"] == 55.4
    assert read_cells(linerate, "host_device_latency_sm")["cpu0", "gpu3"] == 0.75


@pytest.mark.parametrize(("version", "basis"), [("0.9", "payload"), ("0.11.0", "read_write")])
def test_local_copy_basis_follows_the_version(linerate, version, basis):
    description = "memcpy local GPU(column) bandwidth (GB/s)"
    extra = format_testcase("device_local_copy", description, [[2100.0] * 8])
    report(linerate, nvbandwidth_log(version=version, extra=extra))
    assert {row["bandwidth_basis"] for row in read_measurements(linerate.directory / "out")} == {
        basis
    }


def test_json_bidirectional_list_is_three_matrices(linerate):
    rows = [["N/A", "390"], ["391", "N/A"], ["N/A", "392"], ["393", "N/A"]]
    testcase = {
        "name": "device_to_device_bidirectional_memcpy_write_ce",
        "status": "Passed",
        "bandwidth_description": "memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)",
        "bandwidth_matrix": [*rows, ["N/A", "782"], ["784", "N/A"]],
        "sum": 1566,
    }
    assert report(linerate, nvbandwidth_json(extra=[testcase]))["verdict"] == "pass"
    assert read_cells(linerate, testcase["name"] + "_write2")["gpu1", "gpu0"] == 393


WAIVED = "Waived device_to_device_memcpy_read_ce: no peer access\n"
RVS_FAILURE = ["Action name :stress", "[stress] [GPU:: 35998] pass: FALSE"]
HEALTH = "TransferBench v1.70\nTesting unidirectional host to device copy ........{}\n"
HEALTH_END = "Testing all-to-all XGMI copies             ........PASS\n"
HEALTH_FAILURE = "FAIL (1 test(s))\n GPU 03: Measured:  41.00 GB/s      Criteria:  48.50 GB/s"
NO_RESULT = "Running device_to_host_memcpy_ce.\n"


def remove_cells(matrix, is_removed):
    return [
        [None if is_removed(i, j) else rate for j, rate in enumerate(row)]
        for i, row in enumerate(matrix)
    ]


RESULTS = {
    "zero_host_copy": (nvbandwidth_log(None, [55.4, 0, 55.4, 55.4]), "fail", "node1 gpu1"),
    "absent_last_host_copy": (nvbandwidth_json(None, [*HOST[:7], None]), "fail", "node1 gpu7"),
    "last_gpu_without_peers": (
        nvbandwidth_log(remove_cells(SWITCHED, lambda i, j: 7 in (i, j))),
        "fail",
        "node1 gpu7",
    ),
    "zero_in_one_direction": (
        nvbandwidth_log(scale_cells(SWITCHED, lambda i, j: (i, j) == (2, 5), 0)),
        "fail",
        "node1 gpu2 - gpu5",
    ),
    "empty_matrix": (
        nvbandwidth_log(remove_cells(SWITCHED, lambda i, j: True), HOST),
        "inconclusive",
        None,
    ),
    "testcase_without_result": (
        nvbandwidth_log(None, HOST, version="1.0", extra=NO_RESULT),
        "inconclusive",
        None,
    ),
    "a2a_zero_gpu": (
        transferbench_a2a(scale_cells(MESH, lambda i, j: 3 in (i, j), 0)),
        "fail",
        "node1 gpu3",
    ),
    "a2a_zero_in_one_direction": (
        transferbench_a2a(scale_cells(MESH, lambda i, j: (i, j) == (1, 2), 0)),
        "fail",
        "node1 gpu1 - gpu2",
    ),
    "a2a_two_hives": (
        transferbench_a2a(remove_cells(MESH, lambda i, j: i // 4 != j // 4)),
        "pass",
        None,
    ),
    "a2a_empty": (transferbench_a2a(remove_cells(MESH, lambda i, j: True)), "inconclusive", None),
    "rvs_infinite_rate": (rvs_log(to_device=[57.7, float("inf"), 57.7]), "fail", "node1 gpu1"),
    **{
        f"rvs_without_gpu{gpu}": (
            rvs_log(remove_cells(MESH, lambda i, j, gpu=gpu: gpu in (i, j))),
            "inconclusive",
            None,
        )
        for gpu in (3, 7)
    },
    "waived_on_nvlink": (nvbandwidth_log(None, HOST, extra=WAIVED), "inconclusive", None),
    "waived_on_pcie": (nvbandwidth_log(None, HOST, "NVIDIA RTX 4090", extra=WAIVED), "pass", None),
    "all_waived": (nvbandwidth_log(gpu="NVIDIA RTX 4090", extra=WAIVED), "inconclusive", None),
    "unknown_testcase": (nvbandwidth_log(None, HOST, extra="ERROR x: not found\n"), "fail", None),
    "caught_error": (nvbandwidth_log(None, HOST, extra="Running x.\nError: no\n"), "fail", None),
    "json_error": (nvbandwidth_json(None, HOST, extra=[{"status": "Error"}]), "fail", None),
    "altered_cell": (nvbandwidth_log(None, HOST).replace("55.40", "56.40", 1), "fail", None),
    "missing_row": (re.sub(r"\n 3 .*", "", nvbandwidth_log(SWITCHED)), "fail", None),
    "other_unit": (
        nvbandwidth_log(SWITCHED, HOST).replace("GB/s", "MB/s", 1),
        "inconclusive",
        None,
    ),
    "rvs_action_not_in_summary": (
        rvs_log(MESH, extra=["Action name :stress"]),
        "inconclusive",
        None,
    ),
    "health_pass": (HEALTH.format("PASS") + HEALTH_END, "pass", None),
    "health_truncated": (HEALTH.format("PASS"), "fail", None),
    "health_fail": (HEALTH.format(HEALTH_FAILURE) + HEALTH_END, "fail", "node1 gpu3"),
    "health_unsupported": (
        "TransferBench v1.70\n[WARN] healthcheck preset is currently not supported on this\n",
        "inconclusive",
        None,
    ),
    "rvs_slot": (rvs_log(to_device=[57.7, 57.7, 28.0, 57.7]), "fail", "node1 gpu2"),
    "rvs_gpu": (rvs_log(results={"stress": "FAIL"}, extra=RVS_FAILURE), "fail", "node1 gpu2"),
    "rvs_error": (rvs_log(MESH, results={"stress": "ERROR"}), "fail", None),
    "rvs_skipped": (rvs_log(MESH, results={"stress": "SKIPPED"}), "inconclusive", None),
    "rvs_no_summary": (rvs_log(MESH).split("+--")[0], "inconclusive", None),
    **{
        f"dcgm{version}_{name}": (dcgm_log(version, ["Pass", status], warning), verdict, fault)
        for version in (3, 4)
        for name, status, warning, verdict, fault in [
            ("pass", "Pass", None, "pass", None),
            ("warn", "Warn", "Persistence mode is off.", "pass", None),
            ("fail", "Fail", "A memory error.", "fail", "node1 gpu1"),
            ("skip", "Skip", None, "inconclusive", None),
            ("pass_with_error", "Pass", "Allocation failed.", "inconclusive", None),
        ]
    },
    "dcgm_runtime_error": (json.dumps({"DCGM Diagnostic": {"runtime_error": "x"}}), "fail", None),
}


@pytest.mark.parametrize("name", RESULTS)
def test_benchmark_result_decides_the_verdict(linerate, name):
    log, verdict, fault = RESULTS[name]
    summary = report(linerate, log)
    assert summary["verdict"] == verdict, summary["tests"][0]["findings"]
    assert list_faults(summary) == ([("gpu", fault)] if fault else [])


@pytest.mark.parametrize(("gpu_count", "verdict"), [(7, "inconclusive"), (8, "pass")])
def test_matrix_must_cover_the_stated_gpus(linerate, gpu_count, verdict):
    log = nvbandwidth_log(build_matrix(lambda i, j: 396, gpu_count))
    summary = report(linerate, log, flags=("--hardware", "gpu=h100,gpus_per_node=8"))
    assert summary["verdict"] == verdict


def test_switched_gpus_in_two_islands_fail(linerate):
    peers = remove_cells(SWITCHED, lambda i, j: i // 4 != j // 4)
    assert report(linerate, nvbandwidth_log(peers))["verdict"] == "fail"


def test_dcgm_fault_has_the_serial_number(linerate):
    summary = report(linerate, dcgm_log(4, ["Pass", "Fail"], "A memory error."))
    assert get_finding(summary, "gpu_fault")["serial"] == "165001"


def test_other_transferbench_presets_are_not_recognized(linerate):
    (linerate.directory / "a.log").write_text(
        "TransferBench v1.70\nTest 1:\n Transfer 0 | 48 GB/s\n"
    )
    assert "no output of a supported" in linerate("report", "a.log", status=2).stderr


def test_page_lists_the_worst_node_first_and_marks_its_cells(linerate):
    slow = scale_cells(SWITCHED, lambda i, j: 4 in (i, j))
    hosts = {"n1": SWITCHED, "n2": slow, "n3": SWITCHED}
    report(linerate, *(nvbandwidth_log(peers, HOST, H100, host) for host, peers in hosts.items()))
    page = (linerate.directory / "out/report.html").read_text()
    assert re.findall(r'<th scope="row">(n\d)', page) == ["n2", "n1", "n3"]
    assert page.count('<td class="low"') == 14 + 1


def test_one_full_speed_host_link_exposes_the_others(linerate):
    summary = report(linerate, nvbandwidth_log(None, [55.4] + [27.0] * 7))
    assert list_faults(summary) == [("gpu", f"node1 gpu{index}") for index in range(1, 8)]


def test_multi_rank_p2p_preset_is_not_read_as_truncated_p2p(linerate, tmp_path):
    heading = transferbench_p2p(MESH).split(" SRC+EXE")[0]
    (tmp_path / "a.log").write_text(heading + "| SRC+EXE\\DST | | Rank 00 | Rank 01 |\n")
    assert "no output of a supported" in linerate("report", "a.log", status=2).stderr
