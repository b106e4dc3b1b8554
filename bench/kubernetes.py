"""Node selection on a real API server, against the four kubectl calls a node of AMD's framework."""

import json
import os
import shutil
from pathlib import Path

from cluster import SCRIPTS, HostCluster

from bench.timing import Bench, Cost

NODES = 1000
SAMPLED = 10
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "/usr/sbin/sshd")

# A stamp, and then the pods' requests for each of three resources.
PER_NODE = """
for n in $(seq $0); do
    kubectl get node n$n -o jsonpath='{.metadata.annotations}'
    for resource in gpu nic vnic; do
        kubectl get pods -A --field-selector spec.nodeName=n$n -o jsonpath="{..requests}"
    done
done
"""


def write_nodes(path: Path) -> None:
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    nodes = (
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{n + 1}"}, "status": ready}
        for n in range(NODES)
    )
    path.write_text("\n".join(map(json.dumps, nodes)))


def run(bench: Bench) -> None:
    os.environ["PATH"] += f":{Path.home()}/.cache/linerate/tools/bin"
    what = f"Select among {NODES:,} Kubernetes nodes"
    if os.geteuid() != 0 or not all(map(shutil.which, PROGRAMS)):
        bench.leave_out(what, "root and what scripts/test installs")
        return
    write_nodes(bench.directory / "nodes.json")
    with HostCluster(1) as testbed:
        testbed.script("kube", "up", env={"KUBE_CONTROLLERS": "*,-node-lifecycle-controller"})
        testbed.script("kube", "exec", "kubectl", "create", "-f", bench.directory / "nodes.json")
        inside = ["env", f"TESTBED={testbed.directory}", SCRIPTS / "kube", "exec"]
        ours = bench.time([*inside, bench.linerate, "validate", "--kubernetes", "--dry-run"])
        sample = bench.time([*inside, "sh", "-c", PER_NODE, str(SAMPLED)], runs=3)
    scale = NODES / SAMPLED
    theirs = Cost(sample.wall * scale, sample.cpu * scale, sample.mebibytes)
    note = f"{theirs.wall / ours.wall:.0f} times as fast; baseline timed on {SAMPLED} nodes"
    bench.show(what, ours, "Four kubectl calls a node", theirs, note)
