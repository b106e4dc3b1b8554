"""`linerate check`: what it accepts, and how it tells of the rest."""

import json

import pytest
from harness import ROOT, cap_resources, read_summary

SUITE = "test_suites: [{config: c}]\n"
MINIMAL = {
    "json": '{\n"test_configurations": {"c": {"tests": [{"name": "é"}]}},\n\n'
    '"test_suites": [{"config": "c"}]\n}\n',
    "yaml": "# note\ntest_configurations:\n  c:\n    tests:\n      - name: é\n\n" + SUITE,
    "toml": '# c\n[[test_configurations.c.tests]]\nname = "é"\n\n[[test_suites]]\nconfig = "c"\n',
}


def with_test(keys):
    return f"test_configurations: {{c: {{tests: [{{name: t, {keys}}}]}}}}\n{SUITE}"


@pytest.fixture
def check(linerate, tmp_path):
    def run(text, name="c.yaml", status=2, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return linerate("check", name, status=status, preexec_fn=cap_resources, **options)

    return run


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.*")), ids=lambda path: path.name)
def test_check_accepts_every_example(linerate, example):
    assert ": valid" in linerate("check", example).stdout


def test_probe_example_runs(linerate, tmp_path):
    linerate("run", "-c", ROOT / "examples/probe.yaml", "-o", "out")
    assert [test["result"] for test in read_summary(tmp_path / "out")["tests"]] == ["passed"] * 3


def test_check_accepts_rccl_runner_configs_unedited(linerate, shared_data):
    configs = sorted((shared_data / "runner-configs").glob("*.json"))
    assert len(configs) >= 4
    for config in configs:
        assert linerate("check", config).stderr == ""


def test_check_lists_all_errors_in_source_order(check):
    done = check(
        "test_suites:\n"
        "  - config: pref\n"
        "launcher: srunn\n"
        "test_configurations:\n"
        "  perf:\n"
        "    extends: bsae\n"
        "    num_rank: 2\n"
        "    tests:\n"
        "      - timeout: -1\n"
        "      - {name: t, num_ranks: many, hardware: {gpu: z9000}}\n"
        "      - {name: u, matrix: {env_variables: {ALGO: [a]}, exclude: [{ALG: a}]}}\n"
        "  base: {env: {}}\n"
    )
    expected = [
        ("2:5: test_suites[0].config", "unknown configuration 'pref'; did you mean 'perf'?"),
        ("3:1: launcher", "did you mean 'srun'?"),
        ("6:5: test_configurations.perf.extends", "did you mean 'base'?"),
        ("7:5: test_configurations.perf.num_rank", "did you mean 'num_ranks'?"),
        ("9:9: test_configurations.perf.tests[0].timeout", "must be at least 0"),
        ("9:9: test_configurations.perf.tests[0]", "the key 'name' is missing"),
        ("10:19: test_configurations.perf.tests[1].num_ranks", 'must be an integer or "auto"'),
        ("10:47: test_configurations.perf.tests[1].hardware.gpu", "z9000"),
        ("11:67: test_configurations.perf.tests[2].matrix.exclude[0].ALG", "did you mean 'ALGO'?"),
        ("12:10: test_configurations.base.env", "did you mean 'env_variables'?"),
    ]
    for line, (location, expected_text) in zip(done.stderr.splitlines(), expected, strict=True):
        assert line.startswith(f"linerate: c.yaml:{location}: ") and expected_text in line


@pytest.mark.parametrize(
    "name, text, location",
    [
        ("c.json", '{"paths": {"workdir": "é\\"}", \n  "é": [], "oops": 1}}', "2:12"),
        ("c.yaml", "paths:\n  workdir: é\n  oops: 1\n", "3:3"),
        ("c.toml", '[paths]\nworkdir = "é"\n  oops = 1\n', "3:3"),
    ],
)
def test_check_reports_line_and_column_in_each_syntax(check, name, text, location):
    assert f"{name}:{location}: paths.oops: unknown key" in check(text, name).stderr


@pytest.mark.parametrize(
    "name, text, expected_text",
    [
        ("c.json", '{"paths": {},\n"paths": {}}', "c.json:2:7: duplicate object key"),
        ("c.yaml", "paths: {}\npaths: {}", "c.yaml:2:1: duplicate key 'paths'"),
        ("c.toml", "a = 1\na = 2", "cannot redefine"),
        ("c.json", '{"paths": {},\n}', "no trailing comma"),
        ("c.json", "{\n// why\n}", "JSON has no comments"),
        ("c.yaml", "paths:\n\tworkdir: x\n", "c.yaml:2:1: YAML indents with spaces"),
        ("c.yaml", "a: *.x\n", "c.yaml:1:5"),
        ("c.yaml", "a: &a [*a]\n", "*a is recursive"),
        ("c.yaml", 'a: "\\0"\n', "cannot contain a NUL"),
        ("c.toml", 'a = "\\u0000"\n', "cannot contain a NUL"),
        ("c.yaml", "# nothing\n", "the config is empty"),
        ("c.yaml", "a: 1\n---\nb: 2\n", "a single document"),
        ("c.json", MINIMAL["json"].encode("utf-16"), "save the file as UTF-8"),
        ("c.yaml", MINIMAL["yaml"].encode("latin-1"), "c.yaml:5:15: not UTF-8"),
    ],
)
def test_check_reports_cause_of_unreadable_file(check, name, text, expected_text):
    assert expected_text in check(text, name).stderr


@pytest.mark.parametrize(
    "text, expected_text",
    [
        ("test_configurations: {c: {extends: a}, a: {extends: c}}\n" + SUITE, "cycle: c -> a -> c"),
        ("test_configurations: {}\ntest_suites: []", "nothing to run"),
        ("validation: {stages: [{name: a, scope: pair, config: x}]}", "unknown configuration 'x'"),
        ("validation: {}\nlauncher: {hosts: 'n[3-'}", "launcher.hosts"),
        (with_test("env_variables: {'A=B': x}"), "invalid variable name"),
        (with_test('mpi_args: "-x \'a"'), "unterminated quote"),
        (with_test("mpi_args: -x $(id)"), "command substitution"),
        (with_test("matrix: {env_variables: {A: [1], B: [1, 2]}, zip: [[A, B]]}"), "2 and 1"),
        (with_test("matrix: {env_variables: {A: [x]}, exclude: [{A: y}]}"), "no value 'y'"),
        (with_test("matrix: {env_variables: {A: [x]}, exclude: [{A: x}]}"), "every point"),
        (with_test("matrix: {parameters: {ranks: [1, 2]}}"), "has no effect on the test 't'"),
        (with_test("matrix: {parameters: {num_nodes: [0]}}"), "must be at least 1"),
    ],
)
def test_check_rejects_semantic_errors(check, text, expected_text):
    assert expected_text in check(text).stderr


def test_check_rejects_unterminated_quote_in_command_args(check):
    assert "command_args: unterminated quote" in check(with_test('command_args: -d "a')).stderr
    check(with_test("""command_args: -d "$(echo "it's")" """), status=0)


def test_plan_rejects_unknown_profile(linerate, tmp_path):
    (tmp_path / "c.yaml").write_text("mpi_args: {mellanox: -x A}\n" + MINIMAL["yaml"])
    linerate("check", "c.yaml", "--system", "mellanox")
    done = linerate("check", "c.yaml", "--system", "melanox", status=2)
    assert "did you mean 'mellanox'?" in done.stderr


def test_plan_reports_unset_variable_once_unless_secret(check):
    variables = "env_variables: {PLUGIN: '${NO_SUCH_DIR}/a.so', A_PASSWORD: 'pa$sword'}"
    said = check(with_test("repeat: 2, " + variables), status=0).stderr
    assert said.count("\n") == 1
    assert "env_variables.PLUGIN: the variable NO_SUCH_DIR is not set" in said


def test_extends_keeps_child_option_that_parent_overrode(linerate, tmp_path):
    config = {
        "old": {"binary": "/bin/echo", "args": ["-n", "5", "-w", "1"], "tests": [{"name": "t"}]},
        "middle": {"extends": "old", "args": ["-n", "9"]},
        "c0": {"extends": "middle", "args": ["-n", "5", "-w", "1"]},
    }
    (tmp_path / "c.json").write_text(configurations(config))
    assert "echo -n 5 -w 1 -n 9 -n 5\n" in linerate("run", "-c", "c.json", "--dry-run").stdout


def test_unset_variable_warns_in_check_and_fails_run(check, linerate, tmp_path):
    done = check("paths: {workdir: $NOWHERE/x}\n" + MINIMAL["yaml"], status=0)
    expected_text = "c.yaml:1:9: paths.workdir: the variable NOWHERE is not set"
    assert f"warning: {expected_text}" in done.stderr
    assert expected_text in linerate("run", "-c", "c.yaml", "-o", "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("syntax", MINIMAL)
def test_loader_accepts_bom_and_crlf(check, syntax):
    text = "\ufeff" + MINIMAL[syntax].replace("\n", "\r\n")
    name = f"mes réglages.{syntax.upper()}"
    done = check(text, name, status=0, env={"LC_ALL": "de_DE.UTF-8"})
    assert done.stdout == f"{name}: valid, 1 test\n"


@pytest.mark.parametrize("syntax", ["json", "yaml"])
def test_loader_reads_from_pipe(linerate, syntax):
    assert "1 test" in linerate("check", "/dev/stdin", input=MINIMAL[syntax]).stdout


SPELLINGS = ["1", "0x10", "1.10", "1e3", "true", "+5", "1_000", "2024-01-02"]


@pytest.mark.parametrize(
    "name, entry, rest",
    [
        (
            "c.yaml",
            "\n  V{}: {} # note",
            "env_variables:%s\n" + with_test("binary: /usr/bin/env, is_gtest: false"),
        ),
        (
            "c.toml",
            "\nV{} = {} # note",
            '[env_variables]%s\n[[test_suites]]\nconfig = "c"\n[[test_configurations.c.tests]]\n'
            'name = "t"\nbinary = "/usr/bin/env"\nis_gtest = false\n',
        ),
    ],
    ids=["yaml", "toml"],
)
def test_loader_preserves_source_text_of_scalars(linerate, tmp_path, name, entry, rest):
    entries = "".join(entry.format(*each) for each in enumerate(SPELLINGS))
    (tmp_path / name).write_text(rest % entries)
    linerate("run", "-c", name, "-o", "out")
    log = (tmp_path / "out" / read_summary(tmp_path / "out")["tests"][0]["log"]).read_text()
    assert {f"V{index}={text}" for index, text in enumerate(SPELLINGS)} <= set(log.splitlines())


def laughs():
    levels = [f"l{i + 1}: &l{i + 1} [{', '.join([f'*l{i}'] * 9)}]" for i in range(12)]
    return "\n".join(["l0: &l0 lol", *levels])


def configurations(entries, **top):
    config = {"test_configurations": entries, "test_suites": [{"config": "c0"}], **top}
    return json.dumps(config)


def axes(count, length):
    return f"matrix: {{env_variables: { ({f'A{i}': list(range(length)) for i in range(count)}) }}}"


PAST_LIMITS = {
    "size": ("c.yaml", lambda: "#" * (16 << 20) + "\n", "limit of 16 MiB"),
    "json depth": ("c.json", lambda: "[" * 1_000_000, "limit of 64 levels"),
    "json depth, closed": ("c.json", lambda: "[" * 70 + "]" * 70, "limit of 64 levels"),
    "yaml depth": ("c.yaml", lambda: "[" * 1_000_000, "limit of 64 levels"),
    "toml depth": ("c.toml", lambda: "a = " + "[" * 1_000_000, "limit of 64 levels"),
    "toml key": ("c.toml", lambda: '",".' * 1_000_000 + "a = 1", "limit of 64 levels"),
    "aliases": ("c.yaml", laughs, "aliases add more than the limit of 16 MiB"),
    "points": ("c.yaml", lambda: with_test(axes(20, 10)), "limit of 250000 points"),
    "axes": ("c.yaml", lambda: with_test(axes(65, 1)), "limit of 64 axes"),
    "exclusions": (
        "c.yaml",
        lambda: with_test(
            "matrix: {env_variables: {A: [1, 2]}, exclude: %s}" % ([{"A": 1}] * 1001)
        ),
        "limit of 1000 exclusions",
    ),
    "tests": ("c.yaml", lambda: with_test("repeat: 100000, " + axes(1, 3)), "of 250000 tests"),
    "settings": (
        "c.yaml",
        lambda: with_test("repeat: 100000, command_args: " + "x" * 100_000),
        "limit of 256 MiB",
    ),
    "generations": (
        "c.json",
        lambda: configurations({f"c{i}": {"extends": f"c{i + 1}"} for i in range(100_000)}),
        "limit of 64 levels",
    ),
    "inherited": (
        "c.json",
        lambda: configurations(
            {"base": {"env_variables": {f"V{i}": "" for i in range(20_000)}}}
            | {f"c{i}": {"extends": "base", "env_variables": {}} for i in range(20_000)}
        ),
        "limit of 2000000 settings",
    ),
    "errors": (
        "c.json",
        lambda: json.dumps({f"key{i}": 0 for i in range(100_000)}),
        "stopped after 1000 errors",
    ),
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_check_rejects_input_over_limit_within_resource_limits(check, limit):
    name, make, expected_text = PAST_LIMITS[limit]
    assert expected_text in check(make(), name).stderr


def test_loader_rejects_endless_file(linerate):
    done = linerate("check", "/dev/zero", status=2, preexec_fn=cap_resources)
    assert "limit of 16 MiB" in done.stderr


@pytest.mark.slow
def test_check_plans_100000_tests_within_resource_limits(check):
    tests = [{"name": f"t{i}", "env_variables": {"A": i}} for i in range(100_000)]
    config = configurations({"p": {"tests": tests}, "c0": {"extends": "p", "tests": tests[:9]}})
    assert "100000 tests" in check(config, "c.json", status=0).stdout
