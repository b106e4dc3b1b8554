"""What the search, the record and the report add to launching, on a made-up fleet."""

import shutil

from fake_fleet import Fleet
from harness import Linerate
from nccl_log import nccl_log

from bench.timing import Bench, Cost


def time_validation(bench: Bench, fleet: Fleet, nodes: int) -> Cost:
    command = ["env", f"PATH={fleet.env['PATH']}", bench.linerate, *fleet.arguments(nodes)]
    return bench.time(command, runs=3, before=lambda: shutil.rmtree(fleet.out, ignore_errors=True))


def time_pairwise(bench: Bench, hosts: int) -> Cost:
    directory = bench.directory / f"ring-{hosts}"
    directory.mkdir()
    for first in range(hosts):
        for step in (1, 2):
            pair = (f"n{first}", f"n{(first + step) % hosts}")
            text = nccl_log(peak=90 if "n7" in pair else 360, hosts=pair, noise=0.01, seed=first)
            (directory / f"{first}-{step}.log").write_text(text)
    return bench.time([bench.linerate, "report", directory], runs=3)


def run(bench: Bench) -> None:
    fleet = Fleet(Linerate(bench.directory))
    fleet.set_up(faults="on n7 && speed=12", reach_timeout=0, partners=1)
    launches = "seq 516 | KIND=pairs xargs -P 128 -I @ bin/mpirun --host a@:1,b@:1"
    bare = bench.time(["sh", "-c", launches], runs=3)
    cost = time_validation(bench, fleet, 1024)
    bench.show("`validate`, one slow node in 1,024", cost, "its 516 launches by xargs", bare)
    bench.show("`validate`, 4,096 nodes", time_validation(bench, fleet, 4096), "1,024 nodes", cost)

    small, large = time_pairwise(bench, 256), time_pairwise(bench, 2560)
    bench.show("`report`, 5,120 pairwise logs", large, "512 logs", small)
