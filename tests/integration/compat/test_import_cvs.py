"""`linerate import` of CVS's files."""

import json

import pytest
from harness import BUILD, read_summary

NESTED = {
    "mpi_params": {
        "no_of_nodes": "4",
        "no_of_local_ranks": 2,
        "mpi_dir": "{home}/mpi/bin/",
        "mpi_pml": "OB1",
        "mpi_oob_port": "bond0",
    },
    "rccl_test_params": {
        "rccl_collective": ["all_reduce_perf", "alltoall_perf", "alltoall_perf"],
        "rccl_tests_dir": "/opt/tests",
        "end_msg_size": "2g",
        "data_types": ["half", "float"],
    },
    "cvs_params": {"verify_bus_bw": "False", "verify_bw_dip": "False", "nic_model": "CX7"},
    "regression": {
        "NCCL_ALGO": ["Ring", "Tree"],
        "NCCL_MIN_NCHANNELS": ["4", "8", "12"],
        "NCCL_MAX_NCHANNELS": ["4", "8", "24"],
    },
}
VERIFIED = {**NESTED["cvs_params"], "verify_bus_bw": "True", "verify_bw_dip": "True"}
SIZE_FIRST = {"1024": {"bus_bw": "7.5"}, "2048": {"bus_bw": 9}}
SHAPES = {
    "by metric": {"alltoall_perf": {"bus_bw": {"1024": "7.5", "2048": "9"}}},
    "by size": {"alltoall_perf": SIZE_FIRST},
    "by NIC": {
        "thor": {"alltoall_perf-half_float-8": {"1024": {"bus_bw": 1}}},
        "connectx": {
            "alltoall_perf-half_float-8": SIZE_FIRST,
            "alltoall_perf-half_float-16": {"1024": {"bus_bw": 2}},
        },
    },
}


@pytest.fixture
def convert(linerate, tmp_path):
    """Imports documents, and leaves the result in out.json."""

    def run(*documents, status=0):
        names = [f"in{index}.json" for index in range(len(documents))]
        for name, document in zip(names, documents, strict=True):
            (tmp_path / name).write_text(json.dumps(document))
        done = linerate("import", *names, status=status)
        (tmp_path / "out.json").write_text(done.stdout)
        return json.loads(done.stdout or "null"), done.stderr

    return run


def test_cvs_nested_layout_keeps_placement_and_sweeps(convert, linerate):
    config, _ = convert({"rccl": NESTED})
    base = config["test_configurations"]["rccl"]
    assert (base["num_nodes"], base["num_ranks"], base["num_gpus"]) == (4, 8, 2)
    assert base["args"][:4] == ["-b", "1024", "-e", "2g"]
    assert config["paths"] == {"mpi_path": "${HOME}/mpi"}
    assert {"--mca pml ob1", "--mca btl_tcp_if_include bond0"} <= set(config["mpi_args"])
    # perf: 2 collectives by 2 types. regression: 3 channel pairs, with Tree for all_reduce only.
    assert "valid, 13 tests" in linerate("check", "out.json").stdout


def test_cvs_flat_layout_keeps_variables_and_heatmap(convert):
    flat = {
        "no_of_global_ranks": "16",
        "no_of_local_ranks": "8",
        "gid_index": "3",
        "nccl_socket_ifname": "",
        "rccl_algo": ["tree"],
        "rccl_collective": ["all_reduce_perf", "gather_perf"],
        "gpu_count_list": ["4", "16"],
        "channel_config_list": ["default", "8", "16-32"],
    }
    configurations = convert({"rccl": flat})[0]["test_configurations"]
    assert configurations["rccl"]["num_nodes"] == 2
    assert configurations["rccl"]["env_variables"] == {"NCCL_IB_GID_INDEX": "3"}
    assert [test["name"] for test in configurations["regression"]["tests"]] == ["all_reduce_perf"]
    matrix = configurations["heatmap"]["matrix"]
    assert matrix["parameters"] == {"num_ranks": [4, 16], "num_nodes": [1, 2]}
    assert list(matrix["env_variables"].values()) == [["", "8", "16"], ["", "8", "32"]]


@pytest.mark.parametrize("shape", SHAPES)
def test_cvs_threshold_shapes_give_same_gates(convert, shape):
    results = {"all_reduce_perf": None, **SHAPES[shape]}
    rccl = {**NESTED, "cvs_params": VERIFIED, "regression": {}, "results": results}
    all_reduce, alltoall = convert({"rccl": rccl})[0]["test_configurations"]["perf"]["tests"]
    assert "gates" not in all_reduce
    placement = {"placement": "out_of_place"}
    assert alltoall["gates"] == {
        "limits": [
            {
                "metric": "bandwidth",
                "min": low,
                "margin": 0,
                "match": placement | {"size_bytes": size},
            }
            for size, low in ((1024, 7.5), (2048, 9))
        ],
        "dips": [{"metric": "bandwidth", "sizes": [1024, 2048], "match": placement}],
    }


@pytest.mark.parametrize("expected, result", [("0.000001", "passed"), ("100000", "failed")])
def test_cvs_thresholds_gate_run(convert, linerate, tmp_path, expected, result):
    (tmp_path / "all_reduce_perf").symlink_to(BUILD / "linerate-probe")
    rccl = {
        "mpi_params": {"no_of_nodes": "1", "no_of_local_ranks": "2"},
        "rccl_test_params": {"rccl_tests_dir": str(tmp_path), "end_msg_size": "4K"},
        "rccl_collective": ["all_reduce_perf"],
        "cvs_params": {"verify_bus_bw": "False"},
        "results": {"all_reduce_perf": {"bus_bw": {"4096": expected}}},
    }
    config, notes = convert({"rccl": rccl})
    assert "verify_bus_bw is off" in notes
    del config["mpi_args"]
    config["test_configurations"]["rccl"]["num_gpus"] = 0
    (tmp_path / "out.json").write_text(json.dumps(config))
    linerate("run", "-c", "out.json", "-o", "run", status=int(result == "failed"))
    assert [test["result"] for test in read_summary(tmp_path / "run")["tests"]] == [result]


def import_limits(convert, results, **cvs_params):
    """The limits of all_reduce_perf on 16 ranks, as (size, minimum, margin)."""
    rccl = {"rccl_collective": ["all_reduce_perf"], "cvs_params": cvs_params, "results": results}
    [test] = convert({"rccl": rccl})[0]["test_configurations"]["perf"]["tests"]
    limits = test.get("gates", {}).get("limits", [])
    return [(limit["match"]["size_bytes"], limit["min"], limit["margin"]) for limit in limits]


TABLES = {
    "scale_up": {"all_reduce_perf-float-16": {"8": {"bus_bw": "1"}}},
    "thor": {"all_reduce_perf-float-16": {"8": "2"}},
    "connectx": {"all_reduce_perf-float-16": None},
    "all_reduce_perf": {"bus_bw": {"8": "3"}},
}


@pytest.mark.parametrize(
    "cvs_params, expected",
    [
        ({"fabric": "Scale-Up", "nic_model": "thor"}, [(8, 1, 0)]),
        ({"nic_model": "Broadcom"}, [(8, 2, 0)]),
        ({"nic_model": "cx7"}, []),
        ({"nic_model": "ainic"}, [(8, 3, 0)]),
        ({"bus_bw_tolerance": "0.9"}, [(8, 3, 0.1)]),
    ],
)
def test_cvs_selects_thresholds_by_fabric_and_nic(convert, cvs_params, expected):
    assert import_limits(convert, TABLES, **cvs_params) == expected


def test_cvs_flat_layout_keeps_its_five_percent_margin(convert):
    config, _ = convert({"rccl": {"results": {"all_reduce_perf": SIZE_FIRST}}})
    gates = config["test_configurations"]["perf"]["tests"][0]["gates"]
    assert [limit["margin"] for limit in gates["limits"]] == [0.05, 0.05]
    assert [dip["metric"] for dip in gates["dips"]] == ["bandwidth", "latency"]


@pytest.mark.parametrize(
    "results, cvs_params, lost",
    [
        ({**TABLES, "scale_across": {"x": {}}}, {}, "results.scale_across: unknown table"),
        ({"all_reduce_perf": {"8": {"bus_bw": 1, "alg_bw": 2}}}, {}, "'alg_bw' is neither"),
        ({"all_reduce_perf": {"bus_bw": {"large": 1}}}, {}, "'large' is neither"),
        (
            {"all_reduce_perf": SIZE_FIRST},
            {"fabric": "scale_up"},
            "scale_up.all_reduce_perf-float-16",
        ),
        (TABLES, {"latency_threshold": 5}, "latency_threshold"),
    ],
)
def test_cvs_lost_threshold_exits_1_with_config(convert, results, cvs_params, lost):
    rccl = {"rccl_collective": ["all_reduce_perf"], "cvs_params": cvs_params, "results": results}
    config, notes = convert({"rccl": rccl}, status=1)
    [line] = [line for line in notes.splitlines() if "lost threshold: " in line]
    assert lost in line and config["test_suites"]


@pytest.mark.parametrize(
    "pml, nic_model, uses_ucx",
    [
        ("auto", "thor", True),
        ("auto", "pensando", False),
        ("ucx", "ainic", True),
        ("ob1", "cx7", False),
    ],
)
def test_cvs_pml_depends_on_nic_and_precedes_extra_args(convert, pml, nic_model, uses_ucx):
    mpi_params = {"mpi_pml": pml, "net_dev_list": "re0:1", "mpi_extra_args": ["--mca a 'b c'"]}
    cvs_params = {"nic_model": nic_model, "verify_bus_bw": "False"}
    config, _ = convert({"rccl": {"mpi_params": mpi_params, "cvs_params": cvs_params}})
    assert ("--mca pml ^cm" if uses_ucx else "--mca pml ob1") in config["mpi_args"]
    assert config["mpi_args"][-1] == "--mca a 'b c'"
    ucx = {"UCX_UNIFIED_MODE": "y", "UCX_TLS": "rc,self,sm,tcp", "UCX_NET_DEVICES": "re0:1"}
    assert config["test_configurations"]["rccl"]["env_variables"] == (ucx if uses_ucx else {})


def test_cvs_unfilled_placeholder_stops_run(convert, linerate):
    convert({"rccl": {**NESTED, "mpi_params": {"mpi_dir": "<changeme>"}}})
    assert "CVS_MPI_DIR is not set" in linerate("run", "-c", "out.json", status=2).stderr


def test_cvs_pairwise_gates_validation_by_rank_count(convert):
    table = {f"all_reduce_perf-float-{ranks}": {"8": ranks * 10} for ranks in (16, 24)}
    rccl = {
        "rccl_collective": ["all_reduce_perf"],
        "cvs_params": {"pairwise_min_bw": "250"},
        "results": {"ainic": table},
    }
    config, _ = convert({"rccl": rccl}, {"rccl": rccl})
    stages = config["validation"]["stages"]
    assert [stage["scope"] for stage in stages] == ["pair", "group"] * 2
    limits = config["test_configurations"]["pairwise"]["tests"][0]["gates"]["limits"]
    found = [(limit["min"], limit["match"].get("ranks")) for limit in limits]
    assert found == [(250, None), (160, 16), (240, 24)]


ACCEPTANCE = {"profile": "acceptance", "acceptance": {"monotonic_tolerance_pct": "4"}}


def test_cvs_acceptance_profile_uses_all_nodes_and_pinned_sweep(convert):
    config, notes = convert({"rccl": ACCEPTANCE}, {"node_dict": {name: {} for name in "abc"}})
    [suite], [stage] = config["test_suites"], config["validation"]["stages"]
    assert (suite["config"], suite["num_nodes"], suite["num_ranks"]) == ("acceptance", 3, 24)
    assert stage == {"name": "acceptance", "scope": "group", "config": "acceptance"}
    assert len(config["test_configurations"]["acceptance"]["tests"]) == 8
    assert config["test_configurations"]["rccl"]["args"][:4] == ["-b", "8", "-e", "16g"]
    assert "--duration 36000s" in notes
    assert "test_suites" not in convert({"rccl": ACCEPTANCE})[0]


@pytest.mark.parametrize(
    "bandwidths, fails",
    [
        ([100, 10, 100, 100, 97], False),  # a dip below 1 GiB is allowed
        ([90, 100, 97, 94, 91], True),  # each step is within 4%, but their sum is not
        ([100, 90, 90, 90, 90], True),  # the peak is below 1 GiB
    ],
)
def test_cvs_acceptance_gate_compares_with_peak(convert, linerate, tmp_path, bandwidths, fails):
    config, _ = convert({"rccl": ACCEPTANCE})
    gates = config["test_configurations"]["acceptance"]["gates"]
    (tmp_path / "gates.json").write_text(json.dumps({"gates": gates}))
    rows = [f"{2**28 << index} {1000 * value}" for index, value in enumerate(bandwidths)]
    header = "# OSU MPI Bandwidth Test v7.5\n# Size Bandwidth (MB/s)\n"
    (tmp_path / "a.log").write_text(header + "\n".join(rows) + "\n")
    linerate("report", "a.log", "--sol", "gates.json", "-o", "out", status=int(fails))
    [test] = read_summary(tmp_path / "out")["tests"]
    assert ("dip_gate_failed" in [finding["code"] for finding in test["findings"]]) == fails


def test_cvs_cluster_keeps_host_order_and_omits_passwords(convert):
    cluster = {
        "password": "hunter2-a",
        "env_vars": {"A": "1", "API_TOKEN": "hunter2-b", "URL": "https://me:hunter2-c@proxy"},
        "node_dict": {
            "b": {"vpc_ip": "b-fast", "bmc_password": "hunter2-d"},
            "a": {"vpc_ip": "NA"},
        },
        "racks": {"switch_ssh_password": "hunter2-e"},
    }
    config, notes = convert({"rccl": NESTED}, cluster)
    assert config["launcher"]["hosts"] == ["b-fast", "a"]
    assert config["env_variables"] == {"A": "1", "API_TOKEN": "${API_TOKEN:-}", "URL": "${URL:-}"}
    assert "hunter2" not in json.dumps(config) + notes


def test_cvs_import_lists_omitted_keys(convert):
    rccl = {**NESTED, "novelty": 1, "_comment": "", "env_source_script": "/e.sh"}
    _, notes = convert({"rccl": {**rccl, "results": {"gather_perf": SIZE_FIRST}}})
    listed = [line.split(": ")[1] for line in notes.splitlines()]
    assert listed == [
        f"omitted {key}" for key in ("results.gather_perf", "novelty", "env_source_script")
    ]


def test_cvs_second_config_gets_suffix(convert):
    config, notes = convert({"rccl": NESTED}, {"rccl": {"no_of_nodes": "2"}})
    assert [suite["name"] for suite in config["test_suites"]] == ["perf", "regression", "perf_2"]
    assert config["test_configurations"]["perf_2"]["extends"] == "rccl_2"
    assert "in1.json: omitted mpi_args" in notes


@pytest.mark.parametrize(
    "document, expected_text",
    [
        ({"other": 1}, "in0.json: not a CVS"),
        ({"rccl": {"no_of_nodes": "two"}}, "in0.json: no_of_nodes must be a number"),
        ({"rccl": {"bus_bw_tolerance": "95"}}, "at most 1"),
        ({"rccl": {"profile": "soak"}}, "unknown profile"),
        ({"rccl": {**ACCEPTANCE, "end_msg_size": "1g"}}, "end_msg_size conflicts"),
        ({"rccl": {"verify_bus_bw": "yes"}}, "must be True or False"),
        ({"rccl": {"results": {"all_reduce_perf": {"bus_bw": {"8": "3,5"}}}}}, "not '3,5'"),
        ({"node_dict": {"-oProxyCommand": {}}}, "launcher.hosts[0]"),
    ],
)
def test_cvs_invalid_file_reports_cause(convert, document, expected_text):
    config, notes = convert(document, status=2)
    assert config is None and expected_text in notes


@pytest.mark.parametrize(
    "names, tests, hosts",
    [
        (["rccl_config.json", "cluster.json"], 9 + 80 + 2, 0),
        (["rccl_config_flat.json", "cluster_rack.json"], 18 + 40 + 54, 18),
        (["single_node_mi355_rccl.json"], 9, 0),
        (["cluster_rack.json"], 0, 18),
    ],
)
def test_cvs_shipped_files_import(linerate, tmp_path, shared_data, names, tests, hosts):
    text = linerate("import", *(shared_data / "cvs" / name for name in names)).stdout
    assert len(json.loads(text).get("launcher", {}).get("hosts", [])) == hosts
    assert "password" not in text
    (tmp_path / "out.json").write_text(text)
    assert f"valid, {tests} tests" in linerate("check", "out.json").stdout
