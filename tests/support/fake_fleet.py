"""A synthetic fleet behind a stub mpirun, and readers of the fleet in summary.json."""

import json
import os

from harness import read_summary
from launch_config import write_script

# `faults` is bash that may lower $speed (GB/s), set $wrong, exit or hang. It can ask `on NODE`,
# `$ranks`, `$RAIL`, `$KIND` and `nth NAME`, which counts its calls. It is not run for `true`,
# the reachability check, which `unreachable` is. The collector reads ../nodes/NAME.
MPIRUN = r"""
[[ $1 == --version ]] && exec echo "mpirun (Open MPI) 4.1.4"
here=${0%%/*} program=${*: -1}
while [[ $1 != --host ]]; do shift; done
hosts=" ${2//,/ } "; hosts=${hosts//:1/}; read -ra names <<<"$hosts"
on() { [[ $hosts == *" $1 "* ]]; }
nth() { echo >>"$here/count-$1"; wc -l <"$here/count-$1"; }
ranks=${#names[@]} speed=48 wrong=0
if [[ $* == *linerate-inventory* ]]; then
    [[ -d $here/../nodes ]] || exit 0
    LINERATE_SYSROOT=$here/../nodes/$names exec bash -c "$program"
fi
echo "${KIND:-reach} ${names[*]}" >>"$here/launches"
if [[ ! $KIND ]]; then %(unreachable)s; exit 0; fi
%(faults)s
echo "# Collective test starting: all_reduce_perf"
echo "# nThread 1 nGpus 1 minBytes 1073741824 maxBytes 1073741824 step: 2(factor)" \
    "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0"
for i in "${!names[@]}"; do
    echo "#  Rank  $i Group  0 Pid 40 on ${names[i]} device  0 [0000:1b:00] Test GPU"
done
echo "#                                      out-of-place                 in-place"
echo "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"
echo "#   (B)  (elements)                (us) (GB/s) (GB/s)         (us) (GB/s) (GB/s)"
cells="$((1073741824 / speed / 1000)).0 $speed.00 $speed.00 $wrong"
echo "1073741824 268435456 float sum -1 $cells $cells"
((wrong)) && echo "# Out of bounds values : 2 FAILED" || echo "# Out of bounds values : 0 OK"
echo "# Avg bus bandwidth    : $speed"
"""

PAIRS = {"name": "pairs", "scope": "pair"}
HEALTH = {"name": "health", "scope": "node"}
GROUP = {"name": "together", "scope": "group"}
RAILS = {
    "name": "rails",
    "scope": "rail",
    "rails": ["nic0", "nic1"],
    "rail_env_variables": {"RAIL": "{rail}"},
}


class Fleet:
    """No host is contacted: mpirun and ssh are both stubs."""

    def __init__(self, linerate):
        self.linerate, self.directory = linerate, linerate.directory
        self.out = self.directory / "out"
        self.env = {"PATH": f"{self.directory / 'bin'}:{os.environ['PATH']}"}
        write_script(self.directory / "bin/ssh", "exit 0")

    def set_up(self, faults=":", unreachable=":", stages=(PAIRS,), top=None, **validation):
        text = MPIRUN % {"faults": faults, "unreachable": unreachable}
        write_script(self.directory / "bin/mpirun", text)
        config = {
            "test_configurations": {
                stage["name"]: {
                    "env_variables": {"KIND": stage["name"]},
                    "tests": [{"name": "bench", "binary": "true", "is_gtest": False}],
                    "num_gpus": 0,
                    "timeout": stage.get("timeout", 60),
                }
                for stage in stages
            },
            "validation": {
                "stages": [
                    {"config": stage["name"], **{k: v for k, v in stage.items() if k != "timeout"}}
                    for stage in stages
                ],
                "relative": True,
                **validation,
            },
            **(top or {}),
        }
        (self.directory / "fleet.json").write_text(json.dumps(config))

    def arguments(self, nodes, *flags):
        return ["validate", "-c", "fleet.json", "--hosts", f"n[1-{nodes}]", "-o", "out", *flags]

    def validate(self, nodes, *flags, status, **settings):
        self.set_up(**settings)
        self.done = self.linerate(*self.arguments(nodes, *flags), status=status, env=self.env)
        return read_summary(self.out) if self.out.exists() else None

    def launches(self, kind=None):
        path = self.directory / "bin/launches"
        rows = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
        return [row[1:] for row in rows if kind in (None, row[0])]


def get_non_passing_verdicts(summary):
    return {n["name"]: n["verdict"] for n in summary["nodes"] if n["verdict"] != "passed"}


def list_faults(summary):
    return [(fault["part"], fault["name"], fault["verdict"]) for fault in summary["faults"]]


def get_reasons(summary, name):
    return " ".join(next(node for node in summary["nodes"] if node["name"] == name)["reasons"])
