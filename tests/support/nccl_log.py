"""Synthetic nccl-tests logs, for tests and benchmarks that need some log to work on."""

import random
import re

SIZES = [8 << step for step in range(31)]


def nccl_log(
    peak=360.0,
    operation="all_reduce",
    hosts=("node1", "node2"),
    gpus=8,
    sizes=SIZES,
    latency=25.0,
    noise=0.0,
    seed=0,
    wrong_at=None,
    gpu="NVIDIA H100 80GB HBM3",
):
    """A complete log whose bus bandwidth climbs to `peak` GB/s from a base `latency` in us."""
    rng = random.Random(seed)
    ranks = len(hosts) * gpus
    fraction = (ranks - 1) / ranks
    factor = {"all_reduce": 2 * fraction, "broadcast": 1, "sendrecv": 1}.get(operation, fraction)
    redop = "sum" if operation in ("all_reduce", "reduce_scatter", "sendrecv") else "none"
    root = 0 if operation == "broadcast" else -1
    lines = [
        "# nccl-tests version 2.17.6 nccl-headers=22807 nccl-library=22807",
        f"# Collective test starting: {operation}_perf",
        f"# nThread 1 nGpus 1 minBytes {sizes[0]} maxBytes {sizes[-1]} step: 2(factor) "
        "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0",
        "#",
        "# Using devices",
        *(
            f"#  Rank {rank:2} Group  0 Pid {4000 + rank:6} on {hosts[rank // gpus]:>10} "
            f"device {rank % gpus:2} [0000:1b:00] {gpu}"
            for rank in range(ranks)
        ),
        "#",
        "#" + "out-of-place".rjust(74) + "in-place".rjust(31),
        "#       size         count      type   redop    root"
        + "     time   algbw   busbw  #wrong" * 2,
        "#        (B)    (elements)                          "
        + "     (us)  (GB/s)  (GB/s)        " * 2,
    ]
    printed = []
    for size in sizes:
        row = f"{size:12}  {size // 4:12}     float  {redop:>6}  {root:6}"
        for _ in range(2):
            time = (latency + size * factor / peak / 1e3) * rng.gauss(1, noise)
            printed.append(size * factor / time / 1e3)
            wrong = 12 if size == wrong_at else 0
            row += f"  {time:7.2f}  {size / time / 1e3:6.2f}  {printed[-1]:6.2f}  {wrong:6}"
        lines.append(row)
    lines += [
        "# Out of bounds values : " + ("2 FAILED" if wrong_at else "0 OK"),
        f"# Avg bus bandwidth    : {sum(printed) / len(printed):g}",
        f"# Collective test concluded: {operation}_perf",
    ]
    return "\n".join(lines) + "\n"


def update_average(log):
    """Sets the trailer of a log with one table to the mean of its rows, as after an edit."""
    rows = [line.split() for line in log.splitlines() if line.strip()[:1].isdigit()]
    busbw = [float(row[index]) for row in rows for index in (7, 11)]
    return re.sub(r"(Avg bus bandwidth *: )\S+", rf"\g<1>{sum(busbw) / len(busbw):g}", log)
