"""Containers on the local host: real Apptainer, and Pyxis behind a stub of srun."""

import json
import os

import pytest
from container_image import HOST_MOUNTS, build_directory_image, build_docker_archive
from harness import get_finding, need, read_summary
from launch_config import (
    first_log,
    first_test,
    read_failure_categories,
    write_config,
    write_script,
)
from run_command import log_of, results, run, shell

STARTED = "# linerate: container started\n"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return build_directory_image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def stub_path(tmp_path):
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}


def test_container_runs_program_of_image_with_test_variables(linerate, image):
    value = "a 'b' \"c\" $(d) `e`\nf"
    script = 'cat /opt/marker; printf "%s|" "$NCCL_DEBUG" "$ODD" "${IMAGE_ONLY-unset}" "$PATH"'
    variables = {"NCCL_DEBUG": "INFO", "ODD": value, "IMAGE_ONLY": "", "PATH": "/only:/bin"}
    tests = run(
        linerate,
        shell("inside", script, env_variables=variables),
        shell("host", "! test -e /opt/marker", container=False),
        flags=["--container", os.path.relpath(image, linerate.directory)],
        container=HOST_MOUNTS,
    )
    expected = f"{STARTED}in the image\nINFO|{value}|unset|/only:/bin|"
    assert log_of(linerate, tests["inside"]).endswith(expected)
    assert log_of(linerate, tests["host"]) == ""


def test_container_failure_of_program_is_not_setup_failure(linerate, tmp_path, image):
    top = {"container": {"image": image, **HOST_MOUNTS}}
    linerate(*write_config(tmp_path, top=top, binary="false"), status=1)
    assert read_failure_categories(tmp_path) == {"exit"}


@pytest.mark.parametrize(
    ("keys", "binary", "reason"),
    [
        ({"image": "/missing.sif"}, "true", "/missing.sif"),
        ({"mounts": ["/missing-source"]}, "true", "/missing-source"),
        ({"args": ["--no-such-flag"]}, "true", "container did not start"),
        ({}, "missing-program", "cannot run missing-program"),
    ],
)
def test_container_that_cannot_start_is_setup_failure(
    linerate, tmp_path, image, keys, binary, reason
):
    top = {"container": {"image": image, **HOST_MOUNTS, **keys}}
    linerate(*write_config(tmp_path, top=top, binary=binary), status=1)
    assert read_failure_categories(tmp_path) == {"setup"}
    assert reason in get_finding(first_test(tmp_path), "launch_failed")["reason"]


def test_import_runs_once_and_is_cached(linerate, tmp_path, image):
    reference = build_docker_archive(tmp_path / "image.tar", image)
    container = {"image": reference, "cache_dir": "images", **HOST_MOUNTS}
    arguments = write_config(
        tmp_path, top={"container": container}, copies=2, binary="cat", args=["/opt/marker"]
    )
    env = {"APPTAINER_CACHEDIR": str(tmp_path / "layers")}
    assert linerate(*arguments, env=env).stderr.count("Importing ") == 1
    assert first_log(tmp_path).count("in the image") == 1
    assert [path.suffix for path in (tmp_path / "images").iterdir()] == [".sif"]
    (tmp_path / "image.tar").unlink()
    linerate(*arguments, "-o", "again", "--test-name", "job0", env=env)


def test_import_error_is_setup_failure_and_host_tests_run(linerate, tmp_path, image):
    container = {"image": f"docker-archive:{tmp_path}/missing.tar", "cache_dir": "images"}
    tests = run(
        linerate,
        shell("inside", "true", container=container),
        shell("host", "true"),
        env={"APPTAINER_CACHEDIR": str(tmp_path / "layers")},
        status=1,
    )
    assert results(tests) == {"inside": "failed", "host": "passed"}
    assert "missing.tar" in get_finding(tests["inside"], "image_unavailable")["reason"]
    assert read_failure_categories(tmp_path) == {"setup"}
    assert not list((tmp_path / "images").iterdir())


def test_import_retry_starts_no_test_without_image(linerate, tmp_path, stub_path):
    write_script(
        tmp_path / "bin/apptainer", 'echo $1 >>"$0.calls"; echo "FATAL:   denied"; exit 255'
    )
    top = {"container": {"image": "localhost/stub:1", "cache_dir": "images"}}
    arguments = write_config(tmp_path, top=top, binary="true", copies=5)
    linerate(*arguments, "--jobs", "5", "--skip-inventory", env=stub_path, status=1)
    for test in read_summary(tmp_path / "out")["tests"]:
        assert get_finding(test, "image_unavailable")["reason"] == "FATAL:   denied"
    assert (tmp_path / "bin/apptainer.calls").read_text().split() == ["pull"] * 3


def test_timeout_excludes_import_and_container_start(linerate, tmp_path, stub_path):
    stub = """sleep 2.2; [ $1 = pull ] && exec touch "$2"
        until [ $1 = bash ]; do shift; done; exec "$@" """
    write_script(tmp_path / "bin/apptainer", stub)
    top = {"container": {"image": "localhost/stub:1", "cache_dir": "images"}}
    linerate(*write_config(tmp_path, top=top, binary="true", timeout=2), env=stub_path)


@pytest.mark.parametrize(
    ("container", "code"),
    [
        ({"image": "/a.sif", "start_timeout": 1}, "launch_failed"),
        ({"image": "localhost/stub:1", "import_timeout": 1}, "image_unavailable"),
    ],
)
def test_hung_runtime_is_setup_failure(linerate, tmp_path, stub_path, container, code):
    write_script(tmp_path / "bin/apptainer", "sleep 300")
    top = {"container": {**container, "cache_dir": "images"}}
    linerate(*write_config(tmp_path, top=top, binary="true"), env=stub_path, status=1)
    assert "_timeout" in get_finding(first_test(tmp_path), code)["reason"]


# Pyxis 0.24: its option in srun's help, its messages, the image's variables overriding ours, and
# a TMPDIR that only the host has.
PYXIS_SRUN = """
case $1 in --help) exec echo '      --container-image=[USER@][REGISTRY#]IMAGE[:TAG]|PATH';;
    --mpi=list) exit;; esac
for argument; do case $argument in
    --container-image=*missing*) printf '[2026-03-01T15:13:12.385] error: pyxis: %s\\n' \\
        'child 7 failed with error code: 1' 'printing enroot log file:' \\
        '    [INFO] Querying registry' '    [ERROR] Could not process JSON input' 'child 9 failed'
        exit 1;;&
    --container-save=*) touch "${argument#*=}";;&
    --container-*) echo "$argument" >>"$0.options";;
esac; done
until [ "$1" = bash ]; do shift; done
NCCL_DEBUG=image TMPDIR=/not-mounted exec "$@"
"""


@pytest.fixture
def run_with_pyxis(linerate, tmp_path, stub_path):
    def run_image(image, status=0):
        write_script(tmp_path / "bin/srun", PYXIS_SRUN)
        for name in ("scontrol", "squeue", "scancel"):
            write_script(tmp_path / "bin" / name, "")
        container = {"image": image, "mounts": ["/a:/b:ro", "/c"], "cache_dir": "images"}
        top = {"launcher": "srun", "container": container, "env_variables": {"NCCL_DEBUG": "INFO"}}
        arguments = write_config(tmp_path, "echo $NCCL_DEBUG $TMPDIR", top, copies=2, num_nodes=2)
        linerate(*arguments, env=stub_path, status=status)

    return run_image


def test_pyxis_saves_image_once_and_runs_saved_file(run_with_pyxis, tmp_path):
    run_with_pyxis("registry.invalid/nvidia/pytorch:25.01")
    (saved,) = (tmp_path / "images").glob("*.sqsh")
    reference, save, *test_options = (tmp_path / "bin/srun.options").read_text().split()
    assert reference == "--container-image=registry.invalid#nvidia/pytorch:25.01"
    assert save.startswith(f"--container-save={saved}.")
    assert test_options == [f"--container-image={saved}", "--container-mounts=/a:/b:ro,/c"] * 2
    assert first_log(tmp_path) == f"{STARTED}INFO\n"


def test_pyxis_import_error_is_setup_failure(run_with_pyxis, tmp_path):
    run_with_pyxis("registry.invalid/missing:1", status=1)
    for test in read_summary(tmp_path / "out")["tests"]:
        reason = get_finding(test, "image_unavailable")["reason"]
        assert reason == "pyxis: [ERROR] Could not process JSON input"


def test_pyxis_without_srun_is_setup_failure(linerate, tmp_path):
    linerate(*write_config(tmp_path, "true"), "--container", "a.sqsh", status=1)
    assert "srun" in get_finding(first_test(tmp_path), "image_unavailable")["reason"]


def test_container_keys_merge_over_levels(linerate, tmp_path):
    config = {
        "container": {"image": "/top.sif", "mounts": ["/top"]},
        "test_configurations": {
            "base": {"binary": "true", "container": {"mounts": ["/base"]}},
            "c": {
                "extends": "base",
                "container": "/{tag}.sif",
                "matrix": {"parameters": {"tag": ["old", "new"]}},
                "tests": [{"name": "t"}],
            },
        },
        "test_suites": [{"config": "c"}],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    commands = linerate("run", "-c", "config.json", "--dry-run").stdout
    assert "--bind /base /old.sif" in commands and "--bind /base /new.sif" in commands
    replaced = linerate("run", "-c", "config.json", "--dry-run", "--container=/flag.sif").stdout
    assert replaced.count("--bind /base /flag.sif") == 2


@pytest.mark.parametrize(
    "flags",
    [
        ["--mpi-args=-x NCCL_DEBUG=flag -x IMAGE_ONLY"],
        ["--mpi-args=-x NCCL_DEBUG=flag -x IMAGE_ONLY", "--launcher=ssh"],
        ["--mpi-args=-genv NCCL_DEBUG flag -genv IMAGE_ONLY inherited", "--mpich"],
    ],
)
def test_exports_in_mpi_args_override_image(linerate, image, flags):
    need("mpirun", "mpirun.mpich")
    test = shell("t", "echo got=$NCCL_DEBUG/$IMAGE_ONLY", num_ranks=2)
    container = {"image": str(image), **HOST_MOUNTS}
    tests = run(linerate, test, flags=flags, container=container, env={"IMAGE_ONLY": "inherited"})
    assert log_of(linerate, tests["t"]).split().count("got=flag/inherited") == 2
