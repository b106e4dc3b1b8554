"""Runs linerate with its directory "out" on a small tmpfs, in a private mount namespace."""

import math
import resource

from harness import LINERATE, need

PAGE_BYTES = resource.getpagesize()
SCRIPT = """mkdir -p out && mv out before && mkdir out && mount -t tmpfs -o "size=$0" tmpfs out &&
    cp -a before/. out && rm -r before || exit 99
"$@"; status=$?
cp -a out after && umount -l out && rmdir out && mv after out || exit 99
exit $status"""


def count_pages(paths):
    """What the files among `paths` occupy on a tmpfs."""
    return sum(math.ceil(path.stat().st_size / PAGE_BYTES) for path in paths if path.is_file())


def run_on_small_disk(linerate, size_bytes, *arguments, env=None):
    """The content of "out" is copied to the tmpfs before the command, and back after it."""
    need("unshare", "mount", root=True)
    command = ["-m", "sh", "-c", SCRIPT, size_bytes, LINERATE, *arguments]
    return linerate(*command, executable="unshare", env=env, status=None)
