"""`validate --duration`, behind a stub mpirun."""

import json
import shutil
import signal

from fake_fleet import get_non_passing_verdicts, list_faults
from fake_probe import install
from harness import get_finding, get_finding_codes, read_summary

FLAGS = ("--stages", "fabric", "--hardware", "nic_gbps=400", "-o", "out")
# The record's clock is advanced by hand, so that the number of iterations does not depend on load.
SLOW_IN_SECOND_ITERATION = """
def get_bandwidth_gbs(sender, receiver, nic):
    return 20 if sender == "n3" and (directory / "out/iterations/0002").exists() else 48

def before_round(hosts, index):
    if (directory / "out/iterations/0004").exists() and not (directory / "resumed").exists():
        os.kill(os.getppid(), 15)
        os.execvp("sleep", ["sleep", "60"])
"""


def run_four_iterations(linerate, directory, faults_source, status):
    """Interrupts the fourth iteration, lets the duration elapse within it, and resumes."""
    env = install(directory, faults_source)
    arguments = ["--hosts", "n[1-4]", "--duration", "1h", *FLAGS]
    linerate("validate", *arguments, status=128 + signal.SIGTERM, env=env)
    interrupted = read_summary(directory / "out")
    path = directory / "out/burn-in.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "elapsed_seconds": 3599.999}))
    (directory / "resumed").touch()
    linerate("validate", "--resume", "out", status=status, env=env)
    return interrupted, read_summary(directory / "out")


def test_burn_in_fails_node_of_later_iteration(linerate, tmp_path):
    interrupted, summary = run_four_iterations(linerate, tmp_path, SLOW_IN_SECOND_ITERATION, 1)
    assert "passed" not in {node["verdict"] for node in interrupted["nodes"]}
    assert list_faults(summary) == [("node", "n3", "failed")]
    assert get_non_passing_verdicts(summary) == {"n3": "failed"}
    assert get_finding(summary, "iteration_finding")["iteration"] == 2
    timeline = [(p["iteration"], p["min_gbs"], p["errors"] > 0) for p in summary["timeline"]]
    assert timeline == [(1, 48, False), (2, 20, True), (3, 48, False), (4, 48, False)]
    assert (tmp_path / "launches").read_text().splitlines()[-1] == "n1 n2 n4"
    for source in ("out", "out/bundle.zip"):
        linerate("report", source, "-o", "again", status=1)
        again = read_summary(tmp_path / "again")
        assert (list_faults(again), get_non_passing_verdicts(again)) == (
            list_faults(summary),
            get_non_passing_verdicts(summary),
        )

    shutil.rmtree(tmp_path / "out/iterations/0002")
    linerate("report", "out", "-o", "again", status=1)
    assert "iterations_missing" in get_finding_codes(read_summary(tmp_path / "again"))


def test_burn_in_passes_only_after_its_duration(linerate, tmp_path):
    healthy = SLOW_IN_SECOND_ITERATION.replace("20 if", "48 if")
    interrupted, summary = run_four_iterations(linerate, tmp_path, healthy, 0)
    assert (interrupted["verdict"], summary["verdict"]) == ("inconclusive", "pass")
    assert 'id="timeline"' in (tmp_path / "out/report.html").read_text()
    linerate("report", "out/bundle.zip", "-o", "again")
    finding = get_finding(read_summary(tmp_path / "again"), "iterations_not_reevaluated")
    assert finding["iteration_count"] == 3


def test_burn_in_ends_when_iteration_passes_no_node(linerate, tmp_path):
    env = install(tmp_path, "get_bandwidth_gbs = lambda sender, receiver, nic: 10")
    linerate("validate", "--hosts", "n[1-4]", "--duration", "8h", *FLAGS, status=1, env=env)
    assert not (tmp_path / "out/iterations").exists()


def test_duration_requires_unit(linerate):
    for text in ("8", "0s", "1w", "h", "9999d", "nanh"):
        result = linerate("validate", "--hosts", "n[1-2]", "--duration", text, status=2)
        assert f"--duration is '{text}'" in result.stderr
