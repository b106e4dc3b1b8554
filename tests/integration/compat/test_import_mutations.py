"""`linerate import` of documents in which random values have the wrong type."""

import copy
import json
import random

import pytest

CVS = {
    "rccl": {
        "mpi_params": {"no_of_nodes": "2", "mpi_pml": "ucx", "mpi_extra_args": ["-v"]},
        "rccl_test_params": {"rccl_collective": ["all_reduce_perf"], "data_types": ["float"]},
        "cvs_params": {"nic_model": "thor", "fabric": "scale_out", "pairwise_min_bw": "1"},
        "regression": {"NCCL_ALGO": ["Ring", "Tree"]},
        "gpu_count_list": ["8"],
        "channel_config_list": ["4-8"],
        "results": {"thor": {"all_reduce_perf-float-16": {"8": {"bus_bw": "1"}}}},
    }
}
CLUSTER = {"node_dict": {"a": {"vpc_ip": "b"}}, "env_vars": {"A": "1"}}
SYSTEM = {"scheduler": "slurm", "account": "a", "ntasks_per_node": 2, "global_env_vars": {"A": "1"}}
ENTRY = {"num_nodes": [1, 2], "time_limit": "5m", "extra_cmd_args": {"-x": "1"}}
WORKLOADS = {
    "NcclTest": {"subtest_name": ["a_perf_mpi"], "min_busbw": 1, "use_deepep_matrix": True},
    "OSUBench": {"benchmark": "osu_bw", "benchmarks_dir": "/osu", "full": True},
    "NIXLBench": {"path_to_benchmark": "n", "backend": "UCX", "total_buffer_size": ["1kb"]},
}
SCENARIO = {
    "name": "s",
    "Tests": [
        {"id": name, "test_template_name": name, "cmd_args": arguments, **ENTRY}
        for name, arguments in WORKLOADS.items()
    ],
}
REPLACEMENTS = [None, True, -1, 1e300, "", "x", "{x}", [], [None], [[1]], {}, {"a": {}}]


def list_positions(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    )
    for key in keys:
        yield value, key
        yield from list_positions(value[key])


@pytest.mark.parametrize("documents", [[CVS, CLUSTER], [SYSTEM, SCENARIO]], ids=["cvs", "cloudai"])
def test_import_prints_config_or_error_for_any_value(linerate, tmp_path, documents):
    generator, statuses = random.Random(1), set()
    for _ in range(100):
        mutated = json.loads(json.dumps(documents))
        parent, key = generator.choice(list(list_positions(mutated)))
        parent[key] = copy.deepcopy(generator.choice(REPLACEMENTS))
        (tmp_path / "in.json").write_text(json.dumps(mutated))
        done = linerate("import", "in.json", status=None)
        assert done.returncode in (0, 1, 2), mutated
        assert (done.returncode == 2) == (done.stdout == "") == ("linerate: " in done.stderr)
        statuses.add(done.returncode)
    assert statuses >= {0, 2}
