"""Files, directories, pipes and archives, and the limits on them."""

import bz2
import gzip
import io
import lzma
import os
import resource
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from harness import LINERATE, ROOT, SANITIZED, need, read_measurements, read_summary
from nccl_log import nccl_log
from parse_command import parse, read_csv

LOG = nccl_log().encode()
MISMATCH = nccl_log(wrong_at=1024).encode()
NOTES = b"# Notes\n1 2 3\nFixed: Test failure in the parser\nAborted (core dumped)\n"
MEBIBYTE = 1 << 20
RUN = ROOT / "tests" / "fixtures" / "format-1"


def write(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)


def tar(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def build_zip(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def zstd(data):
    need("zstd")
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def list_sources(linerate, *paths, **options):
    return [r["source"] for r in read_csv(linerate("parse", "--summary", *paths, **options).stdout)]


def list_test_names(linerate, *arguments, **options):
    linerate("report", *arguments, "-o", "out", **options)
    return [test["name"] for test in read_summary(linerate.directory / "out")["tests"]]


def limit_memory(mebibytes):
    """Options that bound the memory that the program can take. Sanitizers need all there is."""
    limit = (resource.RLIMIT_DATA, (mebibytes * MEBIBYTE,) * 2)
    return {} if SANITIZED else {"preexec_fn": lambda: resource.setrlimit(*limit)}


def test_directory_is_read_in_natural_order_and_skips_other_files(linerate, tmp_path):
    names = ["d/n2.log", "d/n10.log", "d/r1/n9.log", "d/r2/n1.log", "d/r10/n1.log"]
    others = {"d/notes.md": NOTES, "d/all_reduce_perf": LINERATE.read_bytes()}
    write(tmp_path, dict.fromkeys(names, LOG) | others)
    os.mkfifo(tmp_path / "d" / "pipe")
    assert list_sources(linerate, "d") == names
    assert "skipped 3 files" in linerate("parse", "d").stderr
    assert list_test_names(linerate, "d") == ["n2", "n10", "n9", "r2/n1", "r10/n1"]


def test_many_files_keep_their_order(linerate, tmp_path):
    write(tmp_path, {f"d/{n}.log": LOG * (30 if n % 7 == 0 else 1) for n in range(60)})
    order = [line.split(",")[0] for line in linerate("parse", "d").stdout.splitlines()[1:]]
    assert order == [str(n) for n in range(60) for _ in range(186 * (30 if n % 7 == 0 else 1))]


def test_links_neither_loop_nor_leave_the_directory(linerate, tmp_path):
    write(tmp_path, {"d/a.log": LOG, "secret.log": LOG})
    for name, target in {"up": "..", "self": ".", "b.log": "a.log", "c": "../secret.log"}.items():
        (tmp_path / "d" / name).symlink_to(target)
    assert list_sources(linerate, "d") == ["d/a.log"]
    assert "Skipped d/c: symbolic link out of the directory" in linerate("parse", "d").stderr
    assert list_sources(linerate, "d/c") == ["d/c"]


@pytest.mark.parametrize("data", [b"", b"just some words\n", bytes(range(256)) * 8])
def test_operand_without_benchmark_output_is_an_error(linerate, data):
    assert (
        "a.log: contains no output of a supported benchmark"
        in parse(linerate, data, status=2).stderr
    )


def test_missing_file_and_an_empty_directory(linerate):
    assert "cannot read gone.log: No such file" in linerate("parse", "gone.log", status=2).stderr
    assert "no log" in linerate("parse", ".", status=1).stderr


def test_dead_launch_does_not_pass(linerate, tmp_path):
    write(tmp_path, {"d/a.log": LOG, "d/b.log": b""})
    assert list_test_names(linerate, "d", status=1) == ["a", "b"]
    write(tmp_path, {"d/c.err": b"srun: error: node7: task 3: Exited with exit code 2\n"})
    assert "c.err" in list_test_names(linerate, "d", status=1)


def test_server_side_log_is_skipped(linerate, tmp_path):
    write(tmp_path, {"d/a.log": LOG, "d/b.log": b"Init nixl worker, dev all rank 1, type target\n"})
    assert list_test_names(linerate, "d") == ["a"]


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        zstd,
        lzma.compress,
        lambda log: bz2.compress(log, 1),
        lambda log: gzip.compress(log[:999]) + gzip.compress(log[999:]),
    ],
)
def test_compressed_log_reads_as_the_plain_one(linerate, pack):
    assert parse(linerate, pack(LOG)).rows == parse(linerate, LOG).rows


@pytest.mark.parametrize(
    "pack",
    [tar, build_zip, lambda files: gzip.compress(tar(files)), lambda files: zstd(tar(files))],
)
def test_archives(linerate, tmp_path, pack):
    files = {"x/é 10.log": LOG, "x/é 9.log.gz": gzip.compress(LOG), "y.zip": build_zip({"z": LOG})}
    write(tmp_path, {"v": pack(files | {"README": b"hello\n"})})
    assert list_sources(linerate, "v") == ["v:x/é 9.log.gz", "v:x/é 10.log", "v:y.zip:z"]
    assert list_test_names(linerate, "v") == ["é 9", "é 10", "z"]


@pytest.mark.parametrize(
    "data",
    [LOG, gzip.compress(LOG), tar({"stdin.log": LOG}), build_zip({"stdin": LOG})],
    # The default IDs contain timestamps, and xdist requires the same IDs in every worker.
    ids=["plain", "gzip", "tar", "zip"],
)
def test_standard_input(linerate, data):
    assert linerate("parse", "-", input=data, text=False).stdout.count(b"\nstdin,") == 186
    assert list_test_names(linerate, "-", input=data, text=False) == ["stdin"]


def test_members_stay_inside_and_do_not_hide_each_other(linerate, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    members = {"a.log": MISMATCH, "../../../a.log": LOG, "link": str(outside), "link/b.log": LOG}
    write(tmp_path, {"v.tar": tar(members | {str(outside / "c.log"): LOG}), "tmp/keep": b""})
    found = list_sources(linerate, "v.tar", status=1, env={"TMPDIR": str(tmp_path / "tmp")})
    assert len(found) == 4
    assert sorted(p.name for p in tmp_path.rglob("*")) == ["keep", "outside", "tmp", "v.tar"]


def test_archive_link_is_reported(linerate, tmp_path):
    write(tmp_path, {"v.tar": tar({"a.log": LOG, "b.log": "/scratch/b.log"})})
    assert "1 link in the archive v.tar" in linerate("report", "v.tar", "-o", "out").stdout


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


TWO = {"a.log": LOG, "b.log": MISMATCH}


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(LOG)[:-3],
        flip(gzip.compress(LOG, 0), 4000),
        flip(gzip.compress(tar(TWO), 0), 4000),
        tar(TWO)[: tar(TWO).index(b"b.log")],
        tar(TWO)[:9000],
        flip(tar(TWO), tar(TWO).index(b"b.log")),
        build_zip(TWO)[: build_zip(TWO).index(b"PK\3\4", 4)],
        flip(build_zip(TWO), 500),
        flip(build_zip(TWO), build_zip(TWO).index(b"PK\3\4", 4)),
    ],
    ids=range(9),
)
def test_corrupt_archive_in_a_directory_is_an_error(linerate, tmp_path, data):
    write(tmp_path, {"d/a.log": LOG, "d/damaged": data})
    assert "d/damaged: " in linerate("report", "d", "-o", "out", status=2).stderr


def test_bundle_reads_back_and_nothing_counts_twice(linerate, tmp_path):
    write(tmp_path, {"d/a.log": LOG, "d/e/b.log": MISMATCH, "extra.log": LOG})
    linerate("report", "d", "--zip", "--attach", "extra.log", "-o", "d/first", status=1)
    shutil.unpack_archive(tmp_path / "d/first/bundle.zip", tmp_path / "unpacked")
    shutil.copy(tmp_path / "d/first/bundle.zip", tmp_path / "unpacked")
    for path in ("d", "d/first/bundle.zip", "d/first", "unpacked"):
        assert list_test_names(linerate, path, status=1) == ["a", "b"], path


def test_run_directories_have_distinct_sources(linerate, tmp_path):
    for day in ("monday", "friday"):
        shutil.copytree(RUN, tmp_path / day)
    shutil.make_archive(tmp_path / "friday", "zip", tmp_path / "friday")
    linerate("report", "monday", "friday.zip", "-o", "out", status=None)
    found = {row["source"].split("logs/")[0] for row in read_measurements(tmp_path / "out")}
    assert found == {"monday/", "friday.zip:"}


def test_runs_are_labelled_by_their_directories(linerate, tmp_path):
    for day in ("monday", "friday"):
        shutil.copytree(RUN, tmp_path / day)
        write(tmp_path, {f"loose/{day}/all_reduce.log": LOG})
    shutil.make_archive(tmp_path / "friday", "zip", tmp_path / "friday")
    linerate("report", "monday/", "friday.zip", "-o", "out", status=1)
    shown = (tmp_path / "out" / "summary.md").read_text()
    for label in ("| monday, fast |", "| friday.zip, fast |", "wide (monday)", "wide (friday.zip)"):
        assert label in shown
    assert list_test_names(linerate, "loose") == ["friday/all_reduce", "monday/all_reduce"]


@pytest.mark.parametrize("inner", ["run/loose.log", "run/logs/loose.log", "run/again"])
def test_input_inside_a_run_directory_reads_back_from_the_bundle(linerate, tmp_path, inner):
    shutil.copytree(RUN, tmp_path / "run")
    shutil.copytree(RUN, tmp_path / "run" / "again")
    write(tmp_path, {"run/loose.log": LOG, "run/logs/loose.log": LOG})
    linerate("report", "run", inner, "--zip", "-o", "first", status=1)
    first = read_summary(tmp_path / "first")["tests"]
    assert len(first) == (10 if inner == "run/again" else 6)
    assert all((tmp_path / "first" / test["log"]).is_file() for test in first if test.get("log"))
    assert list_test_names(linerate, "first/bundle.zip", status=1) == [
        test["name"] for test in first
    ]


def test_rerun_keeps_no_copies_of_earlier_inputs(linerate, tmp_path):
    def kept():
        return sorted(path.name for path in (tmp_path / "out").glob("report-files/**/*"))

    write(tmp_path, {"a.tar": tar({"x/a.log": LOG}), "b.tar": tar({"b.log": LOG}), "c.log": LOG})
    for paths in (["a.tar"], ["b.tar", "a.tar"], ["a.tar"], ["out/report-files"]):
        list_test_names(linerate, *paths)
    assert kept() == ["a.log", "input-1", "x"]
    list_test_names(linerate, "c.log")
    assert kept() == []


def test_macos_attribute_files_are_skipped_silently(linerate, tmp_path):
    write(tmp_path, {"v": tar({"._a.log": b"\0\5\x16\7", "a.log": LOG, "x/._b.log": b"\0"})})
    assert linerate("parse", "v").stderr.strip().endswith("skipped 2 files")
    assert "Skipped" not in linerate("parse", "v").stderr


def test_archive_beside_its_directory_is_not_read_again(linerate, tmp_path):
    write(tmp_path, {"d/run/a.log": LOG, "d/run.tgz": gzip.compress(tar({"run/a.log": LOG}))})
    assert list_sources(linerate, "d") == ["d/run/a.log"]


def test_line_past_the_limit_is_rejected(linerate, tmp_path):
    write(tmp_path, {"d/a.log": LOG + b"x" * (8 * MEBIBYTE) + b"\n"})
    linerate("parse", "d")
    write(tmp_path, {"d/minified.js": b"x" * (9 * MEBIBYTE)})
    assert list_sources(linerate, "d") == ["d/a.log"]
    write(tmp_path, {"d/a.log": LOG + b"x" * (8 * MEBIBYTE + 1)})
    assert "d/a.log: line 60 is longer than" in linerate("parse", "d", status=2).stderr
    assert "limit of 8 MiB" in linerate("parse", "/dev/zero", status=2, **limit_memory(64)).stderr


@pytest.mark.slow
def test_expansion_past_the_limit_is_rejected(linerate, tmp_path):
    line = b"n1:1:1 [0] NCCL INFO " + b"x" * 1000 + b"\n"
    write(tmp_path, {"bomb.zst": zstd(line * 65536) * 1000})
    stderr = linerate("parse", "bomb.zst", status=2, timeout=60, **limit_memory(64)).stderr
    assert "bomb.zst: expands past the limit" in stderr


@pytest.mark.slow
def test_bomb_is_rejected_before_it_is_parsed(linerate, tmp_path):
    write(tmp_path, {"bomb.zst": zstd((LOG + b"#\n" * (4 * MEBIBYTE)) * 4) * 40})
    done = linerate("parse", "--summary", "bomb.zst", status=2, timeout=60)
    assert "bomb.zst: expands past the limit" in done.stderr


@pytest.mark.slow
def test_bomb_in_pipe_is_rejected_before_it_is_parsed(linerate):
    bomb = zstd(LOG * 2000) * 120
    done = linerate("parse", "-", input=bomb, text=False, status=2)
    assert b"-: expands past the limit of 1024 MiB" in done.stderr
    assert done.stdout.count(b"\n") < 1000 * 186  # the values of the first 1,000 of 240,000 runs


def test_compressed_pipe_is_read_past_its_checked_start(linerate):
    noise = b"node1:1:1 [0] NCCL INFO " + b"x" * 999 + b"\n"
    log = gzip.compress(noise * 5000) + gzip.compress(noise * 9000 + LOG, compresslevel=0)
    assert parse(linerate, log).rows == parse(linerate, LOG).rows


@pytest.mark.slow
def test_nested_files_are_measured_together_before_they_are_parsed(linerate, tmp_path):
    member = zstd(LOG * 600)
    write(tmp_path, {"a.tgz": gzip.compress(tar({f"{n}.zst": member for n in range(400)}))})
    done = linerate("parse", "--summary", "a.tgz", status=2)
    assert "expands past the limit" in done.stderr and not done.stdout


@pytest.mark.slow
def test_bzip2_has_a_lower_size_limit(linerate, tmp_path):
    write(tmp_path, {"a.bz2": bz2.compress(b"\n" * 8 * MEBIBYTE) * 40})
    assert "limit of 128 MiB" in linerate("parse", "a.bz2", status=2).stderr


def test_highly_compressed_log_within_limit_is_read(linerate):
    log = b"waiting\n" * MEBIBYTE + LOG
    assert parse(linerate, gzip.compress(log)).rows == parse(linerate, LOG).rows


def test_archives_nested_past_the_limit_are_rejected(linerate, tmp_path):
    data = LOG
    for depth in range(1, 6):
        write(tmp_path, {"v": (data := build_zip({"inner": data}))})
        stderr = linerate("parse", "v", status=2 * (depth > 4)).stderr
    assert "nested deeper than the limit of 4" in stderr


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--summary"], []])
def test_memory_does_not_grow_with_the_rows(linerate, tmp_path, arguments):
    lines = LOG.splitlines(True)
    write(
        tmp_path, {"a.log": b"".join(lines[:25] + lines[25:56] * 12000 + lines[56:]) + LOG * 5000}
    )
    quiet = dict(capture_output=False, stdout=subprocess.DEVNULL)
    linerate("parse", *arguments, "a.log", **quiet, **limit_memory(32))
    (line,) = read_csv(linerate("parse", "--summary", "a.log").stdout)
    assert (line["tables"], line["rows"]) == ("5001", str(31 * 17000))


@pytest.mark.slow
@pytest.mark.parametrize("unit", [b"x[1,0]<stdout>:", b"0[", b"[0] ", b"NCCL ", b"_perf ", b"1 "])
def test_long_line_takes_linear_time(linerate, tmp_path, unit):
    cut = LOG.index(b"# Out of bounds")
    write(tmp_path, {"a.log": LOG[:cut] + unit * (4 * MEBIBYTE // len(unit)) + b"\n" + LOG[cut:]})
    done = linerate("parse", "--summary", "a.log", status=None, timeout=30, **limit_memory(64))
    assert read_csv(done.stdout)[0]["rows"] == "31"


@pytest.mark.slow
def test_too_many_members_or_interleaved_runs_are_rejected(linerate, tmp_path):
    link = tar({"a": "b"})[:512]
    runs = b"".join(b"n%d: # OSU MPI Latency Test\n" % number for number in range(40000))
    write(tmp_path, {"v.tgz": gzip.compress(link * 200001 + bytes(1024), 1), "a.log": runs})
    assert "more members than the limit" in linerate("parse", "v.tgz", status=2).stderr
    assert "interleaved runs than the limit" in linerate("parse", "a.log", status=2).stderr


def test_closed_pipe_is_quiet_and_a_full_disk_is_not(linerate, tmp_path):
    write(tmp_path, {f"d/{number}.log": LOG for number in range(20)})
    options = dict(capture_output=False, stderr=subprocess.PIPE)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        assert linerate("parse", "d", stdout=closed, **options).stderr == ""
        assert "No space left" in linerate("parse", "d", stdout=full, status=2, **options).stderr


def test_plain_log_needs_no_temporary_directory(linerate, tmp_path):
    write(tmp_path, {"a.log": LOG, "b.log.gz": gzip.compress(LOG), "v.tar": tar({"a.log": LOG})})
    env = {"TMPDIR": str(tmp_path / "missing")}
    assert list_sources(linerate, "a.log", "b.log.gz", env=env) == ["a.log", "b.log.gz"]
    assert list_test_names(linerate, "a.log", "--baseline", "b.log.gz", "--zip", env=env) == ["a"]
    assert "temporary directory" in linerate("parse", "v.tar", env=env, status=2).stderr


def test_binary_file_that_starts_like_utf16_is_skipped(linerate, tmp_path):
    write(tmp_path, {"d/a.log": LOG, "d/data.bin": b"\xff\xfe\x00\xdc\x00\xdc"})
    assert list_sources(linerate, "d") == ["d/a.log"]


@pytest.mark.parametrize("inputs", [["a.log"], ["run", "a.log"], ["run/logs"], ["other"]])
def test_report_rejects_output_directory_of_another_run(linerate, tmp_path, inputs):
    def read_files():
        return {path: path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()}

    for name in ("run", "other"):
        shutil.copytree(RUN, tmp_path / name)
    write(tmp_path, {"a.log": LOG, "run/bad-hosts.txt": b"n1\n"})
    before = read_files()
    assert "contains a run" in linerate("report", *inputs, "-o", "run/", status=2).stderr
    assert read_files() == before
    linerate("report", "./run", "-o", "run/", status=1)
