"""`linerate inventory` on defects that like nodes share, and on values that cannot be read."""

import pytest
from fake_fleet import get_non_passing_verdicts
from harness import get_finding_codes, read_summary
from sysroot import Sysroot, create_gpu_node, get_gpu_address, list_failures, take_inventory


def create_fleet(directory, node_count, gpu_count=2):
    first = create_gpu_node(directory / "n1", count=gpu_count)
    return [first] + [first.copy(f"n{number}") for number in range(2, node_count + 1)]


def set_rails_down(node):
    for name in ("mlx5_0", "mlx5_1"):
        node.set_port_down(name)


def set_nvlinks_down(node):
    path = node.path / "nvlink-status.txt"
    path.write_text(path.read_text().replace("26.562 GB/s", "<inactive>"))


def remove_nvidia_smi(node):
    node.remove("nvidia-smi.xml")


def remove_rate(node):
    node.remove("sys/class/infiniband/mlx5_1/ports/1/rate")


def remove_rdma(node):
    node.remove("sys/class/infiniband")


@pytest.mark.parametrize(
    ("plant", "affected_count", "node_count", "flags", "code"),
    [
        (set_rails_down, 2, 3, [], "no_active_rail"),
        (set_nvlinks_down, 1, 1, [], "no_active_gpu_link"),
        (remove_nvidia_smi, 1, 3, [], "gpus_not_queried"),
        (remove_nvidia_smi, 1, 1, ["--hardware", "gpu=b200"], "hardware_unconfirmed"),
        (remove_rate, 1, 1, ["--hardware", "nic_gbps=400"], "hardware_unconfirmed"),
        (remove_rdma, 1, 1, ["--hardware", "nic_gbps=400"], "hardware_unconfirmed"),
    ],
)
def test_inventory_leaves_node_undecided(
    linerate, tmp_path, plant, affected_count, node_count, flags, code
):
    nodes = create_fleet(tmp_path, node_count)
    for node in nodes[:affected_count]:
        plant(node)
    summary = take_inventory(linerate, nodes, *flags, status=1)
    assert set(get_finding_codes(summary, "inconclusive")) == {code}
    assert get_non_passing_verdicts(summary) == {
        node.path.name: "undecided" for node in nodes[:affected_count]
    }


def test_inventory_accepts_unused_nics_if_rdma_is_stated_false(linerate, tmp_path):
    nodes = create_fleet(tmp_path, 2)
    for node in nodes:
        set_rails_down(node)
    assert (
        get_non_passing_verdicts(
            take_inventory(linerate, nodes, "--hardware", "rdma=false", status=0)
        )
        == {}
    )


@pytest.mark.parametrize(("node_count", "failed_hosts"), [(2, ["n1", "n2"]), (3, [])])
def test_shared_low_port_rate_fails_fewer_than_three_nodes(
    linerate, tmp_path, node_count, failed_hosts
):
    nodes = create_fleet(tmp_path, node_count)
    for node in nodes:
        node.set_port("mlx5_1", rate="100 Gb/sec (1X NDR)")
    summary = take_inventory(linerate, nodes, status=1 if failed_hosts else 0)
    assert list_failures(summary) == [(host, "port_rate_low", "mlx5_1") for host in failed_hosts]


@pytest.mark.parametrize(("speed_mbit", "codes"), [(100000, []), (1000, ["hardware_below_stated"])])
def test_stated_rate_applies_to_ethernet_without_rdma(linerate, tmp_path, speed_mbit, codes):
    node = Sysroot(tmp_path / "n1")
    node.link("sys/class/net/eth0/device", node.add_endpoint(0, 0, "0x8086", "0x1592", "0x020000"))
    node.write_all("sys/class/net/eth0", operstate="up", speed=speed_mbit)
    summary = take_inventory(linerate, [node], "--hardware", "nic_gbps=100", status=len(codes))
    assert get_finding_codes(summary, "failure") == codes


@pytest.mark.parametrize(("nic_count", "failed_hosts"), [(4, ["n1", "n2"]), (1, [])])
def test_nodes_without_gpus_fail_if_they_have_all_nics_of_gpu_nodes(
    linerate, tmp_path, nic_count, failed_hosts
):
    nodes = create_fleet(tmp_path, 5, gpu_count=4)
    for node in nodes[:2]:
        node.add_nvidia_gpus([])
        for slot in range(4):
            node.remove(f"sys/bus/pci/devices/{get_gpu_address(slot)}")
        for slot in range(nic_count, 4):
            node.remove(f"sys/class/infiniband/mlx5_{slot}")
    summary = take_inventory(linerate, nodes, status=1 if failed_hosts else 0)
    assert list_failures(summary) == [(host, "gpu_missing", None) for host in failed_hosts]


@pytest.mark.parametrize(
    ("slow_count", "severity", "code", "verdict"),
    [
        (3, "failure", "port_rate_low", "failed"),
        (5, "inconclusive", "port_rate_inconsistent", "undecided"),
        (7, "warning", "port_rate_below_rails", None),
    ],
)
def test_low_port_rate_is_reported_for_any_share_of_the_class(
    linerate, tmp_path, slow_count, severity, code, verdict
):
    nodes = create_fleet(tmp_path, 7)
    for node in nodes[:slow_count]:
        node.set_port("mlx5_1", rate="100 Gb/sec (1X NDR)")
    summary = take_inventory(linerate, nodes, status=1 if verdict else 0)
    assert code in get_finding_codes(summary, severity)
    assert get_non_passing_verdicts(summary) == {
        node.path.name: verdict for node in nodes[:slow_count] if verdict
    }


@pytest.mark.parametrize("content", [None, "", '{"nics": ', "[]", '{"gpu": "x"}'])
def test_report_rejects_missing_or_corrupt_stated_hardware(linerate, tmp_path, content):
    take_inventory(linerate, create_fleet(tmp_path, 1), "--hardware", "nics=8", status=1)
    path = tmp_path / "out/inventory/hardware.json"
    path.unlink()
    if content is not None:
        path.write_text(content)
    assert "inventory/hardware.json" in linerate("report", "out", "-o", "again", status=2).stderr


@pytest.mark.parametrize("content", ['{"nics": "x"}', '{"nicz": 8}', '{"nics": -8}'])
def test_report_is_inconclusive_for_invalid_stated_hardware(linerate, tmp_path, content):
    take_inventory(linerate, create_fleet(tmp_path, 1), "--hardware", "nics=8", status=1)
    (tmp_path / "out/inventory/hardware.json").write_text(content)
    linerate("report", "out", "-o", "again", status=1)
    assert "stated_hardware_invalid" in get_finding_codes(
        read_summary(tmp_path / "again"), "inconclusive"
    )
