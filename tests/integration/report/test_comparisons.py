"""How runs are grouped and labeled, and what the terminal and summary.md say."""

import gzip
import re

import pytest
from fake_fleet import Fleet
from nccl_log import SIZES, nccl_log
from page_data import decode_curves, read_group_labels, read_page_data
from report_inputs import (
    build_nixl_log,
    flat_target,
    write,
    write_pairs,
    write_recorded,
    write_runs,
    write_sweep,
)


def write_logs(directory, **logs):
    return [write(directory / f"{name}.log", log).name for name, log in logs.items()]


def test_groups_split_by_operation_and_labels_default_to_names(linerate, tmp_path):
    logs = write_logs(tmp_path, a=nccl_log(), b=nccl_log(operation="all_gather"), c=nccl_log(300))
    linerate("report", *logs)
    assert read_group_labels(tmp_path / "linerate-report") == [
        ("all_reduce", ["a", "c"]),
        ("all_gather", ["b"]),
    ]


def test_label_includes_only_differing_properties(linerate, tmp_path):
    linerate("report", *write_logs(tmp_path, a=nccl_log(gpus=4), b=nccl_log(gpus=8)))
    assert read_group_labels(tmp_path / "linerate-report") == [
        ("all_reduce", ["a, 8 ranks", "b, 16 ranks"])
    ]


def test_label_omits_a_dimension_that_does_not_distinguish_all_runs(linerate, tmp_path):
    linerate("report", *write_logs(tmp_path, a=nccl_log(gpus=4), b=nccl_log(), c=nccl_log()))
    assert read_group_labels(tmp_path / "linerate-report") == [("all_reduce", ["a", "b", "c"])]


def test_tables_of_one_log_are_separate_runs(linerate, tmp_path):
    linerate("report", *write_logs(tmp_path, both=nccl_log(300) + nccl_log(200)))
    [(_, labels)] = read_group_labels(tmp_path / "linerate-report")
    assert len(set(labels)) == 2
    assert all(re.fullmatch(r"line \d+", label) for label in labels)


def test_sweep_merges_repeats_and_names_the_fastest_settings(linerate, tmp_path):
    done = linerate("report", write_sweep(tmp_path / "swept"))
    assert read_group_labels(tmp_path / "linerate-report") == [
        ("all_reduce", ["NCCL_ALGO=Ring", "NCCL_ALGO=Tree"])
    ]
    assert re.search(r"^NCCL_ALGO=Tree .* 200\.0 +-44\.4%$", done.stdout, re.M)
    assert re.search(r"^NCCL_ALGO=Tree +8 B to 4 MiB +150\.0%$", done.stdout, re.M)
    assert re.search(r"^NCCL_ALGO=Ring +8 MiB to 8 GiB +79\.8%$", done.stdout, re.M)


def test_sweep_lead_within_the_range_of_repeats_is_a_tie(linerate, tmp_path):
    for name, peaks in [("a", [300, 330, 360]), ("b", [290, 310, 350])]:
        for repeat, peak in enumerate(peaks):
            write_recorded(tmp_path / "in", name, nccl_log(peak), {"MODE": name}, repeat, 3)
    output = linerate("report", "in").stdout
    assert re.search(
        r"^Fastest setting +Sizes\nMODE=a \(tied with 1\) +8 B to 8 GiB$", output, re.M
    )


def test_title_includes_only_distinguishing_parameters(linerate, tmp_path):
    write_sweep(tmp_path / "in")
    write_recorded(tmp_path / "in", "alone", nccl_log(), {"NCCL_ALGO": "NVLS"})
    titles = re.findall(r"^passed  (.*?)  ", linerate("report", "in").stdout, re.M)
    assert {"alone", "sweep step=2 NCCL_ALGO=Tree #3"} <= set(titles)


def test_curve_omits_zero_byte_calls(linerate, tmp_path):
    log = nccl_log(operation="all_gather", sizes=[0, 0, 128, 256], noise=0.1)
    linerate("report", *write_logs(tmp_path, a=log))
    data = read_page_data(tmp_path / "linerate-report")
    curves = decode_curves(data, data["groups"][0]["runs"][0])
    assert [curve["sizes"] for curve in curves] == [[128, 256]] * 6


def test_terminal_shows_the_change_from_the_baseline(linerate, tmp_path):
    old, new = write_logs(tmp_path, old=nccl_log(400), new=nccl_log(300))
    done = linerate("report", new, "--baseline", old, status=1)
    assert re.search(r"256 KiB .* 8 GiB vs baseline\nnew .* 299\.9 +-24\.9%$", done.stdout, re.M)


def test_repeats_of_two_separate_runs_are_not_merged(linerate, tmp_path):
    for directory in ("monday", "friday"):
        for repeat in range(2):
            write_recorded(tmp_path / directory, "same", nccl_log(), repeat=repeat, repeats=2)
    done = linerate("report", "monday", "friday")
    assert "passed  same #2 (friday) " in done.stdout
    [(_, labels)] = read_group_labels(tmp_path / "linerate-report")
    assert labels == ["monday", "friday"]


def test_sweep_excludes_runs_with_a_data_mismatch(linerate, tmp_path):
    cut = nccl_log(900).split("# Out of bounds")[0]
    for repeat, log in enumerate([cut, nccl_log(900, wrong_at=8)]):
        write_recorded(tmp_path / "in", "a", log, {"MODE": "a"}, repeat, 2)
    for name, peak in [("b", 300), ("c", 200)]:
        write_recorded(tmp_path / "in", name, nccl_log(peak), {"MODE": name})
    done = linerate("report", "in", status=1)
    assert re.search(r"^Fastest setting .*\nMODE=b .* to 8 GiB ", done.stdout, re.M)


def test_group_by_accepts_dimensions_and_parameters(linerate, tmp_path):
    for name, gpus, algorithm in [("a", 4, "Ring"), ("b", 8, "Ring"), ("c", 8, "Tree")]:
        write_recorded(tmp_path / "in", name, nccl_log(gpus=gpus), {"ALGO": algorithm})
    linerate("report", "in", "--group-by", "ranks")
    assert read_group_labels(tmp_path / "linerate-report") == [
        ("all_reduce, 8 ranks", ["a"]),
        ("all_reduce, 16 ranks", ["ALGO=Ring", "ALGO=Tree"]),
    ]
    linerate("report", "in", "--group-by", "ALGO")
    assert read_group_labels(tmp_path / "linerate-report")[0] == (
        "all_reduce, ALGO=Ring",
        ["a, 8 ranks", "b, 16 ranks"],
    )


def test_labels_apply_by_name_or_in_order(linerate, tmp_path):
    logs = write_logs(tmp_path, a=nccl_log(), b=nccl_log(), c=nccl_log())
    linerate("report", *logs, "--label", "MTU=9000", "--label", "a.log=before", "--label", "x")
    assert read_group_labels(tmp_path / "linerate-report") == [
        ("all_reduce", ["before", "MTU=9000", "x"])
    ]


def test_terminal_compares_by_size_and_matches_the_page_verdict(linerate, tmp_path):
    logs = write_logs(tmp_path, good=nccl_log(380), poor=nccl_log(190, sizes=SIZES[20:]))
    done = linerate("report", *logs, "--sol", flat_target(tmp_path), status=1)
    assert re.search(r"^failed +poor +189\.9 .* 47\.\d%$", done.stdout, re.M)
    assert re.search(r"^Run +16 MiB +128 MiB +1 GiB +8 GiB +8 GiB vs first$", done.stdout, re.M)
    assert re.search(r"^poor .* 189\.9 +-49\.9%$", done.stdout, re.M)
    sentence = re.search(r"^FAIL  (.*)", done.stdout, re.M)[1]
    assert sentence.startswith("Of 2 tests, 1 failed and 1 passed.")
    for name in ("report.html", "summary.md"):
        assert sentence in (tmp_path / "linerate-report" / name).read_text()
    assert "\x1b" not in done.stdout


def test_equal_findings_are_merged(linerate, tmp_path):
    done = linerate("report", write_runs(tmp_path / "runs", 5))
    assert len(re.findall("No target applies", done.stdout)) == 1
    assert "All 5 tests: " in done.stdout


def test_data_mismatch_is_listed_before_performance_failures(linerate, tmp_path):
    runs = write_runs(tmp_path / "runs", 30, slow=range(20))
    write(runs / "zz.log", nccl_log(wrong_at=1024))
    done = linerate("report", runs, "--sol", flat_target(tmp_path), status=1)
    assert re.search(r"^Failures\n.*zz: .*Data mismatch", done.stdout, re.M)


def test_terminal_output_is_bounded_for_many_tests(linerate, tmp_path):
    runs = write_runs(tmp_path / "runs", 200, slow=range(0, 200, 3))
    done = linerate("report", runs, "--sol", flat_target(tmp_path), status=1)
    assert len(done.stdout.splitlines()) < 50
    assert re.search(r"^median: ", done.stdout, re.M)


def test_terminal_summarizes_a_fleet_by_node(linerate, tmp_path):
    done = linerate("report", write_pairs(tmp_path / "pairs", 64), status=1)
    assert re.search(r"^failed +node6 +1$", done.stdout, re.M)
    assert re.search(r"^passed +node\[1-5,7-64\] +63$", done.stdout, re.M)
    assert "FAIL  Of 64 nodes, 1 failed and 63 passed." in done.stdout
    assert done.stdout.count("No target applies") == 1


def test_terminal_and_markdown_escape_names(linerate, tmp_path):
    name = "a|<b>*x*[y](z)@all\x1b[2J.log"
    write(tmp_path / name, nccl_log(wrong_at=8))
    done = linerate("report", name, status=1)
    assert "\x1b" not in done.stdout
    markdown = (tmp_path / "linerate-report" / "summary.md").read_text()
    assert r"| failed | a\|&lt;b&gt;\*x\*\[y\](z)@&#8203;all?\[2J |" in markdown


def test_probe_results_get_the_host_memory_note(linerate, tmp_path):
    log = "# linerate-probe version 0.1.0\n" + nccl_log().split("\n", 1)[1]
    done = linerate("report", *write_logs(tmp_path, probe=log))
    page = (tmp_path / "linerate-report" / "report.html").read_text()
    for text in (done.stdout, page):
        assert text.count("host memory, not GPUs") == 1


def test_truncated_run_does_not_reduce_the_compared_sizes(linerate, tmp_path):
    cut = nccl_log(sizes=SIZES[:3]).split("# Out of bounds")[0]
    done = linerate("report", *write_logs(tmp_path, a=nccl_log(), b=nccl_log(), cut=cut), status=1)
    assert "8 GiB vs first" in done.stdout
    assert "and 1 without that size" in done.stdout


def test_page_quotes_the_tail_of_a_compressed_log(linerate, tmp_path):
    log = nccl_log().split("# Out of bounds")[0] + "the switch\0 \x1b[1;31mrebooted\r\n\n"
    (tmp_path / "cut.log.gz").write_bytes(gzip.compress(log.encode()))
    linerate("report", "cut.log.gz", status=1)
    page = (tmp_path / "linerate-report" / "report.html").read_text()
    assert re.search(r"End of the log.*8589934592.*the switch. rebooted</span></pre>", page)


def test_headline_names_a_faulty_switch_without_failed_nodes(linerate, tmp_path):
    write(tmp_path / "switches", "n[1-4] leaf1\nn[5-8] leaf2\nn[9-12] leaf3\n")
    fleet = Fleet(linerate)
    uplink = "[[ $hosts =~ n[5-8] && ! $hosts =~ n[5-8].*n[5-8] ]] && speed=12"
    fleet.validate(12, "--topology", "switches", faults=uplink, status=1)
    assert "FAIL  The switch leaf2 is at fault. " in fleet.done.stdout
    assert len(fleet.done.stdout.splitlines()) < 20


def test_terminal_takes_no_median_across_batch_sizes(linerate, tmp_path):
    logs = {
        memory: build_nixl_log(memory, [1 << n for n in range(8)]) for memory in ("DRAM", "VRAM")
    }
    output = linerate("report", *write_logs(tmp_path, **logs)).stdout
    assert "median" not in output
    assert "and 4 more in report.html" in output


def test_colon_in_a_file_name_is_part_of_the_test_name(linerate, tmp_path):
    names = ["run-08:15:00", "run-09:15:00"]
    linerate("report", *write_logs(tmp_path, **dict.fromkeys(names, nccl_log())))
    assert read_group_labels(tmp_path / "linerate-report") == [("all_reduce", names)]


@pytest.mark.parametrize(
    "line",
    [
        "[node1:4000] Signal: Segmentation fault (11)",
        "[node1:4000:0:4000] Caught signal 7 (Bus error: nonexistent physical address)",
        "mpirun noticed that process rank 3 with PID 0 on node node1 exited on signal 9 (Killed).",
    ],
)
def test_crash_excerpt_has_the_signal_line_above_a_long_backtrace(linerate, tmp_path, line):
    backtrace = "".join(f"[node1:4000] [{depth}] libnccl.so.2(+0x5a0)\n" for depth in range(900))
    log = nccl_log(sizes=SIZES[:5]).split("# Out of bounds")[0] + f"{line}\n{backtrace}"
    linerate("report", *write_logs(tmp_path, crash=log), status=1)
    page = (tmp_path / "linerate-report" / "report.html").read_text()
    assert f"<dt>Signal</dt><dd><pre><span>{line}</span>" in page


def test_attainment_is_rounded_alike_in_every_output(linerate, tmp_path):
    logs = write_logs(tmp_path, a=nccl_log(308))
    done = linerate("report", *logs, "--sol", flat_target(tmp_path), status=1)
    outputs = [
        (tmp_path / "linerate-report" / name).read_text() for name in ("report.html", "summary.md")
    ]
    for text in (done.stdout, *outputs):
        assert text.count("76.9%") >= 3
        assert "77.0%" not in text
