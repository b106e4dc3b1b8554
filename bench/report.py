"""Start-up, and `report` on few and many runs, with and without the bundle."""

import os
import shutil
from pathlib import Path

from nccl_log import nccl_log

from bench.timing import Bench


def write_runs(directory: Path, count: int, slow_period: int = 0) -> None:
    """With `slow_period`, one run in that many misses the target."""
    directory.mkdir()
    for run in range(count):
        hosts = [f"node{4 * run + offset}" for offset in range(4)]
        peak = 180 if slow_period and run % slow_period == 0 else 360
        log = nccl_log(peak, hosts=hosts, gpus=4, noise=0.02, seed=run)
        (directory / f"run{run}.log").write_text(log)


def open_page(bench: Bench, what: str) -> None:
    if not shutil.which("chromium"):
        bench.leave_out(what, "Chromium")
        return
    browser = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0) + ["--window-size=1280,900", "--screenshot"]
    (bench.directory / "empty.html").write_text("<!doctype html>")
    empty = bench.time([*browser, "empty.html"])
    cost = bench.time([*browser, "out/report.html"])
    bench.show(what, cost, "an empty page", empty, f"{cost.wall - empty.wall:.2f} s more")


def run(bench: Bench) -> None:
    nothing = bench.time(["true"], runs=41)
    bench.show("`--version`", bench.time([bench.linerate, "--version"], runs=41), "`true`", nothing)

    (bench.directory / "sol.toml").write_text("[[sol.bandwidth]]\nvalue = 400\n")
    costs = {}
    for count in (2, 1_000, 10_000):
        logs = f"logs{count}"
        write_runs(bench.directory / logs, count)
        # A bundle left in the directory would be brought up to date.
        shutil.rmtree(bench.directory / "out", ignore_errors=True)
        report = [bench.linerate, "report", logs, "--sol", "sol.toml", "-o", "out"]
        cost = costs[count] = bench.time(report)
        page = (bench.directory / "out/report.html").stat().st_size / 1e6
        what = f"`report`, {count:,} runs of 31 sizes"
        # The least that any tool must do: read each row and split it into numbers.
        add_up = ["sh", "-c", f"awk '!/^#/ {{ sum += $8 }} END {{ print sum }}' {logs}/*"]
        bench.show(what, cost, "awk adding one column", bench.time(add_up), f"page {page:.2f} MB")
        if count <= 1_000:
            bench.show_peer(what, cost, [logs])
        if count == 1_000:
            open_page(bench, "Chromium starts, and draws that page")
            against = bench.time([*report, "--baseline", logs])
            bench.show(f"{what}, `--baseline`", against, "without", cost)
            pack = f"tar -c out {logs} | gzip -1; sha256sum out/* {logs}/*"
            packing = bench.time(["sh", "-c", pack])
            zipped = bench.time([*report, "--zip"])
            bench.show(f"{what}, `--zip`", zipped, "tar, gzip -1 and sha256sum alone", packing)
            ratio = f"{zipped.cpu / cost.cpu:.2f} times the CPU"
            bench.show(f"{what}, `--zip`", zipped, "without", cost, ratio)
    small, large = costs[1_000], costs[10_000]
    bench.show("`report`, 10,000 runs", large, "1,000 runs", small)

    write_runs(bench.directory / "logs100000", 100_000, slow_period=100)
    report = [bench.linerate, "report", "logs100000", "--sol", "sol.toml", "-o", "out"]
    cost = bench.time(report, runs=1)
    page = (bench.directory / "out/report.html").stat().st_size / 1e6
    what = "`report`, 100,000 runs, of which 1,000 fail"
    bench.show(what, cost, "10,000 runs", large, f"page {page:.2f} MB")
