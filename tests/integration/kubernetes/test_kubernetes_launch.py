"""`linerate run` on Kubernetes, against the mock: manifests, and each way that a pod can end."""

import json
import signal
import subprocess
import threading

import pytest
from cluster import wait_until
from harness import LINERATE, read_summary
from kubernetes_mock import Api, ApiError, container_state, node, pinned_nodes
from nccl_log import nccl_log

PAIR = {"num_nodes": 2, "num_ranks": 2}


@pytest.fixture
def api():
    api = Api()
    for name in ("node1", "node2", "node3"):
        api.put("nodes", node(name))
    yield api
    api.close()


def write_config(directory, tests, **kubernetes):
    config = {
        "launcher": {"name": "kubernetes"},
        "kubernetes": {"image": "example.com/tests:1", "schedule_timeout": 0, **kubernetes},
        "test_configurations": {
            "c": {
                "binary": "all_reduce_perf",
                "tests": [{"name": f"t{index}", **test} for index, test in enumerate(tests)],
            }
        },
        "test_suites": [{"config": "c"}],
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["run", "-c", "config.json", "-o", "out"]


@pytest.fixture
def run(linerate, api, tmp_path):
    """Runs one test, checks that nothing is left, and returns its entry of the summary."""

    def run(test=None, *flags, status=0, env=None, **kubernetes):
        command = write_config(tmp_path, [test or {}], **kubernetes)
        linerate(*command, *flags, status=status, env={**api.env, **(env or {})})
        assert api.leftovers() == []
        [entry] = read_summary(tmp_path / "out")["tests"]
        entry["text"] = (tmp_path / "out" / entry["log"]).read_text() if entry["log"] else ""
        entry["reason_text"] = " ".join(entry["reasons"])
        return entry

    return run


def describe_objects(linerate, directory, test, *flags, **kubernetes):
    output = linerate(*write_config(directory, [test], **kubernetes), "--dry-run", *flags).stdout
    lines = [line.strip() for line in output.splitlines()]
    return [json.loads(line) for line in lines if line.startswith('{"apiVersion"')]


def enable_operator(api):
    api.serves_mpijobs = api.operator = True


def test_manifest_for_one_node_is_job_with_files_and_gpus(run, api):
    api.put("nodes", node("node2", gpu="nvidia.com/gpu"))
    run(
        {"num_gpus": 4, "args": ["-b", "8"]},
        "--hosts=node2",
        "--skip-inventory",
        files={"/etc/x.json": {"a": 1}},
    )
    [job], [secret] = api.created("jobs"), api.created("secrets")
    [container] = job["spec"]["template"]["spec"]["containers"]
    assert container["command"] == ["all_reduce_perf", "-b", "8"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 4}
    assert pinned_nodes(job["spec"]["template"]) == ["node2"]
    assert job["spec"]["backoffLimit"] == 0
    [mount] = [mount for mount in container["volumeMounts"] if mount["mountPath"] == "/etc/x.json"]
    assert json.loads(secret["stringData"][mount["subPath"]]) == {"a": 1}


def test_manifest_keeps_image_entrypoint(linerate, tmp_path):
    [job] = describe_objects(linerate, tmp_path, {}, entrypoint=True, privileged=True)
    [container] = job["spec"]["template"]["spec"]["containers"]
    assert not {"command", "args"} & set(container)
    assert container["securityContext"]["privileged"]


def test_manifest_unsets_empty_variable_and_ignores_null_template_key(linerate, tmp_path):
    test = {"num_gpus": 1, "env_variables": {"A": "", "B": "", "C": "$(D)"}}
    template = {"spec": {"containers": [{"env": None, "resources": None}]}}
    [job] = describe_objects(linerate, tmp_path, test, pod_template=template)
    [container] = job["spec"]["template"]["spec"]["containers"]
    assert container["command"] == ["env", "-u", "A", "-u", "B", "all_reduce_perf"]
    assert container["env"] == [{"name": "C", "value": "$$(D)"}]
    assert container["resources"]["limits"] == {"amd.com/gpu": 1}


def test_manifest_gives_workers_devices_networks_and_template(linerate, tmp_path):
    zone = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zone]}}
    template = {
        "metadata": {"labels": {"team": "a: $$b"}},
        "spec": {
            "hostNetwork": True,
            "affinity": {"nodeAffinity": required},
            "containers": [{"name": "any", "securityContext": {"capabilities": {"add": ["X"]}}}],
        },
    }
    [job] = describe_objects(
        linerate,
        tmp_path,
        {"num_nodes": 2, "num_ranks": 16, "num_gpus": 8},
        "--hosts=node[1-2]",
        resources={"amd.com/vnic": 2},
        networks={"rail": 2},
        tolerations=[{"key": "mine", "operator": "Exists"}],
        shared_memory="2Gi",
        pod_template=template,
    )
    assert (job["kind"], job["spec"]["slotsPerWorker"]) == ("MPIJob", 8)
    worker, launcher = (
        job["spec"]["mpiReplicaSpecs"][r]["template"] for r in ("Worker", "Launcher")
    )
    [container] = worker["spec"]["containers"]
    assert container["resources"]["limits"] == {"amd.com/gpu": 8, "amd.com/vnic": 2}
    assert container["securityContext"]["capabilities"]["add"] == ["IPC_LOCK", "X", "SYS_CHROOT"]
    assert worker["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] == "rail,rail"
    assert worker["metadata"]["labels"]["team"] == "a: $$b"
    assert {"key": "mine", "operator": "Exists"} in worker["spec"]["tolerations"]
    assert "2Gi" in [volume["emptyDir"].get("sizeLimit") for volume in worker["spec"]["volumes"]]
    [terms] = worker["spec"]["affinity"]["nodeAffinity"].values()
    assert pinned_nodes(worker) == ["node1", "node2"]
    assert all(
        t["matchExpressions"] == zone["matchExpressions"] for t in terms["nodeSelectorTerms"]
    )
    assert launcher["spec"]["containers"][0]["resources"] == {"requests": {}, "limits": {}}
    assert "hostNetwork" not in launcher["spec"]


def test_manifest_adds_no_capability_if_template_drops_them(linerate, tmp_path):
    context = {"capabilities": {"drop": ["ALL"]}}
    template = {"spec": {"containers": [{"securityContext": context}]}}
    [job] = describe_objects(linerate, tmp_path, PAIR, ipc_lock=False, pod_template=template)
    [container] = job["spec"]["mpiReplicaSpecs"]["Worker"]["template"]["spec"]["containers"]
    assert container["securityContext"] == context


@pytest.mark.parametrize("operator", ["none", "mpijob"])
def test_manifest_passes_secrets_only_through_secret_object(run, api, linerate, tmp_path, operator):
    enable_operator(api)
    test = {**PAIR, "env_variables": {"HF_TOKEN": "hunter2hunter2"}, "args": ["hunter2hunter2"]}
    assert "hunter2" not in json.dumps(
        describe_objects(linerate, tmp_path, test, operator=operator)
    )
    run(test, operator=operator)
    assert "hunter2" not in json.dumps(api.created("jobs") + api.created("mpijobs"))
    assert api.created("secrets")[0]["stringData"]["env-HF_TOKEN"] == "hunter2hunter2"


def test_mpijob_passes_and_maps_pods_to_nodes(run, api, tmp_path):
    enable_operator(api)
    assert run(PAIR)["result"] == "passed"
    assert api.created("jobs") == []
    assert "worker-1=node2" in (tmp_path / "out/journal.jsonl").read_text()


def test_mpijob_failure_reports_launcher_status_and_log(run, api):
    enable_operator(api)
    api.outcome = lambda *_: ("rank 1 died", 3)
    entry = run(PAIR, status=1)
    assert "3" in entry["reason_text"]
    assert "could not be started" not in entry["reason_text"]
    assert entry["text"] == "rank 1 died\n"


def test_mpijob_without_final_condition_uses_pod_status(run, api):
    enable_operator(api)
    stuck = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    api.start_pod = lambda pod: api.set_status(
        pod["metadata"]["name"], {"conditions": [{**stuck, "message": "Insufficient amd.com/gpu"}]}
    )
    assert "Insufficient amd.com/gpu" in run(PAIR, status=1)["reason_text"]


def test_mpijob_failure_without_launcher_is_setup_fault(run, api):
    enable_operator(api)
    api.operate = lambda job: api.set_conditions(job["metadata"]["name"], ("Failed", "True", "Odd"))
    assert "ended without a launcher: Odd" in run(PAIR, status=1, operator="mpijob")["reason_text"]


@pytest.mark.parametrize("served", [False, True])
def test_launcher_uses_plain_jobs_without_operator(run, api, served):
    api.serves_mpijobs = served
    assert run(PAIR)["result"] == "passed"
    assert [job["metadata"]["name"].split("-")[-1] for job in api.created("jobs")] == [
        "worker",
        "launcher",
    ]
    assert api.created("services")[0]["spec"]["clusterIP"] == "None"
    assert "PRIVATE KEY" in api.created("secrets")[0]["stringData"]["id_rsa"]


def test_launcher_uses_plain_jobs_with_outdated_operator(run, api):
    def schema_of_0_4(request):
        strict = request.resource == "mpijobs" and "fieldValidation" in request.query
        if strict and "launcherCreationPolicy" in request.body["spec"]:
            raise ApiError(400, "unknown field")

    enable_operator(api)
    api.intercept = schema_of_0_4
    assert run(PAIR)["result"] == "passed"
    assert len(api.created("jobs")) == 2


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (container_state(waiting={"reason": "ImagePullBackOff"}), "ImagePullBackOff"),
        (container_state(terminated={"reason": "OOMKilled", "exitCode": 137}), "OOMKilled"),
        ({"phase": "Failed", "reason": "UnexpectedAdmissionError"}, "UnexpectedAdmissionError"),
        (
            {
                "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "Drain"}],
                **container_state(terminated={"reason": "Completed", "exitCode": 0}),
            },
            "was evicted: Drain",
        ),
    ],
)
def test_pod_disruption_is_setup_fault(run, api, status, said):
    api.start_pod = lambda pod: api.set_status(pod["metadata"]["name"], status)
    why = run(status=1)["reason_text"]
    assert "could not be started" in why
    assert said in why


def test_pod_rejected_by_quota_is_reported(run, api):
    warning = {"type": "Warning", "reason": "FailedCreate", "message": "exceeded quota"}
    api.make_pods = lambda _owner, name, *_: api.put(
        "events", {"metadata": {}, "involvedObject": {"kind": "Job", "name": name}, **warning}
    )
    assert "exceeded quota" in run(status=1)["reason_text"]


def test_pending_pods_fail_at_start_timeout(run, api):
    api.start_pod = lambda pod: None
    assert "start_timeout" in run(status=1, start_timeout=1)["reason_text"]


def test_job_timeout_keeps_log(run, api):
    api.outcome = lambda *_: ("so far", None)
    entry = run({**PAIR, "timeout": 1}, status=1)
    assert (entry["result"], entry["text"]) == ("timeout", "so far\n")


def test_job_finished_during_silent_watch_does_not_time_out(run, api):
    def finish_unseen(request):
        if (request.method, request.resource) == ("GET", "pods") and request.name:
            api.finish_pod(request.name, 0)
            api.history[-1] = ("nothing", None, None)

    api.intercept = finish_unseen
    api.outcome = lambda hosts, _: (nccl_log(hosts=hosts, gpus=1), None)
    assert run({"timeout": 1})["result"] == "passed"


def break_the_stream(api, kept):
    """The first stream ends after 8 lines, and the node then has only `kept` of the log."""

    def on_second_request(request):
        if request.resource == "log" and "sinceTime" in request.query:
            api.logs[request.name] = api.logs[request.name][kept]
            api.finish_pod(request.name, 0)
            api.intercept = lambda request: None

    api.outcome = lambda *_: (nccl_log(), None)
    api.log_lines_per_stream = 8
    api.intercept = on_second_request


def test_pod_log_has_each_line_once_after_reconnect(run, api):
    break_the_stream(api, kept=slice(None))
    assert run()["text"] == nccl_log()


def test_pod_log_is_complete_after_rotation(run, api):
    lines = nccl_log().splitlines(keepends=True)
    api.outcome = lambda *_: ("".join(lines), None)
    follow = api.log

    def rotate_at_the_end(request):
        for count, line in enumerate(follow(request), 1):
            yield line
            if count == len(lines):
                del api.logs[request.name][:-5]
                api.finish_pod(request.name, 0)

    api.log = rotate_at_the_end
    assert run()["text"] == "".join(lines)


def test_pod_log_with_lost_lines_fails(run, api):
    break_the_stream(api, kept=slice(12, None))
    assert "log is incomplete" in run(status=1)["reason_text"]


def test_pod_log_over_limit_stops_job(run, api):
    api.outcome = lambda *_: ("a line\n" * 1000, None)
    assert "exceeded the limit" in run(status=1, env={"LINERATE_LOG_LIMIT": "1K"})["reason_text"]


def test_watch_relists_after_expiry(run, api):
    def finish_unseen(request):
        if request.resource == "log" and api.is_running(request.name):
            with api.changed:
                api.finish_pod(request.name, 0)
                api.end_watches(expire=True)

    api.intercept = finish_unseen
    api.outcome = lambda hosts, _: (nccl_log(hosts=hosts, gpus=1), None)
    assert run()["result"] == "passed"
    lists = [r for r in api.requests if r.resource == "pods" and "limit" in r.query]
    assert len(lists) == 2


def test_watch_relists_after_ending_without_events(run, api):
    api.watch = lambda request: []
    assert run()["result"] == "passed"


def test_client_ignores_conflict_after_lost_response(run, api):
    def lose_first_answer(request):
        if request.resource == "secrets" and len(api.created("secrets")) == 1:
            api.handle_request(request)
            raise ApiError(500, "connection reset")

    api.intercept = lose_first_answer
    assert run(files={"/a": "b"})["result"] == "passed"
    assert len(api.created("secrets")) == 2


def test_sigterm_deletes_all_objects(api, tmp_path):
    api.outcome = lambda *_: ("working", None)
    command = [LINERATE, *write_config(tmp_path, [PAIR])]
    with subprocess.Popen(command, cwd=tmp_path, env=api.env) as process:
        wait_until(lambda: api.logs)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert api.leftovers() == []


def test_launcher_runs_hundreds_of_jobs_concurrently(linerate, api, tmp_path):
    count = 200
    api.outcome = lambda hosts, _: (nccl_log(hosts=hosts, gpus=1, sizes=[8]), None)

    def finish_when_all_run():
        wait_until(lambda: len(api.logs) == count, 100)
        for name in list(api.logs):
            api.finish_pod(name, 0)

    finisher = threading.Thread(target=finish_when_all_run)
    finisher.start()
    linerate(*write_config(tmp_path, [{"repeat": count}]), f"--jobs={count}", env=api.env)
    finisher.join()
    assert len([r for r in api.requests if "watch" in r.query]) == 2
    assert api.leftovers() == []


def test_launcher_reports_missing_kubectl(linerate, tmp_path):
    done = linerate(*write_config(tmp_path, [{}]), status=2, env={"PATH": str(tmp_path)})
    assert "needs kubectl on PATH" in done.stderr


@pytest.mark.parametrize("host, is_claimed", [("node1", False), ("node2", True)])
def test_gpus_are_claimed_on_nodes_without_gpu_resource(run, api, host, is_claimed):
    api.put("deviceclasses", {"metadata": {"name": "gpu.nvidia.com"}})
    api.put("nodes", node("node2", gpu="cpu"))
    run({"num_gpus": 4}, f"--hosts={host}", "--skip-inventory")
    [job], templates = api.created("jobs"), api.created("resourceclaimtemplates")
    resources = job["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert resources["limits"] == ({} if is_claimed else {"amd.com/gpu": 4})
    assert len(templates) == len(resources.get("claims", [])) == int(is_claimed)
    assert api.all("resourceclaimtemplates") == {}


@pytest.mark.parametrize("operator", ["mpijob", "none"])
def test_manifest_has_compute_domain_and_job_labels(linerate, tmp_path, operator):
    labels = {"kueue.x-k8s.io/queue-name": "tests", "linerate.io/run": "ignored"}
    settings = {"compute_domain": True, "job_labels": labels, "operator": operator}
    objects = describe_objects(linerate, tmp_path, PAIR, **settings)
    for item in objects:
        found = item["metadata"]["labels"]
        assert ("kueue.x-k8s.io/queue-name" in found) == item["kind"].endswith("Job")
        assert found["linerate.io/run"] != "ignored"
    [domain] = [item["spec"] for item in objects if item["kind"] == "ComputeDomain"]
    if operator == "mpijob":
        replicas = objects[-1]["spec"]["mpiReplicaSpecs"]
        specs = replicas["Worker"], replicas["Launcher"]
    else:
        specs = objects[-2]["spec"], objects[-1]["spec"]
    worker, launcher = (spec["template"]["spec"] for spec in specs)
    template_name = domain["channel"]["resourceClaimTemplate"]["name"]
    assert domain["numNodes"] == 2
    assert worker["resourceClaims"] == [
        {"name": "channel", "resourceClaimTemplateName": template_name}
    ]
    assert worker["containers"][0]["resources"]["claims"] == [{"name": "channel"}]
    assert (
        "resourceClaims" not in launcher and "claims" not in launcher["containers"][0]["resources"]
    )


def test_lease_loss_fails_running_and_remaining_tests(linerate, api, tmp_path):
    def delete_lease(hostnames, nodes):
        [name] = api.all("leases")
        api.put("leases", api.all("leases")[name], "DELETED")
        return "", None

    api.outcome = delete_lease
    linerate(*write_config(tmp_path, [{}, {}]), "--skip-inventory", status=1, env=api.env)
    tests = read_summary(tmp_path / "out")["tests"]
    assert ["lost its Lease" in " ".join(test["reasons"]) for test in tests] == [True, True]
    assert len(api.created("jobs")) == 1


@pytest.mark.parametrize(
    "container, flags, image",
    [
        ("registry.example#team/nccl:2", [], "registry.example/team/nccl:2"),
        ({"image": "docker://team/nccl:3"}, [], "team/nccl:3"),
        ("team/nccl:3", ["--container=team/nccl:4"], "team/nccl:4"),
        (False, ["--container=team/nccl:4"], "example.com/tests:1"),
    ],
)
def test_container_image_replaces_kubernetes_image(run, api, container, flags, image):
    run({"container": container}, *flags)
    assert api.created("jobs")[-1]["spec"]["template"]["spec"]["containers"][0]["image"] == image


def test_container_file_is_rejected(run):
    assert "needs an image in a registry" in run({"container": "/a.sif"}, status=1)["reason_text"]


def test_top_level_container_is_image_of_inventory_job(linerate, api, tmp_path):
    command = write_config(tmp_path, [{}])
    config = json.loads((tmp_path / "config.json").read_text())
    del config["kubernetes"]["image"]
    (tmp_path / "config.json").write_text(json.dumps(config | {"container": "team/nccl:$TAG"}))
    linerate(*command, "--hosts=node1", env={**api.env, "TAG": "5"})
    pods = [job["spec"]["template"]["spec"] for job in api.created("jobs")]
    assert [pod["containers"][0]["image"] for pod in pods] == ["team/nccl:5"] * 2
