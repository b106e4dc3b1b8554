"""`linerate inventory` on captured trees: each planted defect is named, and nothing else fails."""

import random
import shutil

import pytest
from harness import get_finding, get_finding_codes, read_summary
from sysroot import Sysroot, create_gpu_node, get_gpu_address, list_failures, take_inventory


@pytest.fixture
def fleet(tmp_path):
    return [create_gpu_node(tmp_path / f"node{number}") for number in (1, 2, 3)]


def narrow_switch_link(node):
    node.write("sys/bus/pci/devices/0000:21:00.0/current_link_width", 8)


def remove_gpu(node):
    node.remove(f"sys/bus/pci/devices/{get_gpu_address(2)}")
    node.add_nvidia_gpus([0, 1, 3])


def remove_compute_nics(node):
    for slot in range(4):
        node.remove(f"sys/class/infiniband/mlx5_{slot}")


# name: (function that plants it, code, device, whether one node alone shows it)
DEFECTS = {
    "port-down": (lambda n: n.set_port_down("mlx5_2"), "port_down", "mlx5_2", True),
    "no-subnet-manager": (
        lambda n: n.set_port("mlx5_1", state="2: INIT"),
        "port_not_configured",
        "mlx5_1",
        True,
    ),
    "port-rate": (
        lambda n: n.set_port("mlx5_3", rate="200 Gb/sec (2X NDR)"),
        "port_rate_low",
        "mlx5_3",
        True,
    ),
    "nic-missing": (
        lambda n: n.remove("sys/class/infiniband/mlx5_1"),
        "nic_missing",
        "mlx5_1",
        False,
    ),
    "nic-width": (
        lambda n: n.set_nic_pci("mlx5_3", current_link_width=8),
        "pcie_width_low",
        "mlx5_3",
        True,
    ),
    "nic-slot-bifurcated": (
        lambda n: n.set_nic_pci("mlx5_3", current_link_width=8, max_link_width=8),
        "pcie_width_low",
        "mlx5_3",
        False,
    ),
    "nic-speed": (
        lambda n: n.set_nic_pci("mlx5_0", current_link_speed="8.0 GT/s PCIe"),
        "pcie_speed_low",
        "mlx5_0",
        True,
    ),
    "switch-width": (narrow_switch_link, "pcie_width_low", "mlx5_1", True),
    "gpu-width": (
        lambda n: n.set_gpu_element(1, "current_link_width", "16x", "4x"),
        "pcie_width_low",
        "GPU 1",
        True,
    ),
    "gpu-missing": (remove_gpu, "gpu_missing", None, False),
    "gpu-not-listed": (lambda n: n.add_nvidia_gpus([0, 1, 2]), "gpu_not_visible", "GPU 3", True),
    "nvlink": (
        lambda n: n.replace("nvlink-status.txt", "26.562 GB/s", "<inactive>", "GPU 2"),
        "gpu_links_inactive",
        "GPU 2",
        True,
    ),
    "ecc": (
        lambda n: n.set_gpu_element(3, "dram_uncorrectable", 0, 2),
        "gpu_ecc_uncorrectable",
        "GPU 3",
        True,
    ),
    "remap": (
        lambda n: n.set_gpu_element(0, "remapped_row_failure", "No", "Yes"),
        "gpu_remap_failed",
        "GPU 0",
        True,
    ),
    "fabric": (
        lambda n: n.set_gpu_element(1, "state", "Completed", "In Progress"),
        "gpu_fabric_not_ready",
        "GPU 1",
        True,
    ),
}


def test_inventory_passes_healthy_fleet_without_warnings(linerate, fleet):
    summary = take_inventory(linerate, fleet, status=0)
    assert [node["verdict"] for node in summary["nodes"]] == ["passed"] * 3
    assert summary["findings"] == []
    assert (summary["verdict"], summary["speed_checked"]) == ("pass", False)


def test_inventory_names_each_planted_defect_and_fails_no_other_node(linerate, tmp_path):
    healthy = create_gpu_node(tmp_path / "healthy")
    nodes = [healthy] + [healthy.copy(name) for name in DEFECTS]
    for node, (plant, *_) in zip(nodes[1:], DEFECTS.values(), strict=True):
        plant(node)
    summary = take_inventory(linerate, nodes, status=1)
    expected = {(name, code, device) for name, (_, code, device, _) in DEFECTS.items()}
    assert set(list_failures(summary)) == expected
    assert [node["name"] for node in summary["nodes"] if node["verdict"] != "failed"] == ["healthy"]
    assert len(summary["faults"]) == len(DEFECTS)
    assert all(fault["cause"] and fault["action"] for fault in summary["faults"])


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, defect in DEFECTS.items() if defect[3]])
def test_inventory_finds_defect_on_single_node(linerate, tmp_path, name):
    plant, code, device, _ = DEFECTS[name]
    node = create_gpu_node(tmp_path / "node1")
    plant(node)
    assert list_failures(take_inventory(linerate, [node], status=1)) == [("node1", code, device)]


def test_fault_has_cause_and_action(linerate, fleet):
    fleet[1].set_nic_pci("mlx5_3", current_link_width=8)
    (fault,) = take_inventory(linerate, fleet, status=1)["faults"]
    assert (fault["part"], fault["name"]) == ("nic", "node2 mlx5_3")
    assert fault["cause"] == "PCIe link x8, peers x16"
    assert fault["action"].startswith("reseat the card")


def test_node_without_compute_nics_is_still_compared_with_its_peers(linerate, fleet):
    remove_compute_nics(fleet[0])
    failures = list_failures(take_inventory(linerate, fleet, status=1))
    assert failures == [("node1", "nic_missing", f"mlx5_{slot}") for slot in range(4)]


def test_single_node_fails_with_seven_of_eight_gpus(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "node1", count=8, gpus=range(7))
    finding = get_finding(take_inventory(linerate, [node], status=1), "gpu_missing")
    assert (finding["measured"], finding["expected"]) == (7, 8)


def test_single_node_fails_with_every_compute_port_down(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "node1")
    for slot in range(4):
        node.set_port_down(f"mlx5_{slot}")
    assert len(list_failures(take_inventory(linerate, [node], status=1))) == 4


def add_virtual_function(node):
    node.add_nic("mlx5_9", 0, port=5)
    node.set_nic_pci("mlx5_9", physfn="")
    node.set_port_down("mlx5_9")


def make_gpu_idle(node):
    node.set_gpu_element(0, "current_link_gen", 5, 1)
    node.set_gpu_element(0, "performance_state", "P0", "P8")
    node.write(f"sys/bus/pci/devices/{get_gpu_address(0)}/current_link_speed", "2.5 GT/s PCIe")


def enable_mig(node):
    node.set_gpu_element(0, "current_mig", "Disabled", "Enabled")
    node.replace("nvlink-status.txt", "26.562 GB/s", "<inactive>")


HARMLESS = {
    "idle-gpu": make_gpu_idle,
    "mig": enable_mig,
    "management-down": lambda n: n.set_port_down("mlx5_bond_0"),
    "management-narrow": lambda n: n.set_nic_pci("mlx5_bond_0", current_link_width=4),
    "virtual-function": add_virtual_function,
    "second-port-unused": lambda n: n.write("sys/class/infiniband/mlx5_0/ports/2/state", "1: DOWN"),
    "old-totals": lambda n: n.set_port("mlx5_0", **{"counters/link_downed": 255}),
    "untrained-width": lambda n: n.set_nic_pci("mlx5_0", current_link_width=63),
    "replacement-board": lambda n: n.write("sys/class/infiniband/mlx5_0/board_id", "MT_0000000970"),
    "old-xid": lambda n: n.write("dmesg.txt", "[5.1] NVRM: Xid (PCI:0000:13:00): 79, pid=1"),
}


@pytest.mark.slow
def test_inventory_fails_no_node_for_harmless_conditions(linerate, tmp_path):
    healthy = create_gpu_node(tmp_path / "healthy")
    nodes = [healthy.copy(name) for name in HARMLESS]
    for node, apply in zip(nodes, HARMLESS.values(), strict=True):
        apply(node)
        take_inventory(linerate, [node], status=0)
    summary = take_inventory(linerate, nodes, status=0)
    assert {"port_down", "gpu_xid"} <= set(get_finding_codes(summary, "warning"))


def test_port_that_is_down_on_all_nodes_counts_as_unused_unless_stated(linerate, fleet):
    for node in fleet:
        node.set_port_down("mlx5_3")
    assert (
        get_finding(take_inventory(linerate, fleet, status=0), "ports_unused")["hosts"]
        == "node[1-3]"
    )
    summary = take_inventory(linerate, fleet, "--hardware", "nics=4", status=1)
    assert ("node2", "port_down", "mlx5_3") in list_failures(summary)


def test_stated_nic_count_lets_single_node_keep_a_spare_card(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "node1")
    node.set_port_down("mlx5_3")
    assert list_failures(take_inventory(linerate, [node], "--hardware", "nics=3", status=0)) == []


def test_link_that_is_narrow_on_all_nodes_is_a_warning(linerate, fleet):
    for node in fleet:
        node.set_nic_pci("mlx5_0", current_link_width=8)
    assert get_finding_codes(take_inventory(linerate, fleet, status=0)) == ["pcie_below_capability"]


def test_other_hardware_model_is_compared_separately(linerate, fleet, tmp_path):
    other = Sysroot(tmp_path / "older")
    other.add_nvidia_gpus([0, 1], model="NVIDIA A100-SXM4-80GB")
    other.add_nic("mlx5_0", 0, board="MT_0000000223", rate=200)
    storage = Sysroot(tmp_path / "storage")
    storage.write("sys/class/dmi/id/product_name", "Storage server")
    storage.add_nic("mlx5_0", 0)
    assert take_inventory(linerate, [*fleet, other, storage], status=0)["findings"] == []


def test_drift_is_a_warning_that_names_node_and_values(linerate, fleet):
    fleet[2].write("sys/class/infiniband/mlx5_1/fw_ver", "28.39.1002")
    fleet[0].write("proc/sys/kernel/osrelease", "6.8.0-31")
    summary = take_inventory(linerate, fleet, status=0)
    assert get_finding_codes(summary) == get_finding_codes(summary, "warning")
    assert [
        (f["hosts"], f.get("device"), f["measured"], f["expected"]) for f in summary["findings"]
    ] == [
        ("node1", None, "6.8.0-31", "6.8.0-45"),
        ("node3", "mlx5_1", "28.39.1002", "28.41.1000"),
    ]


def test_acs_and_iommu_are_warnings_on_bare_metal_only(linerate, fleet):
    # An AER capability at 0x100 leads to ACS at 0x148, with request redirect set.
    config = bytearray(4096)
    config[0x100:0x104] = (0x148 << 20 | 0x0001).to_bytes(4, "little")
    config[0x148:0x150] = bytes([0x0D, 0, 0x01, 0, 0x1F, 0, 0x1D, 0])
    (fleet[0].path / "sys/bus/pci/devices/0000:12:00.0/config").write_bytes(config)
    fleet[0].write(f"sys/bus/pci/devices/{get_gpu_address(0)}/iommu_group/type", "DMA-FQ")
    codes = get_finding_codes(take_inventory(linerate, fleet[:1], status=0))
    assert codes == ["acs_enabled", "iommu_translating"]
    fleet[0].write("proc/cpuinfo", "flags : fpu hypervisor")
    assert take_inventory(linerate, fleet[:1], status=0)["findings"] == []


@pytest.mark.parametrize(
    ("hardware", "code", "verdict"),
    [
        ("gpu=h100,gpus_per_node=4,nics=4,nic_gbps=400", None, "passed"),
        ("gpus_per_node=8", "hardware_below_stated", "failed"),
        ("nics=8", "hardware_below_stated", "failed"),
        ("nic_gbps=800", "hardware_below_stated", "failed"),
        ("nic_gbps=200", "hardware_contradicted", "undecided"),
        ("gpu=b200", "hardware_contradicted", "undecided"),
    ],
)
def test_stated_hardware_is_checked(linerate, tmp_path, hardware, code, verdict):
    node = create_gpu_node(tmp_path / "node1")
    summary = take_inventory(linerate, [node], "--hardware", hardware, status=1 if code else 0)
    assert set(get_finding_codes(summary, "failure")) == {code} - {None}
    assert summary["nodes"][0]["verdict"] == verdict


def test_amd_gpus_are_checked_from_sysfs(linerate, tmp_path):
    nodes = [Sysroot(tmp_path / f"node{number}") for number in (1, 2, 3)]
    for node in nodes:
        node.add_amd_gpus(4)
    nodes[0].remove("sys/class/kfd/kfd/topology/nodes/3/io_links/2")
    nodes[1].write(f"sys/bus/pci/devices/{get_gpu_address(2)}/ras/umc_err_count", "ue: 1\nce: 0")
    nodes[1].write(
        f"sys/bus/pci/devices/{get_gpu_address(3)}/ras/gpu_vram_bad_pages", "0x1 : 0x1000 : F"
    )
    assert list_failures(take_inventory(linerate, nodes, status=1)) == [
        ("node1", "gpu_links_inactive", "GPU 1"),
        ("node2", "gpu_ecc_uncorrectable", "GPU 2"),
        ("node2", "gpu_remap_failed", "GPU 3"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_defects_fail_exactly_their_nodes(linerate, tmp_path, seed):
    generator = random.Random(seed)
    nodes = [create_gpu_node(tmp_path / f"node{number}") for number in range(5)]
    faulty = generator.sample(nodes, 2)
    for node in nodes:
        if node in faulty:
            generator.choice(list(DEFECTS.values()))[0](node)
        else:
            generator.choice(list(HARMLESS.values()))(node)
    summary = take_inventory(linerate, nodes, status=1)
    failed = {node["name"] for node in summary["nodes"] if node["verdict"] != "passed"}
    assert failed == {node.path.name for node in faulty}


def test_real_captures_with_planted_defects(linerate, tmp_path, shared_data):
    data = shared_data / "inventory"
    shutil.copytree(data / "h100-node", tmp_path / "node1", copy_function=shutil.copyfile)
    first = Sysroot(tmp_path / "node1")
    shutil.copyfile(data / "nvidia-smi/a100-sxm4-v12.xml", first.path / "nvidia-smi.xml")
    shutil.copyfile(data / "nvidia-smi/a100-nvlink-status.txt", first.path / "nvlink-status.txt")
    first.replace("nvidia-smi.xml", "<current_mig>Enabled", "<current_mig>Disabled")
    take_inventory(linerate, [first], status=0)

    nodes = [first] + [first.copy(f"node{number}") for number in range(2, 10)]
    nodes[1].set_port_down("mlx5_5")
    nodes[2].set_port("mlx5_8", rate="200 Gb/sec (2X NDR)")
    nodes[3].remove("sys/class/infiniband/mlx5_4")
    nodes[4].replace("nvidia-smi.xml", "<current_link_width>16x", "<current_link_width>8x")
    nodes[5].replace(
        "nvidia-smi.xml", "<dram_uncorrectable>0", "<dram_uncorrectable>1", "<volatile>"
    )
    nodes[6].replace("nvlink-status.txt", "Link 3: 25 GB/s", "Link 3: <inactive>")
    nodes[7].write("sys/class/infiniband/mlx5_0/fw_ver", "28.39.1002")
    summary = take_inventory(linerate, nodes, status=1)
    assert list_failures(summary) == [
        ("node2", "port_down", "mlx5_5"),
        ("node3", "port_rate_low", "mlx5_8"),
        ("node4", "nic_missing", "mlx5_4"),
        ("node5", "pcie_width_low", "GPU 0"),
        ("node6", "gpu_ecc_uncorrectable", "GPU 0"),
        ("node7", "gpu_links_inactive", "GPU 0"),
    ]
    assert get_finding(summary, "setting_drift")["hosts"] == "node8"


@pytest.mark.parametrize("name", ["tesla-t4", "rtx-4000-sff-ada-v13", "a100-sxm4-v12"])
def test_real_nvidia_smi_output_passes(linerate, tmp_path, shared_data, name):
    """The T4 is passed through at x8 of x16, and the RTX idles at generation 1 of 4."""
    node = Sysroot(tmp_path / "node1")
    shutil.copyfile(shared_data / f"inventory/nvidia-smi/{name}.xml", node.path / "nvidia-smi.xml")
    take_inventory(linerate, [node], status=0)
    assert read_summary(tmp_path / "out")["findings"] == []


def test_stated_nics_fail_node_without_any_rdma_port(linerate, tmp_path):
    """As when the driver has not loaded, which a single node cannot show otherwise."""
    summary = take_inventory(
        linerate, [Sysroot(tmp_path / "node1")], "--hardware", "nics=8", status=1
    )
    assert list_failures(summary) == [("node1", "hardware_below_stated", None)]


def test_ecc_errors_of_drivers_before_turing_are_read(linerate, tmp_path):
    node = create_gpu_node(tmp_path / "node1", count=1)
    counts = "<single_bit><total>9</total></single_bit><double_bit><total>2</total></double_bit>"
    node.replace("nvidia-smi.xml", "<volatile>", f"<volatile>{counts}")
    assert (
        get_finding(take_inventory(linerate, [node], status=1), "gpu_ecc_uncorrectable")["count"]
        == 2
    )
