"""Help, usage errors, man pages and completion."""

import re
import subprocess

import pytest
from harness import BUILD, need
from nccl_log import nccl_log

COMMANDS = ["run", "report", "validate", "parse", "check", "import", "schema"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_contains_example(linerate, command):
    examples = linerate(*command, "--help").stdout.split("Examples:")[1]
    assert " ".join(["linerate", *command]) in examples


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "a command is missing"),
        (["repotr"], "unknown command 'repotr'"),
        (["."], "'linerate report PATH' evaluates logs"),
        (["report"], "PATH... is missing"),
        (["report", "--color", "a.log"], "--color"),
        (["report", "nothing.log"], "nothing.log"),
        (["report", "a.log", "--attach", "nothing.txt=Notes"], "nothing.txt"),
        (["check", "a", "b"], "unexpected argument 'b'"),
    ],
)
def test_usage_error_is_one_line_with_status_2(linerate, arguments, cause):
    done = linerate(*arguments, status=2)
    assert done.stdout == ""
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


def test_flag_accepts_unique_prefix(linerate, tmp_path):
    (tmp_path / "a.log").write_text(nccl_log())
    linerate("report", "a.log", "--outp=there", "--zi")
    assert (tmp_path / "there" / "bundle.zip").exists()


def test_short_flag_accepts_attached_value(linerate, tmp_path):
    (tmp_path / "a.log").write_text(nccl_log())
    for words, directory in {("-ohere",): "here", ("-o=x",): "x", ("-o", "-oy"): "-oy"}.items():
        linerate("report", *words, "a.log")
        assert (tmp_path / directory / "report.html").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_man_page_and_completion_list_every_flag(linerate, command):
    need("man")
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", linerate(command, "--help").stdout, re.M)
    page = subprocess.run(
        ["man", "--warnings", "-l", BUILD / f"generated/man1/linerate-{command}.1"],
        capture_output=True,
        text=True,
    )
    assert page.stderr == ""
    assert f"linerate {command}" in page.stdout
    assert [flag for flag in flags if flag not in page.stdout] == []

    script = '. "$0"; COMP_WORDS=(linerate "$1" --) COMP_CWORD=2; _linerate; echo "${COMPREPLY[@]}"'
    offered = subprocess.check_output(
        ["bash", "-c", script, BUILD / "generated/linerate.bash", command], text=True
    )
    assert offered.split() == ["--help", *flags]


def test_full_standard_output_is_an_error(linerate):
    with open("/dev/full", "w") as full:
        done = linerate(
            "schema", status=2, capture_output=False, stdout=full, stderr=subprocess.PIPE
        )
    assert "standard output" in done.stderr
