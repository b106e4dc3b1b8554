"""Real ssh and Slurm clusters on this machine, made by the scripts in testbed/.

pytestmark = pytest.mark.cluster

@pytest.fixture(scope="module")
def testbed():
    with HostCluster(4, rate="400mbit", slurm=True) as testbed:
        yield testbed
"""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from harness import LINERATE, ROOT, Linerate, need

SCRIPTS = ROOT / "tests" / "testbed"
DAEMONS = {"sshd", "munged", "slurmd", "slurmctld", "slurmscriptd"}


def wait_until(condition, seconds=30, pause=0.02):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return value


class HostCluster:
    """The hosts login and node1..nodeN, which share this machine's files but for /run.

    second_nic gives each an eth1. second_switch names the nodes that sit behind an uplink.
    """

    def __init__(self, nodes, rate=None, slurm=False, second_nic=False, second_switch=()):
        need("ip", "tc", "nsenter", "ssh", "/usr/sbin/sshd", "mpirun", root=True)
        if slurm:
            need("slurmctld", "slurmd", "munged", "srun")
        self.nodes = [f"node{i + 1}" for i in range(nodes)]
        self.directory = Path(tempfile.mkdtemp(prefix="linerate-testbed-")) / "testbed"
        try:
            self.script("hosts", "up", nodes)
            if second_nic:
                self.script("hosts", "second-nic")
            if second_switch:
                self.script("hosts", "second-switch", *second_switch)
            if rate:
                self.rate("all", rate)
            if rate and second_nic:
                self.rate("all", rate, "eth1")
            if slurm:
                self.script("slurm", "up")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.script("hosts", "down")
        shutil.rmtree(self.directory.parent)

    def script(self, name, *arguments, env=None):
        """Runs testbed/NAME, which must succeed, and returns its output."""
        done = subprocess.run(
            [SCRIPTS / name, *map(str, arguments)],
            env={**os.environ, "TESTBED": str(self.directory), **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{name} {arguments}: {done.stdout}{done.stderr}"
        return done.stdout

    def on(self, host, *command):
        return self.script("hosts", "exec", host, *command)

    def rate(self, host, rate, nic="eth0"):
        """`host` may be "all" or "uplink", and `rate` "off"."""
        self.script("hosts", "rate", host, rate, nic)

    @contextmanager
    def link_down(self, host, nic="eth0"):
        self.script("hosts", "link", host, "down", nic)
        try:
            yield
        finally:
            self.script("hosts", "link", host, "up", nic)
            # A neighbor that was found unreachable would stay so for a few seconds.
            for name in ("login", *self.nodes):
                self.on(name, "ip", "neigh", "flush", "all")

    def processes(self, host):
        """The command lines of a host's processes, without the testbed's own daemons."""
        rows = self.on(host, "ps", "-eo", "pid=,stat=,comm=,args=").splitlines()
        return [
            command
            for pid, state, name, command in (row.split(None, 3) for row in rows)
            if pid != "1" and not state.startswith("Z") and name not in {"ps", *DAEMONS}
        ]

    def _linerate_command(self, arguments, env, within):
        sanitizer = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
        variables = [f"{name}={value}" for name, value in {**sanitizer, **(env or {})}.items()]
        enter = ["env", f"TESTBED={self.directory}", SCRIPTS / "hosts", "exec", "login"]
        return [*enter, "env", *variables, *within, LINERATE, *map(str, arguments)]

    def linerate(self, *arguments, cwd, status=0, env=None, within=(), timeout=120):
        """Like the `linerate` fixture, on login. `within` is a prefix such as ["salloc", "-N2"]."""
        command = self._linerate_command(arguments, env, within)
        return Linerate(cwd)(*command[1:], executable=command[0], status=status, timeout=timeout)

    def start_linerate(self, *arguments, cwd, env=None, within=()):
        """The same in the background. Send it signals through signal(), not through the Popen."""
        return subprocess.Popen(
            self._linerate_command(arguments, env, within),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @staticmethod
    def signal(started, number):
        """Signals the linerate below a process of start_linerate(), since nsenter passes none."""
        pid = started.pid
        while Path(f"/proc/{pid}/comm").read_text().strip() != LINERATE.name:
            pid = int(subprocess.check_output(["pgrep", "-o", "-P", str(pid)]))
        os.kill(pid, number)
