"""What targets, gates and a baseline add to a report, and that the cost is linear."""

import json

from nccl_log import nccl_log

from bench.timing import Bench

CRITERIA = {
    "sol": {"latency": [{"value": 25}]},
    "hardware": {"gpu": "h100", "nics": 8, "nic_gbps": 400},
    "gates": {"limits": [{"min": 300, "match": {"size_bytes": "1G.."}}], "dips": [{"margin": 0.2}]},
}


def run(bench: Bench) -> None:
    (bench.directory / "criteria.json").write_text(json.dumps(CRITERIA))
    logs = [nccl_log(noise=0.02, seed=seed) for seed in range(100)]
    for count in (1000, 10000):
        directory = bench.directory / f"logs{count}"
        directory.mkdir()
        for index in range(count):
            (directory / f"run{index}.log").write_text(logs[index % len(logs)])
        report = [bench.linerate, "report", directory.name, "-o", "out"]
        plain = bench.time(report, runs=3)
        for what, flags in (
            ("targets and gates", ["--sol", "criteria.json"]),
            ("as many logs as baseline", ["--baseline", directory.name]),
        ):
            cost = bench.time([*report, *flags], runs=3)
            bench.show(f"report on {count:,} logs with {what}", cost, "no criteria", plain)
