"""A table that is read in blocks and encoded in batches is what it would be all at once."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features import long_tables
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.formats.csv import records
from riskmin.service.data.formats.files import read_text
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.core.run import Run
from riskmin.solvers.matrix.block_matrix import BlockMatrix

ROWS = 700


def frame(levels=60):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": random.normal(size=ROWS),
            "kind": [f"k{each}" for each in random.zipf(1.3, ROWS) % levels],
            "b": np.where(np.arange(ROWS) % 200 == 150, np.nan, random.normal(size=ROWS)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=ROWS), "D"),
            "y": random.integers(2, size=ROWS),
        }
    )


@pytest.mark.parametrize("word", ["plain", 'a "b", c', "\ufeffmarked", "two\nlines"])
def test_blocks_of_lines_give_the_cells_that_were_written(upload, monkeypatch, word):
    monkeypatch.setattr(records, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(records, "_BLOCK_BYTES_A_COLUMN", 0)
    written = frame()
    written.insert(0, "word", ["first"] + [word] * (ROWS - 1))
    table = upload(written.to_csv(index=False))
    for name in ("word", "kind"):
        assert table.text(name).to_pylist() == written[name].tolist()
    for name in ("a", "b", "y"):
        np.testing.assert_array_equal(table.numbers(name), written[name])
    assert table.column("b", "column").missing == 3
    assert table.lines[-1] == ROWS + 1 + (ROWS - 2) * word.count("\n")


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize(("line_end", "end"), [("\n", ""), ("\r\n", "\r\n \r\n\r\n"), ("\r", "\r")])
def test_a_spare_file_becomes_its_own_text(tmp_path, start, line_end, end):
    lines = [f"{at},{'é' * 1000}" for at in range(1200)]  # over one block
    (path := tmp_path / "file").write_bytes((start + line_end.join(lines) + end).encode())
    text = read_text(path, None, is_spare=True)
    assert text.data[:] == path.read_bytes() == "\n".join([*lines, "\n"]).encode()
    assert text.line_count == len(lines) + 1


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(long_tables, "_CELLS", 0)
    monkeypatch.setattr(long_tables, "_LEAST_ROWS", 100)
    monkeypatch.setattr(long_tables, "_WORTH_A_BLOCK", 1)


@pytest.mark.parametrize("levels", [3, 300])
@pytest.mark.parametrize("wanted", [Preparation(), Preparation("robust"), Preparation(one_hot=False)])
@pytest.mark.usefixtures("small_batches")
def test_batches_give_the_same_features_and_warnings(upload, levels, wanted):
    table = upload(frame(levels).to_csv(index=False))
    kept = np.arange(ROWS) % 3 > 0
    preprocessor = Preprocessor.learn(table, Roles("y"), kept * 1.0, wanted)  # so some levels are unseen
    for rows, some in ((None, None), (None, kept), (np.arange(1, ROWS, 2), kept[1::2])):
        assert long_tables.is_long(preprocessor, ROWS // 2)
        features, warnings = long_tables.encode(preprocessor, table, rows, some)
        whole, expected = preprocessor.encode(table, rows)
        assert warnings == expected and sparse.issparse(features) == (levels > 3 and wanted.one_hot)
        features, whole = (each.toarray() if sparse.issparse(each) else each for each in (features, whole))
        np.testing.assert_array_equal(features, whole if some is None else np.where(some[:, None], whole, 0))
        if found := long_tables.in_blocks(preprocessor, table, rows, some):
            np.testing.assert_array_equal(found[0].values.toarray(), features)
            found[0].set_aside()
            np.testing.assert_array_equal(found[0].take(np.arange(len(features))).toarray(), features)
            assert found[1] == expected
        assert bool(found) == (levels > 3 and wanted.one_hot)


@pytest.mark.usefixtures("small_batches")
def test_a_later_batch_names_its_own_lines(upload):
    written = frame()
    preprocessor = Preprocessor.learn(upload(written.to_csv(index=False)), Roles("y"), None, Preparation())
    written.loc[[250, 650], "a"] = np.nan
    (warning,) = long_tables.encode(preprocessor, upload(written.to_csv(index=False)))[1]
    assert (warning.code, warning.rows) == ("missing_input", {"a": 2})
    written.loc[450, "a"] = 1e308
    tiny = upload(frame().assign(a=frame().a / 1000).to_csv(index=False))
    preprocessor, table = (
        Preprocessor.learn(tiny, Roles("y"), None, Preparation()),
        upload(written.to_csv(index=False)),
    )
    for encode in (long_tables.encode, long_tables.in_blocks):
        with pytest.raises(InvalidInput, match='Line 452, column "a"'):
            encode(preprocessor, table, None, None)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"lambda": 1e-3},
        {"target": "three", "missing": "indicator"},
        {"scale": "robust", "outliers": "clip"},
        {"validation": {"fraction": 0.2, "time": "day"}},
    ],
)
def test_a_job_on_blocks_gives_the_same_model_and_makes_no_second_copy(upload, request, monkeypatch, fields):
    written = frame(300).assign(three=np.arange(ROWS) % 3)
    written["y"] = (written.a + (written.kind == "k1") + written.y > 1) * 1
    written.loc[5, "b"] = 1e6
    table = upload(written.to_csv(index=False))
    spec = Spec(dataset_id="d", **{"target": "y", "epsilon": 1e-8, "validation": {"fraction": 0.2}} | fields)
    job = TrainingJob(spec, lambda _: table, Limits(), None)
    expected = run_job(job, Run())
    request.getfixturevalue("small_batches")
    monkeypatch.delattr(BlockMatrix, "values")
    with patch.object(long_tables, "BlockMatrix", wraps=BlockMatrix) as made:
        found = run_job(job, Run())
    assert made.call_count == 2 and found.description["converged"]
    assert found.metrics["objective"] == pytest.approx(expected.metrics["objective"], rel=1e-7)
    losses = [each.description["validation"]["log_loss"] for each in (found, expected)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
