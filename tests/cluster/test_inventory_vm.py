"""The collector and the counters on a real kernel: soft RoCE and PCIe in a virtual machine."""

import json
import subprocess

import pytest
from harness import LINERATE, ROOT, get_finding, need, read_summary
from sysroot import read_inventory

pytestmark = pytest.mark.cluster

# rxe0 is on a veth pair, whose other end can take the link down. rxe1 is on the PCIe NIC.
GUEST = """\
ip link set lo up
ip link add v0 type veth peer name v1
ip address add 127.9.0.1/24 dev v0
for netdev in v0 v1 eth0; do ip link set $netdev up; done
rdma link add rxe0 type rxe netdev v0
rdma link add rxe1 type rxe netdev eth0
cd {directory}
{linerate} run -c config.json -o out 2>&1 | cat
"""
# The link goes down once the client has sent its first packet.
BENCHMARK = """\
arguments="-d rxe0 -x 1 -F -s 65536 -n 200"
port=/sys/class/infiniband/rxe0/ports/1
ib_write_bw $arguments >/dev/null &
until grep -q ':4853 .* 0A ' /proc/net/tcp*; do sleep 0.2; done
ib_write_bw $arguments 127.0.0.1 &
client=$!
until (($(<$port/hw_counters/sent_pkts))); do sleep 0.05; done
downed=$(<$port/hw_counters/link_downed)
ip link set v1 down
until (($(<$port/hw_counters/link_downed) > downed)); do sleep 0.2; done
ip link set v1 up
until [[ $(<$port/state) == *ACTIVE ]]; do sleep 0.2; done
wait $client
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    need("qemu-system-x86_64", "busybox", "depmod", "cpio", "rdma", "ib_write_bw", root=True)
    directory = tmp_path_factory.mktemp("vm")
    (directory / "benchmark.sh").write_text(BENCHMARK)
    test = {"name": "write", "binary": "/bin/bash", "args": ["benchmark.sh"]}
    settings = {"is_gtest": False, "num_gpus": 0, "timeout": 200, "tests": [test]}
    config = {"test_configurations": {"c": settings}, "test_suites": [{"config": "c"}]}
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "guest.sh").write_text(GUEST.format(directory=directory, linerate=LINERATE))
    command = [ROOT / "tests/testbed/vm", directory / "guest.sh", directory]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    return directory / "out"


def test_inventory_reads_soft_roce_port_and_pcie_path(directory):
    (node,) = read_inventory(directory)["nodes"]
    on_veth, on_pcie = node["ports"]
    assert (on_veth["device"], on_veth["state"], on_veth["netdev"]) == ("rxe0", "ACTIVE", "v0")
    assert (on_veth["link_layer"], on_veth["mtu"]) == ("Ethernet", 1500)
    assert "rate_gbps" not in on_veth
    assert on_pcie["address"] == "0000:01:00.0"
    assert len(on_pcie["pcie_path"]) == 1
    assert on_pcie["pcie"] == {"generation": 1, "max_generation": 1, "width": 1, "max_width": 1}


def test_ib_write_bw_passes_without_target_from_virtual_port(directory):
    (test,) = read_summary(directory)["tests"]
    assert (test["result"], test["attainment"]) == ("passed", None)
    assert test["peak_bandwidth_gbs"] > 0


def test_link_flap_during_ib_write_bw_fails_node(directory):
    summary = read_summary(directory)
    finding = get_finding(summary, "link_flap")
    assert (finding["device"], finding["counter"], finding["increase"]) == (
        "rxe0",
        "link_downed",
        1,
    )
    assert summary["verdict"] == "fail"
    assert [(fault["part"], fault["name"]) for fault in summary["faults"]] == [
        ("nic", "guest rxe0")
    ]
