import pytest

from tests.support import fuzz
from tests.support.needs import needs


@pytest.mark.parametrize("parser", [*fuzz.SEEDS, "bundle"])
def test_a_damaged_file_gives_a_dataset_or_a_refusal(parser):
    needs("time")
    outcomes = {fuzz.try_one(parser, seed) for seed in range(25 if parser == "xlsx" else 200)}
    assert outcomes == {True, False}
