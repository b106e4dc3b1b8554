"""Text from nodes stays text in every output, also where it is not UTF-8."""

import csv
import json
import re
import sqlite3
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from fake_probe import install
from gpu_logs import build_matrix, dcgm_log, nvbandwidth_json, nvbandwidth_log, rvs_log, scale_cells
from harness import read_summary
from launch_config import write_script
from nccl_log import nccl_log
from sysroot import Sysroot

# The surrogate stands for the byte 0xff.
MARKUP = "=1,\"'</script><img/src=x>[a](b)`c`]]>\\{{x}};--"
TEXT = f"{MARKUP}\x1b[2J\x07\x9b\udcff\ufffe"
# One path component and one word, as a device's name is.
DEVICE = "=1,\"'<img>[a](b)\x1b[2J\udcff"
CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
PROMETHEUS_LINE = re.compile(r'#.*|\w+(\{(\w+="([^"\\]|\\["\\n])*",?)+\})? \S+')


def write_raw(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, errors="surrogateescape")


class PageParser(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag != "img"
        assert all(re.fullmatch(r"[a-z][\w:-]*", name) for name, _ in attributes), attributes


def check_outputs(directory, done):
    """Python decodes each output as strict UTF-8."""
    assert not CONTROL_CHARACTER.search(done.stdout + done.stderr)
    texts = {path.name: path.read_text() for path in directory.glob("*.*") if path.suffix != ".zip"}
    for name, text in texts.items():
        if name.endswith(".json"):
            json.loads(text)
        elif not name.endswith(".jsonl"):
            assert not CONTROL_CHARACTER.search(text), name
        if name.endswith(".csv"):
            rows = list(csv.reader(text.splitlines(), strict=True))
            assert len({len(row) for row in rows}) == 1, name
            assert not [cell for row in rows for cell in row if cell.startswith("=")], name
    PageParser().feed(texts["report.html"])
    for data in re.findall(r'type="application/json">(.*?)</script>', texts["report.html"], re.S):
        json.loads(data)
    assert not list(ElementTree.fromstring(texts["junit.xml"]).iter("img"))
    assert not re.search(r"<img|\[a\]\(b\)|`c`", texts["summary.md"])
    assert all(map(PROMETHEUS_LINE.fullmatch, texts.get("metrics.prom", "").splitlines()))
    assert "&lt;img" in texts["report.html"]


def check_history(linerate, path):
    """The text reaches the tables as values, and comes back in a report."""
    done = linerate("history", path, "-o", "trends", status=None)
    assert done.returncode in (0, 1) and not CONTROL_CHARACTER.search(done.stdout + done.stderr)
    with sqlite3.connect(linerate.directory / "linerate-history.db") as connection:
        assert connection.execute("SELECT count(*) FROM runs").fetchall() == [(1,)]
        assert list(connection.iterdump())
        for (context,) in connection.execute("SELECT json FROM contexts"):
            json.loads(context)
    PageParser().feed((linerate.directory / "trends/report.html").read_text())


def create_fleet(directory):
    """n3 has other versions than the rest, n4 a port down, and each the same odd device name."""
    for host in ("n1", "n2", "n3", "n4"):
        node = Sysroot(directory / "nodes" / host)
        node.add_nvidia_gpus(range(2), model="MODEL")
        node.add_nic("mlx5_0", 0)
        node.add_nic("NIC", 1)
        if host == "n4":
            node.set_port_down("NIC")
        (node.path / "sys/class/infiniband/NIC").rename(node.path / "sys/class/infiniband" / DEVICE)
        xml = (node.path / "nvidia-smi.xml").read_text()
        # The collector ends an element's text at "<".
        text = TEXT.replace("<", "&lt;")
        write_raw(node.path / "nvidia-smi.xml", xml.replace("MODEL", text).replace("serial-", text))
        for name in ("product_name", "product_serial"):
            write_raw(node.path / "sys/class/dmi/id" / name, TEXT)
        if host == "n3":
            write_raw(node.path / "sys/class/infiniband/mlx5_0/fw_ver", TEXT)
            write_raw(node.path / "proc/sys/kernel/osrelease", TEXT)


def test_inventory_text_stays_text_in_outputs_and_drain_reason(linerate, tmp_path):
    create_fleet(tmp_path)
    env = install(tmp_path) | {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "n[1-4]"}
    for name in ("sinfo", "squeue", "srun"):
        write_script(tmp_path / "bin" / name, "exit 0")
    write_script(tmp_path / "bin/scontrol", '[[ $1 != update ]] || printf "%s\\n" "$@" >>updates')
    flags = ("--slurm", "--launcher", "mpirun", "--drain", "--max-drain", "4", "-o", "out")
    done = linerate("validate", "--stages", "inventory,fabric", *flags, env=env, status=1)
    check_outputs(tmp_path / "out", done)
    *arguments, reason = (tmp_path / "updates").read_text().splitlines()
    assert arguments == ["update", "NodeName=n4", "State=DRAIN"]
    assert "=1,\"'<img>[a](b)?[2J\ufffd" in reason
    check_history(linerate, "out")


SLOW_GPU = scale_cells(build_matrix(lambda i, j: 370), lambda i, j: 3 in (i, j), 0.5)
LOGS = {
    "nvbandwidth": lambda: nvbandwidth_log(SLOW_GPU, gpu=TEXT, extra=f"ERROR {TEXT}\n"),
    "nvbandwidth-json": lambda: nvbandwidth_json(SLOW_GPU, gpu=TEXT[:-2], host=TEXT[:-2]),
    "rvs": lambda: rvs_log(SLOW_GPU, results={TEXT: "FAIL"}).replace("MI300X", TEXT),
    "dcgm": lambda: (
        dcgm_log(4, ["Pass", "Fail"], "TEXT")
        .replace("TEXT", json.dumps(TEXT[:-2])[1:-1])
        .replace("16500", json.dumps(TEXT[:-2])[1:-1])
    ),
    "dcgm-not-utf8": lambda: dcgm_log(4, ["Pass", "Fail"], "<img>\udcff").replace(
        "\\udcff", "\udcff"
    ),
    "nccl-debug": lambda: (
        f"n1:1:1 [0] NCCL INFO NET/IB : Using [0]{DEVICE}:1/IB\n"
        f"n1:1:1 [0] NCCL INFO NCCL_IB_HCA set by environment to {TEXT}\n"
        f"n1:1:1 [0] ib.cc:1 NCCL WARN NET/IB : {DEVICE}:1 Got async event : port error {TEXT}\n"
        + nccl_log(wrong_at=64)
    ),
}


@pytest.mark.parametrize("tool", LOGS)
def test_benchmark_text_stays_text(linerate, tmp_path, tool):
    write_raw(tmp_path / "node.log", LOGS[tool]())
    done = linerate("report", "node.log", "-o", "out", status=1)
    assert read_summary(tmp_path / "out")["verdict"] == "fail"
    check_outputs(tmp_path / "out", done)
    check_history(linerate, "node.log")


@pytest.mark.parametrize(
    ("host", "expected"), [("n[1-9]", "n_1-9_"), ("n1,n2", "n1_n2"), ("-x $(y)", "_x___y_")]
)
def test_host_name_from_log_is_one_host_in_list(linerate, tmp_path, host, expected):
    (tmp_path / "node.log").write_text(nvbandwidth_json(SLOW_GPU, host=host))
    linerate("report", "node.log", "-o", "out", status=1)
    assert (tmp_path / "out/bad-hosts.txt").read_text() == f"{expected}\n"
