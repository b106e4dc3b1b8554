"""The self-contained tarball, made from the build under test."""

import json
import os
import re
import shutil
import stat
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, need, read_summary
from launch_config import write_script
from nccl_log import nccl_log

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("portable")]

PREFIX = Path("/opt/my préfix")
UNKNOWN_USER = "54321:54321"


def run_command(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def root():
    """A root file system with the tarball in PREFIX, and nothing else yet."""
    need("dpkg-query", "cmake", "strip")
    with tempfile.TemporaryDirectory(prefix="linerate-portable-") as directory:
        tarball = run_command(ROOT / "scripts/portable/package", BUILD, directory).stdout.strip()
        root = Path(directory) / "root"
        prefix = root / PREFIX.relative_to("/")
        prefix.mkdir(parents=True)
        run_command("tar", "-xf", tarball, "--strip-components=1", "-C", prefix)
        yield root


@pytest.fixture(scope="module")
def prefix(root):
    return root / PREFIX.relative_to("/")


@pytest.fixture(scope="module")
def minimal_root(root):
    """Adds bash (also as sh), coreutils, their libraries and /dev/null. No /etc, /proc or /tmp."""
    need("chroot", root=True)
    files = run_command("dpkg-query", "--listfiles", "bash", "coreutils").stdout.splitlines()
    programs = [path for path in files if Path(path).parent.name == "bin"]
    dependencies = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for path in {*programs, *re.findall(r"(/\S+) \(0x", dependencies)}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    (root / "usr/bin/linerate").symlink_to(PREFIX / "bin/linerate")
    (root / "bin/sh").symlink_to("bash")
    (root / "dev").mkdir()
    os.mknod(root / "dev/null", stat.S_IFCHR, os.makedev(1, 3))
    (root / "dev/null").chmod(0o666)
    return root


@pytest.fixture
def home(minimal_root):
    directory = Path(tempfile.mkdtemp(dir=minimal_root))
    directory.chmod(0o777)
    return directory


def run_in_chroot(home, command, status=0):
    chroot = [shutil.which("chroot"), f"--userspec={UNKNOWN_USER}", "--groups=", home.parent]
    script = f"cd /{home.name} && {command}"
    environment = {"PATH": "/usr/bin:/bin"}
    return run_command(*chroot, "/bin/bash", "-c", script, env=environment, status=status)


def test_report_runs_in_minimal_root_without_temporary_directory(home):
    (home / "a.log").write_text(nccl_log())
    assert run_in_chroot(home, "linerate report a.log -o out").stderr == ""
    assert read_summary(home / "out")["verdict"] == "pass"
    assert (home / "out/report.html").stat().st_uid == 54321


def test_utf16_log_and_non_ascii_member_are_read_in_minimal_root(home):
    with zipfile.ZipFile(home / "logs.zip", "w") as archive:
        archive.writestr("nœud.log", nccl_log().encode("utf-16"))
    run_in_chroot(home, "TMPDIR=$PWD linerate report logs.zip --zip -o out")
    assert [test["name"] for test in read_summary(home / "out")["tests"]] == ["nœud"]
    with zipfile.ZipFile(home / "out/bundle.zip") as bundle:
        assert any("nœud" in name for name in bundle.namelist())


def write_config(directory, **test):
    config = {
        "test_configurations": {"c": {"tests": [{"name": "t", "num_gpus": 0, **test}]}},
        "test_suites": [{"name": "s", "config": "c"}],
    }
    (directory / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    "names", [(), ("LD_LIBRARY_PATH", "GCONV_PATH", "LOCPATH", "GIO_MODULE_DIR")]
)
def test_child_process_inherits_only_callers_paths(prefix, tmp_path, names):
    write_config(tmp_path, binary="/bin/sh", args=["-c", f"env >{tmp_path}/env"], is_gtest=False)
    variables = {name: f"/site/{name}" for name in names}
    command = [prefix / "bin/linerate", "run", "-c", "config.json", "-o", "out"]
    run_command(*command, cwd=tmp_path, env={"PATH": "/usr/bin:/bin", **variables})
    lines = (tmp_path / "env").read_text().splitlines()
    inherited = [line for line in lines if re.match("LD_|GCONV|LOCPATH|GIO_", line)]
    assert sorted(inherited) == sorted(f"{name}={value}" for name, value in variables.items())
    assert [line for line in lines if str(prefix) in line] == []


def test_loader_resolves_every_library_inside_prefix(prefix):
    libraries = prefix / "lib/linerate"
    loader = [prefix / "libexec/linerate", "--library-path", libraries, "--list"]
    listings = [
        run_command(*loader, libraries / name).stdout for name in ("libcurl.so.4", "libpq.so.5")
    ]
    paths = re.findall(r"=> (.*) \(0x", "".join(listings))
    # LD_DEBUG also reports the libraries of the wrapper's bash, before the program's.
    trace = run_command(prefix / "bin/linerate", "--version", env={"LD_DEBUG": "libs"}).stderr
    paths += re.findall(r"calling init: (.*)", trace[trace.index(f"trying file={libraries}") :])
    assert f"{libraries}/libstdc++.so.6" in paths
    assert [path for path in paths if not path.startswith(str(prefix))] == []


def test_licenses_cover_bundled_libraries(prefix):
    licenses = prefix / "share/doc/linerate/licenses"
    for name in ("libc6", "libglib2.0-0", "libarchive13", "libcurl4", "libpq5", "libstdc++6"):
        assert "copyright" in (licenses / f"{name}.txt").read_text().lower()
    assert (licenses / "common-licenses/LGPL-2.1").is_file()
    assert re.search(r"^glibc=\d", (licenses / "SOURCES").read_text(), re.M)


def test_build_probe_needs_only_c11_and_run_finds_the_probe(prefix, tmp_path):
    need("mpicc", "mpirun", "gcc-12")
    build_probe = prefix / "bin/linerate-build-probe"
    missing = run_command(build_probe, env={**os.environ, "MPICC": "absent-mpicc"}, status=2)
    assert "absent-mpicc" in missing.stderr
    # GCC 12 lacks C23's keywords, and the flag rejects the C23 syntax that it has.
    run_command(build_probe, "-Werror=c11-c2x-compat", env={**os.environ, "OMPI_CC": "gcc-12"})
    write_config(tmp_path, binary="linerate-probe", num_ranks=2, args=["-b", "1K", "-e", "1K"])
    run_command(prefix / "bin/linerate", "run", "-c", "config.json", "-o", "out", cwd=tmp_path)
    assert read_summary(tmp_path / "out")["verdict"] == "pass"
    assert any(str(prefix / "libexec") in path.read_text() for path in tmp_path.glob("out/*.json*"))


def test_scancel_receives_numeric_id_of_unresolved_user(home):
    write_config(home, binary="/bin/true", timeout=1)
    stubs = {
        "srun": "[[ $1 == --mpi=list ]] || exec sleep 60",
        "squeue": "echo RUNNING gpu None",
        "scontrol": "",
    }
    for name, script in {**stubs, "scancel": f'echo "$@" >>/{home.name}/cancelled'}.items():
        write_script(home / "bin" / name, script)
    command = "linerate run -c config.json --launcher srun --skip-inventory -o out"
    run_in_chroot(home, f"PATH=$PWD/bin:$PATH {command}", status=1)
    assert (home / "cancelled").read_text().startswith("--user 54321 --name ")
