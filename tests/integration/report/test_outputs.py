"""The files of the output directory, other than the page."""

import os
import resource
import xml.etree.ElementTree as ET

import pytest
from harness import read_measurements, read_summary
from nccl_log import SIZES, nccl_log

OUTPUTS = {"report.html", "summary.json", "measurements.csv", "summary.md", "junit.xml"}


@pytest.fixture
def logs(tmp_path):
    directory = tmp_path / "logs"
    directory.mkdir()
    (directory / "good.log").write_text(nccl_log(peak=380))
    (directory / "slow.log").write_text(nccl_log(peak=38))
    (tmp_path / "sol.toml").write_text("[[sol.bandwidth]]\nvalue = 400\n")
    return directory


def test_outputs_agree_on_the_verdict(linerate, logs, tmp_path):
    out = tmp_path / "out"
    linerate("report", logs, "--sol", "sol.toml", "-o", out, status=1)
    assert set(os.listdir(out)) == OUTPUTS

    summary = read_summary(out)
    assert (summary["format"], summary["verdict"]) == (1, "fail")
    good, slow = summary["tests"]
    assert (good["result"], good["reasons"], slow["result"]) == ("passed", [], "failed")
    assert (out / slow["log"]).resolve() == logs / "slow.log"

    suite = ET.parse(out / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase/failure").get("message") == slow["reasons"][0]


def test_measurements_have_a_line_per_value(linerate, logs, tmp_path):
    linerate("report", logs / "good.log", "--sol", "sol.toml", "-o", "out")
    rows = read_measurements(tmp_path / "out")
    assert len(rows) == len(SIZES) * 2 * 3
    assert {row["baseline"] for row in rows} == {""}
    for row in rows:
        if row["metric"] == "bandwidth":
            assert (row["unit"], row["sol"]) == ("GB/s", "400")
            assert float(row["attainment"]) == pytest.approx(float(row["value"]) / 400)
        else:
            assert row["sol"] == row["attainment"] == ""


def test_outputs_escape_names_and_log_bytes(linerate, tmp_path):
    name = '=HYPERLINK("x",<b>&).log'
    head = nccl_log().split("# Out of bounds")[0].encode()
    failure = b"node1: Test NCCL failure common.cu:1 '\x01\x1b\xff\xef\xbf\xbf]]><a>'\n"
    (tmp_path / name).write_bytes(head + failure)
    linerate("report", name, "-o", "out", status=1)
    row = read_measurements(tmp_path / "out")[0]
    assert row["source"] == "'" + name
    assert row["test"].startswith("'=")
    case = ET.parse(tmp_path / "out" / "junit.xml").find("testsuite/testcase")
    assert "<b>&" in case.get("name")
    assert case.find("failure") is not None


def test_full_disk_preserves_the_earlier_report(linerate, logs, tmp_path):
    out = tmp_path / "out"
    linerate("report", logs / "good.log", "-o", out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = linerate("report", logs, "-o", out, status=2, preexec_fn=fill_disk)
    assert f"cannot write {out}" in done.stderr
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_output_directory_inside_the_input_is_skipped(linerate, logs):
    for _ in range(2):
        linerate("report", logs, "--zip", "-o", logs / "out", status=None)
        assert len(read_summary(logs / "out")["tests"]) == 2


def test_links_resolve_from_a_symlinked_output_directory(linerate, logs, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "out").symlink_to("far/away")
    done = linerate("report", "logs/good.log", "-o", "out")
    assert (tmp_path / "out" / read_summary(tmp_path / "out")["tests"][0]["log"]).is_file()
    assert "far/away/report.html" in done.stdout


@pytest.mark.parametrize(("flags", "headline"), [([], "NO ERRORS"), (["--baseline=a.log"], "PASS")])
def test_terminal_is_green_only_after_a_speed_check(linerate, tmp_path, flags, headline):
    (tmp_path / "a.log").write_text(nccl_log(gpu="Unknown GPU"))
    reader, writer = os.openpty()
    linerate("report", "a.log", *flags, capture_output=False, stdout=writer, env={"NO_COLOR": ""})
    os.close(writer)
    output = os.read(reader, 65536).decode()
    os.close(reader)
    assert f"m{headline}\x1b[0m" in output
    assert ("32m" in output) == ("PASS" in output) == bool(flags)
