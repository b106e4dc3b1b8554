"""A real API server, real pods and shaped links."""

import json
import os
import re
import signal

import pytest
from cluster import wait_until
from harness import ROOT, read_summary
from kubernetes_cluster import CONTROLLER_IMAGE, GPU, MPI_IMAGE, SMALL_IMAGE, Cluster
from launch_config import first_log, write_config
from nccl_log import nccl_log

pytestmark = pytest.mark.cluster

STATUS = "linerate.io/status"
TIME = "linerate.io/validated-at"
IDLE = ["node1", "node2", "node3", "node4", "node5"]
SLOW, BUSY = "node3", "node6"
# On a loaded machine the scheduler may be slow to see that a pod has given back its GPUs.
SCHEDULE_TIMEOUT_SECONDS = 60


@pytest.fixture(scope="module")
def cluster():
    with Cluster(6, rate="100mbit") as cluster:
        cluster.rate(SLOW, "40mbit")
        container = {"name": "train", "image": SMALL_IMAGE, "resources": {"limits": {GPU: 1}}}
        cluster.create(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": "training"},
                "spec": {"nodeName": BUSY, "containers": [container]},
            }
        )
        yield cluster


def node_stage(directory, script, **kubernetes):
    """The command of a validation that runs `script` on each node, whose name is in $NODE."""
    own_name = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    config = {
        "kubernetes": {
            "image": SMALL_IMAGE,
            "schedule_timeout": SCHEDULE_TIMEOUT_SECONDS,
            "files": {"/check.sh": script},
            "pod_template": {"spec": {"containers": [{"env": [own_name]}]}},
            **kubernetes,
        },
        "test_configurations": {
            "gpu": {
                "is_gtest": False,
                "num_gpus": 8,
                "tests": [{"name": "check", "binary": "sh", "args": ["/check.sh"]}],
            }
        },
        "validation": {
            "relative": True,
            "stages": [{"name": "gpu", "scope": "node", "config": "gpu"}],
        },
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["validate", "--kubernetes", "-c", "config.json"]


@pytest.fixture(scope="module")
def reports(cluster, tmp_path_factory):
    """Applies the shipped manifests in the namespace `checks`, and returns their volume."""
    directory = tmp_path_factory.mktemp("deploy")
    reports = directory / "reports"
    reports.mkdir()
    reports.chmod(0o777)
    volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
    cluster.create(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": "reports"},
            "spec": {**volume, "hostPath": {"path": str(reports)}},
        }
    )
    cluster.load_controller(BUSY)
    pin = {
        "op": "add",
        "path": "/spec/jobTemplate/spec/template/spec/nodeSelector",
        "value": {"kubernetes.io/hostname": BUSY},
    }
    suspend = {"op": "add", "path": "/spec/suspend", "value": True}
    overlay = {
        "namespace": "checks",
        "resources": [os.path.relpath(ROOT / "deploy/kubernetes", directory)],
        "images": [{"name": "localhost/linerate", "newName": CONTROLLER_IMAGE.split(":")[0]}],
        "patches": [{"target": {"kind": "CronJob"}, "patch": json.dumps([pin, suspend])}],
    }
    (directory / "kustomization.yaml").write_text(json.dumps(overlay))
    cluster.kubectl("apply", "-k", directory)
    return reports


def test_cronjob_finds_slow_node_and_cleans_up(cluster, reports):
    cluster.kubectl("-n", "checks", "create", "job", "now", "--from=cronjob/linerate")
    cluster.kubectl(
        "-n", "checks", "wait", "job/now", "--for=jsonpath={.status.conditions}", "--timeout=240s"
    )
    log = cluster.kubectl("-n", "checks", "logs", "job/now")
    print(log)

    assert cluster.labelled(STATUS) == {**dict.fromkeys(IDLE, "passed"), SLOW: "failed"}
    assert cluster.labelled("linerate.io/stage-pair") == cluster.labelled(STATUS)
    assert (
        cluster.get("-n", "checks", "job/now")["status"]["conditions"][0]["reason"]
        == "BackoffLimitExceeded"
    )
    assert "warning" not in log
    bandwidth = cluster.by_node("metadata", "annotations", "linerate.io/bandwidth-gbs")
    assert float(bandwidth[SLOW]) < 0.8 * float(bandwidth["node1"])
    assert "linerate" not in json.dumps(cluster.get("node", BUSY)["metadata"])
    assert cluster.get("pod", "training")["status"]["phase"] == "Running"
    assert "ValidationFailed" in cluster.kubectl("describe", "node", SLOW)
    history = reports / "linerate-history.db"
    assert history.stat().st_size > 0
    [report] = set(reports.iterdir()) - {history}
    assert [n["name"] for n in read_summary(report)["nodes"] if n["verdict"] == "failed"] == [SLOW]
    assert cluster.leftovers() == []


def test_validate_leaves_nodes_undecided_on_image_pull_error(cluster, tmp_path):
    before = cluster.by_node("metadata", "annotations", TIME)
    command = node_stage(tmp_path, "true", image="localhost/missing:1", schedule_timeout=1)
    cluster.linerate(*command, "--hosts=node[1-2]", "--drain", cwd=tmp_path, status=1)
    assert cluster.labelled(STATUS).items() >= {("node1", "undecided"), ("node2", "undecided")}
    reasons = cluster.by_node("metadata", "annotations", "linerate.io/reason")
    assert "localhost/missing:1" in reasons["node1"]
    assert cluster.by_node("metadata", "annotations", TIME) == before
    assert not any(cluster.by_node("spec", "taints").values())
    assert cluster.leftovers() == []


def test_validate_cordons_failed_node_and_lifts_only_own_cordon(cluster, tmp_path):
    def cordoned():
        return [node for node, value in cluster.by_node("spec", "unschedulable").items() if value]

    failing = node_stage(
        tmp_path, "echo checking; [ $NODE != node4 -a $NODE != node5 ]", take_out="cordon"
    )
    cluster.linerate(*failing, "--max-drain=2", cwd=tmp_path, status=1)
    expected = {**dict.fromkeys(IDLE, "passed"), "node4": "failed", "node5": "failed"}
    assert cluster.labelled("linerate.io/stage-gpu") == cluster.labelled(STATUS) == expected
    assert cordoned() == ["node4", "node5"]

    cluster.kubectl("uncordon", "node5")
    cluster.kubectl("cordon", "node5")
    cluster.linerate(*node_stage(tmp_path, "true"), cwd=tmp_path)
    assert cluster.labelled(STATUS) == {**expected, "node4": "passed"}
    assert cordoned() == ["node5"]
    cluster.kubectl("uncordon", "node5")
    assert cluster.leftovers() == []


def count_running_tests(cluster):
    ours = ("--selector=linerate.io/run", "--field-selector=status.phase=Running")
    return len(cluster.get("pods", *ours)["items"])


def test_validate_cleans_up_after_killed_run(cluster, tmp_path):
    def taints():
        found = cluster.by_node("spec", "taints").items()
        return {node: {taint["key"] for taint in listed} for node, listed in found if listed}

    cluster.kubectl(
        "taint", "node", "node1", "theirs:PreferNoSchedule", "linerate.io/failed:NoSchedule"
    )
    script = "trap exit TERM; sleep 600 & wait"
    reserving = node_stage(tmp_path, script, selection={"reserve": True})
    with cluster.start_linerate(*reserving, cwd=tmp_path) as first:
        try:
            wait_until(lambda: count_running_tests(cluster) == len(IDLE), 120, pause=0.5)
        finally:
            cluster.signal(first, signal.SIGKILL)
    assert set(cluster.leftovers()) > set(IDLE)
    assert [node for node, keys in taints().items() if "linerate.io/validating" in keys] == IDLE
    # Spares the test the Lease's 15 s.
    leases = cluster.kubectl("get", "leases", "-o", "name").split()
    cluster.kubectl("patch", *leases, "-p", '{"spec": {"leaseDurationSeconds": 1}}')

    done = cluster.linerate(*node_stage(tmp_path, "true"), cwd=tmp_path)
    assert "5 chosen, 1 busy" in done.stderr
    assert taints() == {"node1": {"theirs"}}
    cluster.kubectl("taint", "node", "node1", "theirs-")
    assert cluster.labelled(STATUS) == dict.fromkeys(IDLE, "passed")
    assert cluster.leftovers() == []
    assert cluster.get("pod", "training")["status"]["phase"] == "Running"


def run_config(directory, test, **kubernetes):
    config = {
        "launcher": {"name": "kubernetes"},
        "kubernetes": {
            "image": MPI_IMAGE,
            "schedule_timeout": SCHEDULE_TIMEOUT_SECONDS,
            **kubernetes,
        },
        "env_variables": {"HF_TOKEN": "hunter2hunter2", "ODD": "a $(HOME) 'b' \"c\""},
        "test_configurations": {"c": {"is_gtest": False, "tests": [{"name": "t", **test}]}},
        "test_suites": [{"config": "c"}],
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["run", "-c", "config.json", "-o", "out"]


def read_log(directory):
    return (directory / "out" / read_summary(directory / "out")["tests"][0]["log"]).read_text()


def test_pod_ranks_receive_environment_unchanged(cluster, tmp_path):
    files = {"/show.sh": 'echo "rank: $ODD ${#HF_TOKEN} $(hostname | tr -dc 0-9)"'}
    test = {"binary": "sh", "args": ["/show.sh"], "num_nodes": 2, "num_ranks": 4, "num_gpus": 2}
    cluster.linerate(*run_config(tmp_path, test, files=files), cwd=tmp_path)
    ranks = sorted(line for line in read_log(tmp_path).splitlines() if line.startswith("rank"))
    assert ranks == [f"rank: a $(HOME) 'b' \"c\" 14 1{worker}" for worker in (0, 0, 1, 1)]


DRA = "resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"


def build_claiming_pod(name, node, **request):
    """A claim, and a pod that the real scheduler places and allocates it for."""
    exactly = {"deviceClassName": DRIVER, **request}
    claim = {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
    pod = {
        "nodeSelector": {"kubernetes.io/hostname": node},
        "resourceClaims": [{"name": "gpu", "resourceClaimName": name}],
        "containers": [{"name": "c", "image": SMALL_IMAGE}],
        "terminationGracePeriodSeconds": 0,
    }
    metadata = {"name": name, "namespace": "dra"}
    return [
        {"apiVersion": DRA, "kind": "ResourceClaim", "metadata": metadata, "spec": claim},
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod},
    ]


@pytest.fixture
def dra(cluster):
    """node1 and node2 offer two GPUs each through DRA. No driver runs, so no such pod starts."""
    namespace = {"name": "dra", "labels": {"resource.kubernetes.io/admin-access": "true"}}
    selector = {"cel": {"expression": f'device.driver == "{DRIVER}"'}}
    slices = [
        {
            "apiVersion": DRA,
            "kind": "ResourceSlice",
            "metadata": {"name": node},
            "spec": {
                "driver": DRIVER,
                "nodeName": node,
                "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
                "devices": [{"name": "gpu-0"}, {"name": "gpu-1"}],
            },
        }
        for node in IDLE[:2]
    ]
    cluster.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": namespace},
        {
            "apiVersion": DRA,
            "kind": "DeviceClass",
            "metadata": {"name": DRIVER},
            "spec": {"selectors": [selector]},
        },
        *slices,
    )
    wait_until(lambda: cluster.get("-n", "dra", "serviceaccounts")["items"], 120, pause=0.2)
    yield
    cluster.kubectl("-n", "dra", "delete", "pods", "--all", "--force")
    cluster.kubectl("delete", "deviceclasses,resourceslices", "--all")


def test_dra_claims_decide_busy_nodes_and_request_gpus(cluster, reports, dra, tmp_path):
    cluster.create(
        *build_claiming_pod("monitor", "node1", adminAccess=True, allocationMode="All"),
        *build_claiming_pod("trainer", "node2"),
    )
    cluster.kubectl(
        "-n", "dra", "wait", "pods", "--all", "--for=condition=PodScheduled", "--timeout=120s"
    )
    env = cluster.as_account("checks", "linerate")
    done = cluster.linerate(*node_stage(tmp_path, "true"), "--dry-run", cwd=tmp_path, env=env)
    assert re.search(r"^node1 +chosen", done.stdout, re.M)
    assert re.search(
        f"^node2 +busy +pod dra/trainer requests a device of {DRIVER}", done.stdout, re.M
    )

    def find_allocated_devices():
        claims = cluster.get("-n", "checks", "resourceclaims")["items"]
        allocations = [claim.get("status", {}).get("allocation") for claim in claims]
        return [result for found in allocations if found for result in found["devices"]["results"]]

    test = {"binary": "true", "num_gpus": 2}
    command = run_config(tmp_path, test, image=SMALL_IMAGE, gpu_resources=["nvidia.com/gpu"])
    with cluster.start_linerate(*command, "--hosts=node1", cwd=tmp_path, env=env) as started:
        try:
            wait_until(find_allocated_devices, 120, pause=0.2)
            devices = find_allocated_devices()
        finally:
            cluster.signal(started, signal.SIGTERM)
        started.communicate(timeout=200)
    assert sorted((item["pool"], item["device"]) for item in devices) == [
        ("node1", "gpu-0"),
        ("node1", "gpu-1"),
    ]
    assert cluster.get("-n", "checks", "resourceclaimtemplates")["items"] == []


def test_openshift_overlay_pins_no_id(cluster):
    manifests = cluster.kubectl("kustomize", ROOT / "deploy/openshift")
    assert "runAsNonRoot: true" in manifests
    assert not re.search("runAsUser|runAsGroup|fsGroup", manifests)


def test_mpijob_is_accepted_by_crd(cluster, shared_data, tmp_path):
    cluster.kubectl("create", "-f", shared_data / "kubernetes/kubeflow.org_mpijobs.yaml")
    ask = "kubectl get --raw /apis/kubeflow.org/v2beta1/mpijobs || true"
    wait_until(lambda: cluster.script("kube", "exec", "sh", "-c", ask), 120, pause=0.5)
    test = {"binary": "true", "num_nodes": 2, "num_ranks": 16, "num_gpus": 8, "timeout": 60}
    devices = {"resources": {"amd.com/vnic": 8, "memory": "1Gi"}, "networks": {"rail": 8}}
    command = run_config(tmp_path, test, operator="mpijob", start_timeout=1, **devices)
    done = cluster.linerate(*command, "--hosts=node[1-2]", cwd=tmp_path, status=1)
    # Validation is strict, so a rejection would be the reason. Here no operator starts the pods.
    assert "did not start within" in done.stdout
    assert cluster.get("mpijobs")["items"] == []


def test_run_survives_api_server_restart_with_complete_log(cluster, reports, tmp_path):
    gate = tmp_path / "gate"
    gate.mkdir()
    script = "i=0; until [ -e /gate/open ]; do echo $((i += 1)); sleep 0.1; done; echo last"
    volume = {"name": "gate", "hostPath": {"path": str(gate)}}
    container = {"volumeMounts": [{"name": "gate", "mountPath": "/gate"}]}
    command = run_config(
        tmp_path,
        {"binary": "sh", "args": ["/count.sh"]},
        files={"/count.sh": script},
        pod_template={"spec": {"volumes": [volume], "containers": [container]}},
    )
    # Unlike the admin, an account may be refused until the new server has read its roles.
    env = cluster.as_account("checks", "linerate")
    with cluster.start_linerate(*command, cwd=tmp_path, env=env) as started:
        try:
            wait_until(lambda: any(log.stat().st_size for log in tmp_path.glob("out/logs/*")), 120)
            cluster.script("kube", "restart")
        finally:
            (gate / "open").touch()
        output = started.communicate(timeout=200)
    assert started.returncode == 0, output
    *numbers, last = read_log(tmp_path).split()
    assert (numbers, last) == ([str(i + 1) for i in range(len(numbers))], "last")
    assert len(numbers) > 1


def test_inventory_reads_nodes_in_pods_and_labels_none(cluster, tmp_path):
    command = node_stage(tmp_path, "true", image=MPI_IMAGE)
    labels = cluster.by_node("metadata", "labels")
    cluster.linerate("inventory", *command[1:], "--hosts", "node[1-2]", "-o", "out", cwd=tmp_path)
    nodes = json.loads((tmp_path / "out/inventory.json").read_text())["nodes"]
    assert [(node["name"], node["kernel"]) for node in nodes] == [
        ("node1", os.uname().release),
        ("node2", os.uname().release),
    ]
    assert cluster.by_node("metadata", "labels") == labels
    assert cluster.leftovers() == []


@pytest.mark.parametrize("mpirun", ["mpirun", "none"])
def test_nccl_tests_without_mpi_connect_between_pods(cluster, tmp_path, mpirun):
    settings = {"image": MPI_IMAGE, "mpirun": mpirun, "files": {"/table.txt": nccl_log(gpus=1)}}
    settings["schedule_timeout"] = SCHEDULE_TIMEOUT_SECONDS
    test = {"binary": "all_reduce_perf", "args": ["/table.txt"], "num_nodes": 2, "timeout": 60}
    arguments = write_config(tmp_path, top={"kubernetes": settings}, **test)
    cluster.linerate(*arguments, "--launcher", "kubernetes", "--hosts", "node[1-2]", cwd=tmp_path)
    assert "# peer=1/2\n" in first_log(tmp_path)
