"""Starting and terminating local jobs, and the commands built for remote hosts."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from cluster import wait_until
from harness import LINERATE, PROBE, need, read_measurements
from kubernetes_mock import Api
from launch_config import first_log, first_test, read_failure_categories, write_config, write_script
from sysroot import create_gpu_node

# Each way in which a child can escape a kill of its process group.
DETACHED_CHILDREN = """
note='echo $$ >>pids; exec sleep 300'
cd "$(dirname "$0")"
sh -c "trap '' TERM; $note" &
(setsid sh -c "$note" >/dev/null 2>&1 &)
(env -i sh -c "$note" &)
until [ "$(cat pids 2>/dev/null | wc -l)" = 3 ]; do sleep 0.01; done
echo $$ >>pids
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def read_pids(directory):
    return (directory / "pids").read_text().split() if (directory / "pids").exists() else []


def list_live_pids(directory):
    assert len(read_pids(directory)) >= 4
    return [pid for pid in read_pids(directory) if is_alive(pid)]


def test_timeout_sends_sigterm_then_sigkill_to_process_tree(linerate, tmp_path):
    script = DETACHED_CHILDREN + "trap 'echo got TERM; exit 0' TERM; sleep 300 & wait"
    linerate(*write_config(tmp_path, script, timeout=2), status=1)
    assert first_test(tmp_path)["result"] == "timeout"
    assert "got TERM" in first_log(tmp_path)
    assert list_live_pids(tmp_path) == []


def test_cleanup_kills_only_orphans_of_the_job(linerate, tmp_path):
    with subprocess.Popen(["sleep", "300"], env={"LINERATE_JOB": "another-1"}) as other_job:
        try:
            linerate(*write_config(tmp_path, DETACHED_CHILDREN))
            assert list_live_pids(tmp_path) == []
            assert other_job.poll() is None
        finally:
            other_job.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_terminates_process_tree(tmp_path, number):
    arguments = write_config(tmp_path, DETACHED_CHILDREN + "sleep 300")
    with subprocess.Popen([LINERATE, *arguments], cwd=tmp_path) as process:
        wait_until(lambda: len(read_pids(tmp_path)) == 4)
        process.send_signal(number)
    if number == signal.SIGKILL:
        wait_until(lambda: not list_live_pids(tmp_path))
    else:
        assert process.returncode == 128 + number
        assert list_live_pids(tmp_path) == []


def test_log_contains_output_written_after_exit(linerate, tmp_path):
    linerate(*write_config(tmp_path, "exec > >(cat); seq 100000"))
    assert first_log(tmp_path).endswith("\n100000\n")


def test_log_limit_stops_test(linerate, tmp_path):
    linerate(*write_config(tmp_path, "yes"), status=1, env={"LINERATE_LOG_LIMIT": "1M"})
    assert "exceeded the limit of 1 MiB" in first_test(tmp_path)["reasons"][0]
    assert len(first_log(tmp_path)) == 1 << 20


def test_job_inherits_no_input_descriptors_or_ignored_signals(linerate, tmp_path):
    script = "cat; grep SigIgn /proc/$$/status; ls /proc/self/fd; ulimit -Sl; ulimit -Hl"
    linerate(*write_config(tmp_path, script), input="typed\n")
    _, ignored, *files, soft, hard = first_log(tmp_path).split()
    assert not int(ignored, 16) & 1 << signal.SIGPIPE - 1
    assert files == ["0", "1", "2", "3"]
    assert soft == hard


@pytest.mark.parametrize(("script", "reason"), [("exit 3", "status 3"), ("kill $$", "signal 15")])
def test_exit_status_survives_ignored_sigchld(linerate, tmp_path, script, reason):
    arguments = write_config(tmp_path, script)
    linerate(*arguments, status=1, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert reason in first_test(tmp_path)["reasons"][0]


def test_missing_library_is_setup_failure(linerate, tmp_path):
    need("cc")
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    build = "cc -shared a.c -o libgone.so && cc a.c -Wl,--no-as-needed -L. -lgone && rm libgone.so"
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    linerate(*write_config(tmp_path, binary=tmp_path / "a.out"), status=1)
    assert read_failure_categories(tmp_path) == {"setup"}
    assert "libgone.so" in first_test(tmp_path)["reasons"][0]


@pytest.mark.parametrize("flags", [[], ["--launcher", "ssh", "--hosts", "n1"]])
def test_missing_probe_error_names_the_build_command(tmp_path, flags):
    program = shutil.copy(LINERATE, tmp_path)
    write_script(tmp_path / "bin/ssh", 'until [[ $1 == n1 ]]; do shift; done; bash -c "${*:2}"')
    arguments = write_config(tmp_path, binary="linerate-probe", num_ranks=1)
    env = {**os.environ, "PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
    command = [program, *arguments, *flags, "--skip-inventory"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "run linerate-build-probe" in done.stdout


def test_mpirun_oversubscribes_cores(linerate, tmp_path):
    need("mpirun")
    core = min(os.sched_getaffinity(0))
    arguments = write_config(tmp_path, binary=PROBE, num_ranks=4, command_args="-b 8 -e 8 -n 200")
    linerate(*arguments, preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert {row["ranks"] for row in read_measurements(tmp_path / "out")} == {"4"}


def test_singleton_ranks_do_not_pass(linerate, tmp_path):
    need("mpirun.mpich")
    # One after the other, so that each prints a whole table.
    script = f'exec flock "$0" {PROBE} -b 8 -e 8'
    linerate(*write_config(tmp_path, script, num_ranks=2), "--mpich", status=1)
    assert "ran separately" in first_test(tmp_path)["reasons"][0]


@pytest.mark.parametrize("flags", [[], ["--mpich"]])
def test_mpirun_does_not_parse_program_arguments(linerate, tmp_path, flags):
    need("mpirun.mpich" if flags else "mpirun")
    tokens = [":", "--mca", "a b", "'", "*"]
    linerate(*write_config(tmp_path, "printf '<%s>' \"$@\"", num_ranks=2, args=tokens), *flags)
    assert first_log(tmp_path) == "".join(f"<{token}>" for token in tokens) * 2


def test_later_mca_parameter_overrides_earlier(linerate, tmp_path):
    need("mpirun")
    top = {"mpi_args": "--mca btl self --bind-to none"}
    arguments = write_config(tmp_path, "echo $OMPI_MCA_btl", top, num_ranks=2)
    linerate(*arguments, "--mpi-args=--mca btl self,tcp")
    assert first_log(tmp_path).split() == ["self,tcp"] * 2


def test_openmpi_parameter_files_are_respected(linerate, tmp_path):
    need("mpirun")
    (tmp_path / ".openmpi").mkdir()
    settings = f"orte_tmpdir_base = {tmp_path}\nplm_rsh_args = -p 2222\n"
    (tmp_path / ".openmpi/mca-params.conf").write_text(settings)
    arguments = write_config(tmp_path, "true", num_ranks=2)
    env = {"HOME": str(tmp_path)}
    assert "plm_rsh_args" not in linerate(*arguments, "--dry-run", "--hosts=a,b", env=env).stdout
    linerate(*arguments, env=env)


@pytest.mark.parametrize("option", ["--no-such", "--map-by nook", "--bind-to nook", "--npernode 1"])
def test_rejected_mpirun_option_is_setup_failure(linerate, tmp_path, option):
    need("mpirun")
    linerate(*write_config(tmp_path, "true", num_ranks=2), f"--mpi-args={option}", status=1)
    assert read_failure_categories(tmp_path) == {"setup"}


def test_missing_mpirun_error_is_one_line(linerate, tmp_path):
    arguments = write_config(tmp_path, "true", {"paths": {"mpi_path": tmp_path}}, num_ranks=2)
    stderr = linerate(*arguments, status=2).stderr
    assert stderr.count("\n") == 1
    assert f"cannot find mpirun in {tmp_path}/bin" in stderr


@pytest.mark.parametrize(
    ("listed", "mpi", "expected_plugin"),
    [
        ("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix", "openmpi", "--mpi=pmix"),
        ("srun: MPI types are...\nsrun: pmix_v3\nsrun: pmix", "openmpi", "--mpi=pmix"),
        ("MPI plugin types are...\n\tnone\n\tpmi2", "openmpi", "--mpi=pmi2"),
        ("MPI plugin types are...\n\tpmix\n\tpmi2", "mpich", "--mpi=pmi2"),
    ],
)
def test_srun_selects_listed_plugin_and_requests_gpus(
    linerate, tmp_path, listed, mpi, expected_plugin
):
    response = f"[ \"$1\" = --mpi=list ] && exec echo '{listed}' >&2"
    write_script(tmp_path / "bin/srun", f'{response}\necho "$@"')
    write_script(tmp_path / "bin/scontrol", "echo 'GresTypes   = gpu,nic'")
    top = {"launcher": {"name": "srun", "mpi": mpi, "partition": "p", "srun_args": "-A me"}}
    arguments = write_config(tmp_path, "true", top, num_nodes=2, num_ranks=8, num_gpus=4)
    linerate(*arguments, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    expected = {expected_plugin, "--partition=p", "--gpus-per-node=4", "--ntasks-per-node=4", "-A"}
    assert expected <= set(first_log(tmp_path).split())


@pytest.fixture
def with_slurm(linerate, tmp_path):
    """Runs a test under stubs of srun and squeue, each a line of bash."""

    def run(srun, squeue="", settings=(), status=0, **test):
        write_script(tmp_path / "bin/srun", f'[ "$1" = --mpi=list ] && exit\n{srun}')
        for name, script in {"squeue": squeue, "scontrol": "", "scancel": ""}.items():
            write_script(tmp_path / "bin" / name, script)
        top = {"launcher": {"name": "srun", **dict(settings)}}
        arguments = write_config(tmp_path, "true", top, num_nodes=2, **test)
        env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        return linerate(*arguments, env=env, status=status)

    return run


def test_srun_args_keep_their_quoting(with_slurm, tmp_path):
    with_slurm("printf '<%s>' \"$@\"", settings={"srun_args": '--comment "Ada\'s run"'})
    assert "<--comment><Ada's run>" in first_log(tmp_path)


def test_blocking_queue_reason_is_reported(with_slurm, tmp_path):
    with_slurm("sleep 300", "echo PENDING gpu QOSMaxNodePerJobLimit", status=1)
    assert read_failure_categories(tmp_path) == {"setup"}
    assert "QOSMaxNodePerJobLimit" in first_test(tmp_path)["reasons"][0]


@pytest.mark.parametrize(
    "response", ["PENDING gpu QOSMaxNodePerUserLimit", "PENDING a,b PartitionTimeLimit"]
)
def test_transient_queue_reason_keeps_job_pending(with_slurm, tmp_path, response):
    requested = tmp_path / "requested"
    srun = f"until [ $(cat {requested} | wc -l) -ge 2 ]; do sleep 0.1; done"
    stderr = with_slurm(srun, f"echo {response} | tee -a {requested}").stderr
    assert stderr.count(f"is pending in Slurm's queue: {response.split()[-1]}") == 1


NODES = """
NodeName=cpu1 CPUAlloc=0 CPUEfctv=4 CPUTot=4 Gres=(null) State=IDLE Partitions=gpu2,all
NodeName=a1 CPUEfctv=96 CPUTot=112 Gres=gpu:h100:8(S:0-1),shard:gpu:64 Partitions=all,gpu
NodeName=b1 CPUTot=64 Gres=gpu:2080:2(S:0,2),gpu:a100:2(S:1) Partitions=all,old
PartitionName=all Default=NO MaxNodes=UNLIMITED MaxTime=UNLIMITED TotalNodes=3
PartitionName=gpu Default=YES MaxNodes=UNLIMITED MaxTime=1-02:30:00 TotalNodes=1
PartitionName=old Default=NO MaxNodes=UNLIMITED MaxTime=00:30:00 TotalNodes=1
"""


@pytest.mark.parametrize(
    ("settings", "gpus", "requested"),
    [
        ({"partition": "all"}, 0, "--cpus-per-task=2 --time=6002"),
        ({"partition": "all"}, 2, "--gpus-per-node=2 --cpus-per-task=32 --time=6002"),
        ({"partition": "all"}, 8, "--gpus-per-node=8 --cpus-per-task=48 --time=6002"),
        ({}, 0, "--gpus-per-node=8 --cpus-per-task=48 --time=1590"),
        ({"srun_args": "-p old,gpu"}, 0, "--gpus-per-node=4 --cpus-per-task=32 --time=1590"),
        ({"hosts": "b1", "partition": "old"}, 0, "--gpus-per-node=4 --cpus-per-task=32 --time=30"),
        ({"srun_args": "--gres=nic:1,gpu:8 -c 6"}, 8, "--time=1590"),
    ],
)
def test_srun_requests_resources_of_its_nodes(linerate, tmp_path, settings, gpus, requested):
    write_script(tmp_path / "bin/srun", "true")
    write_script(tmp_path / "bin/scontrol", f"echo 'GresTypes = gpu{NODES}'")
    top = {"launcher": {"name": "srun", **settings}}
    arguments = write_config(tmp_path, "true", top, num_ranks=2, num_gpus=gpus, timeout=360000)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    tokens = linerate(*arguments, "--dry-run", env=env).stdout.split()
    assert [
        token for token in tokens if token.startswith(("--gpus", "--cpus", "--time"))
    ] == requested.split()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***", "setup"),
        (
            "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 10:00 DUE TO NODE FAILURE ***",
            "exit",
        ),
        ("FATAL:   could not open image /a.sif", "setup"),
        ("[10:00:00] FATAL:   device lost", "exit"),
        ("ERROR  : device lost", "exit"),
        ("n1:5:5 [0] NCCL INFO net.so: symbol lookup error: undefined symbol: init", "exit"),
    ],
)
def test_startup_patterns_separate_setup_from_exit_failures(linerate, tmp_path, line, cause):
    linerate(*write_config(tmp_path, f"echo '{line}'; exit 1"), status=1)
    assert read_failure_categories(tmp_path) == {cause}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bash: line 1: orted: command not found", "setup"),
        ("orted: Command not found.", "setup"),
        ("zsh:1: no such file or directory: /opt/mpi/bin/prted", "setup"),
        ("sh: 1: /usr/bin/hydra_pmi_proxy: not found", "setup"),
        ("Host key verification failed.", "setup"),
        ("aborted: device not found", "exit"),
    ],
)
def test_missing_daemon_or_host_key_is_setup_failure(linerate, tmp_path, line, cause):
    write_script(tmp_path / "bin/mpirun", f"echo '{line}' >&2; exit 1")
    write_script(tmp_path / "bin/ssh", "true")
    arguments = write_config(tmp_path, "true", num_nodes=2)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    linerate(*arguments, "--hosts=a,b", status=1, env=env)
    assert read_failure_categories(tmp_path) == {cause}
    assert (f"ssh: {line.rstrip('.')}." in first_test(tmp_path)["reasons"][0]) == (cause == "setup")


@pytest.mark.parametrize("nodes", [64, 65])
def test_mpirun_disables_tree_spawn_above_64_hosts(linerate, tmp_path, nodes):
    arguments = write_config(tmp_path, "true", num_nodes=nodes)
    stdout = linerate(*arguments, "--dry-run", "--hosts=n[1-65]").stdout
    assert ("no_tree_spawn 1 --mca plm_rsh_num_concurrent 65 " in stdout) == (nodes > 64)


@pytest.mark.parametrize(
    ("program", "response", "count"),
    [
        ("nvidia-smi", "GPU 0: H100\n  MIG 1g.10gb Device 0:\nGPU 1: H100\nGPU 2: H100", 3),
        ("rocminfo", "  Device Type:  CPU\n  Device Type:  GPU\n  Device Type:  GPU", 2),
    ],
)
def test_auto_ranks_count_gpus_of_either_vendor(linerate, tmp_path, program, response, count):
    write_script(tmp_path / "bin" / program, f"echo '{response}'")
    arguments = write_config(tmp_path, "true", num_ranks="auto", num_gpus="auto")
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert f"-np {count} " in linerate(*arguments, "--dry-run", env=env).stdout


@pytest.fixture
def dry_run_on(linerate, tmp_path):
    arguments = write_config(tmp_path, "true", num_nodes=2)
    return lambda hosts, **options: linerate(*arguments, "--dry-run", "--hosts", hosts, **options)


def test_host_file_accepts_bom_crlf_and_slots(dry_run_on, tmp_path):
    (tmp_path / "hôtes neufs").write_text("\ufeff# été\r\n\r\n gpu1 slots=8\r\ngpu2:8")
    assert "--host gpu1:1,gpu2:1 " in dry_run_on("@hôtes neufs").stdout


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"gpu1\ngpu2 gpu3\n", "hosts:2: 'gpu3' follows the name"),
        (b"gpu1\r\n\r\ngpu[2-\r\n", "hosts:3: 'gpu[2-': '[' is not closed"),
        (b"# none\n", "hosts names no host"),
        ("gpu1\ngpu2\n".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_invalid_host_file_is_rejected_with_location(dry_run_on, tmp_path, content, expected_error):
    (tmp_path / "hosts").write_bytes(content)
    assert expected_error in dry_run_on("@hosts", status=2).stderr


@pytest.mark.parametrize("hosts", ["n[1-99999999999]", "n[1-999][1-999][1-999]", "@/dev/zero"])
def test_host_list_above_limit_is_rejected(dry_run_on, hosts):
    start_time = time.monotonic()
    assert "limit" in dry_run_on(hosts, status=2).stderr
    assert time.monotonic() - start_time < 20


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("arguments", ["-n 1", "-n 1 | cat"])
def test_empty_program_does_not_pass(linerate, tmp_path, ranks, arguments):
    need("mpirun")
    program = tmp_path / "half-copied"
    program.touch(0o755)
    config = write_config(tmp_path, binary=program, num_ranks=ranks, command_args=arguments)
    assert f"cannot run {program}" in linerate(*config, status=1).stdout


@pytest.mark.parametrize("launcher", ["mpirun", "kubernetes"])
@pytest.mark.parametrize(
    ("binary", "disables_shared_memory"),
    [("linerate-probe", False), ("osu_bw", False), ("all_reduce_perf", True)],
)
def test_default_args_keep_shared_memory_for_mpi_benchmarks(
    linerate, tmp_path, launcher, binary, disables_shared_memory
):
    top = {"launcher": launcher, "kubernetes": {"image": "localhost/mpi:1"}}
    arguments = write_config(tmp_path, top=top, binary=binary, num_ranks=2)
    with closing(Api()) as api:
        command = linerate(*arguments, "--dry-run", env=api.env).stdout.replace('","', " ")
    assert "--bind-to none" in command
    assert ("btl ^vader,openib" in command) == disables_shared_memory


@pytest.mark.slow
def test_final_inventory_does_not_wait_for_lost_node(with_slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("LINERATE_SYSROOT", str(create_gpu_node(tmp_path / "node").path))
    finished = tmp_path / "finished"
    srun = f"""[ -e {finished} ] && echo 'srun: job 7 queued and waiting for resources' && sleep 300
        [[ $* = *job.sh* ]] && touch {finished}
        until [ "$1" = bash ]; do shift; done; exec "$@" """
    with_slurm(srun, f"[ -e {finished} ] && echo PENDING gpu Resources", settings={"hosts": "a,b"})
    logs = sorted((tmp_path / "out/inventory").glob("*/a.log"))
    assert "allocated no nodes within 15 s" in logs[-1].read_text()
