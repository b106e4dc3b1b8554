"""Synthetic output of nvbandwidth, TransferBench, RVS and DCGM, in the formats of their sources."""

import json
import random

H100 = "NVIDIA H100 80GB HBM3"


def build_matrix(get_rate, count=8, noise=0.002, seed=0):
    """Rows of senders; None on the diagonal and where get_rate(i, j) is None."""
    generator = random.Random(seed)
    rates = [[get_rate(i, j) if i != j else None for j in range(count)] for i in range(count)]
    return [
        [rate and round(rate * generator.uniform(1 - noise, 1 + noise), 2) for rate in row]
        for row in rates
    ]


def scale_cells(matrix, is_affected, factor=0.85):
    return [
        [
            round(rate * factor, 2) if rate and is_affected(i, j) else rate
            for j, rate in enumerate(row)
        ]
        for i, row in enumerate(matrix)
    ]


def format_cell(rate, width=10):
    return f"{'N/A':>{width}}" if rate is None else f"{rate:{width}.2f}"


def sum_cells(rows):
    return sum(rate or 0 for row in rows for rate in row)


def list_testcases(peers, to_device):
    testcases = []
    if to_device:
        description = "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)"
        testcases.append(("host_to_device_memcpy_ce", description, [to_device]))
    if peers:
        description = "memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)"
        testcases.append(("device_to_device_memcpy_read_ce", description, peers))
    return testcases


def format_testcase(name, description, rows):
    lines = [
        f"Running {name}.",
        description,
        "  " + "".join(f"{i:10}" for i in range(len(rows[0]))),
    ]
    lines += [f"{i:2}" + "".join(map(format_cell, row)) for i, row in enumerate(rows)]
    return "\n".join([*lines, "", f"SUM {name} {sum_cells(rows):.2f}", "", ""])


def nvbandwidth_log(peers=None, to_device=None, gpu=H100, host="node1", version="0.8", extra=""):
    count = len(peers or to_device or range(8))
    devices = "".join(f"Device {i}: {gpu} (00000000:{0x18 + i:02x}:00)\n" for i in range(count))
    text = f"nvbandwidth Version: v{version}\nDriver Version: 580.1\n\n{host}\n{devices}\n"
    text += "".join(format_testcase(*testcase) for testcase in list_testcases(peers, to_device))
    return text + extra + ("SUITE_EXECUTION_TIME 9.00 s\n" if version >= "1" else "")


def nvbandwidth_json(peers=None, to_device=None, gpu=H100, host="node1", extra=()):
    testcases = [
        {
            "name": name,
            "status": "Passed",
            "bandwidth_description": description,
            "bandwidth_matrix": [[str(rate or "N/A") for rate in row] for row in rows],
            "sum": sum_cells(rows),
        }
        for name, description, rows in list_testcases(peers, to_device)
    ]
    count = len(peers or to_device or range(8))
    devices = [f"{i}: {gpu} (00000000:{0x18 + i:02x}:00): ({host})" for i in range(count)]
    root = {"GPU Device list": devices, "testcases": [*testcases, *extra], "version": "1.0.0"}
    return json.dumps({"nvbandwidth": root}, indent="\t", separators=(",", " : "), sort_keys=True)


def transferbench_p2p(peers, to_host=55.3, separator=""):
    count = len(peers)
    names = ["CPU 00", *(f"GPU {i:02}" for i in range(count))]
    rows = [[38.0, *(30.0 + i for i in range(count))]]
    rows += [[to_host, *(rate or 1850.0 for rate in row)] for row in peers]
    lines = [
        "TransferBench v1.70.00 (main:0)",
        "P2P_MODE             =            1 : Running Unidirectional transfers",
        f"Bytes Per Direction{separator or ' '}268435456",
        "Unidirectional copy peak bandwidth GB/s [Local read / Remote write] (GPU-Executor: GFX)",
        f" SRC+EXE\\DST{separator}" + "".join(f"{name:>10}{separator}" for name in names),
    ]
    for name, row in zip(names, rows, strict=True):
        cells = "".join(format_cell(rate) + separator for rate in row)
        lines.append(f"  {name}  ->{separator}{cells}")
    return "\n".join([*lines, "Averages (During UniDir):  N/A  33.00  55.30  48.60", ""])


def transferbench_a2a(peers, border="│"):
    names = "".join(f"  GPU {i:02} " for i in range(len(peers)))
    lines = [
        "GPU-GFX All-To-All benchmark:",
        "[268435456 bytes per Transfer] [GFX:8] [1 Read(s) 1 Write(s)]",
        f"{border} SRC\\DST {border}{names}{border} STotal {border} Actual {border}",
    ]
    for i, row in enumerate(peers):
        cells = "".join(format_cell(rate, 8) + " " for rate in row)
        total = f"{border} {sum_cells([row]):.2f} "
        lines.append(f"{border}  GPU {i:02} {border}{cells}{total}{total}{border}")
    return "\n".join([*lines, "Aggregate bandwidth (CPU Timed): 2000.000 GB/s", ""])


def format_rvs_gpu(index):
    return f"[GPU:: {index + 2} - {50000 - 7001 * index:5} - 0000:{index}5:00.0]"


def rvs_log(peers=None, to_device=None, results=None, extra=()):
    prefix, actions, lines = "[RESULT] [302380.159634]", dict(results or {}), []
    if to_device:
        actions.setdefault("h2d", "PASS")
        lines.append(f"{prefix} Action name :h2d")
        lines += [
            f"{prefix} [h2d] pcie-bandwidth [{i + 1:2}/{len(to_device)}] [CPU:: 0] "
            f"{format_rvs_gpu(i)} h2d::true d2h::false {rate:.3f} GBps duration: 0.2 secs"
            for i, rate in enumerate(to_device)
        ]
    if peers:
        actions.setdefault("d2d", "PASS")
        cells = [(i, j, rate) for i, row in enumerate(peers) for j, rate in enumerate(row) if rate]
        lines.append(f"{prefix} Action name :d2d")
        lines += [
            f"{prefix} [d2d] p2p-bandwidth[{number:2}/{len(cells)}] {format_rvs_gpu(i)} "
            f"{format_rvs_gpu(j)} bidirectional: false {rate:.3f} GBps duration: 0.2 secs"
            for number, (i, j, rate) in enumerate(cells, 1)
        ]
    rule = "+" + "-" * 69 + "+"
    lines += [f"{prefix} {line}" for line in extra]
    lines += [rule, "|   ROCm Validation Suite (RVS) Summary   |", rule]
    for i in range(0, 8, 2):
        models = (f" AMD Instinct MI300X - {50000 - 7001 * gpu} " for gpu in (i, i + 1))
        lines += [f"|{'|'.join(models)}|", f"| {i} - {i + 2} - 0000:{i}5:00.0 | 1 - 3 - x |", rule]
    lines += ["| Action Name | Module | Result |", rule]
    lines += [f"| {action} | PBQT | {result} |" for action, result in actions.items()]
    return "\n".join([*lines, rule, ""])


def dcgm_log(version, statuses, warning=None):
    """One test, "memory", with a status for each GPU. The last GPU gets the warning."""
    if version == 3:
        results = [{"gpu_id": str(i), "status": status} for i, status in enumerate(statuses)]
    else:
        results = [
            {"entity_group": "GPU", "entity_group_id": 1, "entity_id": i, "status": status}
            for i, status in enumerate(statuses)
        ]
    if warning:
        results[-1]["warnings"] = [{"error_id": 1, "warning": warning}]
    test = {"name": "memory", "results": results}
    root = {"test_categories": [{"category": "Hardware", "tests": [test]}]}
    document = {"DCGM GPU Diagnostic": root}
    if version == 4:
        test["test_summary"] = {"status": statuses[-1]}
        entities = [{"entity_id": i, "serial_num": f"16500{i}"} for i in range(len(statuses))]
        document = {
            "DCGM Diagnostic": root,
            "entity_groups": [{"entity_group": "GPU", "entities": entities}],
            "metadata": {"version": "4.2.3"},
        }
    return json.dumps(document, indent="\t", separators=(",", " : ")) + "\n"
