"""`linerate parse` against `wc -l`, which costs no more than reading the bytes."""

import random
from pathlib import Path

from nccl_log import nccl_log

from bench.timing import Bench

DEBUG_BYTES = 400_000_000
MESSAGES = [
    "Channel {0:02}/0 : {1}[{2}] -> {0}[0] [send] via NET/IB/{2}/GDRDMA",
    "Ring {0:02} : {1} -> {2} -> {0}",
    "AllReduce: opCount {1} sendbuff 0x7f2a40000000 recvbuff 0x7f2a80000000 count 262144 "
    "datatype 7 op 0 root 0 comm 0x55d80b0bf6a0 [nranks=16] stream 0x55d80b0c1e20",
]


def debug_log(prefix: str, size: int) -> str:
    """One run, with debug lines from all its ranks between the rows."""
    noise = "".join(
        f"{prefix.format(rank)}node{1 + rank // 8}:{4000 + rank}:{4100 + step} [{rank % 8}] "
        f"NCCL INFO {MESSAGES[step % 3].format(step, rank, rank % 8)}\n"
        for step in range(60)
        for rank in range(16)
    )
    lines = nccl_log().splitlines(keepends=True)
    between = noise * (size // len(noise) // len(lines))
    return "".join(prefix.format(0) + line + between for line in lines)


def compare(bench: Bench, what: str, files: list[Path], flags: list[str]) -> None:
    base = bench.time(["wc", "-l", *files])
    cost = bench.time([bench.linerate, "parse", *flags, *files])
    rate = sum(file.stat().st_size for file in files) / cost.cpu / 1e9
    note = f"{rate:.2f} GB per CPU second; {cost.cpu / base.cpu:.1f} times the CPU"
    bench.show(what, cost, "wc -l", base, note)
    bench.show_peer(what, cost, files)


def time_short_lines(bench: Bench) -> None:
    log = bench.directory / "short.log"
    generator = random.Random(1)
    lines = nccl_log().splitlines(keepends=True)
    steps = "".join(f"step {number % 1000}\n" for number in range(3_000_000))
    words = "".join(f"{generator.getrandbits(32):x} ok\n" for _ in range(3_000_000))
    numbers = "".join(f"{generator.randrange(100_000)}\n" for _ in range(3_000_000))
    for what, noise, index in [
        ("short lines", steps, 0),
        ("distinct short lines", words, 0),
        ("bare numbers inside a table", numbers, len(lines) - 15),
    ]:
        log.write_text("".join([*lines[:index], noise, *lines[index:]]))
        base = bench.time(["awk", "/busbw/ { n++ } END { print n }", log])
        cost = bench.time([bench.linerate, "parse", "--summary", log])
        bench.show(f"parse --summary, 3 million {what}", cost, "awk with one pattern", base)
    log.unlink()


def time_masking(bench: Bench) -> None:
    log = bench.directory / "keys.log"
    generator = random.Random(1)
    lines = (
        f"node{n % 16}:4000:41{n % 77} [{n % 8}] NCCL INFO NET/IB: reg mr "
        f"key=0x{generator.getrandbits(24):x} rkey={generator.getrandbits(20)} "
        f"pciPath=/sys/devices/pci0000:{n % 99:02} opCount {n} pass\n"
        for n in range(500_000)
    )
    log.write_text("".join(lines) + nccl_log())
    base = bench.time(["gzip", "-1", "-c", log])
    cost = bench.time([bench.linerate, "report", log, "--zip", "-o", bench.directory / "keys"])
    bench.show("report --zip, debug lines with `key=`", cost, "gzip -1", base)
    log.unlink()


def run(bench: Bench) -> None:
    time_short_lines(bench)
    time_masking(bench)
    log = bench.directory / "big.log"
    for what, prefix, size in [
        ("40 MB of debug lines", "", DEBUG_BYTES // 10),
        ("400 MB of debug lines", "", DEBUG_BYTES),
        ("the same under mpirun's tags", "[1,{}]<stdout>:", DEBUG_BYTES),
        ("the same under times and srun's labels", "2026-01-02T03:04:05.678Z {:2}: ", DEBUG_BYTES),
    ]:
        log.write_text(debug_log(prefix, size))
        compare(bench, f"parse, {what}", [log], [])

    for rows in (50_000, 500_000):
        log.write_text(nccl_log(sizes=range(1024, 1024 * (rows + 1), 1024)))
        compare(bench, f"parse --summary, {rows:,} rows", [log], ["--summary"])
    compare(bench, "parse, 500,000 rows", [log], [])
    log.unlink()

    logs = [bench.directory / f"{number}.log" for number in range(1000)]
    for number, path in enumerate(logs):
        path.write_text(nccl_log(noise=0.01, seed=number))
    compare(bench, "parse --summary, 1,000 logs", logs, ["--summary"])
