"""Fixtures that every test of the built programs shares."""

import os

import pytest
from harness import ROOT, SHARED_DATA, Linerate


@pytest.fixture
def linerate(tmp_path):
    """Runs the program in the test's own directory: linerate("report", log, status=1)."""
    return Linerate(tmp_path)


@pytest.fixture(scope="session")
def shared_data():
    """Other people's logs and configs, which are read in place and are not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"no reference data in {os.path.relpath(SHARED_DATA, ROOT)}")
    return SHARED_DATA
