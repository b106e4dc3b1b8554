"""A stub mpirun that prints what `linerate-probe pairs` would, for a synthetic fleet n1, n2, ...

It contacts no host. The file faults.py beside the stub may redefine the functions of `Faults`.
"""

import os
import shlex
import sys
from pathlib import Path


class Faults:
    @staticmethod
    def get_bandwidth_gbs(sender: str, receiver: str, nic: str) -> float:
        return 48.0

    @staticmethod
    def count_mismatches(sender: str, receiver: str, nic: str) -> int:
        return 0

    @staticmethod
    def is_nic_used(host: str, nic: str) -> bool:
        return True

    @staticmethod
    def before_round(hosts: list[str], index: int) -> None:
        """May print and exit."""


def list_values(flag: str) -> list[str]:
    return [sys.argv[i + 1] for i, argument in enumerate(sys.argv) if argument == flag]


def expand_ranges(text: str) -> list[int]:
    bounds = [[int(number) for number in item.split("-")] for item in text.split(",") if item]
    return [index for bound in bounds for index in range(bound[0], bound[-1] + 1)]


def list_round_robin(node_count: int) -> list[list[tuple[int, int]]]:
    modulus = node_count if node_count % 2 else node_count - 1
    rounds = [[(a, (index - a) % modulus) for a in range(modulus)] for index in range(modulus)]
    return [[(a, modulus if a == b else b) for a, b in pairs if a <= b] for pairs in rounds]


def list_sparse_rounds(node_count: int) -> list[list[tuple[int, int]]]:
    """20 partners for each node, near and far. Not the probe's own, but as many."""
    masks = [*range(1, 8), *(node_count * step // 14 | 8 for step in range(1, 14))]
    return [[(a, a ^ mask) for a in range(node_count) if a < a ^ mask] for mask in masks]


def list_rounds(node_count: int) -> list[list[tuple[int, ...]]]:
    """The listed pairs, or the schedule."""
    for text in list_values("--pairs"):
        rounds = [each.split(",") for each in text.split("/")]
        return [[tuple(sorted(map(int, pair.split("-")))) for pair in each] for each in rounds]
    absent = set(expand_ranges("".join(list_values("--absent"))))
    total = node_count + len(absent)
    present = {index: node for node, index in enumerate(sorted(set(range(total)) - absent))}
    first_round = int("".join(list_values("--first-round")) or 0)
    print(f"@schedule {first_round};")
    is_all_pairs = total <= 64 or "--all-pairs" in sys.argv
    schedule = list_round_robin(total) if is_all_pairs else list_sparse_rounds(total)
    return [
        [(present[a], present[b]) for a, b in pairs if a in present and b in present]
        for pairs in schedule[first_round:]
    ]


def list_nics(node_count: int) -> list[list[str]]:
    nics = [["*"]] * node_count
    for text in list_values("--nics"):
        nodes, _, names = text.rpartition("=")
        for node in expand_ranges(nodes) or range(node_count):
            nics[node] = names.split(",")
    return nics


def print_job(hosts: list[str]) -> None:
    nics = list_nics(len(hosts))
    for node, host in enumerate(hosts):
        for rail, nic in enumerate(nics[node]):
            print(f"@rank {node} {rail} {host} {nic};")
            print(f"@nic {node} {rail} 262144 {262144 * Faults.is_nic_used(host, nic)};")
    for index, pairs in enumerate(list_rounds(len(hosts))):
        Faults.before_round(hosts, index)
        for a, b in pairs:
            for rail, nic in enumerate(nics[a]):
                if "-" in (nic, nics[b][rail]):
                    continue
                there, back = (hosts[a], hosts[b], nic), (hosts[b], hosts[a], nics[b][rail])
                sent, received = Faults.get_bandwidth_gbs(*there), Faults.get_bandwidth_gbs(*back)
                sys.stdout.write(
                    f"@pair {a} {rail} {index} {b} {int(sent * 1e6)} {int(received * 1e6)} 1850 "
                    f"{Faults.count_mismatches(*there)} {Faults.count_mismatches(*back)};\n"
                )
    print("@end;")


def main(directory: Path) -> None:
    if "--version" in sys.argv:
        print("mpirun (Open MPI) 4.1.4")
        return
    hosts = [slots.split(":")[0] for slots in ",".join(list_values("--host")).split(",")]
    if "linerate-inventory" in " ".join(sys.argv):
        if not (directory / "nodes").exists():
            print("linerate-inventory 1\n@host\n@end")  # a node without devices
            return
        os.environ["LINERATE_SYSROOT"] = str(directory / "nodes" / hosts[0])
        os.execvp("bash", ["bash", "-c", sys.argv[-1]])
    # The rank's command is one argument of bash.
    _, is_probe, arguments = sys.argv[-1].rpartition(" pairs ")
    if not is_probe:
        return
    sys.argv = shlex.split(arguments.partition(";")[0])
    with open(directory / "launches", "a") as launches:
        print(*hosts, file=launches)
    definitions: dict = {"sys": sys, "os": os, "directory": directory}
    exec((directory / "faults.py").read_text(), definitions)
    for name in vars(Faults).keys() & definitions.keys() - {"__doc__"}:
        setattr(Faults, name, staticmethod(definitions[name]))
    print_job(hosts)


def install(directory: Path, faults: str = "") -> dict[str, str]:
    """Writes the stubs and `faults` into `directory`, and returns the environment to use them."""
    (directory / "bin").mkdir(exist_ok=True)
    (directory / "faults.py").write_text(faults)
    scripts = {
        "ssh": "#!/bin/sh\n",
        "mpirun": f"#!{sys.executable} -S\nimport pathlib, sys\n"
        f"sys.path.insert(0, {str(Path(__file__).parent)!r})\nimport fake_probe\n"
        f"fake_probe.main(pathlib.Path({str(directory)!r}))\n",
    }
    for name, text in scripts.items():
        (directory / "bin" / name).write_text(text)
        (directory / "bin" / name).chmod(0o755)
    return {"PATH": f"{directory / 'bin'}:{os.environ['PATH']}"}
