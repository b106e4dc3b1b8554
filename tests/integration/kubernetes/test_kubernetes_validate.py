"""`linerate validate --kubernetes` on the mock: selection, labels, the Lease and API faults."""

import json
import re
import signal
import subprocess
import time
from datetime import datetime

import pytest
from cluster import wait_until
from gpu_logs import dcgm_log
from harness import LINERATE, SANITIZED
from kubernetes_mock import Api, ApiError, container_state, minutes_ago, node, pod
from nccl_log import nccl_log

TIME = "linerate.io/validated-at"
STATUS = "linerate.io/status"
GPU = {"amd.com/gpu": "1"}
FAILED_TAINT = {"key": "linerate.io/failed", "effect": "NoSchedule"}
NAMES = [f"node{number}" for number in range(1, 7)]


@pytest.fixture
def api():
    api = Api()
    yield api
    api.close()


def add_fleet(api, slow=(), broken=(), **labels):
    """The slow nodes fail pair tests, and the broken ones the node stage."""

    def outcome(hostnames, nodes):
        if len(nodes) == 1:
            return "checked", int(nodes[0] in broken)
        return nccl_log(hosts=hostnames, gpus=1, peak=10 if {*nodes} & {*slow} else 48), 0

    api.outcome = outcome
    for name in NAMES:
        api.put("nodes", node(name, dict(labels)))


def write_config(directory, gpu_stage=True, **kubernetes):
    config = {
        "kubernetes": {"image": "example.com/tests:1", "schedule_timeout": 0, **kubernetes},
        "test_configurations": {
            "gpu": {"kubernetes": {"entrypoint": True}, "tests": [{"name": "burn"}]},
            "net": {"num_nodes": 2, "tests": [{"name": "ar", "binary": "all_reduce_perf"}]},
        },
        "validation": {
            "relative": True,
            "stages": [
                {"name": "gpu", "scope": "node", "config": "gpu", "enabled": gpu_stage},
                {"name": "net", "scope": "pair", "config": "net"},
            ],
        },
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["validate", "--kubernetes", "-c", "config.json"]


@pytest.fixture
def validate(linerate, api, tmp_path):
    def validate(*flags, status=0, env=None, **settings):
        command = write_config(tmp_path, **settings)
        return linerate(*command, *flags, status=status, env={**api.env, **(env or {})})

    return validate


def parse_eligibility(output):
    rows = (re.split(r"  +", line) for line in output.splitlines())
    return {row[0]: row[1] for row in rows if len(row) == 3 and row[0]}


def verdicts(**exceptions):
    return {**dict.fromkeys(NAMES, "passed"), **exceptions}


def tainted(api):
    nodes = api.all("nodes").items()
    return [name for name, item in nodes if FAILED_TAINT in item["spec"].get("taints", [])]


def test_dry_run_lists_every_node_without_changes(validate, api):
    pool = {"pool": "gpu"}
    expected = {}

    def add(name, standing, *pods, labels=pool, **fields):
        expected[name] = standing
        api.put("nodes", node(name, labels, **fields))
        for requests, options in pods:
            api.put("pods", pod(f"on-{name}", name, requests, **options))

    add("idle", "chosen", ({"cpu": "4", "amd.com/gpu": "0"}, {}))
    add("finished", "chosen", (GPU, {"phase": "Succeeded"}))
    add("nvidia", "busy", ({"nvidia.com/gpu": "1"}, {}))
    add("mig", "busy", ({"nvidia.com/mig-1g.10gb": "1"}, {}))
    add("partition", "busy", ({"amd.com/cpx_nps4": "1"}, {}))
    add("assigned", "busy", (GPU, {"phase": "Pending"}))
    add("init", "busy", (GPU, {"kind": "initContainers"}))
    add("nic", "busy", ({"rdma/shared_a": "1"}, {}))
    add("held", "busy", labels={**pool, "linerate.io/held-by": "elsewhere"})
    add("down", "not ready", ready="Unknown")
    add("cordoned", "unschedulable", unschedulable=True)
    add("tainted", "unschedulable", taints=[{"key": "repair", "effect": "NoExecute"}])
    add(
        "tolerated",
        "chosen",
        taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}, FAILED_TAINT],
    )
    add("other", "not selected", labels={})
    add("recent", "not due", annotations={TIME: minutes_ago(5)})
    add("old", "chosen", annotations={TIME: minutes_ago(90)})
    add("amd-recent", "not due", annotations={TIME: minutes_ago(5, "%Y-%m-%d %H:%M:%S")})
    add("amd-old", "chosen", annotations={TIME: minutes_ago(90, "%Y-%m-%d %H:%M:%S")})
    add("unreadable", "chosen", annotations={TIME: "soon"})
    add("future", "chosen", annotations={TIME: minutes_ago(-10000)})
    selection = {"node_selector": "pool=gpu", "interval_minutes": 60}
    done = validate("--dry-run", selection=selection, env={"TZ": "UTC"})
    assert parse_eligibility(done.stdout) == expected
    assert "pod team/on-init requests amd.com/gpu" in done.stdout
    assert {request.method for request in api.requests} == {"GET"}


def test_max_nodes_selects_oldest_nodes_first(validate, api):
    add_fleet(api)
    for minutes, name in enumerate(NAMES, 1):
        api.patch("nodes", name, {"metadata": {"annotations": {TIME: minutes_ago(minutes)}}})
    for done in (2, 4, 6):
        validate(selection={"max_nodes": 2})
        assert sorted(api.labelled(STATUS)) == NAMES[-done:]


def test_max_nodes_rotates_past_undecided_nodes(validate, api):
    add_fleet(api)
    stuck = container_state(waiting={"reason": "ErrImagePull"})
    api.start_pod = lambda made: api.set_status(made["metadata"]["name"], stuck)
    for _ in range(3):
        validate(selection={"max_nodes": 2}, status=1)
    assert sorted(api.labelled(STATUS)) == NAMES


def test_min_nodes_not_reached_exits_zero(validate, api):
    api.put("nodes", node("only"))
    assert "too few nodes" in validate().stderr
    assert api.leftovers() == []
    assert api.labelled(STATUS) == {}


def test_selection_skips_pod_list_without_due_nodes(validate, api):
    api.put("nodes", node("recent", annotations={TIME: minutes_ago(5)}))
    assert "1 not due" in validate(selection={"interval_minutes": 60}).stderr
    assert "pods" not in {request.resource for request in api.requests}


def test_hosts_flag_fails_if_nodes_are_unavailable(validate, api):
    add_fleet(api)
    api.put("nodes", node("node1", ready="False"))
    assert "node1 is not ready" in validate("--hosts=node[1-2]", status=2).stderr
    assert "min_nodes" in validate("--hosts=node2", status=2).stderr
    assert api.leftovers() == []


def test_selection_rejects_node_held_by_other_namespace(validate, api):
    def race(request):
        if (request.method, request.name) == ("PATCH", "node2"):
            api.patch("nodes", "node2", {"metadata": {"labels": {"linerate.io/held-by": "other"}}})

    add_fleet(api)
    api.intercept = race
    assert "namespace other already holds node node2" in validate(status=2).stderr
    assert api.labelled("held-by") == {"node2": "other"}
    assert api.created("jobs") == api.leftovers() == []


@pytest.mark.parametrize(
    ("resource", "status"), [("nodes", 403), ("pods", 403), ("leases", 500), ("leases", 401)]
)
def test_validate_reports_api_failure(validate, api, resource, status):
    def refuse(request):
        if request.resource == resource:
            raise ApiError(status, "not today")

    add_fleet(api)
    api.intercept = refuse
    assert "not today" in validate(status=2).stderr
    assert api.leftovers() == []


def test_hosts_flag_rejects_unknown_node(validate, api):
    add_fleet(api)
    assert "no node node9" in validate("--hosts=node[1,9]", status=2).stderr


def test_hosts_flag_reports_busy_node_without_patching_it(validate, api):
    add_fleet(api)
    api.put("pods", pod("training", "node1", GPU))
    assert "pod team/training" in validate("--hosts=node[1-4]", status=1).stdout
    assert sorted(api.labelled(STATUS)) == NAMES[1:4]


def test_selection_reads_switches_from_node_label(validate, api, tmp_path):
    add_fleet(api, leaf="leaf7")
    validate("-o", "out", selection={"switch_label": "leaf"})
    recorded = json.loads((tmp_path / "out/run.json").read_text())["validation"]
    assert recorded["switches"] == dict.fromkeys(NAMES, "leaf7")


def test_validate_labels_nodes_by_stage_and_overall(validate, api):
    add_fleet(api, slow=["node2"], broken=["node5"])
    candidates = []
    api.intercept = lambda request: (
        request.resource == "jobs" and candidates.append(api.labelled("candidate"))
    )
    validate(status=1)
    assert all(sorted(held) == NAMES for held in candidates)
    assert api.leftovers() == []
    assert api.labelled(STATUS) == verdicts(node2="failed", node5="failed")
    assert api.labelled("stage-gpu") == verdicts(node5="failed")
    assert api.labelled("stage-net").items() == verdicts(node2="failed").items() - {
        ("node5", "passed")
    }
    assert sorted(api.labelled("reason", "annotations")) == ["node2", "node5"]
    assert float(api.labelled("bandwidth-gbs", "annotations")["node1"]) == pytest.approx(48, 0.01)
    stamp = datetime.fromisoformat(api.labelled(TIME, "annotations")["node1"])
    assert stamp.tzinfo and abs(time.time() - stamp.timestamp()) < 600
    events = {event["involvedObject"]["name"]: event["reason"] for event in api.created("events")}
    assert events == {name: f"Validation{v.title()}" for name, v in api.labelled(STATUS).items()}
    assert tainted(api) == []


def test_node_text_reaches_annotation_as_text_and_no_label(validate, api):
    add_fleet(api)
    healthy_outcome = api.outcome
    log = dcgm_log(4, ["Pass", "Fail"], '"},<b>\x1b[2J\n' + "é" * 600)
    api.outcome = lambda hostnames, nodes: (
        (log, 0) if list(nodes) == ["node1"] else healthy_outcome(hostnames, nodes)
    )
    validate(status=1)
    reason = api.labelled("reason", "annotations")["node1"]
    assert '"},<b>?[2J é' in reason and len(reason.encode()) < 1024
    labels = api.all("nodes")["node1"]["metadata"]["labels"]
    assert labels[STATUS] == "failed"
    assert all(re.fullmatch(r"[\w.-]{0,63}", value, re.ASCII) for value in labels.values())


def test_validate_uses_configured_label_names(validate, api):
    add_fleet(api, broken=["node1"], **{"a.com/good": "yes"})
    stage = {"passed": "a.com/gpu=ok", "failed": "a.com/gpu=bad"}
    labels = {"passed": "a.com/good=yes", "failed": "a.com/bad=yes", "stages": {"gpu": stage}}
    validate(status=1, labels=labels, annotations={"time": "a.com/when"})
    assert api.all("nodes")["node1"]["metadata"]["labels"] == {
        "a.com/bad": "yes",
        "a.com/gpu": "bad",
        "linerate.io/stage-inventory": "passed",
    }
    assert sorted(api.labelled("a.com/good")) == NAMES[1:]
    assert sorted(api.labelled("a.com/when", "annotations")) == NAMES


def test_validate_does_not_label_skipped_stage_as_passed(validate, api):
    add_fleet(api, **{"linerate.io/stage-gpu": "passed"})
    validate(gpu_stage=False)
    assert api.labelled(STATUS) == verdicts()
    assert api.labelled("stage-gpu") == {}


def test_undecided_verdict_keeps_failed_label(validate, api):
    def start_unless_stuck(made):
        if made["spec"]["nodeName"] in ("node3", "node4"):
            stuck = container_state(waiting={"reason": "ErrImagePull"})
            return api.set_status(made["metadata"]["name"], stuck)
        return api.run_pod(made)

    add_fleet(api, **{STATUS: "passed", "linerate.io/stage-net": "passed"})
    api.patch("nodes", "node4", {"metadata": {"labels": {STATUS: "failed"}}})
    api.start_pod = start_unless_stuck
    validate("--drain", status=1)
    assert api.labelled(STATUS) == verdicts(node3="undecided", node4="failed")
    assert "ErrImagePull" in api.labelled("reason", "annotations")["node3"]
    assert api.labelled("stage-net").get("node3") != "passed"
    assert not {"node3", "node4"} & set(api.labelled(TIME, "annotations"))
    assert tainted(api) == []


def test_quarantine_taint_is_set_and_removed_among_other_taints(validate, api):
    theirs = {"key": "theirs", "effect": "PreferNoSchedule"}
    add_fleet(api, slow=["node2"])
    api.patch("nodes", "node2", {"spec": {"taints": [theirs]}})
    validate("--drain", status=1)
    assert api.all("nodes")["node2"]["spec"]["taints"] == [theirs, FAILED_TAINT]
    api.outcome = lambda hostnames, _: (nccl_log(hosts=hostnames, gpus=1), 0)
    validate()
    assert api.all("nodes")["node2"]["spec"]["taints"] == [theirs]


def test_max_drain_counts_previously_quarantined_nodes(validate, api):
    add_fleet(api, slow=["node2"])
    api.put("nodes", node("earlier", ready="False", taints=[FAILED_TAINT]))
    assert "--max-drain is 1" in validate(status=1, take_out="taint").stderr
    assert tainted(api) == ["earlier"]
    validate("--max-drain=2", status=1, take_out="taint")
    assert tainted(api) == ["node2", "earlier"]


def test_node_patch_conflict_keeps_concurrent_taint(validate, api):
    theirs = {"key": "theirs", "effect": "NoSchedule"}

    def race(request):
        racing = request.method == "PATCH" and FAILED_TAINT in request.body.get("spec", {}).get(
            "taints", []
        )
        if racing and theirs not in request.body["spec"]["taints"]:
            api.patch("nodes", request.name, {"spec": {"taints": [theirs]}})

    add_fleet(api, slow=["node2"])
    api.intercept = race
    validate("--drain", status=1)
    assert api.all("nodes")["node2"]["spec"]["taints"] == [theirs, FAILED_TAINT]


def test_reserve_taints_nodes_only_during_run(validate, api):
    add_fleet(api)
    seen = []
    api.intercept = lambda request: (
        request.resource == "jobs" and seen.append(api.all("nodes")["node1"]["spec"]["taints"])
    )
    validate(selection={"reserve": True})
    assert seen[0] == [{"key": "linerate.io/validating", "effect": "NoSchedule"}]
    assert api.all("nodes")["node1"]["spec"]["taints"] == []


def test_client_honors_retry_after(validate, api):
    asked = []

    def throttle(request):
        if request.resource == "pods":
            asked.append(time.monotonic())
            if len(asked) == 1:
                raise ApiError(429, headers={"Retry-After": "1"})

    add_fleet(api)
    api.intercept = throttle
    validate("--dry-run")
    assert asked[1] - asked[0] >= 1


def test_client_restarts_expired_list(validate, api):
    def expire_once(request):
        if "continue" in request.query:
            api.intercept = lambda request: None
            raise ApiError(410)

    for number in range(1200):
        api.put("nodes", node(f"n{number}"))
    api.intercept = expire_once
    assert "1200 nodes selected, 1200 chosen" in validate("--dry-run").stderr


def test_client_retries_during_outage_and_server_startup(validate, api):
    until = []
    refusals = {}

    def go_down(request):
        if request.resource == "log" and not until:
            until.append(time.monotonic() + 1)
            api.end_watches(expire=True)
        if until and time.monotonic() < until[0]:
            refusals[request.resource] = [403, 401]
            raise ApiError(500, "connection refused")
        if refusals.get(request.resource):
            raise ApiError(refusals[request.resource].pop())

    add_fleet(api)
    api.intercept = go_down
    validate()
    assert api.labelled(STATUS) == verdicts()
    assert api.leftovers() == []


@pytest.fixture
def hanging(api, tmp_path):
    """A validation whose node stage has started and does not end."""
    add_fleet(api)
    usual, api.outcome = api.outcome, lambda *_: ("working", None)
    command = [LINERATE, *write_config(tmp_path), "-o", "first"]
    with subprocess.Popen(command, cwd=tmp_path, env={**api.env, "TMPDIR": tmp_path}) as process:
        wait_until(lambda: len(api.logs) == len(NAMES))
        api.outcome = usual
        yield process
        process.kill()


def test_lease_excludes_second_run_and_sigterm_cleans_up(validate, api, hanging):
    assert "holds the Lease" in validate(status=2).stderr
    assert len(api.all("jobs")) == len(api.labelled("candidate")) == len(NAMES)
    hanging.terminate()
    assert hanging.wait() == 128 + signal.SIGTERM
    assert api.leftovers() == []
    assert api.labelled(STATUS) == {}


def test_resume_requires_nodes_to_be_idle(linerate, api, hanging):
    hanging.terminate()
    hanging.wait()
    api.put("pods", pod("training", "node1", GPU))
    refused = linerate("validate", "--resume=first", status=2, env=api.env)
    assert "node1 is not available" in refused.stderr
    api.delete("pods", "training")
    linerate("validate", "--resume=first", env=api.env)
    assert api.labelled(STATUS) == verdicts()


def test_lease_loss_stops_run_without_labels(api, hanging):
    api.delete("leases", "linerate-validate")
    assert hanging.wait() == 2
    assert api.labelled(STATUS) == {}


def test_lease_expiry_deletes_only_own_objects(validate, api, hanging, tmp_path):
    hanging.kill()
    hanging.wait()
    assert list(tmp_path.glob("linerate-*")) == []
    for name in list(api.all("leases")):
        api.patch("leases", name, {"spec": {"leaseDurationSeconds": 1}})
    api.put("leases", {"metadata": {"name": "theirs"}, "spec": {"renewTime": minutes_ago(999)}})
    api.put("jobs", {"metadata": {"name": "linerate-theirs"}})
    api.put("nodes", node("foreign", {"linerate.io/candidate": "true"}, ready="False"))
    validate("--hosts=node[1-4]")
    assert api.leftovers() == ["linerate-theirs", "theirs", "foreign"]
    assert sorted(api.labelled(STATUS)) == NAMES[:4]


def test_keep_reports_deletes_only_oldest_own_reports(validate, api, tmp_path):
    add_fleet(api)
    (tmp_path / "reports").mkdir()
    validate("-o", "reports/by-hand", gpu_stage=False)
    for name in "cba":
        validate("-o", f"reports/{name}", gpu_stage=False, keep_reports=2)
    assert sorted(path.name for path in (tmp_path / "reports").iterdir()) == ["a", "b", "by-hand"]


def test_log_format_json_prints_json_lines(validate, api):
    add_fleet(api, slow=["node2"])
    done = validate(status=1, env={"LINERATE_LOG_FORMAT": "json", "LINERATE_LOG_STREAM": "stdout"})
    assert done.stderr == ""
    assert "node2" in done.stdout
    assert all(isinstance(json.loads(line), dict) for line in done.stdout.splitlines())


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="measures memory")
def test_selection_pages_large_lists_in_bounded_memory(api, tmp_path):
    bulk = {f"example.com/note-{number}": "x" * 40 for number in range(20)}
    fields = [{"fieldsV1": {"f:metadata": {f"f:label-{number}": {} for number in range(2000)}}}]
    for number in range(5000):
        item = node(f"n{number}", annotations=bulk)
        item["metadata"]["managedFields"] = fields if number < 500 else []
        api.put("nodes", item)
    for number in range(50000):
        item = pod(f"p{number}", f"n{number % 5000}", GPU if number < 1000 else {"cpu": "1"})
        item["metadata"]["annotations"] = bulk
        api.put("pods", item)
    command = ["time", "-f", "%M", LINERATE, *write_config(tmp_path), "--dry-run"]
    done = subprocess.run(command, cwd=tmp_path, env=api.env, capture_output=True, text=True)
    assert "5000 nodes selected, 4000 chosen, 1000 busy" in done.stderr
    assert len(api.requests) == 550
    assert int(done.stderr.split()[-1]) < 256 * 1024


def add_claim(api, node_name, *admin_access):
    """Adds a pod on the node, with a claim that has one allocated device per argument."""
    consumer = pod(f"on-{node_name}", node_name, {})
    consumer["spec"]["resourceClaims"] = [{"name": "c"}]
    results = [{"driver": "gpu.nvidia.com", "adminAccess": admin} for admin in admin_access]
    reserved_for = [{"uid": api.put("pods", consumer)["metadata"]["uid"]}]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": reserved_for}
    api.put("resourceclaims", {"metadata": {}, "status": status})


@pytest.mark.parametrize("status, busy", [(None, NAMES[1:3]), (403, NAMES[:3]), (404, NAMES[:3])])
def test_selection_ignores_admin_access_claims_if_listable(validate, api, status, busy):
    def intercept(request):
        if status and request.resource == "resourceclaims":
            raise ApiError(status)

    add_fleet(api)
    api.intercept = intercept
    add_claim(api, "node1", True, True)
    add_claim(api, "node2", True, False)
    add_claim(api, "node3", None)
    done = validate("--dry-run")
    eligibility = parse_eligibility(done.stdout)
    assert [name for name in NAMES if eligibility[name] == "busy"] == busy
    assert ("claims cannot be listed" in done.stderr) == bool(status)


@pytest.mark.parametrize("min_nodes, overdue_status", [(2, 1), (6, 2)])
@pytest.mark.parametrize("has_verdict", [True, False])
@pytest.mark.parametrize("minutes", [170, 190])
def test_overdue_busy_node_fails_run(
    validate, api, tmp_path, min_nodes, overdue_status, has_verdict, minutes
):
    status = overdue_status if minutes > 180 else 0
    add_fleet(api)
    metadata = {"creationTimestamp": minutes_ago(minutes)}
    if has_verdict:
        metadata = {
            "creationTimestamp": minutes_ago(999),
            "annotations": {TIME: minutes_ago(minutes)},
        }
    api.patch("nodes", "node1", {"metadata": metadata})
    api.put("pods", pod("training", "node1", GPU))
    selection = {"interval_minutes": 60, "min_nodes": min_nodes}
    done = validate(selection=selection, status=status)
    assert ("overdue by three intervals" in done.stdout + done.stderr) == bool(status)
    assert api.labelled(STATUS) == (dict.fromkeys(NAMES[1:], "passed") if min_nodes == 2 else {})


def test_overdue_node_that_is_tested_passes(validate, api):
    add_fleet(api)
    api.patch("nodes", "node1", {"metadata": {"annotations": {TIME: minutes_ago(999)}}})
    validate(selection={"interval_minutes": 60})
    assert api.labelled(STATUS) == dict.fromkeys(NAMES, "passed")


def test_annotation_starts_with_last_line_of_health_check(validate, api):
    add_fleet(api, broken=["node1"])
    validate(status=1)
    assert api.labelled("reason", "annotations")["node1"].startswith("node1: checked. node1 failed")
