"""--db-push against a real PostgreSQL server."""

import json
import re
import socket

import pytest
from launch_config import write_config, write_script
from nccl_log import SIZES, nccl_log
from postgres import PASSWORD, Postgres

pytestmark = pytest.mark.xdist_group("postgres")

QUOTED_NAME = 'it\'s "é"; -- $1'


@pytest.fixture(scope="module")
def server():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def database(server):
    server.reset_tables()
    return server


@pytest.fixture
def push(linerate, tmp_path):
    """Runs a benchmark that prints its environment, and a failing test. Returns the output."""
    (tmp_path / "table").write_text(nccl_log(hosts=["node1"], gpus=1, operation="sendrecv"))
    binary = write_script(
        tmp_path / "sendrecv_perf", f"cat {tmp_path}/table; env | grep _DSN >&2; :"
    )
    tests = [{"name": "perf", "binary": binary}, {"name": QUOTED_NAME, "binary": "/bin/false"}]
    top = {
        "env_variables": {"HF_TOKEN": "tk-839201"},
        "test_configurations": {"c": {"is_gtest": False, "num_gpus": 0, "tests": tests}},
    }
    arguments = write_config(tmp_path, top=top)

    def run(dsn, *flags, resume=False):
        command = ["run", "--resume", "out"] if resume else [*arguments, "--db-push", *flags]
        done = linerate(*command, status=1, env={"RCCL_RESULTS_DSN": dsn})
        return done.stdout + done.stderr

    return run


def assert_password_is_absent(directory, output):
    assert PASSWORD not in output
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert files and not [path for path in files if PASSWORD.encode() in path.read_bytes()]


def test_db_push_twice_leaves_one_result(push, database, tmp_path):
    output = push(database.dsn, "--tags", 'a,b"c', "--run-label", QUOTED_NAME)
    [run] = database.select_rows("runs")
    manifest = json.loads((tmp_path / "out/results/latest.json").read_text())
    assert re.fullmatch(r"\d{8}T\d{6}Z-[0-9a-f]{8}", run["run_id"])
    assert (run["run_id"], run["summary"]) == (manifest["run_id"], manifest["summary"])
    assert (run["label"], run["tags"]) == (QUOTED_NAME, ["a", 'b"c'])
    assert (run["env"], run["runner_version"]) == (
        {"HF_TOKEN": "[masked]"},
        manifest["emitter_version"],
    )
    perf, failed = database.select_rows("test_results")
    assert (perf["status"], perf["is_gtest"], perf["gpus_per_node"]) == ("PASSED", False, 0)
    assert perf["test_binary"].endswith("/sendrecv_perf") and perf["duration_s"] > 0
    assert (failed["test_name"], failed["status"], failed["exit_code"]) == (
        QUOTED_NAME,
        "FAILED",
        1,
    )
    rows = database.select_rows("perf_rows")
    assert [row["size_bytes"] for row in rows if row["place"] == "in_place"] == SIZES
    assert {(row["test_result_id"], row["collective"]) for row in rows} == {
        (perf["id"], "sendrecv")
    }
    assert rows[-1]["busbw_gbs"] == pytest.approx(360, rel=0.01)

    database.execute(
        "update runs set tags = '{admin}', summary = null; update test_results set status = ''"
    )
    output += push(database.dsn, resume=True)
    [again] = database.select_rows("runs")
    assert (again["run_number"], again["tags"]) == (run["run_number"], ["admin"])
    assert again["summary"] == run["summary"]
    assert database.select_rows("test_results") == [perf, failed]
    assert [row | {"id": 0} for row in database.select_rows("perf_rows")] == [
        row | {"id": 0} for row in rows
    ]
    assert_password_is_absent(tmp_path / "out", output)


def test_db_push_rolls_back_on_error(push, database):
    database.execute("drop table perf_rows")
    assert 'warning: --db-push failed: relation "perf_rows" does not exist' in push(database.dsn)
    assert database.select_rows("runs") == database.select_rows("test_results") == []


def test_db_push_applies_statement_timeout(push, database):
    database.execute("alter table runs add check (pg_sleep(600)::text = '')")
    assert "statement timeout" in push(database.dsn, "--db-timeout=1")


def test_db_push_applies_connection_timeout(push, server):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{server.directory}/.s.PGSQL.1")
        listener.listen()
        assert "timeout expired" in push(f"{server.dsn} port=1", "--db-timeout=1")


@pytest.mark.parametrize(
    "template, cause",
    [
        ("", "RCCL_RESULTS_DSN is not set"),
        ("{dsn}x", "password authentication failed"),
        ("{dsn} dbname={password}", "does not exist"),
        ("{dsn} port=2", "No such file"),
        ("{dsn} {password}", "not a valid connection string"),
    ],
)
def test_db_push_failure_warns_without_dsn(push, server, tmp_path, template, cause):
    output = push(template.format(dsn=server.dsn, password=PASSWORD))
    assert cause in output and str(server.directory) not in output
    assert (tmp_path / "out/results/latest.tar.gz").exists()
    assert_password_is_absent(tmp_path / "out", output)
