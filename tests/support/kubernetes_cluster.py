"""A real Kubernetes cluster on the testbed's hosts, with images made from this machine's files."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from cluster import HostCluster
from harness import LINERATE, PROBE, need
from launch_config import write_script
from nccl_tests_stub import BUSYBOX_STUB

MPI_IMAGE = "localhost/linerate:1"
CONTROLLER_IMAGE = "localhost/controller:1"
SMALL_IMAGE = "localhost/pause:1"
GPU = "amd.com/gpu"

ACCOUNTS = """root:*:0:0::/root:/bin/bash
sshd:*:100:65534::/run/sshd:/bin/false
nobody:*:65534:65534::/:/bin/sh
"""
MPI_SETTINGS = "mpi_yield_when_idle = 1\npml = ob1\nmca_base_component_show_load_errors = 0\n"
# These would bring hundreds of megabytes of libraries for hardware that is not here.
UNUSED_PLUGINS = re.compile("ucx|uct|ofi|psm|openib|usnic|romio|treematch")


def copy_in(root, source, target=None):
    target = root / str(target or source).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def make_rootfs(root, programs, files=()):
    """`programs` go to /usr/bin and `files` keep their paths, each with the libraries it needs."""
    programs = [shutil.which(program) for program in programs]
    for program in programs:
        copy_in(root, program, Path("/usr/bin", Path(program).name))
    for file in files:
        copy_in(root, file)
    # One load of all plugins lists their libraries far sooner than an ldd of each.
    plugins = " ".join(str(file) for file in files if ".so" in file.suffixes)
    trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": plugins}
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    linked += subprocess.check_output(["/bin/true"], env=trace, text=True)
    for library in set(re.findall(r"(/\S+) \(0x", linked)):
        copy_in(root, library)
    # A compiler's own libraries may lie where only the loader's cache finds them.
    copy_in(root, "/etc/ld.so.cache")
    (root / "etc/passwd").write_text(ACCOUNTS)
    return root


def make_mpi_rootfs(root):
    plugins = [
        path
        for pattern in ("*/openmpi/lib/openmpi3/*.so", "*/pmix2/lib/pmix/*.so")
        for path in Path("/usr/lib").glob(pattern)
        if not UNUSED_PLUGINS.search(path.name)
    ]
    programs = ["mpirun", "orted", "ssh", "/usr/sbin/sshd", "bash", "timeout", "getconf", PROBE]
    make_rootfs(root, programs, [*plugins, *Path("/usr/share/openmpi").glob("*.txt")])
    copy_in(root, shutil.which("bash"), "/bin/bash")
    write_script(root / "usr/bin/all_reduce_perf", BUSYBOX_STUB)
    (root / "root").mkdir()
    (root / "etc/openmpi").mkdir()
    (root / "etc/openmpi/openmpi-mca-params.conf").write_text(MPI_SETTINGS)
    return root


class Cluster(HostCluster):
    """node1..nodeN run real pods, and each offers 8 GPUs that are only a number."""

    def __init__(self, nodes, rate=None):
        need("etcd", "kube-apiserver", "kubelet", "kubectl", "coredns", "containerd", "busybox")
        super().__init__(nodes, rate)
        self.env = {"KUBECONFIG": self.directory / "kube/admin.conf"}
        try:
            self.script("kube", "up")
            self.script("kube", "join", *self.nodes)
            self.script("kube", "image", MPI_IMAGE, make_mpi_rootfs(self.directory / "mpi-image"))
            offer = json.dumps({"status": {"capacity": {GPU: "8"}, "allocatable": {GPU: "8"}}})
            self.kubectl("patch", "node", *self.nodes, "--subresource=status", "-p", offer)
        except BaseException:
            self.close()
            raise

    def load_controller(self, node):
        # linerate loads libcurl itself, so ldd does not list it.
        curl = list(Path("/usr/lib").glob("*/libcurl.so.4"))
        programs = [LINERATE, "kubectl", "ssh-keygen"]
        root = make_rootfs(self.directory / "controller-image", programs, curl)
        self.script("kube", "image", CONTROLLER_IMAGE, root, node)

    def kubectl(self, *arguments):
        return self.script("kube", "exec", "kubectl", *arguments)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def create(self, *objects):
        path = self.directory / "objects.json"
        path.write_text("\n".join(map(json.dumps, objects)))
        self.kubectl("create", "-f", path)

    def by_node(self, *path):
        """What each node has at a path such as "metadata", "labels", KEY; else None."""
        found = {}
        for value in self.get("nodes")["items"]:
            name = value["metadata"]["name"]
            for key in path:
                value = (value or {}).get(key)
            found[name] = value
        return found

    def labelled(self, key):
        """The label's value on each node that has it."""
        labels = self.by_node("metadata", "labels", key)
        return {node: value for node, value in labels.items() if value is not None}

    def leftovers(self):
        """All objects that linerate made, and the nodes that it still holds."""
        kinds = "pods,jobs,services,secrets,leases"
        ours = "--selector=app.kubernetes.io/managed-by=linerate"
        objects = self.kubectl("get", kinds, "--all-namespaces", ours, "-o", "name").split()
        return [*objects, *self.labelled("linerate.io/candidate")]

    def as_account(self, namespace, name):
        """The environment in which kubectl is that service account, in its namespace."""
        config = json.loads(self.kubectl("config", "view", "-o", "json"))
        token = self.kubectl("-n", namespace, "create", "token", name)
        config["users"][0]["user"] = {"token": token.strip()}
        config["contexts"][0]["context"]["namespace"] = namespace
        path = self.directory / f"{name}.conf"
        path.write_text(json.dumps(config))
        return {"KUBECONFIG": path}

    def linerate(self, *arguments, env=None, **options):
        return super().linerate(*arguments, env={**self.env, **(env or {})}, **options)

    def start_linerate(self, *arguments, env=None, **options):
        return super().start_linerate(*arguments, env={**self.env, **(env or {})}, **options)
