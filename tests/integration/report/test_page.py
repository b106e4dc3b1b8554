"""report.html in Chromium. Each test writes reports, which a script in tests/browser/ opens."""

import json
import random
import re
import signal
import subprocess
import zipfile

import fake_probe
import pytest
from fake_fleet import HEALTH, PAIRS, RAILS, Fleet
from harness import ROOT, need, read_summary
from nccl_log import SIZES, nccl_log
from report_inputs import (
    build_nixl_log,
    build_osu_latency_log,
    flat_target,
    slow_down_placement,
    write,
    write_pairs,
    write_recorded,
    write_runs,
    write_scaling_study,
    write_sweep,
)

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
SLOW_NODE = """
def get_bandwidth_gbs(sender, receiver, nic):
    return 20.25 if sender == "n77" else 48 - int(receiver[1:]) % 7 / 10
"""
SLOW_THEN_INTERRUPTED = """
def get_bandwidth_gbs(sender, receiver, nic):
    return 20 if sender == "n3" and (directory / "burn-in/iterations/0002").exists() else 48

def before_round(hosts, index):
    if (directory / "burn-in/iterations/0004").exists():
        os.kill(os.getppid(), 15)
        os.execvp("sleep", ["sleep", "60"])
"""
SLOW_ACROSS_HALVES = """
def get_bandwidth_gbs(sender, receiver, nic):
    return 48 if int(sender[1:]) % 2 == int(receiver[1:]) % 2 else 9
"""


@pytest.fixture
def browse(tmp_path):
    need("node", "chromium")

    def run(script):
        done = subprocess.run(
            ["node", "--test-reporter=spec", ROOT / "tests" / "browser" / script],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_charts_are_drawn_and_their_controls_work(linerate, tmp_path, browse):
    write(tmp_path / "fast.log", nccl_log(380))
    write(tmp_path / "slow.log", nccl_log(340, sizes=SIZES[3:]))
    linerate("report", "fast.log", "slow.log", "--sol", flat_target(tmp_path), "-o", "two")
    linerate("report", "fast.log", "-o", "untargeted")
    write(tmp_path / "wide.log", nccl_log(380, hosts=["a", "b", "c", "d"]))
    targets = "sol: {bandwidth: [{value: 400}, {value: 420, match: {nodes: 4}}]}"
    linerate(
        "report",
        "fast.log",
        "wide.log",
        "--sol",
        write(tmp_path / "each.yaml", targets),
        "-o",
        "each",
    )
    linerate("report", "slow.log", "--baseline", "fast.log", "-o", "baseline", status=1)
    linerate("report", write_sweep(tmp_path / "swept"), "-o", "sweep")
    operations = (
        "all_reduce all_gather reduce_scatter alltoall broadcast reduce gather scatter sendrecv"
    )
    for index, operation in enumerate(operations.split()):
        sizes = [size - size % 24 if operation == "all_gather" else size for size in SIZES[7:]]
        log = nccl_log(200 if operation == "sendrecv" else 360, operation, sizes=sizes)
        write(tmp_path / "operations" / f"{index}.log", log)
    linerate("report", "operations", "--sol", "sol.json", "-o", "suite", status=1)
    browse("comparisons.js")


@pytest.mark.slow
def test_many_runs_and_large_fleets_stay_usable(linerate, tmp_path, browse):
    runs = write_runs(tmp_path / "runs", 1000, slow=(17, 640))
    linerate("report", runs, "--sol", flat_target(tmp_path), "-o", "many", status=1)
    assert (tmp_path / "many" / "report.html").stat().st_size <= 3_000_000
    linerate("report", write_pairs(tmp_path / "few-pairs", 8), "-o", "fleet", status=1)
    linerate("report", write_pairs(tmp_path / "pairs", 1024), "-o", "large-fleet", status=1)
    slow_rail = "[[ $RAIL == nic1 ]] && on n3 && speed=12"
    Fleet(linerate).validate(6, stages=[PAIRS, RAILS], faults=slow_rail, partners=1, status=1)
    browse("large_reports.js")


@pytest.mark.slow
def test_very_large_report_is_sampled_and_names_every_failure(linerate, tmp_path, browse):
    # A third of the runs fail, and half of the charted ones do, which must not move the median.
    logs = [nccl_log(peak, hosts=["a", "b", "c"], gpus=1, sizes=SIZES[-2:]) for peak in (90, 360)]
    for run in range(18_000):
        write(tmp_path / "runs" / f"run{run}.log", logs[run % 3 > 0])
    linerate("report", "runs", "--sol", flat_target(tmp_path), "-o", "sampled", status=1)

    page = (tmp_path / "sampled" / "report.html").read_text()
    table, omitted = page.split('<div id="omitted-tests">')
    failed_rows = re.findall(r'class="status failed">failed</span><th[^>]*><button>(\w+)', table)
    listed = re.findall(r'<a href="\.\./runs/(\w+)\.log">\1</a>', omitted)
    assert listed
    assert sorted(failed_rows + listed) == sorted(f"run{run}" for run in range(0, 18_000, 3))
    passed_row_count = table.count('class="status passed"')
    assert f"Of those, {12_000 - passed_row_count} passed without a warning." in omitted
    assert len(read_summary(tmp_path / "sampled")["tests"]) == 18_000
    browse("sampled_report.js")


def test_moved_bundle_resolves_links_and_escapes_text(linerate, tmp_path, browse):
    hosts = ["<b>node1</b>", "</script><script>alert(2)</script>"]
    truncated = nccl_log(sizes=SIZES[:5]).split("# Out of bounds")[0]
    write(tmp_path / "in" / f"{MARKUP}.log", nccl_log(hosts=hosts))
    write(tmp_path / "in" / "=1+1 #50% é?.log", nccl_log(300))
    write(tmp_path / "in" / "wrong.log", nccl_log(wrong_at=1 << 26))
    write(tmp_path / "in" / "cut.log", f"{truncated}{MARKUP} \x1b[31m HF_TOKEN=hunter2hunter2\n")
    write_recorded(tmp_path / "in", "recorded", nccl_log(), {"NOTE": "</script>" + MARKUP})
    write(tmp_path / "notes.txt", "rack 12")
    linerate(
        "report",
        *sorted(path.name for path in (tmp_path / "in").iterdir()),
        "--zip",
        "-o",
        "../out",
        "--attach",
        f"../notes.txt={MARKUP}",
        cwd=tmp_path / "in",
        status=1,
    )
    with zipfile.ZipFile(tmp_path / "out" / "bundle.zip") as bundle:
        bundle.extractall(tmp_path / "elsewhere" / "unpacked")
    assert "hunter2" not in (tmp_path / "out" / "report.html").read_text()
    browse("bundle_portability.js")


def test_real_results_of_every_format_are_drawn(linerate, shared_data, browse):
    cloudai = shared_data / "cloudai"
    targets = ["--sol", cloudai / "system.toml", "--sol", cloudai / "scenario.toml"]
    linerate("report", cloudai / "results", *targets, "-o", "cloudai")
    linerate("report", shared_data / "logs", "-o", "logs", status=1)
    browse("reference_data.js")


def write_regressions(directory, seed):
    """Writes before/ and after/, with regressions in random runs, placements and sizes.

    Odd seeds have several operations and a latency test. Returns the injected regressions.
    """
    rng = random.Random(seed)
    operations = ["all_reduce", "all_gather", "alltoall"][: 1 + 2 * (seed % 2)]
    run_count = [30, 14, 2, 1][seed // 2 % 4]
    runs = [(operation, index) for operation in operations for index in range(run_count)]
    regressed = rng.sample(runs, min(len(runs), rng.choice([1, 2, 15])))
    injected = []
    for operation, index in runs:
        name = f"{operation}-{index:02}"
        hosts = [f"gpu{2 * index}", f"gpu{2 * index + 1}"]
        before = after = nccl_log(360, operation, hosts=hosts, gpus=2)
        if (operation, index) in regressed:
            start = rng.randrange(14, len(SIZES) - 4)
            sizes, factor = SIZES[start : start + 5], rng.choice([0.6, 0.75])
            placement = rng.choice(["in_place", "out_of_place"])
            after = slow_down_placement(before, placement, sizes, factor)
            injected.append({"name": name, "percent": round(100 * factor)})
        else:
            # Lower than the baseline at every size, but within the tolerance.
            after = nccl_log(347, operation, hosts=hosts, gpus=2)
        write(directory / "before" / f"{name}.log", before)
        write(directory / "after" / f"{name}.log", after)
    if seed % 2:
        write(directory / "before" / "pingpong.log", build_osu_latency_log(2))
        write(directory / "after" / "pingpong.log", build_osu_latency_log(4))
        injected.append({"name": "pingpong", "percent": 50})
    return injected


def test_default_view_shows_every_failing_finding(linerate, tmp_path, browse):
    cases = {}
    for seed in range(8):
        directory = tmp_path / f"case{seed}"
        cases[f"case{seed}/out"] = injected = write_regressions(directory, seed)
        # With this target, every run also fails against SOL.
        target = ["--sol", flat_target(directory, 460)] if seed in (2, 5) else []
        linerate(
            "report", "after", "--baseline", "before", *target, "-o", "out", cwd=directory, status=1
        )
        tests = read_summary(directory / "out")["tests"]
        failed = {test["name"] for test in tests if test["result"] == "failed"}
        assert failed >= {entry["name"] for entry in injected}
    write(tmp_path / "cases.json", json.dumps(cases))
    browse("regressions.js")


def write_scaling_report(linerate, directory):
    write_scaling_study(directory / "aws", {1: 470, 2: 380, 4: 372, 8: 361, 16: 342})
    write_scaling_study(directory / "gcp", {2: 370, 4: 340, 8: 296})
    linerate("report", "aws", "gcp", "--sol", flat_target(directory), "-o", "scaling", status=1)


def test_scaling_kinds_search_and_exports(linerate, tmp_path, browse):
    write_scaling_report(linerate, tmp_path)
    for memory in ("DRAM", "VRAM"):
        write(
            tmp_path / "nixl" / f"{memory}.log", build_nixl_log(memory, [1 << n for n in range(8)])
        )
    linerate("report", "nixl", "-o", "kinds")
    write(tmp_path / "nixl.log", build_nixl_log("DRAM", [1]))
    linerate(
        "report",
        "nixl.log",
        "--hardware",
        "nics=1,nic_gbps=400",
        "--baseline",
        "nixl/DRAM.log",
        "-o",
        "basis",
        status=None,
    )
    write(tmp_path / "edited.log", nccl_log().replace("bandwidth    : ", "bandwidth    : 1"))
    linerate("report", "edited.log", "-o", "inconclusive", status=1)
    browse("scaling.js")


def test_fleet_page_marks_each_kind_of_fault(linerate, tmp_path, browse):
    fleet = Fleet(linerate)
    faults = """
        [[ $KIND == health ]] && on n7 && exit 1
        [[ $KIND == pairs ]] && on n9 && wrong=3
        [[ $KIND == pairs ]] && on n11 && speed=12
        true"""
    fleet.validate(12, stages=[HEALTH, PAIRS], faults=faults, status=1)
    fleet.out.rename(tmp_path / "symptoms")
    write(tmp_path / "switches", "n[1,4,7,10] leaf1\nn[2,5,8,11] leaf2\nn[3,6,9,12] leaf3\n")
    uplink = (
        "count=0; for n in n2 n5 n8 n11; do on $n && ((++count)); done; ((count == 1)) && speed=12"
    )
    fleet.validate(12, "--topology", "switches", faults=uplink, status=1)
    fleet.out.rename(tmp_path / "uplink")
    for a in range(1, 9):
        for b in range(a + 1, 9):
            hosts = [f"gpu{node}.pod7.example.com" for node in (a, b)]
            log = nccl_log(360 if a % 2 == b % 2 else 90, hosts=hosts, gpus=1, sizes=SIZES[-6:])
            write(tmp_path / "split" / f"{a}-{b}.log", log)
    linerate("report", "split", "-o", "partition", status=1)
    for name, fabric_faults in [("nic", SLOW_NODE), ("halves", SLOW_ACROSS_HALVES)]:
        flags = ["--hosts", "n[1-180]", "--all-pairs", "--hardware", "nic_gbps=400", "-o", name]
        linerate("validate", *flags, status=1, env=fake_probe.install(tmp_path, fabric_faults))
    flags = ["--hosts", "n[1-4]", "--duration", "1h", "--hardware", "nic_gbps=400", "-o", "burn-in"]
    env = fake_probe.install(tmp_path, SLOW_THEN_INTERRUPTED)
    linerate("validate", *flags, status=128 + signal.SIGTERM, env=env)
    browse("fleet.js")


def test_history_page_draws_trends(linerate, tmp_path, browse):
    for day in range(1, 17):
        log = nccl_log(360 if day < 11 else 270, sizes=SIZES[-3:])
        write(tmp_path / f"nightly/2026-03-{day:02}/all_reduce.log", log)
    linerate("history", "nightly", "-o", "history", status=1)
    browse("history.js")


def test_page_draws_in_firefox(linerate, tmp_path, browse):
    need("firefox-esr")
    write_scaling_report(linerate, tmp_path)
    linerate("report", write_pairs(tmp_path / "pairs", 8), "-o", "fleet", status=1)
    browse("firefox.js")
