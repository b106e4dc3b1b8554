"""Synthetic sysfs trees for the inventory's collector, with helpers that plant defects in them.

scripts/demo-fleet imports this module, so it must not import pytest or harness.
"""

import copy
import json
import os
import shutil
from pathlib import Path

NVIDIA_GPU = """\
<gpu id="0000{address}">
    <product_name>{model}</product_name>
    <mig_mode><current_mig>Disabled</current_mig></mig_mode>
    <serial>{serial}</serial>
    <uuid>GPU-{serial}</uuid>
    <vbios_version>96.00.74.00.01</vbios_version>
    <board_part_number>692-2G520-0200-000</board_part_number>
    <pci>
        <pci_device_id>233010DE</pci_device_id>
        <max_link_gen>5</max_link_gen>
        <current_link_gen>5</current_link_gen>
        <max_link_width>16x</max_link_width>
        <current_link_width>16x</current_link_width>
        <replay_counter>0</replay_counter>
    </pci>
    <performance_state>P0</performance_state>
    <ecc_mode><current_ecc>Enabled</current_ecc></ecc_mode>
    <ecc_errors>
        <volatile>
            <dram_correctable>0</dram_correctable>
            <dram_uncorrectable>0</dram_uncorrectable>
        </volatile>
        <aggregate>
            <dram_correctable>912</dram_correctable>
            <dram_uncorrectable>3</dram_uncorrectable>
        </aggregate>
    </ecc_errors>
    <remapped_row_pending>No</remapped_row_pending>
    <remapped_row_failure>No</remapped_row_failure>
    <fabric>
        <state>Completed</state>
        <status>Success</status>
    </fabric>
</gpu>
"""
PORT_COUNTERS = ("link_downed", "symbol_error", "port_xmit_wait")


def get_gpu_address(index):
    return f"0000:{0x10 * (index + 1) + 3:02x}:00.0"


class Sysroot:
    """One node. Each slot is a PCIe switch with a GPU on its port 0 and a NIC on its port 1."""

    def __init__(self, path):
        self.path = Path(path)
        self.write("proc/sys/kernel/osrelease", "6.8.0-45")
        self.write("proc/sys/kernel/random/boot_id", "boot-1")
        self.write("sys/class/dmi/id/bios_version", "1.4")

    def copy(self, name):
        """A copy beside this tree."""
        other = copy.copy(self)
        other.path = self.path.with_name(name)
        shutil.copytree(self.path, other.path, symlinks=True)
        return other

    def write(self, relative, value):
        path = self.path / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")

    def write_all(self, directory, **values):
        for name, value in values.items():
            self.write(Path(directory) / name, value)

    def link(self, relative, target):
        path = self.path / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_symlink():
            path.symlink_to(os.path.relpath(self.path / target, path.parent))

    def add_pci_device(self, directory, vendor="0x1000", device="0xc030", pci_class="0x060400"):
        self.write_all(
            directory,
            vendor=vendor,
            device=device,
            numa_node=0,
            current_link_speed="32.0 GT/s PCIe",
            max_link_speed="32.0 GT/s PCIe",
            current_link_width=16,
            max_link_width=16,
            aer_dev_fatal="Undefined 0\nTOTAL_ERR_FATAL 0",
            **{"class": pci_class},
        )
        self.link(f"sys/bus/pci/devices/{Path(directory).name}", directory)
        return directory

    def add_endpoint(self, slot, port, *ids):
        bus = 0x10 * (slot + 1)
        directory = f"sys/devices/pci0000:{bus:02x}"
        for address in (f"{bus:02x}:01.0", f"{bus + 1:02x}:00.0", f"{bus + 2:02x}:{port:02x}.0"):
            directory = self.add_pci_device(f"{directory}/0000:{address}")
        return self.add_pci_device(f"{directory}/0000:{bus + 3 + port:02x}:00.0", *ids)

    def add_nic(self, name, slot, board="MT_0000000838", rate=400, layer="InfiniBand", port=1):
        device = self.add_endpoint(slot, port, "0x15b3", f"0x1{board[-3:]}", "0x020700")
        directory = f"sys/class/infiniband/{name}"
        self.link(f"{directory}/device", device)
        self.write_all(directory, fw_ver="28.41.1000", board_id=board, node_guid=f"{name}:guid")
        self.set_port(name, rate=f"{rate} Gb/sec (4X NDR)", link_layer=layer)
        self.set_port(name, state="4: ACTIVE", phys_state="5: LinkUp")
        self.write_all(f"{directory}/ports/1/counters", **dict.fromkeys(PORT_COUNTERS, 0))

    def add_nvidia_gpus(self, indexes, model="NVIDIA H100 80GB HBM3"):
        xml, links, errors = "", "", ""
        for position, index in enumerate(indexes):
            self.add_endpoint(index, 0, "0x10de", "0x2330", "0x030200")
            serial = f"{self.path.name}-serial-{index}"
            xml += NVIDIA_GPU.format(
                address=get_gpu_address(index).upper(), model=model, serial=serial
            )
            heading = f"GPU {position}: {model} (UUID: GPU-{serial})\n"
            links += heading + "".join(f"\t Link {n}: 26.562 GB/s\n" for n in range(18))
            errors += heading + "".join(
                f"\t Link {n}: {kind} Errors: 0\n"
                for n in range(18)
                for kind in ("Replay", "Recovery", "CRC")
            )
        versions = "<driver_version>580.65</driver_version>\n"
        self.write("nvidia-smi.xml", f"<nvidia_smi_log>\n{versions}{xml}</nvidia_smi_log>")
        self.write("nvlink-status.txt", links)
        self.write("nvlink-errors.txt", errors)

    def add_amd_gpus(self, count):
        for index in range(count):
            device = self.add_endpoint(index, 0, "0x1002", "0x74a1", "0x120000")
            self.write_all(
                device, product_name="AMD Instinct MI300X OAM", serial_number=f"69{index}"
            )
            self.write_all(
                f"{device}/ras", umc_err_count="ue: 0\nce: 4", xgmi_wafl_err_count="ue: 0\nce: 0"
            )
            node = f"sys/class/kfd/kfd/topology/nodes/{index + 2}"
            self.write(
                f"{node}/properties", f"location_id {(0x10 * (index + 1) + 3) << 8}\ndomain 0"
            )
            for link in range(count):
                self.write(f"{node}/io_links/{link}/properties", f"type {11 if link else 2}")

    def set_port(self, name, **values):
        self.write_all(f"sys/class/infiniband/{name}/ports/1", **values)

    def set_port_down(self, name):
        self.set_port(name, state="1: DOWN", phys_state="2: Polling", rate="10 Gb/sec (4X SDR)")

    def set_nic_pci(self, name, **values):
        self.write_all(f"sys/class/infiniband/{name}/device", **values)

    def remove(self, relative):
        path = self.path / relative
        path.unlink() if path.is_symlink() or path.is_file() else shutil.rmtree(path)

    def replace(self, relative, old, new, after=""):
        """Replaces the first `old` that follows `after`."""
        text = (self.path / relative).read_text()
        start = text.index(old, text.index(after))
        (self.path / relative).write_text(text[:start] + new + text[start + len(old) :])

    def set_gpu_element(self, index, name, old, new):
        after = get_gpu_address(index).upper()
        self.replace("nvidia-smi.xml", f"<{name}>{old}<", f"<{name}>{new}<", after)


def create_gpu_node(path, count=4, gpus=None):
    """`count` NVIDIA GPUs with a NIC each, and a management NIC."""
    node = Sysroot(path)
    node.add_nvidia_gpus(range(count) if gpus is None else gpus)
    for slot in range(count):
        node.add_nic(f"mlx5_{slot}", slot)
    node.add_nic("mlx5_bond_0", 0, board="MT_0000000884", rate=100, layer="Ethernet", port=2)
    return node


def take_inventory(linerate, nodes, *flags, status):
    """Runs `inventory` on `nodes` into a new directory "out", and returns its summary.json."""
    output_directory = linerate.directory / "out"
    shutil.rmtree(output_directory, ignore_errors=True)
    linerate("inventory", "-o", "out", *flags, "--sysroot", *(n.path for n in nodes), status=status)
    return json.loads((output_directory / "summary.json").read_text())


def read_inventory(directory):
    return json.loads((Path(directory) / "inventory.json").read_text())


def list_failures(summary):
    """(host, code, device) of each failure that is about one node."""
    failures = [f for f in summary["findings"] if f["severity"] == "failure" and "host" in f]
    return [(f["host"], f["code"], f.get("device")) for f in failures]
