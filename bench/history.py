"""`linerate history` on a year of daily validations of 1,024 nodes, and on one more day."""

import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from bench.fabric import create_run
from bench.timing import Bench

DAY_COUNT = 365
# Copies run 1 to the day given, with uniform noise of 2% standard deviation.
COPY_RUN = """INSERT INTO runs SELECT :day + 1, :day, :day, location, time - :day * 86400,
    time_source, test_count, NULL, is_part FROM runs WHERE id = 1"""
COPY_SAMPLES = """INSERT INTO samples SELECT :day + 1, series_id,
    value * (1 + (random() % 1000) * 0.0000346), 0, context_id FROM samples WHERE run_id = 1"""


def replace_run_with_year(database: Path) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        days = [{"day": day} for day in range(1, DAY_COUNT + 1)]
        connection.executemany(COPY_RUN, days)
        connection.executemany(COPY_SAMPLES, days)
        connection.execute("DELETE FROM samples WHERE run_id = 1")
        connection.execute("DELETE FROM runs WHERE id = 1")


def export_series(database: Path, path: Path) -> int:
    """Writes a CSV line for each series, and returns their number."""
    query = "SELECT series_id, value FROM samples WHERE value NOTNULL ORDER BY run_id DESC"
    values_by_series: dict[int, list[float]] = {}
    with closing(sqlite3.connect(database)) as connection:
        for series, value in connection.execute(query):
            values_by_series.setdefault(series, []).append(value)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(values_by_series.values())
    return len(values_by_series)


def run(bench: Bench) -> None:
    run_directory = create_run(bench, 1024)
    year, copy = bench.directory / "year.db", bench.directory / "copy.db"
    add = [bench.linerate, "history", "--skip-report", run_directory, "--db"]
    bench.time([*add, year], runs=1)
    replace_run_with_year(year)
    report = bench.time([bench.linerate, "report", run_directory])
    cost = bench.time([*add, copy], before=lambda: shutil.copy(year, copy))
    bench.show("`history`, adding day 366 of 1,024 nodes", cost, "`report` on that run", report)

    cost = bench.time([bench.linerate, "history", "--db", year], runs=3)
    note = f"{export_series(year, bench.directory / 'series.csv'):,} series"
    bench.show("`history`, a year of 1,024 nodes", cost, "`report` on one run", report, note)
    bench.show_peer("`history`, the same year", cost, ["series.csv"])
