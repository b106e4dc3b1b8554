"""Log signatures: the cause that a failed or slow run is given. The lines are synthetic."""

import re

import pytest
from harness import ROOT, get_finding, get_finding_codes, read_summary
from nccl_log import nccl_log

HOSTS = ["node01", "node02"]
HARDWARE = ["--hardware", "gpu=h100,nics=8,nic_gbps=400"]
FAILURE = "node02: Test NCCL failure common.cu:322 'unhandled system error'"


def format_warning(message, host="node02", source="init.cc:1"):
    return f"\n[2026-01-02 03:04:05] {host}:41:51 [1] {source} NCCL WARN {message}"


def format_info(message, host="node02"):
    return f"{host}:41:51 [1] NCCL INFO {message}"


def format_completion(status, host="node02", peer="192.0.2.11"):
    return format_warning(
        f"NET/IB: Got completion from peer {peer}<4001> with status={status} opcode=129 len=8 "
        "vendor err 129 (Recv) hca mlx5_1",
        host,
    )


def report_log(linerate, lines, *flags, peak=None, hosts=HOSTS):
    """Reports a sweep that peaks at `peak` GB/s, or without one a run that fails before any row."""
    log = nccl_log(peak or 380, hosts=hosts, gpus=8).splitlines()
    heading = next(index for index, line in enumerate(log) if "out-of-place" in line)
    rest = log[heading:] if peak else [FAILURE]
    (linerate.directory / "run.log").write_text("\n".join([*log[:heading], *lines, *rest, ""]))
    linerate("report", "run.log", "-o", "out", *flags, status=None)
    return read_summary(linerate.directory / "out")["tests"][0]


def list_causes(test):
    return [finding["code"] for finding in test["findings"] if "cause" in finding]


W = format_warning
ERRORS = [
    (
        W("NET/IB : Got completion with error 12, opcode 1, len 9, vendor err 129"),
        "rdma_retry_exceeded",
        {"status": 12, "fault_location": "fabric"},
    ),
    (
        W("NET/IB : Got completion from peer 192.0.2.9<1> with error 4, opcode 0, len 9"),
        "rdma_local_protection_error",
        {"host": "node02", "peer": "192.0.2.9"},
    ),
    (format_completion("IBV_WC_RETRY_EXC_ERR(12)"), "rdma_retry_exceeded", {"device": "mlx5_1"}),
    (format_completion(5), "rdma_request_flushed", {"status": 5}),
    (format_completion(10), "rdma_remote_error", {"fault_location": "peer"}),
    (format_completion(19), "rdma_completion_error", {"status": 19}),
    (
        W("Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_3:1, curr"),
        "queue_pair_no_route",
        {"device": "mlx5_3"},
    ),
    (W("Call to ibv_modify_qp failed with 22 Invalid argument, on"), "queue_pair_invalid_gid", {}),
    (W("Call to ibv_modify_qp failed with 5 I/O error, on dev x:1"), "queue_pair_failed", {}),
    (W("Call to ibv_create_cq failed with error Cannot allocate memory"), "memlock_limit", {}),
    (W("NET/IB : mlx5_4:1 async fatal event: fatal"), "nic_fatal_event", {"device": "mlx5_4"}),
    (
        W("NET/IB : mlx5_4:1 Got non-fatal async event: port error(10)"),
        "port_error_event",
        {"host": "node02", "device": "mlx5_4"},
    ),
    (
        W("NET/IB : Remote RoCE device is incompatible with the local [0]mlx5_0:1/IB. Try"),
        "link_layer_mismatch",
        {"device": "mlx5_0"},
    ),
    (
        "node01: Test CUDA failure common.cu:1 'system not yet initialized'",
        "fabric_manager_not_running",
        {"host": "node01"},
    ),
    (
        "node01: Test CUDA failure common.cu:1 'uncorrectable ECC error encountered'",
        "uncorrectable_ecc_error",
        {"host": "node01"},
    ),
    (W("Cuda failure 220 'uncorrectable NVLink error detected'"), "uncorrectable_nvlink_error", {}),
    (W("Cuda failure 1 'invalid argument'", source="transport/nvls.cc:9"), "nvls_setup_failed", {}),
    (W("Failed to bind NVLink SHARP (NVLS) Multicast memory"), "nvls_setup_failed", {}),
    (
        W("MNNVL (cliqueSize 8) is available but not working on this system."),
        "imex_not_working",
        {},
    ),
    (
        W("P2P is disabled between NVLINK connected GPUs 2 and 5. This"),
        "nvlink_p2p_disabled",
        {"detail": "2 and 5"},
    ),
    (
        W("socketProgress: Connection closed by remote peer node01<4001>"),
        "peer_closed_connection",
        {"host": "node01", "reporter": "node02"},
    ),
    (
        W("socketPollConnect: connect to 192.0.2.7<1> returned No route to host, exceeded error"),
        "bootstrap_connect_failed",
        {"peer": "192.0.2.7", "detail": "No route to host"},
    ),
    (W("Connect to 192.0.2.7<1> failed : Connection refused"), "connection_refused", {}),
    (W("Bootstrap : no socket interface found"), "no_socket_interface", {}),
    (W("Error: failed to extend /dev/shm/nccl-a to 9 bytes"), "shared_memory_too_small", {}),
    (W("Error while attaching to shared memory segment /dev/shm/a"), "shared_memory_failed", {}),
    (W("Mismatched NCCL version detected : rank 0 version 1"), "nccl_version_mismatch", {}),
    (W("socketFinalizeAccept: wrong type 3 != 4"), "bootstrap_protocol_error", {}),
    (W("Duplicate GPU detected : rank 0 and rank 1 both on"), "ranks_share_gpu", {}),
    ("Invalid number of GPUs: 8 requested but only 7 were found.", "too_few_gpus", {}),
    (W("Cuda failure 'no CUDA-capable device is detected'"), "no_gpu_visible", {}),
    (W("Cuda failure 'CUDA driver version is insufficient for'"), "driver_too_old", {}),
    ("node01: Test timeout (60s) common.cu:1", "run_timed_out", {"reporter": "node01"}),
    (
        "node01:4:5 [0] [FATAL ERROR]: HSA_NO_SCRATCH_RECLAIM=1 must be set to avoid",
        "scratch_reclaim_enabled",
        {"fault_location": "setup"},
    ),
    (W("NET/OFI Request 0x1 (s) completed with error: err: 113, flags"), "efa_traffic_dropped", {}),
    (W("NET/OFI Unable to register memory (type = 2) for device"), "efa_registration_failed", {}),
    (
        "[1.2] [node01:7 :0] ucp_context.c:1 UCX  WARN  network device 'mlx5_9:1' is not "
        "available, please use one or more of: 'eth0'(tcp)",
        "ucx_device_unavailable",
        {"reporter": "node01", "detail": "network device 'mlx5_9:1'"},
    ),
    ("[1.2] [node01:7:0] select.c:1 UCX  ERROR no am transport to x: y", "ucx_no_transport", {}),
    (
        "[node01:7:0:7] ib_mlx5_log.c:1 Transport retry count exceeded on mlx5_2:1/IB (synd 0x15)",
        "rdma_retry_exceeded",
        {"device": "mlx5_2", "reporter": "node01"},
    ),
    (
        "[node01:7:0:7] ib_mlx5_log.c:1 Local protection error on mlx5_2:1/IB (synd 0x4)",
        "rdma_local_protection_error",
        {"host": "node01"},
    ),
    ("UCX  ERROR ibv_reg_mr failed : Please set max locked memory (ulimit", "memlock_limit", {}),
    (
        " Failed status-transport retry counter exceeded (12): wr_id 0 syndrom 0x81",
        "rdma_retry_exceeded",
        {"status": 12, "detail": "0x81"},
    ),
    ("slurmstepd: error: Detected 1 oom_kill event in StepId=1.0", "out_of_memory_kill", {}),
    ("kex_exchange_identification: Connection closed by remote host", "ssh_failed", {}),
    ("root@n2: Permission denied (publickey).", "ssh_failed", {}),
    (
        "n2: Test CUDA failure common.cu:905 'CUDA-capable device(s) is/are busy or unavailable'",
        "gpu_unavailable",
        {"host": "n2"},
    ),
    ("ssh: connect to host n2 port 22: No route to host", "ssh_unreachable", {"host": "n2"}),
    ("bash: /shared/all_reduce_perf: Stale file handle", "file_system_error", {}),
    ("slurmstepd: error: pyxis: failed to import docker image: 429", "image_pull_failed", {}),
    (
        "node01:7 NCCL DIAG [INFO] p2p: only 54/56 GPU-to-GPU peer accesses passed verification",
        "p2p_verification_failed",
        {"detail": "54/56"},
    ),
]

INFO = format_info
SLOW_PATHS = [
    (INFO("Using network Socket"), "socket_fallback"),
    (INFO("Channel 00/0 : 0[0] -> 8[0] [send] via NET/AWS Libfabric/0"), "gpudirect_disabled"),
    (INFO("Connected all rings, use ring PXN 0 GDR 0"), "gpudirect_disabled"),
    (INFO("GPU Direct RDMA Disabled for GPU 1 / HCA 0 (distance 7 > 4)"), "gpu_far_from_nic"),
    (INFO("Channel 00 : 0[0] -> 1[1] via SHM/direct/direct"), "shared_memory_transport"),
    (INFO("NET/IB : mlx5_1:1 speed change detected: 400000 -> 200000 Mbps"), "link_speed_changed"),
    (W("NET/OFI aws-ofi-nccl initialization failed"), "ofi_plugin_failed"),
    (INFO("NET/OFI Selected provider is tcp, fabric is x (found 1 nics)"), "ofi_provider_not_rdma"),
    (
        "node01:7 NCCL DIAG [INFO] net bw: direct rank 9 (node02): 90.0 Gbit/s, >30% off median "
        "380.0 Gbit/s in comm 0x1",
        "nccl_diagnostic_slow_rank",
    ),
    (
        "node01:7 NCCL DIAG [INFO] NVLink: inactive link(s) on rank(s) 3 across 16 ranks in comm",
        "nccl_diagnostic_inactive_nvlink",
    ),
]
ADVICE = [
    (W("NUMA auto balancing enabled which can lead to variability"), "numa_balancing_enabled"),
    (W('Missing "iommu=pt" from kernel command line'), "iommu_not_passthrough"),
    ("node01:7 NCCL DIAG [INFO] GPU inventory: count mismatch across 16 ranks", "nccl_diagnostic"),
]


@pytest.mark.parametrize(("line", "code", "values"), ERRORS, ids=[row[1] for row in ERRORS])
def test_error_signature_is_the_cause_of_a_failed_run(linerate, line, code, values):
    test = report_log(linerate, [line])
    assert list_causes(test) == [code]
    finding = get_finding(test, code)
    assert finding["severity"] == "failure"
    assert {name: finding.get(name) for name in values} == values


@pytest.mark.parametrize(("line", "code"), SLOW_PATHS, ids=[row[1] for row in SLOW_PATHS])
def test_slow_path_explains_a_slow_run_and_fails_no_fast_run(linerate, line, code):
    slow = report_log(linerate, [line], *HARDWARE, peak=40)
    assert list_causes(slow) == [code]
    assert get_finding(slow, code)["severity"] == "failure"
    fast = report_log(linerate, [line], peak=380)
    assert (fast["result"], get_finding(fast, code)["severity"]) == ("passed", "warning")


@pytest.mark.parametrize(("line", "code"), ADVICE, ids=[row[1] for row in ADVICE])
def test_advice_is_a_warning_and_never_the_cause_of_a_failure(linerate, line, code):
    test = report_log(linerate, [line, format_completion(12)])
    assert get_finding(test, code)["severity"] == "warning"
    assert get_finding_codes(test, "failure")[0] == "rdma_retry_exceeded"


def test_every_signature_is_tested_and_documented():
    table = (ROOT / "src/model/log/signature_table.c").read_text()
    codes = set(re.findall(r'SIGNATURE\(\s*"(\w+)",\s+(?!CONTEXT)\w', table))
    tested = {row[1] for row in ERRORS + SLOW_PATHS + ADVICE} | {"nvlink_degraded"}
    assert codes == tested
    assert codes <= set(re.findall(r"`(\w+)`", (ROOT / "docs/causes.md").read_text()))


def test_root_cause_outranks_earlier_and_later_consequences(linerate):
    closed = W("socketProgress: Connection closed by remote peer node02<1>", "node01")
    test = report_log(linerate, [closed, format_completion(5), format_completion(4), closed])
    assert list_causes(test) == ["rdma_local_protection_error"]


def test_defect_fails_a_run_at_full_bandwidth(linerate):
    line = "\nnode01:4:5 [1] init.cc:9 NCCL ATTN MNNVL busId 0x8 health reports DEGRADED_BANDWIDTH"
    test = report_log(linerate, [line], *HARDWARE, peak=380)
    assert (test["result"], get_finding(test, "nvlink_degraded")["host"]) == ("failed", "node01")


def test_error_signature_in_a_completed_run_fails_nothing(linerate):
    test = report_log(linerate, [W("Bootstrap : no socket interface found")], *HARDWARE, peak=380)
    assert (test["result"], list_causes(test)) == ("passed", [])


@pytest.mark.parametrize(
    ("lines", "hosts"),
    [
        ([INFO("Using network Socket", "node01")], ["node01"]),
        ([INFO("Connected all rings, use ring PXN 0 GDR 0", "node01")], ["node01"]),
        ([W("Failed to open libibverbs.so[.1]")], HOSTS),
        (
            [
                INFO("NET/IB : GPU Direct RDMA Disabled for HCA 4 'mlx5_9'"),
                INFO("Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0"),
                INFO("Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0/GDRDMA"),
            ],
            HOSTS,
        ),
    ],
    ids=["sockets_on_one_node", "no_network", "verbs_alone", "gpudirect_on_used_nics"],
)
def test_signature_that_is_harmless_in_context_explains_nothing(linerate, lines, hosts):
    test = report_log(linerate, lines, *HARDWARE, peak=40, hosts=hosts)
    assert (test["result"], list_causes(test)) == ("failed", [])


def test_slow_run_without_a_cause_gets_a_command(linerate):
    assert "cause_needs_debug_log" in get_finding_codes(
        report_log(linerate, [], *HARDWARE, peak=40)
    )


@pytest.mark.parametrize("prefix", ["", "[1,9]<stdout>:", " 9: "])
def test_debug_line_is_attributed_to_its_host_under_a_prefix(linerate, prefix):
    channels = [
        prefix + format_info(f"Channel {channel:02}/0 : 0[0] -> 1[1] via SHM/direct/direct")
        for channel in [*range(1, 99), 0]
    ]
    test = report_log(linerate, channels, *HARDWARE, peak=20)
    assert "on node02" in get_finding(test, "shared_memory_transport")["cause"]
