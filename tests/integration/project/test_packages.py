"""Each way of installing gives a program that does the main job for an ordinary user."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, need, read_summary
from nccl_log import nccl_log

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("packages")]


def run_command(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def public_directory():
    """A directory that other users can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="linerate-install-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture(scope="module")
def clone(public_directory):
    need("git", "dpkg-shlibdeps", "npm")
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    run_command("git", "clone", "-q", ROOT.as_uri(), public_directory / "clone")
    # Unoptimised, which takes half the time.
    run_command(public_directory / "clone/scripts/build", "-DCMAKE_BUILD_TYPE=None")
    run_command(public_directory / "clone/scripts/package", public_directory / "packages")
    return public_directory / "clone"


def run_as_ordinary_user(public_directory, *command):
    home = Path(tempfile.mkdtemp(dir=public_directory))
    home.chmod(0o777)
    (home / "a.log").write_text(nccl_log())
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    run_command(
        *command, "-o", "out", cwd=home, env={"PATH": "/usr/bin:/bin", "HOME": str(home)}, **user
    )
    assert read_summary(home / "out")["verdict"] == "pass"


def test_clone_installs_to_any_prefix(public_directory, clone):
    run_command("cmake", "--install", clone / "build", "--prefix", public_directory / "my préfix")
    run_as_ordinary_user(public_directory, public_directory / "my préfix/bin/linerate", "run")
    assert (public_directory / "my préfix/share/man/man1/linerate-validate.1").is_file()


def test_deb_installs(public_directory, clone):
    (deb,) = (public_directory / "packages").glob("*.deb")
    assert "Inst linerate" in run_command("apt-get", "--simulate", "install", deb)
    root = public_directory / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    forced = "--force-depends,not-root,bad-path"
    run_command("dpkg", f"--root={root}", f"--log={root}/log", forced, "--install", deb)
    run_as_ordinary_user(public_directory, root / "usr/bin/linerate", "run")
    assert (root / "usr/share/bash-completion/completions/linerate").is_file()


def test_source_tarball_builds_without_node_and_without_mpi(public_directory, clone):
    (tarball,) = (
        path
        for path in (public_directory / "packages").glob("*.tar.gz")
        if "-linux-" not in path.name
    )
    shutil.unpack_archive(tarball, public_directory / "source")
    (source,) = (public_directory / "source").iterdir()
    absent = public_directory / "absent"
    absent.mkdir()
    for program in ("node", "npm", "npx", "mpicc"):
        (absent / program).symlink_to("/bin/false")
    env = {**os.environ, "PATH": f"{absent}:{os.environ['PATH']}"}
    run_command(
        source / "scripts/build", "-DLINERATE_PROBE=OFF", "-DCMAKE_BUILD_TYPE=None", env=env
    )
    assert not (source / "build/linerate-probe").exists()
    run_as_ordinary_user(public_directory, source / "build/linerate", "report", "a.log")
