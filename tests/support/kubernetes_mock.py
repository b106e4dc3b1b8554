"""A Kubernetes API in memory, behind a stub kubectl, for what a real one will not do on demand.

It keeps objects, serves pages, watches and logs, and plays the Job controller and the kubelet.
With `operator` it also plays the MPI operator, as version 0.6.0 was seen to behave.
"""

import copy
import itertools
import json
import os
import re
import socketserver
import tempfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from nccl_log import nccl_log

KUBECTL = """#!/bin/sh
[ "$1" = config ] && exec printf 'mock/testing'
ln -s {socket} "${{2#--unix-socket=}}"
echo Starting to serve
exec sleep 600
"""
PATH = re.compile(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?/(\w+)(?:/([^/]+))?(/log)?")


@dataclass
class Request:
    method: str
    resource: str
    name: str | None
    query: dict
    body: dict | None


class ApiError(Exception):
    def __init__(self, status, message="refused", headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


def node(name, labels=None, annotations=None, ready="True", gpu="amd.com/gpu", **spec):
    return {
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}},
        "spec": spec,
        "status": {"conditions": [{"type": "Ready", "status": ready}], "allocatable": {gpu: "8"}},
    }


def pod(name, node_name, requests, phase="Running", kind="containers"):
    return {
        "metadata": {"name": name, "namespace": "team"},
        "spec": {"nodeName": node_name, kind: [{"resources": {"requests": requests}}]},
        "status": {"phase": phase},
    }


def container_state(**state):
    return {"containerStatuses": [{"name": "test", "state": state}]}


def pinned_nodes(template):
    affinity = template["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    return [term["matchFields"][-1]["values"][0] for term in terms.get("nodeSelectorTerms", [])]


def merge_patch(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge_patch(target.setdefault(key, {}), value)
        else:
            target[key] = value


def matches_selector(query, item):
    """Reads selectors made of `key`, `!key`, `key=value` and `key!=value`."""
    for kind in ("labelSelector", "fieldSelector"):
        for term in filter(None, query.get(kind, "").split(",")):
            absent, key, sign, expected = re.fullmatch(r"(!?)([^!=]+)(!?=|)(.*)", term).groups()
            value = item["metadata"].get("labels", {}).get(key)
            if kind == "fieldSelector":
                value = item
                for part in key.split("."):
                    value = value.get(part, "")
            matches = (
                (value == expected) == (sign == "=") if sign else (value is None) == bool(absent)
            )
            if not matches:
                return False
    return True


class Api:
    def __init__(self):
        self.changed = threading.Condition()
        self.objects = {}
        self.history = []
        self.requests = []
        self.logs = {}
        self.stamps = itertools.count()
        self.watchers_end = 0
        self.oldest_version = 0

        self.serves_mpijobs = False
        self.operator = False
        # A test replaces these. `intercept` sees each request, and may raise a ApiError.
        self.intercept = lambda request: None
        self.start_pod = self.run_pod
        self.outcome = lambda hostnames, nodes: (nccl_log(hosts=hostnames, gpus=1), 0)
        self.log_lines_per_stream = None

        self.directory = tempfile.TemporaryDirectory(prefix="linerate-mock-")
        socket, kubectl = Path(self.directory.name, "api"), Path(self.directory.name, "kubectl")
        kubectl.write_text(KUBECTL.format(socket=socket))
        kubectl.chmod(0o755)
        self.env = {"PATH": f"{self.directory.name}:{os.environ['PATH']}"}
        self.server = Server(str(socket), Handler)
        self.server.api = self
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.end_watches()
        self.server.shutdown()
        self.server.server_close()
        self.directory.cleanup()

    def all(self, resource):
        return self.objects.setdefault(resource, {})

    def put(self, resource, item, change="ADDED"):
        with self.changed:
            metadata = item["metadata"]
            metadata["resourceVersion"] = str(len(self.history) + 1)
            metadata.setdefault("uid", f"uid-{len(self.history)}")
            name = metadata.setdefault("name", f"generated-{len(self.history)}")
            self.all(resource)[name] = item
            if change == "DELETED":
                del self.all(resource)[name]
            self.history.append((resource, change, item))
            self.changed.notify_all()
            return item

    def patch(self, resource, name, patch):
        with self.changed:
            if name not in self.all(resource):
                return None
            item = copy.deepcopy(self.all(resource)[name])
            merge_patch(item, patch)
            return self.put(resource, item, "MODIFIED")

    def delete(self, resource, name):
        with self.changed:
            gone = self.put(resource, copy.deepcopy(self.all(resource)[name]), "DELETED")
            for kind, items in list(self.objects.items()):
                for item in list(items.values()):
                    owners = item["metadata"].get("ownerReferences", [])
                    if any(owner["uid"] == gone["metadata"]["uid"] for owner in owners):
                        self.delete(kind, item["metadata"]["name"])
            return gone

    def end_watches(self, expire=False):
        with self.changed:
            self.watchers_end += 1
            self.oldest_version = len(self.history) if expire else self.oldest_version
            self.changed.notify_all()

    def created(self, resource):
        return [r.body for r in self.requests if (r.method, r.resource) == ("POST", resource)]

    def leftovers(self):
        kinds = ("jobs", "mpijobs", "secrets", "services", "leases")
        return [*(name for kind in kinds for name in self.all(kind)), *self.labelled("candidate")]

    def labelled(self, key, field="labels"):
        key = key if "/" in key else f"linerate.io/{key}"
        marks = {name: item["metadata"][field] for name, item in self.all("nodes").items()}
        return {name: found[key] for name, found in marks.items() if key in found}

    def append_log(self, name, text):
        with self.changed:
            for line in text.splitlines():
                # Some runtimes give one stamp to several lines.
                stamp = f"2027-01-01T00:00:00.{next(self.stamps) // 3:06}000Z"
                self.logs.setdefault(name, []).append(f"{stamp} {line}\n")
            self.changed.notify_all()

    def set_status(self, name, status):
        self.patch("pods", name, {"status": status})

    def finish_pod(self, name, code, reason=None):
        end = {"exitCode": code, "reason": reason or ("Error" if code else "Completed")}
        phase = "Failed" if code else "Succeeded"
        self.set_status(name, {"phase": phase, **container_state(terminated=end)})

    def run_pod(self, made):
        """An `outcome` whose exit status is None leaves the pod running."""
        name, labels = made["metadata"]["name"], made["metadata"]["labels"]
        self.set_status(name, {"phase": "Running", **container_state(running={})})
        if labels["linerate.io/role"] == "worker":
            return
        query = {"labelSelector": f"linerate.io/job={labels['linerate.io/job']}"}
        query["labelSelector"] += ",linerate.io/role!=launcher"
        ranks = [item for item in self.all("pods").values() if matches_selector(query, item)]
        hostnames = [item["spec"].get("hostname", item["metadata"]["name"]) for item in ranks]
        text, code = self.outcome(hostnames, [item["spec"]["nodeName"] for item in ranks])
        self.append_log(name, text)
        if code is not None:
            self.finish_pod(name, code)

    def make_pods(self, owner, name, template, count=None):
        nodes = pinned_nodes(template)[::-1] or list(self.all("nodes"))
        made = []
        for index in range(count or 1):
            item = copy.deepcopy(template)
            hostname = {"hostname": f"{name}-{index}"} if count else {}
            item["spec"].update(nodeName=nodes[index], **hostname)
            suffix = "" if owner["kind"] == "MPIJob" and count else "-x7k2p"
            item["metadata"].update(
                name=hostname.get("hostname", name) + suffix,
                ownerReferences=[{"uid": owner["metadata"]["uid"]}],
            )
            made.append(self.put("pods", {**item, "status": {"phase": "Pending"}}))
        for item in made:
            self.start_pod(item)
        return [self.all("pods").get(item["metadata"]["name"], item) for item in made]

    def set_conditions(self, name, *conditions):
        keys = ("type", "status", "reason")
        listed = [dict(zip(keys, condition, strict=True)) for condition in conditions]
        self.patch("mpijobs", name, {"status": {"conditions": listed}})

    def operate(self, job):
        name, replicas = job["metadata"]["name"], job["spec"]["mpiReplicaSpecs"]
        created = ("Created", "True", "MPIJobCreated")
        self.set_conditions(name, created)
        if job["spec"]["runPolicy"].get("suspend"):
            return
        worker = replicas["Worker"]
        workers = self.make_pods(job, f"{name}-worker", worker["template"], worker["replicas"])
        if any(item["status"]["phase"] != "Running" for item in workers):
            return
        [launcher] = self.make_pods(job, f"{name}-launcher", replicas["Launcher"]["template"])
        last = {
            "Succeeded": ("Succeeded", "True", "MPIJobSucceeded"),
            "Failed": ("Failed", "True", "BackoffLimitExceeded/"),
        }.get(launcher["status"]["phase"])
        if last:
            self.set_conditions(name, created, ("Running", "False", last[2]), last)
            for item in workers:
                self.delete("pods", item["metadata"]["name"])

    def handle_request(self, request):
        items = self.all(request.resource)
        if request.resource == "mpijobs" and not self.serves_mpijobs:
            raise ApiError(404, "404 page not found")
        if request.method == "POST":
            return self.create(request.resource, copy.deepcopy(request.body))
        if not request.name:
            return self.page(list(items.values()), request.query)
        if request.name not in items:
            raise ApiError(404, f"{request.name} not found")
        body = request.body or {}
        expected = body.get("preconditions") or body.get("metadata", {})
        for key in ("uid", "resourceVersion"):
            if key in expected and expected[key] != items[request.name]["metadata"][key]:
                raise ApiError(409, "the object has been modified")
        if request.method == "PATCH":
            return self.patch(request.resource, request.name, body)
        if request.method == "DELETE":
            return self.delete(request.resource, request.name)
        return items[request.name]

    def create(self, resource, item):
        name = item["metadata"].get("name")
        if name in self.all(resource):
            raise ApiError(409, f"{name} already exists")
        self.put(resource, item)
        if resource == "jobs":
            self.make_pods(item, name, item["spec"]["template"], item["spec"].get("completions"))
        if resource == "mpijobs" and self.operator:
            self.operate(item)
        return item

    def page(self, items, query):
        start = int(query.get("continue", "0=").rstrip("="))
        end = start + int(query["limit"])
        metadata = {"resourceVersion": str(len(self.history))}
        if end < len(items):
            metadata["continue"] = f"{end}="
        return {
            "metadata": metadata,
            "items": [i for i in items[start:end] if matches_selector(query, i)],
        }

    def watch(self, request):
        seen, generation = int(request.query["resourceVersion"]), self.watchers_end
        if seen < self.oldest_version:
            yield json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}) + "\n"
            return
        while True:
            with self.changed:
                while len(self.history) == seen and generation == self.watchers_end:
                    self.changed.wait()
                if generation != self.watchers_end:
                    return
                events, seen = self.history[seen:], len(self.history)
            for resource, change, item in events:
                if resource == request.resource and matches_selector(request.query, item):
                    yield json.dumps({"type": change, "object": item}) + "\n"

    def log(self, request):
        """Like the kubelet it starts at a whole second, which here is the log's start."""
        follow = request.query["follow"] == "true"
        for sent in itertools.count():
            with self.changed:
                while follow and self.is_running(request.name):
                    if sent < len(self.logs.get(request.name, [])):
                        break
                    self.changed.wait()
                lines = self.logs.get(request.name, [])
            if sent >= len(lines) or (follow and sent == self.log_lines_per_stream):
                return
            yield lines[sent]

    def is_running(self, name):
        return self.all("pods").get(name, {}).get("status", {}).get("phase") == "Running"


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        api, url = self.server.api, urlsplit(self.path)
        resource, name, log = PATH.fullmatch(url.path).groups()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query, body = dict(parse_qsl(url.query)), json.loads(body) if body else None
        request = Request(self.command, "log" if log else resource, name, query, body)
        api.requests.append(request)
        status, headers = 200, {}
        try:
            api.intercept(request)
            if log or "watch" in query:
                pieces = api.log(request) if log else api.watch(request)
            else:
                with api.changed:
                    pieces = [json.dumps(api.handle_request(request))]
        except ApiError as api_error:
            status, headers = api_error.status, api_error.headers
            pieces = [json.dumps({"kind": "Status", "message": api_error.message})]
        try:
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece.encode())
        except ConnectionError:
            pass

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


def minutes_ago(minutes, form="%Y-%m-%dT%H:%M:%SZ"):
    return time.strftime(form, time.gmtime(time.time() - 60 * minutes))
