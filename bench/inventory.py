"""The inventory of one node, as in a prolog, and the comparison of 4,096."""

import json
import shutil

from sysroot import create_gpu_node

from bench.timing import Bench

NODE_COUNT = 4096


def run(bench: Bench) -> None:
    node = create_gpu_node(bench.directory / "node0", count=8)
    # As many counters as the collector reads of a ConnectX-7 port.
    known = "port_rcv_errors link_error_recovery local_link_integrity_errors port_xmit_discards "
    known += "excessive_buffer_overrun_errors port_rcv_remote_physical_errors packet_seq_err "
    known += "out_of_sequence implied_nak_seq_err roce_adp_retrans local_ack_timeout_err "
    known += "out_of_buffer rnr_nak_retry_err np_cnp_sent rp_cnp_handled"
    names = [*known.split(), *(f"other_counter_{number}" for number in range(20))]
    for slot in range(8):
        node.write_all(
            f"sys/class/infiniband/mlx5_{slot}/ports/1/hw_counters", **dict.fromkeys(names, 3)
        )

    output = bench.directory / "out"
    command = [bench.linerate, "inventory", "-o", output, "--sysroot", node.path]
    one = bench.time(command, before=lambda: shutil.rmtree(output, ignore_errors=True))
    bench.show(
        "`inventory`, one node of 8 GPUs and 8 NICs",
        one,
        "`linerate --version`",
        bench.time([bench.linerate, "--version"]),
        "without the vendor tools' own time",
    )

    logs = output / "inventory/000"
    text = (logs / "node0.log").read_text()
    header = json.loads((output / "run.json").read_text())
    header["validation"]["nodes"] = [f"node{number}" for number in range(NODE_COUNT)]
    (output / "run.json").write_text(json.dumps(header))
    for name in header["validation"]["nodes"]:
        (logs / f"{name}.log").write_text(text.replace("node0", name).replace(":guid", f":{name}"))
    fleet = bench.time([bench.linerate, "report", output, "-o", "report"], runs=3)
    checksum = bench.time(["sh", "-c", f"cat {logs}/* | md5sum"], runs=3)
    note = f"{len(text) * NODE_COUNT / 1e6:.0f} MB, with all outputs"
    bench.show(
        f"`report`, {NODE_COUNT:,} such inventories", fleet, "md5sum of the logs", checksum, note
    )
