"""OSU, NIXLBench, UCC, UCX, perftest and our probe, and the labelled logs of other people."""

import csv
import json
import subprocess

import pytest
from harness import PROBE, ROOT, need
from parse_command import parse, read_csv, summary, values

LOGS = {path.stem: path.read_text() for path in (ROOT / "tests" / "logs").glob("*.log")}
MEBIBYTES = 2**20 / 1e9
UCX_CSV = (
    "iterations,typical_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
    "200000,5.000,5.000,5.000,12500.00,12500.00,200000,200000\n"
)


def dims(row, *names):
    return tuple(row[name] for name in names)


def test_osu(linerate):
    rows = parse(linerate, LOGS["osu"]).rows
    assert values(rows, "bandwidth") == [0.8125, 1.62575]
    assert values(rows, "bandwidth_p99") == [0.90125, 1.7025]
    assert values(rows, "latency") == [10.75, 11.75]
    assert dims(rows[0], "operation", "source_memory", "target_memory") == ("bw", "vram", "dram")
    assert dims(rows[-1], "operation", "datatype", "table") == (
        "nonblocking_all_reduce",
        "int",
        "2",
    )


@pytest.mark.parametrize(
    ("title", "operation"),
    [
        ("MPI Latency Test (Version 2.1)", "latency"),
        ("MPI Multi-threaded Latency Test", "latency_mt"),
        ("MPI-ROCM Bi-Directional Bandwidth Test v7.0", "bibw"),
        ("MPI_Get_accumulate latency Test v7.4", "get_acc_latency"),
        ("One Sided MPI_Put Bandwidth Test v3.3", "put_bw"),
        ("MPI All-to-Allv Personalized Exchange Latency Test v5.8", "alltoallv"),
        ("MPI Neighborhood Alltoallw Latency Test v7.4", "neighbor_alltoallw"),
        ("MPI Reduce_scatter Persistent Latency Test v7.4", "persistent_reduce_scatter"),
        ("NCCL Allgather Latency Test v7.4", "all_gather"),
    ],
)
def test_osu_titles(linerate, title, operation):
    (row,) = parse(linerate, f"# OSU {title}\n# Size  Avg Latency(us)\n8   2000.00\n").rows
    assert row["operation"] == operation
    assert float(row["value"]) == (2 if "Bandwidth" in title else 2000)


def test_osu_forms_without_a_size_or_a_table(linerate):
    (row,) = parse(linerate, "# OSU MPI Barrier Latency Test\n# Avg Latency(us)\n   4.25").rows
    assert dims(row, "operation", "size_bytes", "value") == ("barrier", "", "4.25")
    hello = "# OSU MPI Hello World Test v7.4\n"
    assert summary(linerate, hello + "This is a test with 2 processes\n")["status"] == "no_data"
    assert summary(linerate, hello, status=1)["status"] == "truncated"


def test_osu_window_sizes_are_batch_sizes(linerate):
    log = (
        "# OSU MPI Multiple Bandwidth / Message Rate Test v7.4\n"
        "# [ pairs: 3 ] [ window size: varied ]\n#      1      2\n8   16.00   24.00\n\n"
        "# Message Rate Profile\n#      1      2\n8   2000000.00   3000000.00\n"
    )
    assert [dims(r, "batch_size", "value", "ranks") for r in parse(linerate, log).rows] == [
        ("1", "0.016", "6"),
        ("2", "0.024", "6"),
        ("1", "2000000", "6"),
        ("2", "3000000", "6"),
    ]


def test_nixl_keeps_batch_sizes_apart(linerate):
    rows = [r for r in parse(linerate, LOGS["nixl"]).rows if r["metric"] == "bandwidth"]
    assert [dims(r, "batch_size", "size_bytes", "value") for r in rows] == [
        ("1", "4096", "0.512"),
        ("1", "8192", "0.8192"),
        ("2", "4096", "1.024"),
        ("2", "8192", "1.6384"),
    ]
    names = "operation", "backend", "source_memory", "target_memory", "bandwidth_basis"
    assert dims(rows[0], *names) == ("read", "libfabric", "vram", "dram", "payload")


def test_nixl_old_layout_with_many_workers(linerate):
    log = (
        "Block Size (B)  Batch Size  Avg Lat. (us)  B/W (MiB/Sec)  B/W (GiB/Sec)  B/W (GB/Sec)  "
        "Aggregate B/W (GB/Sec)  Network Util (%)\n4096 1 2.048 1907.35 1.86265 2 7.5 3.75 \n"
    )
    found = {row["metric"]: float(row["value"]) for row in parse(linerate, log).rows}
    assert found == {"latency": 2.048, "bandwidth": 2, "aggregate_bandwidth": 7.5}


@pytest.mark.parametrize(
    ("end", "kept"), [("0.4", []), ("0.40700", []), ("0.407003", [0.407003]), ("0.4  ", [0.4])]
)
def test_nixl_old_layout_truncated_inside_its_last_figure(linerate, end, kept):
    heading = (
        "Block Size (B)  Batch Size  Avg Lat. (us)  B/W (MiB/Sec)  B/W (GiB/Sec)  B/W (GB/Sec)"
    )
    log = f"{heading}\n4096 1 10.06 388.1 0.379 {end}"
    assert values(parse(linerate, log, status=int(not kept)).rows, "bandwidth") == kept


def test_ucc(linerate):
    rows = parse(linerate, LOGS["ucc"]).rows
    assert values(rows, "bandwidth") == [0.51, 0.82]
    assert values(rows, "bandwidth_min") == [0.44, 0.73]
    assert values(rows, "latency_min") == [7.5, 9.5]
    names = "operation", "datatype", "redop", "placement", "source_memory"
    assert dims(rows[0], *names) == ("broadcast", "float", "", "", "vram")


def test_ucx_takes_the_overall_figures_of_the_final_row(linerate):
    client_only = LOGS["ucx"][LOGS["ucx"].index("+--------------+") :]
    for log in (LOGS["ucx"], client_only, LOGS["ucx"].replace("160000", "160,000  rc_mlx5")):
        rows = parse(linerate, log).rows
        assert {r["metric"]: float(r["value"]) for r in rows} == pytest.approx(
            {"bandwidth": 10000 * MEBIBYTES, "overhead": 6.25, "message_rate": 160000}
        )
        assert rows[0]["size_bytes"] == "65536"


@pytest.mark.parametrize(
    "flags", ["", "-f", "-v", "-T 2", "-b sizes", "-b sizes -f", "-b sizes -v"]
)
def test_real_ucx_perftest_on_loopback(linerate, tmp_path, flags):
    need("ucx_perftest")
    (tmp_path / "sizes").write_text("small -s 64\nlarge -s 4096\n")
    command = ["ucx_perftest", "-l", "-t", "tag_bw", "-s", "4096", "-n", "500", *flags.split()]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    rows = parse(linerate, log).rows
    sizes = [int(row["size_bytes"]) for row in rows if row["metric"] == "bandwidth"]
    assert sizes == ([64, 4096] if "-b" in flags else [4096])
    rate = values(rows, "message_rate")[-1]
    assert rate == float(log.replace(",", " ").split()[-1])
    assert values(rows, "bandwidth")[-1] == pytest.approx(rate * 4096 / 1e9, rel=0.01)
    assert dims(rows[0], "operation", "source_memory") == ("tag_bw", "dram")


def test_perftest(linerate):
    rows = parse(linerate, LOGS["perftest"]).rows
    assert values(rows, "bandwidth") == [45, 48]
    assert values(rows, "bandwidth_max") == [49]
    assert (values(rows, "latency"), values(rows, "latency_p99")) == ([3.25], [3.9])
    assert dims(rows[0], "operation", "backend", "source_memory") == ("write_bw", "roce", "vram")
    assert dims(rows[-1], "operation", "backend", "source_memory") == ("read_lat", "infiniband", "")
    binary = parse(linerate, LOGS["perftest"].replace("Gb/sec", "MiB/sec")).rows
    assert values(binary, "bandwidth") == pytest.approx([360 * MEBIBYTES, 384 * MEBIBYTES])


def test_perftest_server_and_client_in_one_stream(linerate):
    lines = LOGS["perftest"].splitlines(True)[1:10]
    rows = parse(linerate, "".join(line * 2 for line in lines)).rows
    kept = [dims(r, "table", "value") for r in rows if r["metric"] == "bandwidth"]
    assert kept == [("1", "45"), ("1", "48"), ("2", "45"), ("2", "48")]


def test_perftest_directions_of_a_bidirectional_run(linerate):
    title, rule, heading, row = (LOGS["perftest"].splitlines(True)[n] for n in (2, 4, 5, 8))
    log = title.replace("BW", "Bidirectional BW") + heading + row
    log += "".join(f" {side} results: \n{rule}{heading}{row}" for side in ("Local", "Remote"))
    assert [
        dims(r, "table", "operation") for r in parse(linerate, log).rows if r["value"] == "48"
    ] == [("1", "write_bibw"), ("1", "write_bibw_local"), ("1", "write_bibw_remote")]


def sides(tool):
    """The logs of a server that prints no table, and of its client."""
    if tool == "ucx":
        banner, rule, table = LOGS["ucx"].partition("+--------------+")
        return banner + "+" + "-" * 90 + "+\n", rule + table
    title, rest = LOGS["perftest"][LOGS["perftest"].index(" RDMA_Read") :].split("\n", 1)
    address = " remote address: LID 0x04 QPN 0x0028\n"
    return f"{title}\n{address}", f"{title}\n TX depth : 1\n{address}{rest}"


@pytest.mark.parametrize("tool", ["ucx", "perftest"])
def test_server_side_output_neither_fails_nor_hides_a_run(linerate, tmp_path, tool):
    def labelled(label, log):
        return "".join(f"{label}: {line}" for line in log.splitlines(True))

    server, client = sides(tool)
    (tmp_path / "d").mkdir()
    for name, log in {
        "server": server,
        "client": client,
        "one_stream": server + client,
        "labelled": labelled("n1", server) + labelled("n2", client),
    }.items():
        (tmp_path / "d" / name).write_text(log)
    lines = read_csv(linerate("parse", "--summary", "d").stdout)
    assert [dims(line, "source", "tables", "rows") for line in lines] == [
        (f"d/{name}", "1", "1") for name in ("client", "labelled", "one_stream")
    ]
    one_lost = labelled("n1", server) + labelled("n3", server) + labelled("n2", client)
    assert "but no table from its client" in parse(linerate, one_lost, status=1).stderr
    assert summary(linerate, server, status=1)["status"] == "no_data"


@pytest.mark.parametrize("flags", ["--timestamp-output", "--timestamp-output --tag-output"])
def test_real_prefixes_of_mpirun(linerate, tmp_path, flags):
    need("mpirun.openmpi")
    (tmp_path / "plain").write_text(LOGS["nccl"])
    command = ["mpirun.openmpi", "--allow-run-as-root", "-n", "1", *flags.split(), "cat", "plain"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert parse(linerate, log).rows == parse(linerate, LOGS["nccl"]).rows


@pytest.mark.parametrize("tag", ["", "[prterun-n1-7@1,0]"])
def test_timestamp_tells_no_writers_apart(linerate, tag):
    lines = enumerate(LOGS["osu"].splitlines(True))
    log = "".join(f"[Fri Jan  2 03:04:{n:02} 2026]{tag}<stdout>: {line}" for n, line in lines)
    assert parse(linerate, log).rows == parse(linerate, LOGS["osu"]).rows


def until(tool, text):
    return LOGS[tool][: LOGS[tool].index(text)]


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (LOGS["osu"].replace("Pass", "Fail", 1), "wrong_values"),
        (LOGS["osu"] + "FAILED: Found incorrect results\n", "wrong_values"),
        (LOGS["osu"] + "[n1:7] *** Process received signal ***\n", "failed"),
        (LOGS["osu"] + "slurmstepd: error: *** JOB 1 CANCELLED AT 10:00 ***\n", "truncated"),
        (LOGS["osu"] + "x4c0s6b0n0.hsn: rank 256 died from signal 11\n", "failed"),
        (LOGS["osu"] + "x4c0s6b0n0.hsn: rank 3 exited with code 255\n", "failed"),
        (LOGS["osu"] + "Abort(15) on node 1 (rank 1 in comm 0): Other MPI error\n", "failed"),
        (LOGS["osu"] + "slurmstepd: error: Detected 1 oom_kill event in StepId=1.0\n", "failed"),
        (LOGS["osu"] + "job.sh: line 9: 411 Killed     mpirun osu_bw\n", "failed"),
        (LOGS["osu"] + "job.sh: line 9: 411 Killed     nvidia-smi dmon\n", "ok"),
        (LOGS["osu"] + "^C[mpiexec@n1] Sending Ctrl-C to processes as requested\n", "truncated"),
        (LOGS["osu"] + "=>> PBS: job killed: walltime 61 exceeded limit 60\n", "truncated"),
        (" Couldn't create IB resources\n" + LOGS["perftest"], "failed"),
        (UCX_CSV, "ok"),
        (UCX_CSV + "[1.5] [n:1:0] a.c:3 UCX  ERROR Endpoint timeout\n", "failed"),
        (LOGS["osu"].replace("\n2048", "\nTL_CUDA ERROR: no topo\n2048"), "ok"),
        (LOGS["osu"] + "# Another tool\n  0  1000  0.45  0.00  1.00\n 2 3\n", "ok"),
        (LOGS["osu"] + "ERROR: cannot write the profile\n", "ok"),
        (until("osu", "# Send") + "ERROR: too few processes for this grid\n", "failed"),
        (until("osu", "25.75"), "truncated"),
        (until("nixl", "8192                2"), "truncated"),
        (until("nixl", "Block Size"), "truncated"),
        (until("nixl", "8192") + "Failed to post: NIXL_ERR_BACKEND\n", "failed"),
        (LOGS["nixl"] + "Consistency check failed\n", "wrong_values"),
        (until("ucc", "Total"), "truncated"),
        (until("ucc", "Total") + "UCC perftest error: timeout\n", "failed"),
        (until("ucx", "Final"), "truncated"),
        (until("ucx", "Final") + "[1.5] [n:1:0] a.c:3 UCX  ERROR Failed to run test\n", "failed"),
        (until("perftest", " 65536") + " Completion with error at client\n", "failed"),
        (LOGS["perftest"] + "VALIDATION: FAILED - 3 error(s)\n", "wrong_values"),
    ],
)
def test_status(linerate, log, status):
    assert summary(linerate, log, status=int(status != "ok"))["status"] == status


@pytest.mark.parametrize(
    ("tool", "cell"), [("osu", "1625.75"), ("nixl", "1.024000"), ("ucc", "9.50"), ("ucx", "8.750")]
)
def test_corrupt_row_is_reported(linerate, tool, cell):
    line = until(tool, cell).count("\n") + 1
    stderr = parse(linerate, LOGS[tool].replace(cell, "1?.5"), status=1).stderr
    assert f"a.log:{line}: cannot parse row" in stderr


def test_nixl_credentials_are_never_quoted(linerate, tmp_path):
    (tmp_path / "a.log").write_text(until("nixl", "Initiator"))
    stderr = linerate("report", "a.log", "-o", "out", status=1)
    assert "hunter2" not in stderr.stdout + (tmp_path / "out" / "summary.json").read_text()


def test_one_file_may_hold_every_tool(linerate):
    def measured(log):
        return [dims(r, "tool", "metric", "value") for r in parse(linerate, log).rows]

    assert measured("".join(LOGS.values())) == [m for log in LOGS.values() for m in measured(log)]


def test_probe_is_read_as_host_memory(linerate):
    need(PROBE)
    log = subprocess.run([PROBE, "-b", "1K", "-e", "2K"], capture_output=True, check=True).stdout
    row = parse(linerate, log).rows[0]
    assert dims(row, "tool", "source_memory", "gpu") == ("linerate-probe", "dram", "")


@pytest.mark.parametrize("tool", ["nccl", "osu", "nixl", "ucc", "ucx", "perftest"])
def test_summaries_agree_with_the_labels(linerate, shared_data, tool):
    directory = shared_data / "logs" / tool
    with open(directory / "expected.tsv", newline="") as file:
        labels = list(csv.DictReader(file, delimiter="\t"))
    files = [directory / label.pop("file") for label in labels]
    done = linerate("parse", "--summary", *files, status=None)
    assert "cannot read" not in done.stderr
    for label, line in zip(labels, read_csv(done.stdout), strict=True):
        line["peak_busbw"] = line["peak_bandwidth_gbs"]
        assert line["status"] == label.pop("status"), line
        for name in label.keys() - {"note"}:
            expected = label[name].strip("-") and pytest.approx(float(label[name]), abs=1e-6)
            assert (line[name] and float(line[name])) == expected, (name, line)


def test_cvs_and_cloudai_samples(linerate, shared_data):
    result = shared_data / "cvs" / "rccl_result_file.json"
    rows = read_csv(linerate("parse", result).stdout)
    expected = [record["busBw"] for record in json.loads(result.read_text())]
    assert sorted(values(rows, "bandwidth")) == sorted(expected)
    lines = read_csv(linerate("parse", "--summary", shared_data / "cloudai" / "results").stdout)
    assert [line["status"] for line in lines] == ["ok"] * 6
