"""A config's secrets stay out of the run directory, however the config passes them to a test."""

import contextlib
import gzip
import json
import os
import signal
import subprocess
import time
import zipfile

import pytest
from harness import LINERATE, read_summary
from nccl_log import nccl_log

CONFIG = """
env_variables:
  NUMBER_TOKEN: 123456789012345
  DB_PASSWORD: hidden it's 1
  SSH_PASSWORD: |
    hidden-2
test_configurations:
  c:
    is_gtest: false
    binary: SCRIPT
    matrix:
      env_variables: {HF_TOKEN: [hidden-3, hidden-4]}
      parameters: {login: [hidden-5]}
    command_args: --password {login} --api-key hidden-6
    args: [--token, hidden-7]
    tests:
      - {name: "as {login}", mpi_args: [-x, A_TOKEN=hidden-8]}
test_suites: [{config: c}]
"""
SCRIPT = """#!/bin/sh
printf '%s\\n' "$@" "$HF_TOKEN" "$DB_PASSWORD" | tee "$LINERATE_ARTIFACTS/seen.txt"
exit 1
"""


def test_run_directory_contains_no_secret_and_config_copy_is_valid(linerate, tmp_path):
    script = tmp_path / "tell"
    script.write_text(SCRIPT)
    script.chmod(0o755)
    (tmp_path / "c.yaml").write_text(CONFIG.replace("SCRIPT", str(script)))
    (tmp_path / "notes.txt").write_text("logged in with hidden-2")
    dry_run_output = linerate("run", "-c", "c.yaml", "--dry-run").stdout
    done = linerate("run", "-c", "c.yaml", "--attach", "notes.txt", "-o", "run", status=1)
    assert "hidden" not in dry_run_output + done.stdout + done.stderr

    zipfile.ZipFile(tmp_path / "run/bundle.zip").extractall(tmp_path / "run/unpacked")
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert sum(path.name == "seen.txt" for path in files) == 4
    for secret in b"hidden-", b"hidden it", b"123456789012345":
        assert [path for path in files if secret in bytes(path) + path.read_bytes()] == []
    copy = json.loads((tmp_path / "run/unpacked/config/c.yaml.json").read_text())
    assert copy["test_configurations"]["c"]["args"] == ["--token", "[masked]"]
    linerate("check", "run/unpacked/config/c.yaml.json")


SECRET = "hidden-value-1"
PRIVATE_KEY = """-----BEGIN PRIVATE KEY-----
MIIEvhiddenADANBgkqhkiG9w0BAQEF
hidden==
-----END PRIVATE KEY-----"""


def write_script_config(directory, script, **test):
    path = directory / "script"
    path.write_text("#!/bin/bash\n" + script)
    path.chmod(0o755)
    test = {"name": "t", "binary": str(path), **test}
    configuration = {"is_gtest": False, "tests": [test]}
    config = {"test_configurations": {"c": configuration}, "test_suites": [{"config": "c"}]}
    (directory / "c.json").write_text(json.dumps(config))


def read_bundle(directory):
    with zipfile.ZipFile(directory / "bundle.zip") as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def find_leaks(files):
    return [
        name
        for name, data in files.items()
        if b"hidden-" in name.encode() + data.replace(b"\0", b"")
    ]


def test_log_is_masked_before_a_kill(linerate, tmp_path):
    lines = ["$HF_TOKEN", "sshpass -p hidden-2 ssh n1", "again hidden-2", PRIVATE_KEY, "last line"]
    script = 'echo "{}"\necho $$ > pid\nprintf "$HF_TOKEN"\nexec sleep 60'.format("\n".join(lines))
    write_script_config(tmp_path, script)
    command = [LINERATE, "run", "-c", "c.json", "-o", "run"]
    log, pid_file = tmp_path / "run/logs/0001_t.log", tmp_path / "pid"
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "HF_TOKEN": SECRET}) as process:
        deadline = time.monotonic() + 60
        while not (pid_file.exists() and pid_file.read_text() and "last line" in log.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        process.kill()
    with contextlib.suppress(ProcessLookupError):
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
    assert log.read_text().count("[masked]") == 5
    assert "hidden" not in log.read_text()


def test_artifact_names_and_binary_artifacts_do_not_leak(linerate, tmp_path):
    script = """cd "$LINERATE_ARTIFACTS"
        mkdir "by-$HF_TOKEN" && echo text > "by-$HF_TOKEN/$HF_TOKEN.txt"
        { head -c 98300 /dev/zero; echo "$HF_TOKEN"; } > core
        echo "$HF_TOKEN" | gzip > env.gz
        echo "$HF_TOKEN" | iconv -t UTF-16 > wide.txt
        echo "$HF_TOKEN" | iconv -t UTF-16LE | tee wide.bin
        head -c 100 /dev/zero > clean.bin"""
    write_script_config(tmp_path, script)
    linerate("run", "-c", "c.json", "-o", "run", env={"HF_TOKEN": SECRET})
    # This command does not know the secret.
    linerate("report", "run", "--zip", "-o", "again")
    for output in (tmp_path / "run", tmp_path / "again"):
        files = read_bundle(output)
        assert find_leaks(files) == []
        prefix = "artifacts/0001_t/"
        assert {name.removeprefix(prefix) for name in files if name.startswith(prefix)} == {
            "by-[masked]/[masked].txt",
            "clean.bin",
            "wide.txt",
        }
        findings = read_summary(output)["findings"]
        withheld = [f["path"] for f in findings if f["code"] == "artifact_withheld"]
        assert withheld == ["core", "env.gz", "wide.bin"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_log_is_masked_in_any_encoding(linerate, tmp_path, encoding, compress):
    text = f"\ufeff+ HF_TOKEN={SECRET}\r\n" + "x" * 70000 + f"\r\nbare {SECRET}\r\n" + nccl_log()
    (tmp_path / f"{SECRET}.log").write_bytes(compress(text.encode(encoding)))
    linerate("report", f"{SECRET}.log", "--zip", "-o", "out")
    assert find_leaks(read_bundle(tmp_path / "out")) == []
    linerate("report", "out/bundle.zip", "-o", "again")
    assert read_summary(tmp_path / "again")["tests"][0]["peak_bandwidth_gbs"] == 359.8
