"""The command line with a bundle, and reading a large file in pieces."""

import gzip
import io
import json

import numpy as np
import onnx
import pandas as pd
import pytest

from riskmin import offline
from riskmin.client import RiskminError
from tests.support import files
from tests.support.needs import needs
from tests.support.tables import customers, trained


def frame(rows=400, seed=0):
    days = pd.date_range("2024-01-01", periods=rows).strftime("%d/%m/%Y")
    return customers(rows, seed).assign(
        day=days, note=[f'row {row},\n"quoted"' if row % 3 else "plain" for row in range(rows)]
    )


@pytest.fixture(scope="module")
def bundle(embedded_api):
    model = trained(embedded_api, frame(), ignore=["note"], positive="gone")
    return embedded_api.get(f"/models/{model['id']}/export").content


def test_commands_need_no_server_and_compile_nothing(start, client, tmp_path):
    needs("time")

    def output(*words, given=None, **variables):
        process = start(*words, **variables)
        printed, errors = process.communicate(given)
        assert (process.returncode, errors) == (0, "")
        return printed

    data, path = tmp_path / "rows.csv", tmp_path / "model.riskmin"
    frame().to_csv(data, index=False, columns=["spend", "plan", "noise", "day", "y"])
    model = client.fit(data, target="y", positive="gone")
    output("export", model.id, "-o", path)
    alone = {"RISKMIN_URL": "not a server", "RISKMIN_CACHE_DIR": str(tmp_path / "cache")}
    flags = "--keep", "y", "--explain", "2"
    assert output("predict", path, "/dev/stdin", *flags, given=data.read_text(), **alone) == output(
        "predict", model.id, data, *flags
    )
    assert (tmp_path / "cache").is_dir() and not list((tmp_path / "cache").rglob("*.nbc"))
    frame(seed=1).drop(columns="note").to_csv(data, index=False)
    evaluation = json.loads(output("evaluate", path, data, "--json", RISKMIN_URL="not a server"))
    assert evaluation == model.evaluate(data) | {"seen_rows": None}
    assert client.model(output("import", path).split()[1]).info["imported_from"] == model.id
    output("export", model.id, "-o", tmp_path / "model.ONNX")
    assert [each.name for each in onnx.load(tmp_path / "model.ONNX").graph.input] == [
        "spend",
        "plan",
        "noise",
        "day",
    ]
    assert "Import it" in start("curves", path).communicate()[1]
    assert "no file absent.riskmin" in start("predict", "absent.riskmin", data).communicate()[1]
    assert "not a bundle" in start("predict", data, data).communicate()[1]
    assert ".onnx" in start("export", model.id, "-o", tmp_path / "model.zip").communicate()[1]


def as_csv(model, content, **options):
    pieces, warnings = zip(*model.answers_as_csv(io.BytesIO(content), **options), strict=True)
    return b"".join(pieces), [each["message"] for own in warnings for each in own]


def with_a_gap(rows):
    records = rows.to_dict("records")
    return "\n".join(
        json.dumps({name: cell for name, cell in each.items() if name != "plan" or not 99 < at < 300})
        for at, each in enumerate(records)
    ).encode()


SAVED = {
    "plain": lambda rows: rows.to_csv(index=False).encode(),
    "gzip": lambda rows: gzip.compress(rows.to_csv(index=False).encode()),
    "german": lambda rows: (
        "\ufeffTitle\r\n\r\n" + rows.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    ).encode(),
    "no header": lambda rows: rows.to_csv(index=False, header=False).encode(),
    "empty rows": lambda rows: rows.reindex(range(-1, 410)).to_csv(index=False).encode(),
    "a lone quote": lambda rows: rows.to_csv(index=False).replace("plain", '5" disk', 1).encode(),
    "blank lines at the end": lambda rows: rows.to_csv(index=False).encode() + b"\n" * 5000,
    "jsonl": with_a_gap,
    "json": lambda rows: rows.to_json(orient="records", indent=1).encode(),
    "parquet": lambda rows: rows.to_parquet(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_pieces_give_the_answers_of_the_whole(bundle, monkeypatch, saved):
    needs("time")
    model, rows = offline.load(bundle), frame()
    rows.loc[350, "spend"] = 1e6
    whole, warnings = as_csv(model, SAVED[saved](rows), keep=["note"])
    assert len(pd.read_csv(io.BytesIO(whole))) >= 400
    monkeypatch.setattr(offline, "PIECE_BYTES", 2000)
    in_pieces, its_warnings = as_csv(model, SAVED[saved](rows), keep=["note"])
    pd.testing.assert_frame_equal(*(pd.read_csv(io.BytesIO(each)) for each in (in_pieces, whole)), rtol=1e-12)
    (far_out,) = (each for each in warnings if "far outside" in each)
    assert far_out in its_warnings


@pytest.mark.parametrize("save", [lambda values, _: files.npy(values), files.libsvm], ids=["npy", "libsvm"])
def test_a_matrix_is_read_in_pieces(embedded_api, monkeypatch, save):
    values, labels = np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) % 2
    dataset = embedded_api.upload(
        save(values, labels), files.npy(labels) if save is not files.libsvm else None
    )
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    monkeypatch.setattr(offline, "PIECE_BYTES", 1000)
    found, _ = as_csv(
        offline.load(embedded_api.get(f"/models/{model['id']}/export").content), save(values, labels)[1]
    )
    expected = embedded_api.predict(model, dataset_id=dataset["id"])["probabilities"]
    assert pd.read_csv(io.BytesIO(found)).to_numpy()[:, 1:] == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("early", "late", "said"),
    [
        ("1;a;1;01/02/2024", "1;a;1;01/22/2024", "not a date"),
        ("1;a;1;2024-01-02", "1,5;a;1;2024-01-02", "decimal"),
        ("1;a;1;2024-01-02", "x;a;1;2024-01-02", "Line 302"),
    ],
)
def test_a_late_surprise_is_an_error(bundle, monkeypatch, early, late, said):
    monkeypatch.setattr(offline, "PIECE_BYTES", 2000)
    with pytest.raises(RiskminError, match=said):
        as_csv(offline.load(bundle), "\n".join(["spend;plan;noise;day", *[early] * 300, late]).encode())
