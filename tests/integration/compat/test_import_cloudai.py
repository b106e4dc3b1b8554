"""`linerate import` of CloudAI's system, test and scenario files."""

import json

import pytest
from harness import PROBE, read_summary

SYSTEM = """
name = "cluster"
scheduler = "slurm"
default_partition = "gpu"
account = "team a"
gpus_per_node = 4
ntasks_per_node = 4
[global_env_vars]
NCCL_IB_TIMEOUT = "20"
HF_TOKEN = "hunter2"
[[sol.bandwidth]]
value = 100
"""
NCCL_TEST = """
name = "base"
description = "d"
test_template_name = "NcclTest"
extra_container_mounts = ["/data:/data"]
[cmd_args]
docker_image_url = "registry.example#team/nccl:1"
minbytes = "8"
iters = "100"
[extra_cmd_args]
"--stepfactor" = "2"
"""
NIXL_ENTRY = """test_template_name = "NIXLBench"
[Tests.cmd_args]
docker_image_url = "nixl:1"
path_to_benchmark = "nixlbench"
total_buffer_size = "64mb"
"""
OSU_ENTRY = """test_template_name = "OSUBench"
num_nodes = 2
[Tests.cmd_args]
docker_image_url = "osu:1"
benchmarks_dir = "/osu"
message_size = "1:64"
"""


@pytest.fixture
def convert(linerate, tmp_path):
    """Imports a scenario whose [[Tests]] have the ids t0, t1... and leaves it in out.json."""

    def run(*entries, system=SYSTEM, top="", status=0):
        tests = [f'[[Tests]]\nid = "t{index}"\n{entry}\n' for index, entry in enumerate(entries)]
        files = {"scenario": f'name = "s"\n{top}\n' + "".join(tests), "test": NCCL_TEST}
        if system:
            files["system"] = system
        for name, text in files.items():
            (tmp_path / f"{name}.toml").write_text(text)
        done = linerate("import", *(f"{name}.toml" for name in files), status=status)
        (tmp_path / "out.json").write_text(done.stdout)
        return json.loads(done.stdout or "null"), done.stderr

    return run


def get_tests(config):
    return config["test_configurations"]["s"]["tests"]


def test_cloudai_system_sets_launcher_variables_and_targets(convert):
    config, notes = convert('test_name = "base"\nsol = 50.0', top="[[sol.latency]]\nvalue = 9")
    assert config["launcher"] == {
        "name": "srun",
        "partition": "gpu",
        "slurm_mpi": "pmix",
        "srun_args": ["--account='team a'"],
    }
    assert config["env_variables"] == {"NCCL_IB_TIMEOUT": "20", "HF_TOKEN": "${HF_TOKEN:-}"}
    assert "hunter2" not in notes
    assert config["sol"] == {"bandwidth": [{"value": 100}]}
    assert config["test_configurations"]["s"]["sol"] == {"latency": [{"value": 9}]}
    assert get_tests(config)[0]["sol"] == 50


@pytest.mark.parametrize("reference", ['test_name = "base"', 'path = "test.toml"'])
def test_cloudai_entry_overrides_test_file_and_defaults(convert, reference):
    entry = 'num_nodes = "3"\niterations = 2\n[Tests.cmd_args]\niters = 7\nmin_busbw = 300.0'
    [test] = get_tests(convert(f"{reference}\n{entry}")[0])
    options = dict(zip(test["args"][::2], test["args"][1::2], strict=True))
    assert (options["--minbytes"], options["--maxbytes"], options["--iters"]) == ("8", "32M", "7")
    assert len(options) == 16
    assert (test["binary"], test["command_args"]) == ("all_reduce_perf_mpi", "--stepfactor 2")
    assert (test["num_nodes"], test["num_ranks"], test["repeat"]) == (3, 12, 2)
    assert test["container"] == {"image": "registry.example#team/nccl:1", "mounts": ["/data:/data"]}
    assert test["gates"] == {"limits": [{"min": 300}]}


def test_cloudai_lists_become_matrix_axes(convert, linerate):
    entry = """test_name = "base"
    num_nodes = [1, 2]
    [Tests.cmd_args]
    subtest_name = ["all_gather_perf_mpi", "alltoall_perf_mpi"]
    warmup_iters = [5, 50, 500]
    [Tests.extra_env_vars]
    NCCL_ALGO = ["Ring", "Tree"]"""
    [test] = get_tests(convert(entry)[0])
    assert test["matrix"]["parameters"]["num_ranks"] == [4, 8]
    assert "valid, 24 tests" in linerate("check", "out.json").stdout


@pytest.mark.parametrize(
    "entry, system, layout",
    [
        ('nodes = ["n[1-3]", "gpu:rack:2"]', SYSTEM, (5, 20)),
        ('num_nodes = 2\ncmd_args.subtest_name = "all_reduce_perf"', SYSTEM, (1, 1)),
        ("num_nodes = 2", 'scheduler = "kubernetes"\ngpus_per_node = 8', (2, 16)),
        ("num_nodes = 2", None, (2, "auto")),
    ],
)
def test_cloudai_rank_layout(convert, entry, system, layout):
    [test] = get_tests(convert(f'test_name = "base"\n{entry}', system=system)[0])
    assert (test["num_nodes"], test["num_ranks"]) == layout


@pytest.mark.parametrize(
    "limit, seconds", [("00:10:05", 605), ("1-00:00:01", 86401), ("01:30", 5400), ("2H", 7200)]
)
def test_cloudai_time_limit_becomes_timeout(convert, limit, seconds):
    [test] = get_tests(convert(f'test_name = "base"\ntime_limit = "{limit}"')[0])
    assert test["timeout"] == seconds


def test_cloudai_osu_passes_full_only_to_collectives(convert):
    entries = [f'{OSU_ENTRY}benchmark = "{name}"' for name in ("osu_allreduce", "osu_bw")]
    collective, pair = get_tests(convert(*entries)[0])
    assert (pair["test_binary_dir"], pair["binary"]) == ("/osu", "osu_bw")
    assert pair["args"] == ["--message-size", "1:64"]
    assert collective["args"] == [*pair["args"], "--full"]


def test_cloudai_nixl_runtimes_and_storage(convert):
    config, notes = convert(
        NIXL_ENTRY + 'backend = "UCX"',
        NIXL_ENTRY + 'backend = "UCX"\nruntime_type = "ASIO"',
        NIXL_ENTRY + 'backend = "POSIX"\nfilepath = "data"\netcd_endpoints = ""',
    )
    etcd, asio, storage = get_tests(config)
    assert etcd["args"] == ["--total_buffer_size=67108864", "--backend=UCX"]
    assert etcd["command_args"] == "--etcd-endpoints=http://$NIXL_ETCD_ENDPOINTS"
    assert asio["command_args"] == "--asio_address=$NIXL_ASIO_ADDRESS"
    assert [test["num_ranks"] for test in (etcd, asio, storage)] == [2, 2, 1]
    assert storage["container"]["mounts"] == ["${NIXL_STORAGE_DIR}:/data"]
    assert "command_args" not in storage and "t0: start etcd" in notes


@pytest.mark.parametrize("target, status", [("", 0), ("sol = 5.0", 1)])
def test_cloudai_lists_unsupported_workloads(convert, target, status):
    other = f'test_template_name = "NeMoRun"\n{target}'
    config, notes = convert('test_name = "base"', other, status=status)
    assert [test["name"] for test in get_tests(config)] == ["t0"]
    assert "not imported: t1, workload NeMoRun" in notes


@pytest.mark.parametrize(
    "entry, cause",
    [
        ('test_name = "other"', "no file defines the test 'other'"),
        ('path = "absent.toml"', "absent.toml"),
        ("num_nodes = 2", "needs an id, and one of"),
        ('test_name = "base"\nnum_nodes = 0', "t0: num_nodes must be an integer"),
        ('test_name = "base"\ntime_limit = "soon"', "t0: time_limit must be"),
        ('test_template_name = "Sleep"', "no supported test"),
    ],
)
def test_cloudai_invalid_scenario_reports_cause(convert, entry, cause):
    config, notes = convert(entry, system=None, status=2)
    assert config is None and cause in notes


@pytest.mark.parametrize("target, result", [(0.000001, "passed"), (100000, "failed")])
def test_cloudai_standalone_scenario_runs_against_its_target(
    convert, linerate, tmp_path, target, result
):
    binary = tmp_path / "all_reduce_perf"
    binary.write_text(f"#!/bin/sh\nexec {PROBE} all_reduce -b 8M -e 8M -n 2 -w 0\n")
    binary.chmod(0o755)
    entry = f"""test_template_name = "NcclTest"
    nodes = ["localhost"]
    cmd_args = {{subtest_name = "all_reduce_perf", min_busbw = {target}}}
    standalone_mpi = {{binary_dir = "{tmp_path}", ranks_per_node = 2}}"""
    config, _ = convert(entry, system='scheduler = "standalone"')
    assert config["launcher"] == {"name": "mpirun", "hosts": ["localhost"]}
    config["test_configurations"]["s"]["num_gpus"] = 0
    (tmp_path / "out.json").write_text(json.dumps(config))
    linerate("run", "-c", "out.json", "-o", "run", status=int(result == "failed"))
    assert [test["result"] for test in read_summary(tmp_path / "run")["tests"]] == [result]
