"""Runs `linerate parse` on a log given as text."""

import csv
import io
from types import SimpleNamespace


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def parse(linerate, log, *arguments, name="a.log", status=0):
    (linerate.directory / name).write_bytes(log if isinstance(log, bytes) else log.encode())
    done = linerate("parse", *arguments, name, status=status)
    return SimpleNamespace(rows=read_csv(done.stdout), stderr=done.stderr)


def summary(linerate, log, status=0):
    (line,) = parse(linerate, log, "--summary", status=status).rows
    return line


def values(rows, metric):
    return [float(row["value"]) for row in rows if row["metric"] == metric]
