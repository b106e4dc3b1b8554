"""`linerate check` on large configs in each syntax, against Python merely parsing the JSON."""

import json
import sys
from typing import Any

from bench.timing import Bench

TESTS_PER_SUITE = 100


def make_config(tests: int) -> dict[str, Any]:
    """Tests as wordy as those of AMD's own configs."""
    configurations: dict[str, Any] = {
        "base": {"binary": "rccl-UnitTestsMPI", "num_ranks": 2, "mpi_args": ["--bind-to none"]}
    }
    for suite in range(tests // TESTS_PER_SUITE):
        configurations[f"group_{suite}"] = {
            "extends": "base",
            "env_variables": {"NCCL_LAUNCH_MODE": "GROUP"},
            "tests": [
                {
                    "name": f"Case_{suite}_{test}",
                    "description": f"Transfer number {test}",
                    "test_filter": f"Net.Case{test}",
                    "timeout": 60 + test,
                    "env_variables": {"NCCL_BUFFSIZE": str(4096 * test)},
                }
                for test in range(TESTS_PER_SUITE)
            ],
        }
    return {
        "env_variables": {"NCCL_DEBUG": "WARN", "NCCL_SOCKET_IFNAME": "${INTERFACE:-eth0}"},
        "test_configurations": configurations,
        "test_suites": [{"config": name} for name in configurations if name != "base"],
    }


def is_tables(value: object) -> bool:
    return isinstance(value, list) and isinstance(value[0], dict)


def as_toml(table: dict[str, Any], path: str = "") -> str:
    nested = {k: v for k, v in table.items() if isinstance(v, dict) or is_tables(v)}
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in table.items() if key not in nested]
    for key, value in nested.items():
        header = f"[[{path}{key}]]\n" if is_tables(value) else f"[{path}{key}]\n"
        items = value if is_tables(value) else [value]
        lines += [header + as_toml(item, f"{path}{key}.") for item in items]
    return "".join(lines)


def as_yaml(table: dict[str, Any], indent: str = "") -> str:
    lines = []
    for key, value in table.items():
        if isinstance(value, dict):
            lines.append(f"{indent}{key}:\n{as_yaml(value, indent + '  ')}")
        elif is_tables(value):
            lines.append(f"{indent}{key}:\n")
            lines += [f"{indent}- {as_yaml(item, indent + '  ').lstrip()}" for item in value]
        else:
            lines.append(f"{indent}{key}: {json.dumps(value)}\n")
    return "".join(lines)


def measure_import(bench: Bench) -> None:
    entry = {"test_template_name": "NcclTest", "num_nodes": 2, "cmd_args": {"maxbytes": "8G"}}
    tests = [{"id": f"t{index}", **entry} for index in range(1_000)]
    (bench.directory / "scenario.toml").write_text(as_toml({"name": "s", "Tests": tests}))
    script = "import tomllib; tomllib.load(open('scenario.toml', 'rb'))"
    parse = bench.time([sys.executable, "-c", script])
    cost = bench.time([bench.linerate, "import", "scenario.toml"])
    bench.show("import, 1,000 CloudAI tests", cost, "Python's tomllib.load", parse)


def run(bench: Bench) -> None:
    measure_import(bench)
    for tests in (100, 10_000, 100_000):
        config = make_config(tests)
        texts = {"json": json.dumps(config), "yaml": as_yaml(config), "toml": as_toml(config)}
        # At this size the wordier syntaxes are past the limit on a file's size.
        syntaxes = ["json"] if tests > 10_000 else list(texts)
        for syntax in syntaxes:
            (bench.directory / f"config.{syntax}").write_text(texts[syntax])
        parse = bench.time([sys.executable, "-c", "import json; json.load(open('config.json'))"])
        for syntax in syntaxes:
            cost = bench.time([bench.linerate, "check", f"config.{syntax}"])
            bench.show(f"check, {tests:,} tests, {syntax}", cost, "Python's json.load", parse)
            if syntax == "json" and tests <= 10_000:
                bench.show_peer(f"check, {tests:,} tests", cost, ["config.json"])
