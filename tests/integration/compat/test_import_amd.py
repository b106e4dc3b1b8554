"""`linerate import` on a ConfigMap of AMD's cluster validation."""

import json
import os
import subprocess

import pytest
from kubernetes_mock import Api, node
from nccl_log import nccl_log

GPU_TEST_CONFIG = '{"TestConfig": {"Recipe": "cost: $$5"}}\n'
DATA = {
    "WORKER_REPLICAS": "2",
    "SLOTS_PER_WORKER": "4",
    "GPU_PER_WORKER": "4",
    "PF_NIC_PER_WORKER": "0",
    "VF_NIC_PER_WORKER": "2",
    "VF_NIC_NAD_NAME": "fabric",
    "NODE_VALIDATION_INTERVAL_MINS": "45",
    "NODE_SELECTOR_LABELS": "- pool=gpu\n-   nic=yes  \n",
    "CANDIDATE_LABEL": "site.org/testing=yes",
    "SUCCESS_LABEL": "site.org/net=good",
    "FAILURE_LABEL": "site.org/net=bad",
    "TIMESTAMP_ANNOTATION": "site.org/tested",
    "TESTS_JSON": '{"tests": [{"name": "all_reduce_perf", "threshold": 7.5}]}',
    "RCCL_WORKLOAD_IMAGE": "example.com/rccl:2",
    "MPI_RUN_DIR": "/scratch",
    "RCCL_ENV_VARS": """#!/bin/bash
RCCL_ENV="$RCCL_ENV -x NCCL_DEBUG=WARN -x NCCL_IB_HCA=a,b"  # two at once
# RCCL_ENV="$RCCL_ENV -x COMMENTED=1"
RCCL_ENV+=" -x DUMP=${MPI_RUN_DIR}/topo --mca pml ob1 -x API_TOKEN=hunter2hunter2"
RCCL_ENV="$RCCL_ENV -x HOST=$(touch ran)"
echo "$RCCL_ENV" > $MPI_RUN_DIR/options
""",
    "MPI_LAUNCHER_ENV_VARS": """export OMPI_DIR=/opt/mpi
export PERF_TEST_DIR="${OMPI_DIR}/../tests"
export END_MSG_SIZE='8G'
export CHECK_ITER_COUNT="0"
export SITE_FLAG=1
""",
    "TEST_RUNNER_IMAGE": "example.com/runner:3",
    "TEST_RUNNER_SUCCESS_LABEL": "site.org/gpu=good",
    "TEST_RUNNER_FAILURE_LABEL": "site.org/gpu=bad",
    "GPU_VALIDATION_TESTS_JSON": GPU_TEST_CONFIG,
    "GPU_VALIDATION_TEST_SCRIPT": "touch ran",
    "DEBUG_DELAY": "20",
}
LATER = {
    "GPU_VALIDATION_STAGES_JSON": json.dumps(
        [
            {"Name": name, "Image": f"example.com/{name}", "TimeoutSeconds": 60, "Skip": skip}
            for name, skip in [("burn", False), ("pcie", True), ("hbm", False)]
        ]
    ),
    "PHASE1_LABEL_KEY": "site.org/hw",
    "PHASE2_LABEL_KEY": "site.org/mesh",
    "PHASE2_BW_THRESHOLD": "100.5",
    "PHASE2_RCCL_ENV_VARS": "export NCCL_DEBUG=INFO\nexport PERF_TEST_DIR=/mesh",
    "PHASE3_LABEL_KEY": "site.org/nics",
    "PHASE3_EXPECTED_NIC_COUNT": "2",
    "PHASE3_CHECK_SCRIPT": "touch ran",
    "PHASE4_LABEL_KEY": "site.org/rails",
    "PHASE4_RAIL_COUNT": "2",
    "PHASE4_BW_THRESHOLD": "380",
    "PHASE5_LABEL_KEY": "site.org/net",
}


@pytest.fixture
def imported(linerate, tmp_path):
    """Imports DATA with changes, of which None removes a key. Returns the config and the notes."""

    def imported(status=0, **changes):
        data = {key: value for key, value in {**DATA, **changes}.items() if value is not None}
        metadata = {"name": "cluster-validation-config"}
        document = {"kind": "ConfigMap", "metadata": metadata, "data": data}
        (tmp_path / "amd.json").write_text(json.dumps(document))
        done = linerate("import", "amd.json", status=status)
        return json.loads(done.stdout or "null"), done.stderr

    return imported


def stages(config):
    return [(s["name"], s["scope"], s["enabled"]) for s in config["validation"]["stages"]]


def test_amd_import_parses_variables_without_running_scripts(imported, tmp_path):
    config, notes = imported()
    rccl = config["test_configurations"]["rccl"]
    assert rccl["env_variables"] == {
        "NCCL_DEBUG": "WARN",
        "NCCL_IB_HCA": "a,b",
        "DUMP": "/scratch/topo",
        "API_TOKEN": "${API_TOKEN}",
    }
    assert rccl["mpi_args"][-3:] == ["--mca", "pml", "ob1"]
    assert rccl["test_binary_dir"] == "/opt/mpi/../tests"
    assert " ".join(rccl["args"]) == "-b 1K -e 8G -f 2 -g 1 -n 6 -w 20 -c 1"
    assert not (tmp_path / "ran").exists()
    for omitted in (
        "HOST=",
        "SITE_FLAG",
        "GPU_VALIDATION_TEST_SCRIPT",
        "DEBUG_DELAY",
        "CHECK_ITER",
    ):
        assert omitted in notes
    assert "hunter2" not in notes


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [("gpu", "node", True), ("rccl", "pair", True)]),
        ({"SKIP_GPU_VALIDATION": "TRUE"}, [("gpu", "node", False), ("rccl", "pair", True)]),
        ({"WORKER_REPLICAS": 1}, [("gpu", "node", True), ("rccl", "node", True)]),
        (
            {"WORKER_REPLICAS": "4", "GPU_VALIDATION_TESTS_JSON": None},
            [("rccl", "pair", True), ("rccl-group", "group", True)],
        ),
        (
            {**LATER, "SKIP_NIC_VALIDATION": "true", "GPU_VALIDATION_STAGES_JSON": "[]"},
            [
                ("mesh", "node", True),
                ("nics", "node", False),
                ("rails", "rail", True),
                ("rccl", "pair", True),
            ],
        ),
    ],
)
def test_amd_import_builds_stages_from_configmap(imported, changes, expected):
    assert stages(imported(**changes)[0]) == expected


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"WORKER_REPLICAS": "two"}, "data.WORKER_REPLICAS is 'two'"),
        ({"TESTS_JSON": '{"tests": [\n{"name": }]}'}, "data.TESTS_JSON, line 2"),
        ({"TESTS_JSON": '{"tests": [{"name": "a"}]}'}, "numeric threshold"),
        ({"TESTS_JSON": "{}"}, "lists no tests"),
        ({"RCCL_WORKLOAD_IMAGE": None}, "data.RCCL_WORKLOAD_IMAGE is missing"),
        ({"SUCCESS_LABEL": "no value"}, "passed"),
        ({"PHASE2_BW_THRESHOLD": "fast"}, "data.PHASE2_BW_THRESHOLD is 'fast'"),
        ({"PHASE4_RAIL_COUNT": "0"}, "data.PHASE4_RAIL_COUNT is 0"),
        ({"GPU_VALIDATION_STAGES_JSON": '[{"Name": "a"}]'}, "lacks its Name, its Image"),
        ({"GPU_VALIDATION_STAGES_JSON": '{"Name": "a"}'}, "is not a list"),
    ],
)
def test_amd_import_names_invalid_value(imported, changes, said):
    assert said in imported(status=2, **changes)[1]


def test_amd_config_labels_nodes_with_amd_keys(imported, linerate, tmp_path):
    def outcome(hostnames, nodes):
        peak = 12 if "node4" in nodes else 300
        return (nccl_log(hosts=hostnames, gpus=4, peak=peak) if len(nodes) > 1 else "ok"), 0

    (tmp_path / "ours.json").write_text(json.dumps(imported()[0]))
    api = Api()
    api.outcome = outcome
    for number in range(1, 6):
        api.put("nodes", node(f"node{number}", {"pool": "gpu", "nic": "yes" * (number < 5)}))
    env = {**api.env, "API_TOKEN": "hunter2hunter2"}
    done = linerate("validate", "--kubernetes", "-c", "ours.json", status=1, env=env)
    again = linerate("validate", "--kubernetes", "-c", "ours.json", env=env)
    api.close()

    good = dict.fromkeys(["node1", "node2", "node3"], "good")
    assert api.labelled("site.org/net") == {**good, "node4": "bad"}
    assert api.labelled("site.org/gpu") == {**good, "node4": "good"}
    assert api.labelled("site.org/testing") == {}
    assert "7.5" in done.stdout + done.stderr
    assert "4 not due" in again.stderr
    assert api.created("secrets")[0]["stringData"] == {"file-0": GPU_TEST_CONFIG}
    templates = [job["spec"]["template"] for job in api.created("jobs")]
    pods = {pod["metadata"]["labels"]["linerate.io/role"]: pod for pod in templates}
    assert (
        pods["worker"]["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] == "fabric,fabric"
    )
    [worker] = pods["worker"]["spec"]["containers"]
    assert worker["image"] == "example.com/rccl:2"
    assert worker["resources"]["limits"] == {"amd.com/gpu": 4, "amd.com/vnic": 2}
    assert pods["launcher"]["spec"]["containers"][0]["args"][:4] == [
        "/opt/mpi/bin/mpirun",
        "--allow-run-as-root",
        "-np",
        "8",
    ]


PERFTEST = """RDMA_Write BW Test
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 1048576    5000             392.00             {:.2f}               0.04
---------------------------------------------------------------------------------------
"""


def test_amd_phases_fail_their_node_under_their_label(imported, linerate, tmp_path):
    def start_pod(made):
        [container] = made["spec"]["containers"]
        env = {variable["name"]: variable.get("value") for variable in container["env"]}
        command = " ".join(container.get("command", []) + container.get("args", []))

        def outcome(hostnames, nodes):
            if "RAIL" in env:
                slow = "node4" in nodes and env["RAIL"] == "ionic_1"
                return PERFTEST.format(370 if slow else 390), 0
            if "NIC_COUNT" in env:
                return "checked", int(nodes == ["node3"])
            if "all_reduce_perf" in command:
                slow = "/mesh/" in command and nodes == ["node2"]
                return nccl_log(hosts=hostnames, gpus=4, peak=60 if slow else 3000), 0
            return "ok", int((nodes, container["image"]) == (["node1"], "example.com/hbm"))

        api.outcome = outcome
        api.run_pod(made)

    config, notes = imported(**LATER)
    assert "pcie" in notes
    assert "touch ran" not in json.dumps(config)
    (tmp_path / "ours.json").write_text(json.dumps(config))
    api = Api()
    api.start_pod = start_pod
    for number in range(1, 9):
        api.put("nodes", node(f"node{number}", {"pool": "gpu", "nic": "yes"}))
    env = {**api.env, "API_TOKEN": "hunter2hunter2"}
    linerate("validate", "--kubernetes", "-c", "ours.json", status=1, env=env)
    api.close()

    for first, key in enumerate(["hw", "mesh", "nics", "rails"], 1):
        passed = {f"node{number}": "passed" for number in range(first + 1, 9)}
        assert api.labelled(f"site.org/{key}") == {f"node{first}": "failed", **passed}
    assert list(api.labelled("site.org/net").values()) == ["bad"] * 4 + ["good"] * 4
    assert "ionic_1" in api.labelled("site.org/net-failure-reason", "annotations")["node4"]


def run_script(config, stage, **env):
    settings = config["test_configurations"][stage]
    [script] = settings["kubernetes"]["files"].values()
    env = {**os.environ, **settings.get("env_variables", {}), **env}
    return subprocess.run(["sh", "-c", script], env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("infiniband/ionic_1/fw_ver", "1.117", None),
        ("infiniband/ionic_1/fw_ver", "1.110", "ionic_1 has firmware 1.110, which"),
        ("infiniband/ionic_1/ports/1/state", "1: DOWN", "ionic_1 is in state 1: DOWN"),
        ("infiniband/ionic_1/ports/1/gids/0", "0000:0000", "ionic_1 has 0 GIDs"),
        ("device", "0x1003", "1 NICs in place of 2"),
    ],
)
def test_amd_nic_check_reports_fault(imported, tmp_path, file, content, said):
    def write(nic, name, text):
        path = tmp_path / f"bus/pci/devices/0000:0{nic}:00.0" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")

    healthy = {"fw_ver": "1.117", "ports/1/state": "4: ACTIVE", "ports/1/gids/0": "fe80:0000"}
    for nic in range(2):
        write(nic, "vendor", "0x1dd8")
        write(nic, "device", "0x1002")
        for name, text in healthy.items():
            write(nic, f"infiniband/ionic_{nic}/{name}", text)
    write(1, file, content)
    config = imported(**LATER, ROCE_WORKLOAD_IMAGE="example.com/roce:ainic-1.117")[0]
    done = run_script(config, "nics", SYSFS=tmp_path)
    assert (done.returncode, done.stderr) == (1 if said else 0, "")
    assert (said or "ionic_0 has firmware 1.117") in done.stdout


@pytest.mark.parametrize(("worker", "printed"), [(0, []), (1, ["job-7-worker-0.job-7"])])
def test_amd_rail_test_prints_only_client_result(imported, tmp_path, worker, printed):
    early = (
        f"""mkdir {tmp_path}/tried 2>/dev/null && echo "Couldn't connect" || echo "$@"; exit 3"""
    )
    for name, text in {
        "uname": f"echo job-7-worker-{worker}",
        "ib_write_bw": early,
        "sleep": "",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}")
        (tmp_path / name).chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    done = run_script(imported(**LATER)[0], "rails", PATH=path, RAIL="ionic_1")
    assert (done.returncode, done.stdout.split()[-1:]) == (3, printed)
