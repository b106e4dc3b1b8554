"""The inventory in `validate` and `run`: derived targets, counter deltas, and causes."""

import shutil

import pytest
from fake_fleet import HEALTH, PAIRS, Fleet
from harness import get_finding, get_finding_codes, read_summary
from run_command import run, shell
from sysroot import Sysroot, create_gpu_node, get_gpu_address, list_failures, read_inventory

COUNTERS = "sys/class/infiniband/mlx5_1/ports/1/counters"


@pytest.fixture
def fleet(linerate):
    """Four nodes whose stub mpirun runs the collector on the trees in nodes/."""
    fleet = Fleet(linerate)
    first = create_gpu_node(linerate.directory / "nodes/n1", count=2)
    fleet.nodes = {"n1": first, **{name: first.copy(name) for name in ("n2", "n3", "n4")}}
    return fleet


def get_verdicts(summary):
    return {
        node["name"]: node["verdict"] for node in summary["nodes"] if node["verdict"] != "passed"
    }


def write_during_test(node, relative, value):
    return f"on {node} && echo '{value}' >nodes/{node}/{relative}"


def test_validate_derives_target_from_link_rates(fleet):
    summary = fleet.validate(4, status=0, relative=False)
    assert summary["speed_checked"]
    assert {test["attainment"] for test in summary["tests"] if test["suite"] == "pairs"} == {0.96}
    assert read_inventory(fleet.out)["classes"][0]["hardware"] == {
        "gpu": "h100", "gpus_per_node": 2, "gpu_pcie_gbs": 54, "nics": 2, "nic_gbps": 400
    }  # fmt: skip


def test_validate_fails_uniformly_slow_fleet_and_names_common_cause(fleet):
    for node in fleet.nodes.values():
        node.write(f"sys/bus/pci/devices/{get_gpu_address(0)}/iommu_group/type", "DMA")
    summary = fleet.validate(4, status=1, faults="speed=20")
    assert set(get_verdicts(summary).values()) == {"undecided"}
    assert [(f["part"], f["action"]) for f in summary["faults"]] == [
        ("setup", "boot with iommu=pt")
    ]


def test_derived_rate_is_limited_by_pcie_design(fleet):
    for node in fleet.nodes.values():
        for name in ("mlx5_0", "mlx5_1"):
            node.set_nic_pci(name, current_link_speed="16.0 GT/s", max_link_speed="16.0 GT/s")
    fleet.validate(4, status=0, faults="speed=26")
    assert read_inventory(fleet.out)["classes"][0]["hardware"]["nic_gbps"] == 219


def test_validate_gives_measured_fault_its_cause(fleet):
    fleet.nodes["n3"].set_nic_pci("mlx5_1", current_link_width=8)
    summary = fleet.validate(4, status=1, faults="on n3 && speed=24")
    assert get_verdicts(summary) == {"n3": "failed"}
    measured = summary["faults"][0]
    assert "24" in measured["reason"]
    assert measured["cause"] == "mlx5_1: PCIe link x8, peers x16"
    assert measured["action"].startswith("reseat the card")
    page = (fleet.out / "report.html").read_text()
    assert page.count("RMA summary of") == 1
    assert "n1-serial-1" in page[page.index("RMA summary of n3") :]


def test_validate_offers_drift_as_cause_of_slow_node(fleet):
    fleet.nodes["n2"].write("sys/class/infiniband/mlx5_0/fw_ver", "28.39.1002")
    (fault,) = fleet.validate(4, status=1, faults="on n2 && speed=24")["faults"]
    assert fault["cause"] == "mlx5_0: NIC firmware is 28.39.1002, and 28.41.1000 on like nodes"


def test_validate_does_not_test_node_with_port_down(fleet):
    fleet.nodes["n2"].set_port_down("mlx5_0")
    assert get_verdicts(fleet.validate(4, status=1)) == {"n2": "failed"}
    assert {host for hosts in fleet.launches("pairs") for host in hosts} == {"n1", "n3", "n4"}


def test_validate_fails_node_that_contradicts_configured_hardware(fleet):
    summary = fleet.validate(4, status=1, top={"hardware": {"nics": 4, "nic_gbps": 400}})
    assert {code for _, code, _ in list_failures(summary)} == {"hardware_below_stated"}


def test_validate_leaves_node_without_inventory_undecided(fleet):
    shutil.rmtree(fleet.nodes["n4"].path)
    summary = fleet.validate(4, status=1)
    assert (summary["verdict"], get_verdicts(summary)) == ("inconclusive", {"n4": "undecided"})


def test_link_flap_fails_node_at_full_bandwidth_and_names_stage(fleet):
    flap = "[[ $KIND == pairs ]] && " + write_during_test("n2", f"{COUNTERS}/link_downed", 1)
    summary = fleet.validate(4, status=1, faults=flap, stages=(HEALTH, PAIRS))
    assert get_verdicts(summary) == {"n2": "failed"}
    finding = get_finding(summary, "link_flap")
    assert (finding["device"], finding["increase"], finding["stage"]) == ("mlx5_1", 1, "pairs")

    fleet.linerate("report", "out/bundle.zip", "-o", "again", status=1)
    assert read_summary(fleet.directory / "again")["faults"] == summary["faults"]


def test_link_flap_on_most_nodes_fails_none(fleet):
    flap = f'for name in "${{names[@]}}"; do echo 1 >nodes/$name/{COUNTERS}/link_downed; done'
    summary = fleet.validate(4, status=1, faults=flap)
    assert get_finding(summary, "fabric_flap")["count"] == 4
    assert set(get_verdicts(summary).values()) == {"undecided"}


def test_resume_of_finished_validation_collects_nothing(fleet):
    fleet.validate(4, status=0)
    fleet.linerate("validate", "--resume", "out", env=fleet.env)
    assert sorted(path.name for path in (fleet.out / "inventory").iterdir()) == [
        "000",
        "001-pairs",
        "hardware.json",
    ]


@pytest.fixture
def run_on_node(linerate):
    """Runs a test that turns the tree of `run_on_node.before` into that of `run_on_node.after`."""

    def run_test(status):
        test = shell("swap", "mv before old && mv after before")
        run(linerate, test, status=status, env={"LINERATE_SYSROOT": str(run_test.before.path)})
        return read_summary(linerate.directory / "out")

    run_test.before = create_gpu_node(linerate.directory / "before", count=2)
    run_test.after = run_test.before.copy("after")
    return run_test


def add_xid(node, code):
    node.write(
        "dmesg.txt",
        f"[3.5] NVRM: Xid (PCI:0000:13:00): 79\n[9.5] NVRM: Xid (PCI:0000:23:00): {code}, pid=7",
    )


def write_counter(name, value):
    return lambda node: node.write(f"{COUNTERS}/{name}", value)


# name: (change during the test, code, severity, device)
EVENTS = {
    "flap": (write_counter("link_downed", 2), "link_flap", "failure", "mlx5_1"),
    "port-lost": (lambda n: n.set_port_down("mlx5_0"), "link_lost", "failure", "mlx5_0"),
    "ecc": (
        lambda n: n.set_gpu_element(1, "dram_uncorrectable", 0, 1),
        "uncorrectable_errors",
        "failure",
        "GPU 1",
    ),
    "aer-at-bridge": (
        lambda n: n.write("sys/bus/pci/devices/0000:22:01.0/aer_dev_fatal", "TOTAL_ERR_FATAL 1"),
        "uncorrectable_errors",
        "failure",
        "mlx5_1",
    ),
    "nvlink-recovery": (
        lambda n: n.replace(
            "nvlink-errors.txt", "Recovery Errors: 0", "Recovery Errors: 1", "GPU 1"
        ),
        "uncorrectable_errors",
        "failure",
        "GPU 1",
    ),
    "nvlink-lost": (
        lambda n: n.replace("nvlink-status.txt", "26.562 GB/s", "<inactive>"),
        "link_lost",
        "failure",
        "GPU 0",
    ),
    "gpu-lost": (lambda n: n.add_nvidia_gpus([0]), "gpu_lost", "failure", "GPU 1"),
    "reboot": (
        lambda n: n.write("proc/sys/kernel/random/boot_id", "boot-2"),
        "node_rebooted",
        "failure",
        None,
    ),
    "symbol-errors": (write_counter("symbol_error", 40), "link_errors", "warning", "mlx5_1"),
    "management-flap": (
        lambda n: n.set_port("mlx5_bond_0", **{"counters/link_downed": 1}),
        "link_flap",
        "warning",
        "mlx5_bond_0",
    ),
    "congestion": (write_counter("port_xmit_wait", 10**9), "congestion_counted", "note", None),
}


@pytest.mark.parametrize("name", EVENTS)
def test_run_reports_event_during_tests(run_on_node, name):
    change, code, severity, device = EVENTS[name]
    change(run_on_node.after)
    summary = run_on_node(status=int(severity == "failure"))
    assert [(f["code"], f["severity"], f.get("device")) for f in summary["findings"]] == [
        (code, severity, device)
    ]
    assert summary["tests"][0]["result"] == "passed"


@pytest.mark.parametrize(("code", "failures"), [(119, ["gpu_xid"]), (13, [])])
def test_run_fails_only_for_new_hardware_xid(run_on_node, code, failures):
    run_on_node.before.write("dmesg.txt", "[3.5] NVRM: Xid (PCI:0000:13:00): 79")
    add_xid(run_on_node.after, code)
    assert get_finding_codes(run_on_node(status=len(failures)), "failure") == failures


def test_run_reports_saturated_counter_and_ignores_reset(run_on_node):
    for node in (run_on_node.before, run_on_node.after):
        node.write(f"{COUNTERS}/link_downed", 255)
    run_on_node.before.set_port("mlx5_0", **{"counters/link_downed": 9})
    assert get_finding_codes(run_on_node(status=0)) == ["counter_saturated"]


def test_run_does_not_count_counter_that_was_unreadable(run_on_node):
    run_on_node.before.write(f"{COUNTERS}/link_downed", "N/A (no PMA)")
    run_on_node.after.write(f"{COUNTERS}/link_downed", 7)
    assert run_on_node(status=0)["findings"] == []


def test_run_reads_ethtool_counters(run_on_node):
    for node, count in ((run_on_node.before, 5), (run_on_node.after, 6)):
        node.set_port("mlx5_0", **{"gid_attrs/ndevs/0": "eth2"})
        node.write("sys/class/net/eth2/mtu", 9000)
        node.write("ethtool-eth2.txt", f"NIC statistics:\n     link_down_events_phy: {count}")
    finding = get_finding(run_on_node(status=1), "link_flap")
    assert (finding["device"], finding["counter"]) == ("mlx5_0", "link_down_events_phy")


def test_run_warns_of_defect_that_precedes_it(run_on_node):
    for node in (run_on_node.before, run_on_node.after):
        node.set_port_down("mlx5_1")
    assert get_finding_codes(run_on_node(status=0), "warning") == ["port_down"]


def test_run_accepts_other_gpus_of_same_number_afterwards(run_on_node):
    """A scheduler may give each of the collector's jobs another subset."""
    run_on_node.before.add_nvidia_gpus([0])
    run_on_node.after.add_nvidia_gpus([1])
    assert get_finding_codes(run_on_node(status=0)) == ["gpu_health_unknown"]


def test_resume_ignores_reboot_during_interruption(fleet):
    # The first pair test interrupts linerate, which is the parent of the stub.
    interrupt = "[[ $(nth interrupt) == 1 ]] && kill -INT $PPID && sleep 60"
    fleet.validate(4, "--jobs", 1, status=130, faults=interrupt)
    fleet.nodes["n2"].write("proc/sys/kernel/random/boot_id", "boot-2")
    fleet.linerate("validate", "--resume", "out", env=fleet.env)
    assert get_finding(read_summary(fleet.out), "counters_interrupted")["hosts"] == "n[1-4]"


def test_link_fault_is_explained_by_congestion_counter(fleet):
    congest = f"on n1 && on n2 && speed=10 && echo 5000 >nodes/n1/{COUNTERS}/port_xmit_wait"
    (fault,) = fleet.validate(4, "--all-pairs", status=1, faults=congest)["faults"]
    assert fault["part"] == "link"
    assert fault["cause"] == "n1 mlx5_1: congestion: port_xmit_wait rose by 5000 during pairs"


def test_link_flap_fails_ethernet_node_without_gpu_or_rdma(linerate):
    netdev = "sys/class/net/eth0"
    for name in ("n1", "n2", "n3", "n4"):
        node = Sysroot(linerate.directory / "nodes" / name)
        files = {
            "operstate": "up",
            "speed": "100000",
            "carrier_changes": "2",
            "device/vendor": "0x8086",
        }
        for file, value in files.items():
            node.write(f"{netdev}/{file}", value)
    faults = write_during_test("n2", f"{netdev}/carrier_changes", 4)
    assert get_verdicts(Fleet(linerate).validate(4, status=1, faults=faults)) == {"n2": "failed"}
