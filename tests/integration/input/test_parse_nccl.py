"""nccl-tests and rccl-tests: each layout, each file form, and what the rows say of a run."""

import json

import pytest
from nccl_log import nccl_log
from parse_command import parse, summary, values

TRAILER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : nan\n"
LEAD = "size count type redop root"
GROUP = " time algbw busbw #wrong"
OLD_GROUP = " time algbw busbw error"


def table(heading, *rows, ranks=4, caption="out-of-place   in-place", trailer=TRAILER):
    lines = ["# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5"]
    lines += [f"#  Rank {r} Pid 7{r} on n{r // 2} device 0 [0x1b] Some GPU" for r in range(ranks)]
    return "\n".join([*lines, f"#   {caption}", f"# {heading}", *rows, trailer])


def format_cells(factor, out="0", within="0"):
    return f"  100.0  40.00  {40 * factor:.2f}  {out}  100.0  40.00  {40 * factor:.2f}  {within}"


@pytest.mark.parametrize(
    ("expected", "printed"),
    [
        ("GB/s", "Gb/s"),
        ("GB/s", "MB/s"),
        ("GB/s", "GiB/s"),
        ("GB/s", "Gbps"),
        ("us", "ms"),
        ("B", "KB"),
    ],
)
def test_heading_with_another_unit_fails(linerate, tmp_path, expected, printed):
    (tmp_path / "a.log").write_text(nccl_log(360).replace(f"({expected})", f"({printed})"))
    assert f"has the unit {printed};" in linerate("report", "a.log", "-o", "out", status=1).stdout


def test_row_gives_three_metrics_for_each_placement(linerate):
    log = table(LEAD + GROUP * 2, "4096 1024 float sum -1 1.5 2.5 3.75 0 4.5 5.5 8.25 0")
    rows = parse(linerate, log).rows
    assert [(r["placement"], r["metric"], r["value"], r["bandwidth_basis"]) for r in rows] == [
        ("out_of_place", "latency", "1.5", ""),
        ("out_of_place", "algorithm_bandwidth", "2.5", ""),
        ("out_of_place", "bandwidth", "3.75", "bus"),
        ("in_place", "latency", "4.5", ""),
        ("in_place", "algorithm_bandwidth", "5.5", ""),
        ("in_place", "bandwidth", "8.25", "bus"),
    ]
    expected = dict(datatype="float", redop="sum", root="", ranks="4", nodes="2", gpu="Some GPU")
    assert expected.items() <= rows[0].items()


@pytest.mark.parametrize(
    ("operation", "lead", "cells"),
    [
        ("all_reduce", LEAD, "1000000 float sum -1" + format_cells(1.5)),
        ("reduce_scatter", LEAD, "250000 float sum -1" + format_cells(0.75)),
        ("all_gather", LEAD, "250000 float none -1" + format_cells(0.75)),
        ("alltoall", LEAD, "250000 float none -1" + format_cells(0.75, within="N/A")),
        ("broadcast", LEAD, "1000000 float none 0" + format_cells(1)),
        ("reduce", LEAD, "1000000 float sum 2" + format_cells(1)),
        ("sendrecv", LEAD, "1000000 float sum -1" + format_cells(1, within="N/A")),
        ("hypercube", LEAD, "250000 float -1" + format_cells(1)),
        ("all_reduce", "size count type redop", "1000000 float sum" + format_cells(1.5, "2e-07")),
        ("all_gather", "size count type", "250000 float" + format_cells(0.75, "0e+00")),
        ("alltoall", "size count type redop", "250000 float" + format_cells(0.75, "0e+00")),
        ("broadcast", "size count type root", "1000000 float 0" + format_cells(1, "0e+00")),
        ("sendrecv", "size count type", "1000000 float" + format_cells(1, "0e+00")),
    ],
)
def test_collective_is_inferred_from_the_rows(linerate, operation, lead, cells):
    group = OLD_GROUP if "e+00" in cells or "e-07" in cells else GROUP
    parsed = parse(linerate, table(lead + group * 2, "4000000 " + cells), name="scatter.log")
    assert {row["operation"] for row in parsed.rows} == {operation}
    assert parsed.stderr == ""


ROOTED = table(LEAD + GROUP * 2, "4000000 250000 float none 0" + format_cells(0.75))


def test_two_collectives_that_fit_are_both_named(linerate):
    parsed = parse(linerate, ROOTED)
    assert parsed.rows[0]["operation"] == ""
    assert "gather or scatter" in parsed.stderr and "--operation" in parsed.stderr


def test_collective_comes_from_option_command_or_file_name(linerate):
    def operation(*arguments, log=ROOTED, **options):
        return parse(linerate, log, *arguments, **options).rows[0]["operation"]

    assert operation("--operation", "scatter", name="gather.log") == "scatter"
    assert operation(name="gather.log") == "gather"
    assert operation(log="+ mpirun ./build/scatter_perf -b 8\n" + ROOTED) == "scatter"
    assert operation("--operation", "scatter", log=nccl_log()) == "all_reduce"
    assert (
        "unknown collective 'scater'"
        in parse(linerate, ROOTED, "--operation", "scater", status=2).stderr
    )


def test_ranks_follow_from_the_rows_of_an_excerpt(linerate):
    for cells, ranks in [("500000 float none -1", 0.5), ("1000000 float sum -1", 1.75)]:
        log = table(LEAD + GROUP * 2, f"4000000 {cells}{format_cells(ranks)}", ranks=0)
        assert parse(linerate, log).rows[0]["ranks"] == ("2" if ranks < 1 else "8")


def test_oldest_layout_is_in_milliseconds(linerate):
    log = (
        "nThread 1 nGpus 2 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5\n"
        "# Using devices\n#   Rank  0 on  old device  0 [0x04] Tesla P100\n"
        "#   Rank  1 on  old device  1 [0x05] Tesla P100\n\n#      out-of-place\n"
        "#  bytes  N  type  root  time  algbw  busbw  res\n"
        "  4000000  1000000  float  0  0.500  8.00  8.00  \tN/A\n"
        " Out of bounds values : 0 OK\n Avg bus bandwidth    : 8\n"
    )
    rows = parse(linerate, log).rows
    assert values(rows, "latency") == [500]
    assert (rows[0]["operation"], rows[0]["ranks"]) == ("broadcast", "2")


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        (GROUP * 2 + " timestamp", "1 2 3 0 4 5 7.5 0  2026-01-02 03:04:05", {"latency": [1, 4]}),
        (GROUP * 2 + " algo proto nchannels", "1 2 3 0 4 5 7.5 0 RING LL 8", {"latency": [1, 4]}),
        (GROUP * 2 + " algo proto nchannels", "1 2 3 0 4 5 7.5 0COLLNET_CHAIN N/A N/A", {}),
        (" cputime algbw busbw #wrong" * 2, "1 2 3 0 4 5 7.5 0", {"latency": []}),
        (" time extra algbw busbw #wrong" * 2, "1 9 2 3 0 4 9 5 7.5 0", {"latency": [1, 4]}),
        (
            (GROUP + " i_min i_max i_p99 i_cv%") * 2,
            "1 2 3 0 0.5 9 8 1.1 4 5 7.5 0 3.5 19 18 2.2",
            {"latency_min": [0.5, 3.5], "latency_p99": [8, 18]},
        ),
        (GROUP * 2, "1.1e+07 2 3 N/A 4 5 7.5 N/A", {"latency": [1.1e7, 4]}),
    ],
)
def test_heading_determines_columns(linerate, heading, cells, expected):
    rows = parse(linerate, table(LEAD + heading, f"4096 1024 float sum -1 {cells}")).rows
    assert values(rows, "bandwidth") == [3, 7.5]
    assert {metric: values(rows, metric) for metric in expected} == expected


@pytest.mark.parametrize("caption", ["in-place", "out-of-place"])
def test_caption_sets_placement_of_single_group(linerate, caption):
    log = table(LEAD + GROUP, "4096 1024 float sum -1 1 2 3 0", caption=caption)
    assert {r["placement"] for r in parse(linerate, log).rows} == {caption.replace("-", "_")}


def test_sweeps_under_one_heading_stay_apart(linerate):
    keys = [(t, op, root) for t in ("int8", "half") for op in ("sum", "max") for root in "01"]
    rows = [f"64 8 {' '.join(key)}{format_cells(1)}" for key in keys for _cycle in range(2)]
    parsed = parse(linerate, table(LEAD + GROUP * 2, *rows)).rows
    kept = [r for r in parsed if r["metric"] == "bandwidth" and r["placement"] == "in_place"]
    assert [(r["datatype"], r["redop"], r["root"]) for r in kept] == [
        key for key in keys for _cycle in range(2)
    ]


@pytest.mark.parametrize(
    ("group_of", "ranks", "nodes"), [(lambda r: r % 8, "2", "2"), (lambda r: r // 8, "8", "1")]
)
def test_split_communicators_count_one_group(linerate, group_of, ranks, nodes):
    log = nccl_log()
    for rank in range(16):
        log = log.replace(f"Rank {rank:2} Group  0", f"Rank {rank:2} Group {group_of(rank):2}")
    row = parse(linerate, log).rows[0]
    assert (row["ranks"], row["nodes"]) == (ranks, nodes)


COMPLETE = nccl_log()
DEAD = COMPLETE[: COMPLETE.index("        1024  ")]
HEADLESS = COMPLETE[len(DEAD) :]
FAILURE = "node2: Test NCCL failure common.cu:401 'remote process exited'\n"


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (DEAD, "truncated"),
        (DEAD + FAILURE, "failed"),
        (DEAD + "srun: error: node2: task 9: Killed\n", "failed"),
        (DEAD + COMPLETE, "truncated"),
        (HEADLESS, "truncated"),
        (HEADLESS + COMPLETE, "truncated"),
        (HEADLESS.replace("0 OK", "3 FAILED") + COMPLETE, "wrong_values"),
        ("# Out of bounds values : 3 FAILED\n" + COMPLETE, "wrong_values"),
        (HEADLESS.splitlines(True)[0] + COMPLETE, "ok"),
        (
            "[ERROR] The number of requested GPUs (8) is greater than the number\n" + COMPLETE,
            "failed",
        ),
        (DEAD + FAILURE + COMPLETE, "failed"),
        (COMPLETE + FAILURE, "failed"),
        ("There are not enough slots available in the system\n" + COMPLETE, "failed"),
        (COMPLETE.replace("0 OK", "3 FAILED"), "wrong_values"),
        (COMPLETE.replace("\n# Collective test con", " FAILED\n# Collective test con"), "failed"),
        (table(LEAD + GROUP * 2), "no_data"),
        (
            table(LEAD + OLD_GROUP * 2, "8 2 float sum 0" + format_cells(1, "3e-01*")),
            "wrong_values",
        ),
        ("PMIX ERROR: error in file\nsrun: error: ioctl(TIOCGWINSZ)\n" + COMPLETE, "ok"),
        (COMPLETE + "srun: error: node2: task 9: Killed\n", "failed"),
        (
            COMPLETE + "+ srun alltoall_perf\nsrun: error: node2: task 9: Killed\n" + COMPLETE,
            "failed",
        ),
        ("ssh: connect to host w1 port 22: Connection refused\n" + COMPLETE, "ok"),
        ("ssh: connect to host w1 port 22: Connection refused\n", "failed"),
        ("+ grep 'Test NCCL failure' last.log\n" + COMPLETE, "ok"),
        (DEAD + "  0  350  45  50  100  80  0  0  2619  1980\n" + COMPLETE[len(DEAD) :], "ok"),
    ],
)
def test_status(linerate, log, status):
    assert summary(linerate, log, status=int(status != "ok"))["status"] == status


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_data_mismatch_names_size_and_line(linerate, encoding, line_end):
    log = nccl_log(wrong_at=1 << 26)
    line = next(n for n, text in enumerate(log.splitlines(), 1) if text.split()[0] == "67108864")
    stderr = parse(linerate, log.replace("\n", line_end).encode(encoding), status=1).stderr
    assert f"a.log:{line}: Data mismatch at 64 MiB, out_of_place: 12 elements." in stderr


@pytest.mark.parametrize("cell", ["nan", "-nan", "inf", "-3.5"])
def test_invalid_cell_is_reported_and_row_is_kept(linerate, cell):
    log = table(LEAD + GROUP * 2, f"4096 1024 float sum -1 1 2 {cell} 0 4 5 7.5 0")
    parsed = parse(linerate, log, status=1)
    assert [float(row["value"]) for row in parsed.rows] == [1, 2, 4, 5, 7.5]
    assert "a.log:8: Invalid value: bandwidth at 4 KiB is" in parsed.stderr


@pytest.mark.parametrize(
    "row",
    [
        "64 16 float sum -1 1,5 2,5 3,5 0 4,5 5,5 6,5 0",
        "64 16 float sum -1 1 2 3 0 4 5 6 0 7",
        "64 16 float sum -1 1 2 3 0",
        "6x4 16 float sum -1 1 2 3 0 4 5 6 0",
        "?64 16 float sum -1 1 2 3 0 4 5 6 0",
    ],
)
def test_unreadable_row_is_reported_with_its_line(linerate, row):
    good = "8 2 float sum -1" + format_cells(1.5)
    parsed = parse(linerate, table(LEAD + GROUP * 2, good, row, good), status=1)
    assert {r["size_bytes"] for r in parsed.rows} == {"8"} and len(parsed.rows) == 12
    assert f"a.log:9: cannot parse row: {row}" in parsed.stderr


def test_two_broken_rows_stay_apart_when_blank_lines_were_removed(linerate):
    debug = "n1:7:7 [0] NCCL INFO Connected\n"
    rows = [f"  {size} 2 float sum -1{debug}{format_cells(1.5)}{debug}" for size in (8, 16)]
    log = table(LEAD + GROUP * 2, "".join(rows))
    assert values(parse(linerate, log).rows, "bandwidth") == [60] * 4


def test_rows_outside_table_are_reported(linerate):
    no_heading = "".join(line for line in COMPLETE.splitlines(True) if "algbw" not in line)
    assert "a.log:25: Rows cannot be parsed" in parse(linerate, no_heading, status=1).stderr
    assert (
        "a.log:60: Ignored a row after the trailer" in parse(linerate, COMPLETE + HEADLESS).stderr
    )


def test_missing_rows_are_reported(linerate):
    log = "".join(line for line in COMPLETE.splitlines(True) if "8589934592    2147" not in line)
    assert "Rows are missing" in parse(linerate, log, status=1).stderr


def nccl_json(wrong=0.0, sizes=(1024, 2048), **more):
    group = {"time": 10.5, "alg_bw": 2.0, "bus_bw": 3.5, "nwrong": wrong}
    devices = [{"rank": 4 * n, "hostname": f"n{n}", "device_info": "Some GPU"} for n in range(2)]
    result = {"type": "float", "redop": "sum", "root": "    -1", "out_of_place": group}
    return {
        "version": 1,
        "start_time": "2026-01-02 03:04:05",
        "args": ["/opt/all_reduce_perf", "-g", "4"],
        "env": ["TOKEN=hunter2hunter2", 'ODD={"size": [}'],
        "nccl_version": 22807,
        "config": {"nthreads": 1, "ngpus": 4, "devices": devices},
        "results": [{"size": size, **result, "in_place": group, **more} for size in sizes],
        "out_of_bounds": {"count": 0, "okay": "true"},
        "average_bus_bandwidith": {"bandwidith": 3.5, "okay": "unchecked"},
        "errors": [""],
    }


@pytest.mark.parametrize("indent", [None, 2])
def test_nccl_json(linerate, indent):
    rows = parse(linerate, json.dumps(nccl_json(), indent=indent)).rows
    assert values(rows, "bandwidth") == [3.5] * 4
    expected = dict(tool="nccl-tests", operation="all_reduce", ranks="8", nodes="2", root="")
    assert expected.items() <= rows[0].items()


def test_nccl_json_failure_does_not_quote_environment(linerate):
    complete = json.dumps(nccl_json())
    for log, rows, status in [
        (complete[: complete.index('"size": 2048') + 40], "1", "truncated"),
        (json.dumps(nccl_json(wrong=5.0)), "2", "wrong_values"),
        (complete.replace('"bus_bw": 3.5', '"bus_bw": inf', 1), "2", "ok"),
    ]:
        line = summary(linerate, log, status=1)
        assert (line["rows"], line["status"]) == (rows, status)
        linerate("report", "a.log", "-o", "out", status=1)
        for name in ("summary.json", "summary.md", "junit.xml"):
            assert "hunter2" not in (linerate.directory / "out" / name).read_text()


def test_one_line_of_json_may_be_longer_than_a_line_of_text(linerate):
    document = nccl_json(sizes=range(1, 301), times_us=[[1.25] * 100] * 60)
    assert summary(linerate, json.dumps(document))["rows"] == "300"


RECORDS = [
    dict(numCycle=0, name="AlltoAllv", nodes=9, ranks=2, ranksPerNode=1, gpusPerRank=4, size=size)
    | dict(
        type="half",
        redop="",
        inPlace=is_in_place,
        time=9.5,
        algBw=2,
        busBw=1.75 + is_in_place,
        wrong="0",
    )
    for size in (64, 128)
    for is_in_place in (0, 1)
]
CSV = "numCycle,collective,ranks,rankspernode,gpusperrank,size,type,redop,inplace,time,algbw,busbw,"
FORMS = {
    "lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "list": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]\n",
    "one line": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
    "sorted": json.dumps(RECORDS, indent=2, sort_keys=True),
    "csv": CSV + "#wrong\n" + "".join(json.dumps([*r.values()])[1:-1] + "\n" for r in RECORDS),
}


@pytest.mark.parametrize("form", FORMS)
def test_rccl_records(linerate, form):
    text = FORMS[form]
    rows = parse(linerate, text).rows
    assert values(rows, "bandwidth") == [1.75, 1.75, 2.75, 2.75]
    expected = dict(tool="rccl-tests", operation="alltoallv", ranks="8", nodes="", datatype="half")
    assert expected.items() <= rows[0].items()
    assert summary(linerate, text[: text.rindex("2.75") + 2], status=1)["status"] == "truncated"
    assert summary(linerate, text.replace('"0"', '"7"', 1), status=1)["status"] == "wrong_values"


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quote", ["", '"'])
def test_rccl_csv_as_a_spreadsheet_saves_it(linerate, separator, quote):
    heading = (CSV + "#wrong").replace("ranks,", "nodes,ranks,").upper().split(",")
    lines = [heading, *(record.values() for record in RECORDS)]
    saved = "\n".join(separator.join(f"{quote}{cell}{quote}" for cell in line) for line in lines)
    assert parse(linerate, saved).rows == parse(linerate, FORMS["csv"]).rows


def test_complete_list_does_not_hide_truncated_list(linerate):
    cut = FORMS["list"][: FORMS["list"].index('{"numCycle', 400)]
    assert summary(linerate, cut + FORMS["list"], status=1)["status"] == "truncated"
    line = summary(linerate, FORMS["csv"] + FORMS["lines"] + FORMS["csv"])
    assert (line["tables"], line["rows"]) == ("3", "6")


def test_table_that_was_made_into_markdown(linerate):
    log = "| nccl-tests version 2.17.6 |\n" + table(LEAD + GROUP, "64 16 float sum -1 1 2 3 0")
    for line in ("# " + LEAD + GROUP, "64 16 float sum -1 1 2 3 0"):
        log = log.replace(line, "| " + " | ".join(line.strip("# ").split()) + " |")
    assert values(parse(linerate, log).rows, "bandwidth") == [3]
