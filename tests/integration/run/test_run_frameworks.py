"""`linerate run` with real gtest and real pytest."""

import subprocess
import sys

import pytest
from harness import get_finding, get_finding_codes, need
from run_command import log_of, results, run

CASES = r"""
#include <gtest/gtest.h>
#include <unistd.h>

static bool is_rank(const char *rank)
{
    const char *own = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
    return own && !strcmp(own, rank);
}

TEST(Good, One) {}
TEST(Good, Two) {}
TEST(Bad, Sum) { EXPECT_EQ(1 + 1, 3); }
TEST(Skips, Always) { GTEST_SKIP(); }
TEST(Skips, Never) {}
TEST(Quits, Early) { _exit(0); }
TEST(Isolated, InAChild)
{
    if (getenv("CHILD"))
        _exit(0);
    EXPECT_EQ(system("CHILD=1 /proc/$PPID/exe --gtest_filter=Isolated.*"), 0);
}
TEST(Retry, Skips) { if (getenv("AGAIN")) GTEST_SKIP(); FAIL(); }
TEST(Rank, SecondFails) { EXPECT_FALSE(is_rank("1")); }
TEST(First, Skips) { if (is_rank("0")) GTEST_SKIP(); }
TEST(Others, Skip) { if (!is_rank("0")) GTEST_SKIP(); }

struct Fabric : testing::Environment {
    void SetUp() override { if (getenv("NO_FABRIC")) GTEST_SKIP(); }
};

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    testing::AddGlobalTestEnvironment(new Fabric);
    auto &listeners = testing::UnitTest::GetInstance()->listeners();
    if (getenv("SILENT"))
        delete listeners.Release(listeners.default_result_printer());
    if (getenv("NO_REPORT"))
        delete listeners.Release(listeners.default_xml_generator());
    return RUN_ALL_TESTS() && !getenv("LIES");
}
"""

PYTHON_CASES = """
import os
import pytest

def test_good(): assert os.environ["FROM_CONFIG"] == "yes"
def test_bad(): assert 1 + 1 == 3
def test_skips(): pytest.skip("no fabric <here>")
def test_quits(): os._exit(0)
"""

EXPECTED = {
    "Good.*": "passed",
    "Bad.*:Good.*": "failed",
    "Skips.Always": "skipped",
    "Skips.*": "passed",
    "Typo.*": "skipped",
    "Quits.*": "failed",
}


@pytest.fixture(scope="session")
def gtest(tmp_path_factory):
    need("c++")
    program = tmp_path_factory.mktemp("gtest") / "cases"
    command = ["c++", "-x", "c++", "-", "-o", program, "-lgtest", "-pthread"]
    subprocess.run(command, input=CASES, text=True, check=True)
    return {"is_gtest": True, "binary": str(program)}


def filtered(*filters):
    return [{"name": text, "test_filter": text} for text in filters]


# One function, since each worker that asks for the program would compile it.
def test_gtest_is_evaluated_by_its_cases(linerate, gtest, tmp_path):
    need("mpirun", "mpirun.mpich")

    def attempt(name, *filters, flags=(), **defaults):
        (tmp_path / name).mkdir()
        linerate.directory = tmp_path / name
        defaults = {**gtest, **defaults}
        return run(linerate, *filtered(*filters), defaults=defaults, flags=flags, status=1)

    one_rank = attempt("one rank", *EXPECTED, "Isolated.*")
    assert results(one_rank) == {**EXPECTED, "Isolated.*": "passed"}
    assert get_finding(one_rank["Bad.*:Good.*"], "cases_failed")["case"] == "Bad.Sum"
    assert get_finding(one_rank["Typo.*"], "no_case_ran")["filter"] == "Typo.*"

    exits_with_0 = {"LIES": "1"}
    two_ranks = attempt("two ranks", *EXPECTED, "Rank.*", num_ranks=2, env_variables=exits_with_0)
    assert results(two_ranks) == {**EXPECTED, "Rank.*": "failed"}
    assert get_finding(two_ranks["Rank.*"], "cases_failed")["case"] == "Rank.SecondFails"

    by_rank_0 = {"Bad.*": "failed", "Typo.*": "skipped", "First.*": "skipped", "Others.*": "passed"}
    silent = {"env_variables": {**exits_with_0, "SILENT": "1"}}
    tests = attempt("silent", "Bad.*", "Typo.*", **silent)
    assert results(tests) == {"Bad.*": "failed", "Typo.*": "skipped"}
    assert results(attempt("silent ranks", *by_rank_0, num_ranks=2, **silent)) == by_rank_0
    mpich = attempt("mpich", *by_rank_0, num_ranks=2, flags=["--mpich"])
    assert results(mpich) == by_rank_0

    # gtest itself calls a case passed that its global environment kept from starting.
    environments = [
        {"SILENT": "1", "TZ": "EST5"},
        {"SILENT": "1", "TZ": "JST-9"},
        {"NO_REPORT": "1"},
    ]
    for i, environment in enumerate(environments):
        tests = attempt(f"no fabric{i}", "Bad.*", env_variables={**environment, "NO_FABRIC": "1"})
        assert results(tests) == {"Bad.*": "skipped"}
    brief = {"env_variables": {"NO_REPORT": "1"}, "command_args": "--gtest_brief=1"}
    assert attempt("brief", "Good.*", "Bad.*", **brief)["Good.*"]["result"] == "passed"

    for ranks in (1, 2):
        quits = attempt(f"quits{ranks}", "Quits.*", num_ranks=ranks, **silent)
        assert "gtest_report_missing" in get_finding_codes(quits["Quits.*"])
        typo = attempt(f"typo{ranks}", "Good.*", num_ranks=ranks, command_args="--gtest_repet=2")
        assert "gtest_flag_rejected" in get_finding_codes(typo["Good.*"])

    again = {"AGAIN": "1"}
    rerun = attempt("rerun", "Retry.*", rerun_env_variables=again, flags=["--rerun-failed"])
    assert results(rerun) == {"Retry.*": "failed"}


@pytest.fixture
def harness_dir(tmp_path):
    directory = tmp_path / "py tests"
    directory.mkdir()
    (directory / "test_cases.py").write_text(PYTHON_CASES)
    return {
        "is_pytest": True,
        "test_dir": directory.name,
        "python_bin": sys.executable,
        "env_variables": {"FROM_CONFIG": "yes", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    }


def test_pytest_is_evaluated_by_its_cases(linerate, harness_dir):
    expected = {
        "good or skips": "passed",
        "-k 'good or bad'": "failed",
        "skips": "skipped",
        "typo": "skipped",
        "quits": "failed",
    }
    tests = run(linerate, *filtered(*expected), defaults=harness_dir, status=1)
    assert results(tests) == expected
    assert get_finding(tests["-k 'good or bad'"], "cases_failed")["case"] == "test_bad"
    assert get_finding(tests["skips"], "all_cases_skipped")["reason"] == "no fabric <here>"


def test_pytest_skips_without_directory_and_fails_without_requirements(linerate, harness_dir):
    gone, bare = {"name": "gone", "test_dir": "gone"}, {"name": "bare", "setup_venv": True}
    tests = run(linerate, gone, bare, defaults=harness_dir, status=1)
    assert results(tests) == {"gone": "skipped", "bare": "failed"}
    assert get_finding(tests["bare"], "requirements_not_found")["path"].endswith("requirements.txt")


@pytest.mark.slow
def test_venv_is_set_up_once_and_used(linerate, harness_dir, tmp_path):
    pytest.importorskip("ensurepip")
    directory = tmp_path / harness_dir["test_dir"]
    (directory / "requirements.txt").write_text("pytest\n")
    (directory / "other.txt").write_text("no-such-package\n")
    # Offline: the machine's own pytest meets the requirement.
    offline = {"PIP_NO_INDEX": "1", "PYTHONPATH": str(pytest.__path__[0]).rpartition("/")[0]}
    broken = {"name": "broken", "requirements": "other.txt"}
    defaults = {**harness_dir, "setup_venv": True}
    tests = run(
        linerate, *filtered("good", "test_good"), broken, defaults=defaults, env=offline, status=1
    )
    assert results(tests) == {"good": "passed", "test_good": "passed", "broken": "failed"}
    assert f"{directory}/venv/bin/python" in log_of(linerate, tests["good"])
    assert "no-such-package" in log_of(linerate, tests["broken"])
    assert not list((tmp_path / "out" / "logs").glob("0002_*setup*"))
