"""bundle.zip: what it holds, what it hides, and reading it back."""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import zipfile

import pytest
from harness import LINERATE, need, read_measurements, read_summary
from nccl_log import nccl_log


def members(bundle):
    with zipfile.ZipFile(bundle) as archive:
        names = archive.namelist()
        assert len(names) == len(set(names))
        return {name: archive.read(name) for name in names}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def verdicts(directory):
    return [(test["result"], test["reasons"]) for test in read_summary(directory)["tests"]]


def test_bundle_contains_every_file_with_checksums_and_unique_names(linerate, tmp_path):
    need("unzip")
    logs = [write(tmp_path / f"{peak}" / "réel run.log", nccl_log(peak)) for peak in (300, 310)]
    notes = [write(tmp_path / name / "notes.txt", name) for name in "xy"]
    picture = tmp_path / "rack.png"
    picture.write_bytes(b"\x89PNG\0 A_TOKEN=looks-like-one")
    attach = ["--attach", f"{notes[0]}=Rack a=1", "--attach", notes[1], "--attach", picture]
    linerate("report", *logs, *attach, "--zip", "-o", "out")

    there = tmp_path / "there"
    subprocess.run(["unzip", "-q", tmp_path / "out/bundle.zip", "-d", there], check=True)
    sums = (there / "SHA256SUMS").read_text().splitlines()
    found = members(tmp_path / "out/bundle.zip")
    assert {line[66:] for line in sums} == set(found) - {"SHA256SUMS"}
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=there, check=True)
    bundled = [found[test["log"]] for test in read_summary(there)["tests"]]
    assert bundled == [log.read_bytes() for log in logs]
    assert (found["artifacts/notes.txt"], found["artifacts/notes-2.txt"]) == (b"x", b"y")
    assert found["artifacts/rack.png"] == picture.read_bytes()
    assert b"Rack a=1" in found["report.html"]


def test_bundle_preserves_empty_and_incompressible_members(linerate, tmp_path):
    need("unzip")
    contents = {"empty.bin": b"", "random.bin": b"\0" + random.Random(1).randbytes(1 << 20)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    attach = [f"--attach={name}" for name in contents]
    linerate("report", write(tmp_path / "a.log", nccl_log()), *attach, "--zip", "-o", "out")
    bundle = tmp_path / "out/bundle.zip"
    subprocess.run(["unzip", "-tq", bundle], check=True)
    found = members(bundle)
    assert {name: found[f"artifacts/{name}"] for name in contents} == contents

    # funzip reads the first member as a stream, and so checks its data descriptor.
    streamed = subprocess.run(["funzip", bundle], capture_output=True, check=True)
    assert streamed.stdout == found["measurements.csv"]


def test_bundle_reads_back_with_its_targets_and_baseline(linerate, tmp_path):
    write(tmp_path / "in/before.log", nccl_log(peak=390))
    write(tmp_path / "in/now/a.log", nccl_log(peak=345))
    write(tmp_path / "in/now/b.log", nccl_log(peak=100, operation="all_gather"))
    write(tmp_path / "in/sol.toml", "[[sol.bandwidth]]\nvalue = 400\n")
    criteria_flags = ["--sol", "in/sol.toml", "--baseline", "in/before.log"]
    linerate("report", "in/now", *criteria_flags, "--zip", "-o", "first", status=1)
    shutil.rmtree(tmp_path / "in")

    linerate("report", "first/bundle.zip", "--zip", "-o", "second", status=1)
    linerate("report", "second/bundle.zip", "-o", "third", status=1)
    assert [result for result, _ in verdicts(tmp_path / "first")] == ["failed", "failed"]
    assert verdicts(tmp_path / "third") == verdicts(tmp_path / "first")
    first, third = (
        [(row["value"], row["sol"], row["baseline"]) for row in read_measurements(tmp_path / name)]
        for name in ("first", "third")
    )
    assert third == first
    for test in read_summary(tmp_path / "third")["tests"]:
        assert (tmp_path / "third" / test["log"]).is_file()


def test_bundle_and_outputs_mask_secrets(linerate, tmp_path):
    trace = (
        "+ export HF_TOKEN=hf_secret_1\n"
        "curl -H 'Bearer hf_secret_1' ours-secret-2\n"
        "OBJ S3 secret key (--obj_secret_key=key)        : nixl/secret+3\n"
    )
    failure = "node1: Test NCCL failure common.cu:1 'hf_secret_1 ours-secret-2'\n"
    log = trace + nccl_log().split("# Out of bounds")[0] + failure
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(log.encode()))
    write(tmp_path / "env.json", json.dumps({"version": 1, "env": ["PLAIN=env-secret-4"]}))
    secrets = [b"hf_secret_1", b"ours-secret-2", b"nixl/secret+3", b"env-secret-4"]

    for out, more in ("plain", []), ("zipped", ["--zip", "--attach", "env.json"]):
        done = linerate(
            "report", "a.log.gz", *more, "-o", out, status=1, env={"MY_API_KEY": "ours-secret-2"}
        )
        written = [path.read_bytes() for path in (tmp_path / out).iterdir()]
        written += members(tmp_path / out / "bundle.zip").values() if more else []
        for text in [done.stdout.encode(), *written]:
            assert [secret for secret in secrets if secret in text] == []
    assert b"HF_TOKEN=[masked]" in members(tmp_path / "zipped/bundle.zip")["logs/a.log"]


def test_run_with_attachments_and_baseline_reads_back_from_directory_and_bundle(linerate, tmp_path):
    write(tmp_path / "in/before.log", nccl_log(peak=390))
    write(tmp_path / "in/now.log", nccl_log(peak=300))
    write(tmp_path / "in/notes.txt", "cable swapped")
    test = {"name": "replay", "command_args": str(tmp_path / "in/now.log")}
    config = {
        "test_configurations": {"c": {"is_gtest": False, "binary": "/bin/cat", "tests": [test]}},
        "test_suites": [{"name": "s", "config": "c"}],
    }
    write(tmp_path / "in/config.json", json.dumps(config))
    more = ["--baseline", "in/before.log", "--attach", "in/notes.txt=Shift notes"]
    linerate("run", "-c", "in/config.json", *more, "-o", "run", status=1)
    shutil.rmtree(tmp_path / "in")

    assert b"cable swapped" in members(tmp_path / "run/bundle.zip").values()
    assert b"Shift notes" in (tmp_path / "run/report.html").read_bytes()
    said = verdicts(tmp_path / "run")
    for path, out in ("run", "again"), ("run/bundle.zip", "unpacked"), ("run", "run"):
        linerate("report", path, "-o", out, status=1)
        assert verdicts(tmp_path / out) == said


@pytest.mark.parametrize("text", ["{", '{"format": 2}', '{"format": 1, "baseline": [1]}'])
def test_corrupt_report_settings_are_an_error(linerate, tmp_path, text):
    write(tmp_path / "bundle/logs/a.log", nccl_log())
    write(tmp_path / "bundle/judging.json", text)
    assert "judging.json" in linerate("report", "bundle", status=2).stderr


def test_bundle_records_the_operation_of_ambiguous_logs(linerate, tmp_path):
    lines = nccl_log(operation="all_gather").replace("       0", "     N/A").splitlines()
    write(tmp_path / "a.log", "\n".join(line for line in lines if "Collective" not in line) + "\n")
    linerate("report", "a.log", "--operation", "alltoall", "--zip", "-o", "first")
    linerate("report", "first/bundle.zip", "-o", "second")
    assert {row["operation"] for row in read_measurements(tmp_path / "second")} == {"alltoall"}


def test_bundle_keeps_attachments_when_bundled_again(linerate, tmp_path):
    write(tmp_path / "in/a.log", nccl_log())
    write(tmp_path / "in/notes.txt", "cable swapped")
    write(tmp_path / "in/sol.toml", "[[sol.bandwidth]]\nvalue = 400\n")
    more = ["--sol", "in/sol.toml", "--attach", "in/notes.txt=Shift notes"]
    linerate("report", "in/a.log", *more, "--zip", "-o", "out")
    shutil.rmtree(tmp_path / "in")
    linerate("report", "out/bundle.zip", "--zip", "-o", "out")
    found = members(tmp_path / "out/bundle.zip")
    assert found["artifacts/notes.txt"] == b"cable swapped"
    assert b"400" in found["config/sol.toml"]
    assert b"Shift notes" in found["report.html"]


def test_bundle_with_a_missing_log_does_not_pass(linerate, tmp_path):
    write(tmp_path / "in/good.log", nccl_log())
    write(tmp_path / "in/wrong.log", nccl_log(wrong_at=1024))
    linerate("report", "in", "--zip", "-o", "out", status=1)
    shutil.unpack_archive(tmp_path / "out/bundle.zip", tmp_path / "there")
    (tmp_path / "there/logs/wrong.log").unlink()
    assert "logs/wrong.log" in linerate("report", "there", "-o", "again", status=1).stdout


def test_report_replaces_an_earlier_bundle(linerate, tmp_path):
    write(tmp_path / "a.log", nccl_log())
    linerate("report", "a.log", "--zip", "-o", "out")
    write(tmp_path / "a.log", nccl_log(wrong_at=1024))
    linerate("report", "a.log", "-o", "out", status=1)
    assert json.loads(members(tmp_path / "out/bundle.zip")["summary.json"])["verdict"] == "fail"


def test_bundle_preserves_a_log_that_quotes_an_encoded_file(linerate, tmp_path):
    log = write(tmp_path / "a.log", "begin 644 cat.txt\n#0V%T\n`\nend\n" + nccl_log())
    linerate("report", log, "--zip", "-o", "out")
    assert members(tmp_path / "out/bundle.zip")["logs/a.log"] == log.read_bytes()


def test_bundle_restores_test_order_and_names_for_labels(linerate, tmp_path):
    write(tmp_path / "z/x.log", nccl_log(peak=100))
    write(tmp_path / "a/x.log", nccl_log(peak=300))
    shutil.make_archive(tmp_path / "vendor", "gztar", tmp_path / "a")
    inputs = [
        "z/x.log",
        "vendor.tar.gz",
        "-",
        "--label",
        "slow",
        "--label",
        "fast",
        "--label",
        "in",
    ]
    first = linerate("report", *inputs, "--zip", "-o", "first", input=nccl_log(peak=200))
    second = linerate("report", "first/bundle.zip", "-o", "second")
    assert "slow" in first.stdout
    assert second.stdout.split("Report:")[0] == first.stdout.split("Report:")[0]


def test_repeated_signals_leave_no_temporary_files(tmp_path):
    (tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        [LINERATE, "report", "-", "--zip", "-o", tmp_path / "out"],
        stdin=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so this returns only once linerate is reading.
        process.stdin.write(nccl_log().encode() * 500)
        process.stdin.flush()
        assert os.listdir(tmp_path / "tmp") != []
        while process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            os.killpg(process.pid, signal.SIGTERM)
    assert -process.returncode in (signal.SIGINT, signal.SIGTERM)
    assert os.listdir(tmp_path) == ["tmp"]
    assert os.listdir(tmp_path / "tmp") == []


def test_bundle_member_names_are_valid_on_windows(linerate, tmp_path):
    names = ["a:b", "a?b", 'x<"|*>', "nul", "COM1.x", "dir./c", "space /d", "company"]
    for name in names:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / f"{name}.log").write_text(nccl_log())
    linerate("report", "in", "--zip", "-o", "out")
    with zipfile.ZipFile(tmp_path / "out" / "bundle.zip") as bundle:
        logs = {name for name in bundle.namelist() if name.endswith(".log")}
    stems = ["a_b", "a_b-2", "x_____", "_nul", "_COM1.x", "dir_/c", "space_/d", "company"]
    assert logs == {f"logs/{stem}.log" for stem in stems}
    linerate("report", "out/bundle.zip", "-o", "again")
    original, restored = (read_summary(tmp_path / name)["tests"] for name in ("out", "again"))
    assert [test["name"] for test in restored] == [test["name"] for test in original]
