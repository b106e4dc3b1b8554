"""Made-up inputs for the tests of what a report shows."""

import json
import random

from nccl_log import SIZES, nccl_log, update_average


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def flat_target(directory, bandwidth=400):
    return write(directory / "sol.json", json.dumps({"sol": {"bandwidth": [{"value": bandwidth}]}}))


def write_runs(directory, count, slow=()):
    """Logs of four nodes each at about 360 GB/s; those numbered in `slow` reach half of that."""
    rng = random.Random(count)
    for run in range(count):
        peak = 180 if run in slow else rng.gauss(360, 3)
        hosts = [f"gpu{4 * run + host}" for host in range(4)]
        write(
            directory / f"run{run:04}.log",
            nccl_log(peak, hosts=hosts, gpus=2, seed=run, noise=0.01),
        )
    return directory


def write_pairs(directory, nodes):
    """Pairwise logs in which node6 is slow with every partner, and its first partner is not."""
    pairs = [(a, a + 1) for a in range(1, nodes, 2)]
    pairs += [(6, 1), (6, 3), (6, 7), (5, 2), (5, 4), (5, 8)]
    for a, b in pairs:
        peak = 150 if 6 in (a, b) else 360 + a % 5
        log = nccl_log(peak, hosts=[f"node{a}", f"node{b}"], gpus=1, sizes=SIZES[-6:])
        write(directory / f"node{a}-node{b}.log", log)
    return directory


def write_recorded(directory, name, log, variables=None, repeat=0, repeats=1, step=0):
    """A run in CloudAI's layout, which carries parameters and repeats with nothing being run."""
    run = directory / name / str(repeat) / (str(step) if step else "")
    write(run / "stdout.txt", log)
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in (variables or {}).items())
    write(
        run / "test-run.toml",
        f'name = "{name}"\niterations = {repeats}\ncurrent_iteration = {repeat}\nstep = {step}\n'
        f'[test_definition]\ntest_template_name = "NcclTest"\n'
        f"[test_definition.extra_env_vars]\n{settings}",
    )


def write_sweep(directory):
    """Tree is the faster up to 4 MiB and Ring from 8 MiB; each ran three times."""
    for step, (algorithm, peak, latency) in enumerate([("Ring", 360, 40), ("Tree", 200, 16)], 1):
        for repeat, factor in enumerate([1, 0.9, 1.05]):
            log = nccl_log(peak * factor, latency=latency / factor)
            variables = {"NCCL_ALGO": algorithm, "NCCL_DEBUG": "WARN"}
            write_recorded(directory, "sweep", log, variables, repeat, 3, step)
    return directory


def write_scaling_study(directory, peaks, gpus=8):
    """A log for each node count in `peaks`. Latency grows by 2 us per node."""
    for node_count, peak in peaks.items():
        hosts = [f"gpu{index:02}" for index in range(node_count)]
        log = nccl_log(peak, hosts=hosts, gpus=gpus, latency=20 + 2 * node_count)
        write(directory / f"nodes{node_count}.log", log)
    return directory


def build_osu_latency_log(latency):
    rows = "".join(f"{1 << step:<10}{latency + (1 << step) / 1e4:18.2f}\n" for step in range(21))
    return f"# OSU MPI Latency Test v7.4\n# Size          Latency (us)\n{rows}"


def build_nixl_log(memory, batch_sizes, peak=40.0):
    lines = [
        "NIXLBench Configuration",
        "Backend (--backend=[UCX,GDS,POSIX,OBJ])                     : UCX",
        f"Initiator seg type (--initiator_seg_type=[DRAM,VRAM])       : {memory}",
        f"Target seg type (--target_seg_type=[DRAM,VRAM])             : {memory}",
        "Op type (--op_type=[READ,WRITE])                            : READ",
        "-" * 70,
        "Block Size (B)      Batch Size     B/W (GB/Sec)   Avg Lat. (us)  Avg Prep (us)  "
        "P99 Prep (us)  Avg Post (us)  P99 Post (us)  Avg Tx (us)    P99 Tx (us)",
        "-" * 70,
    ]
    for size in SIZES[9:24]:
        for batch_size in batch_sizes:
            latency = 8 / batch_size + size / peak / 1e3
            cells = [f"{size / latency / 1e3:.6f}", f"{latency:.1f}", *["3.0"] * 6]
            lines.append(f"{size:<20}{batch_size:<15}" + "".join(f"{cell:<15}" for cell in cells))
    return "\n".join(lines) + "\n"


def slow_down_placement(log, placement, sizes, factor):
    """Multiplies the bandwidth of one placement of an nccl-tests `log` by `factor` at `sizes`."""
    first = {"out_of_place": 5, "in_place": 9}[placement]
    lines = []
    for line in log.splitlines():
        cells = line.split()
        if cells[0].isdigit() and int(cells[0]) in sizes:
            time, algbw, busbw = map(float, cells[first : first + 3])
            scaled = (time / factor, algbw * factor, busbw * factor)
            cells[first : first + 3] = [f"{value:.2f}" for value in scaled]
            line = "  " + "  ".join(cells)
        lines.append(line)
    return update_average("\n".join(lines) + "\n")
