"""What linerate adds to starting a job, and long host lists."""

import json
import os

from bench.timing import Bench


def write_config(bench: Bench, count: int, ranks: int) -> None:
    test = {"binary": "/bin/true", "is_gtest": False, "num_gpus": 0, "num_ranks": ranks}
    tests = [{"name": f"t{number}", **test} for number in range(count)]
    config = {
        "test_configurations": {"c": {"tests": tests}},
        "test_suites": [{"name": "s", "config": "c"}],
    }
    (bench.directory / "config.json").write_text(json.dumps(config))


def run(bench: Bench) -> None:
    command = [bench.linerate, "run", "-c", "config.json"]
    write_config(bench, 20, ranks=2)
    root = "--allow-run-as-root" if os.geteuid() == 0 else ""
    loop = f"for i in $(seq 20); do mpirun {root} -np 2 --host localhost:2 /bin/true; done"
    bare = bench.time(["sh", "-c", loop], runs=3)
    bench.show("`run`, 20 tests of 2 ranks", bench.time(command, runs=3), "mpirun in a loop", bare)
    ssh = bench.time([*command, "--launcher", "ssh"], runs=3)
    bench.show("`run --launcher ssh`, 20 tests of 2 ranks", ssh, "mpirun in a loop", bare)

    costs = []
    for count in (20_000, 200_000):
        (bench.directory / "hosts").write_text("".join(f"node{n} slots=8\n" for n in range(count)))
        costs.append(bench.time([*command, "--dry-run", "--hosts", "@hosts"]))
    bench.show("`run --dry-run`, a file of 200,000 hosts", costs[1], "20,000 hosts", costs[0])
