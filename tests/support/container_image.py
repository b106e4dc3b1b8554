"""Container images that are made of this machine's files."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness import PROBE, need

# Root may lack a capability that Apptainer requests outside a user namespace.
HOST_MOUNTS = {"mounts": ["/usr", "/etc"], "args": ["--userns"]}


def build_directory_image(path):
    """Needs HOST_MOUNTS. It has the probe on its PATH, and sets variables of its own."""
    need("apptainer")
    for name in ("usr", "etc", "tmp", "proc", "sys", "dev", "run", "opt/bin", ".singularity.d/env"):
        (path / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        if Path("/usr", name).exists():
            (path / name).symlink_to(f"usr/{name}")
    shutil.copy(PROBE, path / "opt/bin")
    (path / "opt/marker").write_text("in the image\n")
    (path / ".singularity.d/env/90-environment.sh").write_text(
        "export PATH=/opt/bin:/usr/bin:/bin NCCL_DEBUG=image IMAGE_ONLY=image\n"
    )
    return path


def build_minimal_image(path):
    """A directory image that needs no mounts. It has only bash, grep and a part of coreutils."""
    names = "bash sh grep cat env head tail sleep sort timeout true uname uniq"
    programs = [f"/bin/{name}" for name in names.split()]
    libraries = re.findall(r"\s(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))
    for file in {*programs, *libraries}:
        (path / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, path / file[1:])
    for name in ("etc", "tmp", "proc", "sys", "dev"):
        (path / name).mkdir()
    return path


def build_docker_archive(path, directory_image):
    """The same image as `docker save` would write it. Returns its reference."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for entry in directory_image.iterdir():
            if not entry.name.startswith("."):
                archive.add(entry, entry.name)
    digest = "sha256:" + hashlib.sha256(layer.getvalue()).hexdigest()
    config = {"os": "linux", "rootfs": {"type": "layers", "diff_ids": [digest]}, "config": {}}
    config["architecture"] = {"aarch64": "arm64"}.get(platform.machine(), "amd64")
    manifest = [{"Config": "config.json", "RepoTags": ["test:1"], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return f"docker-archive:{path}"
