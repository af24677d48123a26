import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data sets, which are too large or not ours to commit."""
    folder = os.environ.get("RISKMIN_TEST_DATA")
    if not folder:
        pytest.skip("RISKMIN_TEST_DATA is not set")
    return Path(folder).resolve(strict=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    """CI provides all that the tests need, so a skip there is a check that was silently lost."""
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip when CI=true: {report.longrepr}"
    return report
