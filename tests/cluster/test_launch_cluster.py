"""Launching over real ssh and Slurm: measurements and process cleanup."""

import json
import re
import signal
import subprocess
from dataclasses import dataclass

import pytest
from cluster import HostCluster, wait_until
from container_image import HOST_MOUNTS, build_directory_image
from harness import PROBE, ROOT, get_finding, need, read_measurements, read_summary
from launch_config import first_log, first_test, read_failure_categories, write_config, write_script
from nccl_log import nccl_log
from nccl_tests_stub import write_nccl_tests_stub

pytestmark = pytest.mark.cluster

LINK_GBS = 0.05
# Each rank records that it is up, and starts a child in a new session. Its children may get SIGTERM
# before it does, and a status other than 0 would have the other rank killed.
LONG_RUNNING_SCRIPT = """
setsid sleep 300 >/dev/null 2>&1 &
trap ': >$0.term.$HOSTNAME; exit 0' TERM
sleep 300 &
: >$0.up.$HOSTNAME
wait; sleep 2
"""


@dataclass(frozen=True)
class LaunchMode:
    flags: tuple
    within: tuple = ()


HOSTS = ("--hosts", "node[1-2]")
SALLOC = ("salloc", "--quiet", "--nodelist=node[1-2]", "--gpus=8")
MODES = {
    "openmpi": LaunchMode(HOSTS),
    "mpich": LaunchMode((*HOSTS, "--mpich")),
    "srun": LaunchMode((*HOSTS, "--launcher", "srun")),
    "ssh": LaunchMode((*HOSTS, "--launcher", "ssh")),
    "openmpi-in-allocation": LaunchMode((), SALLOC),
    "mpich-in-allocation": LaunchMode(("--mpich",), SALLOC),
    "srun-in-allocation": LaunchMode(("--launcher", "srun"), SALLOC),
}
MAIN_MODES = ["openmpi", "mpich", "srun", "ssh"]


@pytest.fixture(scope="module")
def shared_testbed():
    with HostCluster(4, rate="400mbit", slurm=True) as testbed:
        yield testbed


@pytest.fixture
def testbed(shared_testbed):
    yield shared_testbed
    wait_until(lambda: shared_testbed.on("login", "sinfo", "-h", "-o", "%t").strip() == "idle", 60)


@pytest.fixture(scope="module")
def mpich_probe(tmp_path_factory):
    need("mpicc.mpich")
    probe = tmp_path_factory.mktemp("mpich") / "linerate-probe"
    sources = [*(ROOT / "probe").glob("*.c"), ROOT / "src/model/fabric/pair_schedule.c"]
    flags = ["-O2", "-I", ROOT / "src", "-D_GNU_SOURCE", '-DLR_VERSION="0"', "-lm", "-o", probe]
    subprocess.run(["mpicc.mpich", *sources, *flags], check=True)
    return probe


def run(testbed, directory, mode, arguments, **options):
    flags, within = MODES[mode].flags, MODES[mode].within
    return testbed.linerate(*arguments, *flags, cwd=directory, within=within, **options)


def start_long_running(testbed, directory, mode, script=LONG_RUNNING_SCRIPT, timeout=100):
    """Returns once both ranks are up. Where `timeout` is too short for that, tries a longer one."""
    arguments = [*write_config(directory, script, num_nodes=2, timeout=timeout), "--skip-inventory"]
    started = testbed.start_linerate(
        *arguments, *MODES[mode].flags, cwd=directory, within=MODES[mode].within
    )
    wait_until(lambda: len(list(directory.glob("*.up.*"))) == 2 or started.poll() is not None, 60)
    if started.returncode is None:
        return started
    assert timeout < 30, started.communicate()
    subprocess.run("rm -rf out job.sh.*", shell=True, cwd=directory, check=True)
    return start_long_running(testbed, directory, mode, script, timeout * 3)


def list_orphans(testbed, hosts=("login", "node1", "node2")):
    """Slurm's own step daemons go a moment after their ranks."""
    return [line for host in hosts for line in testbed.processes(host) if "slurmstepd" not in line]


@pytest.mark.parametrize("mode", ["openmpi", "srun"])
def test_probe_measures_rate_of_shaped_link(testbed, tmp_path, mode):
    # Load can only lower a reading, so the best of several long ones is taken.
    sweep = "sendrecv -b 16M -e 16M -n 1 -w 0 -N 6"
    run(
        testbed,
        tmp_path,
        mode,
        write_config(tmp_path, binary=PROBE, num_nodes=2, command_args=sweep),
    )
    rows = [row for row in read_measurements(tmp_path / "out") if row["metric"] == "bandwidth"]
    assert {(row["ranks"], row["nodes"]) for row in rows} == {("2", "2")}
    assert max(float(row["value"]) for row in rows) == pytest.approx(LINK_GBS, rel=0.1)
    wait_until(lambda: not list_orphans(testbed), 10)


@pytest.mark.parametrize("mode", ["mpich", "mpich-in-allocation", "srun", "srun-in-allocation"])
def test_probe_runs_under_mpich(testbed, tmp_path, mpich_probe, mode):
    arguments = write_config(tmp_path, binary=mpich_probe, num_nodes=2, command_args="-b 8 -e 8")
    run(testbed, tmp_path, mode, [*arguments, "--mpich"])
    rows = read_measurements(tmp_path / "out")
    assert {(row["ranks"], row["nodes"]) for row in rows} == {("2", "2")}


@pytest.mark.parametrize("mode", MODES)
def test_variables_reach_ranks_as_data_and_on_no_command_line(testbed, tmp_path, mode):
    value = "Zq7 'a' \"b\"; `echo c` | d\\\ne"
    variables = {"PLAIN": value, "OMPI_MCA_made_up": value, "TMPDIR": ""}
    script = """
        printf %s "$PLAIN|$OMPI_MCA_made_up|${TMPDIR-unset}|$PWD" >$0.$HOSTNAME
        cat /proc/[0-9]*/cmdline >$0.commands.$HOSTNAME 2>/dev/null
        ssh -n login 'cat /proc/[0-9]*/cmdline' >>$0.commands.$HOSTNAME 2>/dev/null
        true"""
    run(
        testbed,
        tmp_path,
        mode,
        write_config(tmp_path, script, num_nodes=2, env_variables=variables),
    )
    for host in ("node1", "node2"):
        assert (tmp_path / f"job.sh.{host}").read_text() == f"{value}|{value}|unset|{tmp_path}"
        commands = (tmp_path / f"job.sh.commands.{host}").read_bytes()
        assert b"config.json" in commands
        assert b"Zq7" not in commands


def test_openmpi_env_list_is_merged_with_test_variables(testbed, tmp_path):
    arguments = write_config(tmp_path, "echo $A$B", num_nodes=2, env_variables={"B": "b;c"})
    run(testbed, tmp_path, "openmpi", arguments, env={"OMPI_MCA_mca_base_env_list": "A=a"})
    assert first_log(tmp_path).split()[-2:] == ["ab;c"] * 2


@pytest.mark.parametrize("flags", [(), ("--mpich",), ("--launcher", "srun")])
def test_concurrent_jobs_in_allocation_use_own_hosts(testbed, tmp_path, flags):
    script = "touch $0.$HOSTNAME; until [ $(ls $0.* | wc -l) = 4 ]; do sleep 0.05; done; hostname"
    arguments = write_config(tmp_path, script, copies=2, num_nodes=2, num_ranks=4, timeout=30)
    testbed.linerate(
        *arguments, *flags, "--jobs=auto", cwd=tmp_path, within=["salloc", "-Q", "-N4"]
    )
    logs = [tmp_path / "out" / test["log"] for test in read_summary(tmp_path / "out")["tests"]]
    hosts = [
        sorted(word for word in log.read_text().split() if word in testbed.nodes) for log in logs
    ]
    assert sorted(hosts) == [["node1"] * 2 + ["node2"] * 2, ["node3"] * 2 + ["node4"] * 2]


@pytest.mark.parametrize("flags", [(), ("--mpich",), ("--launcher", "srun")])
@pytest.mark.parametrize("origin", ["node1", "node2"])
def test_job_runs_on_subset_of_allocation(testbed, tmp_path, flags, origin):
    """As under sbatch, linerate itself runs on a node, which may or may not be one of the job's."""
    within = ["salloc", "-Q", "-N4", "sh", "-c", f'ssh {origin} "cd $PWD; $(export -p); $*"', "sh"]
    arguments = write_config(tmp_path, "hostname", num_nodes=2)
    testbed.linerate(*arguments, *flags, "--hosts=node4,node2", cwd=tmp_path, within=within)
    assert sorted(first_log(tmp_path).split()[-2:]) == ["node2", "node4"]


@pytest.mark.parametrize("flags", [(), ("--mpich",), ("--launcher", "srun")])
def test_single_rank_runs_on_named_host(testbed, tmp_path, flags):
    testbed.linerate(*write_config(tmp_path, "hostname"), *flags, "--hosts", "node3", cwd=tmp_path)
    assert first_log(tmp_path).split()[-1] == "node3"


@pytest.mark.parametrize("mode", MAIN_MODES)
def test_timeout_leaves_no_orphan_processes(testbed, tmp_path, mode):
    started = start_long_running(testbed, tmp_path, mode, timeout=2)
    started.communicate(timeout=60)
    assert (started.returncode, first_test(tmp_path)["result"]) == (1, "timeout")
    assert list_orphans(testbed) == []


@pytest.mark.parametrize(
    "mode", ["openmpi", "mpich", "openmpi-in-allocation", "srun-in-allocation"]
)
def test_daemon_of_passing_test_is_terminated(testbed, tmp_path, mode):
    # Python closes the files that it inherits; MPICH would wait for a daemon that held them.
    daemon = 'import subprocess; subprocess.Popen(["sleep", "300"], start_new_session=True)'
    script = f"/usr/bin/python3 -c '{daemon}' >/dev/null 2>&1"
    run(testbed, tmp_path, mode, write_config(tmp_path, script, num_nodes=2))
    assert list_orphans(testbed) == []


@pytest.mark.parametrize("mode", MODES)
def test_sigint_sends_ranks_sigterm_without_orphan_processes(testbed, tmp_path, mode):
    started = start_long_running(testbed, tmp_path, mode)
    testbed.signal(started, signal.SIGINT)
    started.communicate(timeout=60)
    assert started.returncode == 130
    assert list_orphans(testbed) == []
    assert len(list(tmp_path.glob("*.term.*"))) == 2


@pytest.mark.parametrize("mode", MAIN_MODES)
def test_ranks_do_not_outlive_killed_linerate(testbed, tmp_path, mode):
    started = start_long_running(testbed, tmp_path, mode)
    testbed.signal(started, signal.SIGKILL)
    started.communicate(timeout=60)
    wait_until(lambda: not list_orphans(testbed))


@pytest.mark.parametrize("mode", ["openmpi", "srun"])
def test_link_down_times_out_without_orphan_processes(testbed, tmp_path, mode):
    # On an unreachable host, only the rank's own process group is terminated.
    script = LONG_RUNNING_SCRIPT.replace("setsid", "[ $HOSTNAME = node2 ] || setsid")
    started = start_long_running(testbed, tmp_path, mode, script, timeout=3)
    with testbed.link_down("node2"):
        started.communicate(timeout=60)
        assert (started.returncode, first_test(tmp_path)["result"]) == (1, "timeout")
        assert list_orphans(testbed, ["login", "node1"]) == []
        wait_until(lambda: not any("job.sh" in line for line in testbed.processes("node2")))
    wait_until(lambda: not list_orphans(testbed), 60)


@pytest.mark.parametrize("mode", ["openmpi", "mpich", "ssh"])
def test_host_without_sshd_fails_test_and_is_named(testbed, tmp_path, mode):
    testbed.script("hosts", "stop", "node2", "sshd")
    try:
        run(testbed, tmp_path, mode, write_config(tmp_path, "true", num_nodes=2), status=1)
    finally:
        testbed.script("hosts", "spawn", "node2", "sshd", "/usr/sbin/sshd", "-D", "-e")
        testbed.on("login", "ssh", "-n", "-o", "ConnectionAttempts=10", "node2", "true")
    assert read_failure_categories(tmp_path) == {"exit"}
    assert "connect to host node2" in first_test(tmp_path)["reasons"][0]


@pytest.mark.parametrize("mode", ["openmpi", "mpich"])
def test_rejected_ssh_key_is_setup_failure(testbed, tmp_path, mode):
    keys = testbed.directory / "home/.ssh/authorized_keys"
    keys.rename(tmp_path / "keys")
    try:
        run(testbed, tmp_path, mode, write_config(tmp_path, "true", num_nodes=2), status=1)
    finally:
        (tmp_path / "keys").rename(keys)
    assert read_failure_categories(tmp_path) == {"setup"}


@pytest.mark.parametrize("mode", ["openmpi", "mpich"])
def test_ssh_opens_no_master_connection(testbed, tmp_path, mode):
    config = testbed.directory / "home/.ssh/config"
    config.write_text(
        f"ControlMaster auto\nControlPersist 5\nControlPath {testbed.directory}/shared-%h\n"
    )
    try:
        run(
            testbed,
            tmp_path,
            mode,
            write_config(tmp_path, f"! ls {testbed.directory}/shared-*", num_nodes=2),
        )
    finally:
        config.unlink()


@pytest.mark.parametrize("mode", MAIN_MODES)
def test_working_directory_may_be_missing_on_hosts(testbed, tmp_path, mode):
    testbed.on("login", "mkdir", "-p", "/run/own")
    top = {"paths": {"workdir": "/run/own"}}
    run(testbed, tmp_path, mode, write_config(tmp_path, "echo ran", top, num_nodes=2))
    assert first_log(tmp_path).split().count("ran") == 2


@pytest.mark.parametrize("mode", MAIN_MODES)
def test_program_missing_on_hosts_is_setup_failure(testbed, tmp_path, mode):
    testbed.on("login", "sh", "-c", "mkdir -p /run/own && cp /bin/true /run/own")
    run(
        testbed,
        tmp_path,
        mode,
        write_config(tmp_path, binary="/run/own/true", num_nodes=2),
        status=1,
    )
    assert read_failure_categories(tmp_path) == {"setup"}
    assert "cannot run /run/own/true" in first_test(tmp_path)["reasons"][0]


RESOURCES = "echo got=$SLURM_CPUS_ON_NODE/$CUDA_VISIBLE_DEVICES"


@pytest.mark.parametrize("gpus", [0, 4])
def test_standalone_srun_job_gets_whole_node(testbed, tmp_path, gpus):
    arguments = write_config(tmp_path, RESOURCES, num_ranks=2, num_gpus=gpus)
    assert "--cpus-per-task=4 " in run(testbed, tmp_path, "srun", [*arguments, "--dry-run"]).stdout
    run(testbed, tmp_path, "srun", arguments)
    assert first_log(tmp_path).split().count("got=8/0,1,2,3") == 2


@pytest.mark.parametrize(
    ("flags", "request_"),
    [
        ((), "--exclusive"),
        (("--mpich",), "--exclusive --gpus=16"),
        (("--launcher", "srun"), "--exclusive"),
        (("--launcher", "srun"), "--exclusive --gpus=16 --ntasks-per-gpu=1"),
        (("--launcher", "srun"), "--ntasks=4 --gpus-per-task=4 --cpus-per-task=8"),
    ],
)
def test_ranks_get_all_allocated_resources(testbed, tmp_path, flags, request_):
    arguments = write_config(tmp_path, RESOURCES, num_nodes=2, num_ranks="auto", num_gpus="auto")
    within = ["salloc", "-Q", "-N4", *request_.split()]
    env = {"RCCL_TEST_GPUS_PER_NODE": "4"}
    stderr = testbed.linerate(*arguments, *flags, cwd=tmp_path, within=within, env=env).stderr
    assert first_log(tmp_path).split().count("got=8/0,1,2,3") == 8
    assert "warning" not in stderr


def test_allocation_with_fewer_cpus_than_ranks_warns(testbed, tmp_path):
    arguments = write_config(tmp_path, "true", num_nodes=2, num_ranks=4)
    stderr = run(testbed, tmp_path, "srun-in-allocation", arguments).stderr
    assert "has 1 CPU on a node that runs 2 ranks" in stderr


def test_queue_time_does_not_count_towards_timeout(testbed, tmp_path):
    other = testbed.on("login", "sbatch", "--parsable", "-N4", "-o/dev/null", "--wrap=sleep 300")
    wait_until(lambda: "R" in testbed.on("login", "squeue", "-h", "-o%t"))
    arguments = write_config(tmp_path, "true", num_nodes=2, timeout=5)
    started = testbed.start_linerate(*arguments, "--launcher", "srun", cwd=tmp_path)
    try:
        wait_until(lambda: "PD" in testbed.on("login", "squeue", "-h", "-o%t"))
        with pytest.raises(subprocess.TimeoutExpired):
            started.wait(5.5)
    finally:
        testbed.on("login", "scancel", other.strip())
    assert "is pending in Slurm's queue" in started.communicate(timeout=60)[1]
    assert started.returncode == 0


def test_drained_node_fails_without_waiting(testbed, tmp_path):
    testbed.on("login", "scontrol", "update", "nodename=node2", "state=drain", "reason=test")
    try:
        run(testbed, tmp_path, "srun", write_config(tmp_path, "true", num_nodes=2), status=1)
        assert testbed.on("login", "squeue", "-h") == ""
    finally:
        testbed.on("login", "scontrol", "update", "nodename=node2", "state=resume")
    assert read_failure_categories(tmp_path) == {"setup"}


@pytest.fixture
def short_partition(testbed):
    testbed.on("login", "scontrol", "create", "PartitionName=short", "Nodes=ALL", "MaxTime=30")
    yield {"launcher": {"partition": "short"}}
    wait_until(lambda: testbed.on("login", "squeue", "-h") == "")
    testbed.on("login", "scontrol", "delete", "PartitionName=short")


def test_timeout_may_exceed_partition_limit(testbed, tmp_path, short_partition):
    run(testbed, tmp_path, "srun", write_config(tmp_path, "true", short_partition, timeout=7200))


def test_down_partition_fails_without_waiting(testbed, tmp_path, short_partition):
    testbed.on("login", "scontrol", "update", "PartitionName=short", "State=DOWN")
    run(testbed, tmp_path, "srun", write_config(tmp_path, "true", short_partition), status=1)
    assert read_failure_categories(tmp_path) == {"setup"}
    assert "PartitionDown" in first_test(tmp_path)["reasons"][0]


@pytest.mark.parametrize("mode", ["srun", *(mode for mode in MODES if "allocation" in mode)])
def test_variables_override_those_of_gres_plugin(testbed, tmp_path, mode):
    variables = {"CUDA_VISIBLE_DEVICES": "3", "ROCR_VISIBLE_DEVICES": ""}
    script = "echo got=$CUDA_VISIBLE_DEVICES/${ROCR_VISIBLE_DEVICES-unset}/$SLURM_GPUS_ON_NODE"
    arguments = write_config(tmp_path, script, num_nodes=2, num_gpus=1, env_variables=variables)
    run(testbed, tmp_path, mode, arguments)
    assert first_log(tmp_path).split().count("got=3/unset/4") == 2


def test_rail_stage_selects_one_gpu_per_rail_under_gres(testbed, tmp_path):
    script = write_script(tmp_path / "rank.sh", 'echo "$RAIL=$CUDA_VISIBLE_DEVICES" >>"$0.seen"')
    test = {"name": "t", "binary": str(script), "is_gtest": False, "num_nodes": 2, "num_gpus": 4}
    stage = {
        "name": "rails",
        "scope": "rail",
        "config": "c",
        "rails": ["mlx5_0", "mlx5_1"],
        "rail_env_variables": {"RAIL": "{rail}", "CUDA_VISIBLE_DEVICES": "{index}"},
    }
    config = {"test_configurations": {"c": {"tests": [test]}}, "validation": {"stages": [stage]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    flags = ["-c", "config.json", "--slurm", "--hosts", "node[1-2]"]
    testbed.linerate("validate", *flags, cwd=tmp_path, status=None)
    assert set((tmp_path / "rank.sh.seen").read_text().split()) == {"mlx5_0=0", "mlx5_1=1"}


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    image = build_directory_image(tmp_path_factory.mktemp("image"))
    # The testbed's TMPDIR is /run/tmp, where Open MPI keeps its session files.
    return {"image": str(image), **HOST_MOUNTS, "mounts": [*HOST_MOUNTS["mounts"], "/run/tmp"]}


@pytest.mark.parametrize("mode", ["openmpi", "srun"])
def test_probe_runs_in_apptainer(testbed, tmp_path, container, mode):
    # Only the image has /opt/marker, and it sets NCCL_DEBUG itself.
    test = {"binary": "linerate-probe", "num_nodes": 2, "num_ranks": 4}
    test["command_args"] = "-b 8 -e 8 && echo $(cat /opt/marker) $NCCL_DEBUG"
    top = {"container": container, "env_variables": {"NCCL_DEBUG": "WARN"}}
    run(testbed, tmp_path, mode, write_config(tmp_path, top=top, **test))
    rows = read_measurements(tmp_path / "out")
    assert {(row["ranks"], row["nodes"]) for row in rows} == {("4", "2")}
    assert first_log(tmp_path).count("in the image WARN") == 4


def test_apptainer_timeout_leaves_no_orphan_processes(testbed, tmp_path, container):
    test = {"binary": "sleep", "args": ["300"], "num_nodes": 2, "timeout": 1}
    arguments = write_config(tmp_path, top={"container": container}, **test)
    run(testbed, tmp_path, "openmpi", arguments, status=1)
    assert first_test(tmp_path)["result"] == "timeout"
    assert list_orphans(testbed) == []


def test_validate_drains_no_node_for_missing_image(testbed, tmp_path, container):
    test = {"name": "t", "binary": "true", "is_gtest": False, "num_gpus": 0}
    config = {
        "test_configurations": {"c": {"tests": [test]}},
        "validation": {"stages": [{"name": "single", "scope": "node", "config": "c"}]},
        "container": container,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    testbed.on("node1", "ln", "-sfn", container["image"], "/run/image")
    flags = ["-c", "config.json", "--slurm", "--hosts", "node[1-2]", "--drain", "-o", "out"]
    testbed.linerate("validate", *flags, "--container", "/run/image", cwd=tmp_path, status=1)
    summary = read_summary(tmp_path / "out")
    results = {(test["name"], *test["hosts"]): test["result"] for test in summary["tests"]}
    assert results[("reach", "node2")] == results[("t", "node1")] == "passed"
    assert results[("t", "node2")] == "failed"
    assert summary["nodes"][1]["verdict"] == "undecided"
    assert "drain" not in testbed.on("login", "sinfo", "-h", "-o%T")


@pytest.mark.parametrize("launcher", ["ssh", "mpirun", "srun"])
def test_nccl_tests_without_mpi_run_concurrently(testbed, tmp_path, launcher):
    stub = write_nccl_tests_stub(tmp_path, nccl_log())
    arguments = write_config(tmp_path, copies=2, num_nodes=2, num_ranks=4, **stub)
    flags = ["--launcher", launcher, "--hosts", "node[1-4]", "--jobs", "2"]
    testbed.linerate(*arguments, *flags, cwd=tmp_path)
    logs = "".join(path.read_text() for path in (tmp_path / "out/logs").iterdir())
    ranks_by_port = dict(re.findall(r"port=(\d+) ranks=(\S+)", logs))
    assert sorted(ranks_by_port.values()) == [
        "0/0@node1,1/1@node1,2/0@node2,3/1@node2",
        "0/0@node3,1/1@node3,2/0@node4,3/1@node4",
    ]


def test_ssh_rank_failure_terminates_other_ranks(testbed, tmp_path):
    script = "[ $NCCL_TESTS_COMM_RANK = 3 ] && exit 7; sleep 300"
    arguments = write_config(tmp_path, script, num_nodes=2, num_ranks=4, timeout=100)
    run(testbed, tmp_path, "ssh", arguments, status=1)
    assert get_finding(first_test(tmp_path), "process_failed")["status"] == 7
    assert list_orphans(testbed) == []


def read_drain_reasons(testbed):
    rows = testbed.on("login", "sinfo", "-h", "-N", "-t", "drain", "-o%N %E").splitlines()
    return dict(row.split(" ", 1) for row in rows)


@pytest.fixture
def drained_nodes(testbed):
    reasons = {"node1": "linerate: fixed", "node2": "linerate: broken", "node3": "bad fan"}
    for node, reason in reasons.items():
        testbed.on(
            "login", "scontrol", "update", f"nodename={node}", "state=drain", f"reason={reason}"
        )
    yield reasons
    for node in read_drain_reasons(testbed):
        testbed.on("login", "scontrol", "update", f"nodename={node}", "state=resume")


def write_node_stage(directory, script):
    test = {"name": "t", "binary": str(write_script(directory / "node.sh", script))}
    config = {
        "test_configurations": {"c": {"is_gtest": False, "num_gpus": 0, "tests": [test]}},
        "validation": {"stages": [{"name": "single", "scope": "node", "config": "c"}]},
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["validate", "-c", "config.json", "--relative", "--undrain", "-o", "out"]


def test_undrain_resumes_only_own_nodes_that_pass(testbed, tmp_path, drained_nodes):
    arguments = write_node_stage(
        tmp_path, "sinfo -h -n $HOSTNAME -o%T >$0.$HOSTNAME; [ $HOSTNAME != node2 ]"
    )
    testbed.linerate(*arguments, cwd=tmp_path, status=1)
    verdicts = {node["name"]: node["verdict"] for node in read_summary(tmp_path / "out")["nodes"]}
    assert verdicts == {"node1": "passed", "node2": "failed", "node4": "passed"}
    assert (tmp_path / "node.sh.node1").read_text().startswith("draining")
    assert read_drain_reasons(testbed) == {"node2": "linerate: broken", "node3": "bad fan"}
    assert "linerate-" not in testbed.on("login", "scontrol", "show", "reservation")


def test_undrain_respects_reasons_set_during_run(testbed, tmp_path, drained_nodes):
    script = """[ $HOSTNAME = node4 ] && exit
        scontrol update nodename=$HOSTNAME state=drain reason=administrator
        [ $HOSTNAME = node1 ]"""
    testbed.linerate(*write_node_stage(tmp_path, script), "--drain", cwd=tmp_path, status=1)
    expected = {"node1": "administrator", "node2": "administrator", "node3": "bad fan"}
    assert read_drain_reasons(testbed) == expected


def test_undrain_leaves_nodes_drained_when_killed(testbed, tmp_path, drained_nodes):
    arguments = write_node_stage(tmp_path, ": >$0.up; sleep 300")
    started = testbed.start_linerate(*arguments, cwd=tmp_path)
    wait_until((tmp_path / "node.sh.up").exists, 60)
    testbed.signal(started, signal.SIGKILL)
    started.communicate(timeout=60)
    wait_until(lambda: testbed.on("login", "squeue", "-h") == "", 60)
    assert read_drain_reasons(testbed) == drained_nodes
    reservation = testbed.on("login", "scontrol", "--oneliner", "show", "reservation")
    assert "PURGE_COMP" in reservation
    testbed.on("login", "scontrol", "delete", reservation.split()[0])
