"""Scaling studies and tuning sweeps, as summary.json and the terminal give them."""

import re

import pytest
from harness import read_summary
from nccl_log import SIZES, nccl_log
from report_inputs import (
    flat_target,
    slow_down_placement,
    write,
    write_recorded,
    write_scaling_study,
)


def report_summary(linerate, *arguments, status=0):
    output = linerate("report", *arguments, "-o", "out", status=status).stdout
    return read_summary(linerate.directory / "out"), output


def get_values(series, key):
    return [point[key] for point in series["points"]]


def test_scaling_gives_efficiency_relative_to_the_smallest_multi_node_run(linerate, tmp_path):
    write_scaling_study(tmp_path / "in", {1: 480, 2: 380, 4: 361, 16: 342})
    summary, output = report_summary(linerate, "in", "--sol", flat_target(tmp_path))
    [series] = summary["scaling"]
    assert (series["axis"], series["bandwidth_size_bytes"]) == ("nodes", SIZES[-1])
    assert get_values(series, "count") == [1, 2, 4, 16]
    assert get_values(series, "efficiency") == pytest.approx([None, 1, 0.95, 0.9], abs=1e-3)
    assert get_values(series, "latency_us") == [22, 24, 28, 52]
    assert get_values(series, "sol_gbs") == [400] * 4
    assert re.search(r"^ +16 +341\.\d +400\.0 +(89\.9|90\.0)% +52\.00$", output, re.M)


def test_scaling_has_a_series_per_directory(linerate, tmp_path):
    write_scaling_study(tmp_path / "aws", {2: 380, 4: 360})
    write_scaling_study(tmp_path / "gcp", {2: 300, 4: 240, 8: 210})
    summary, _ = report_summary(linerate, "aws", "gcp")
    assert [(s["series"], get_values(s, "count")) for s in summary["scaling"]] == [
        ("aws", [2, 4]),
        ("gcp", [2, 4, 8]),
    ]


def test_scaling_ignores_a_parameter_that_follows_the_count(linerate, tmp_path):
    for algorithm in ("Ring", "Tree"):
        for count in (2, 4):
            log = nccl_log(hosts=list("abcd")[:count])
            variables = {"ALGO": algorithm, "NODES": str(count)}
            name = f"test{count}"
            write_recorded(tmp_path / "in", name, log, variables, step=1 + (algorithm == "Tree"))
    summary, _ = report_summary(linerate, "in")
    assert [s["series"] for s in summary["scaling"]] == ["ALGO=Ring", "ALGO=Tree"]
    assert summary["sweeps"] == []


def test_scaling_uses_ranks_on_one_node(linerate, tmp_path):
    for gpus in (2, 4, 8):
        write(tmp_path / "in" / f"{gpus}.log", nccl_log(hosts=["a"], gpus=gpus))
    [series] = report_summary(linerate, "in")[0]["scaling"]
    assert (series["axis"], get_values(series, "count")) == ("ranks", [2, 4, 8])


def test_scaling_uses_the_worse_placement_at_a_size_that_every_count_has(linerate, tmp_path):
    write(tmp_path / "in/2.log", nccl_log(sizes=SIZES[:-2]))
    rounded = [size - size % 24 for size in SIZES[3:]]
    log = slow_down_placement(nccl_log(hosts=list("abc"), sizes=rounded), "in_place", rounded, 0.5)
    write(tmp_path / "in/3.log", log)
    [series] = report_summary(linerate, "in", status=None)[0]["scaling"]
    assert series["bandwidth_size_bytes"] == SIZES[-3]
    assert get_values(series, "efficiency") == pytest.approx([1, 0.5], abs=1e-2)


def test_scaling_keeps_a_crashed_count_without_values(linerate, tmp_path):
    write_scaling_study(tmp_path / "in", {2: 380, 4: 360})
    truncated = nccl_log(hosts=list("abcdefgh"), sizes=SIZES[:4]).split("# Out of bounds")[0]
    write(tmp_path / "in/nodes8.log", truncated)
    [series] = report_summary(linerate, "in", status=1)[0]["scaling"]
    assert series["bandwidth_size_bytes"] == SIZES[-1]
    assert get_values(series, "bandwidth_gbs")[2] is None


def test_scaling_is_absent_for_unrelated_runs(linerate, tmp_path):
    write(tmp_path / "in/h100.log", nccl_log(gpu="Model A"))
    write(tmp_path / "in/a100.log", nccl_log(hosts=list("abcd"), gpu="Model B"))
    assert report_summary(linerate, "in")[0]["scaling"] == []


@pytest.mark.parametrize("default", [{}, {"ALGO": ""}])
def test_sweep_covers_every_size_with_the_gain_over_the_default(linerate, tmp_path, default):
    write_recorded(tmp_path / "in", "default", nccl_log(300, latency=20), default)
    write_recorded(tmp_path / "in", "ring", nccl_log(360, latency=40), {"ALGO": "Ring"})
    summary, output = report_summary(linerate, "in")
    assert [sweep["placement"] for sweep in summary["sweeps"]] == ["out_of_place", "in_place"]
    sweep = summary["sweeps"][0]
    smallest, *_, largest = sweep["sizes"]
    assert [entry["size_bytes"] for entry in sweep["sizes"]] == SIZES
    assert (smallest["fastest"], smallest["gain_over_default"]) == ([sweep["default"]], 0)
    assert largest["fastest"] == ["ALGO=Ring"]
    assert largest["gain_over_default"] == pytest.approx(0.2, abs=1e-3)
    assert re.search(
        r" 8 B to 16 MiB .* 0\.0%\nALGO=Ring +32 MiB to 8 GiB .* 19\.9%$", output, re.M
    )


def test_sweep_summary_lists_any_number_of_ranges(linerate, tmp_path):
    for name, parity in [("a", 0), ("b", 1)]:
        log = slow_down_placement(nccl_log(), "out_of_place", SIZES[parity::2], 0.8)
        write_recorded(tmp_path / "in", name, log, {"MODE": name})
    _, output = report_summary(linerate, "in", status=None)
    assert len(re.findall(r"^MODE=[ab] +\d+ \w*B +2[45]\.\d%$", output, re.M)) == len(SIZES)
