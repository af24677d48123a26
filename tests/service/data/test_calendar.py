import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.columns.calendars import calendar_of
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor, estimate
from riskmin.solvers.matrix.arrays import dense


def table_of(upload, moments):
    rows = "".join(f"{each},{at % 3},{each},level {at % 40},a\n" for at, each in enumerate(moments))
    return upload("when,x,again,kind,y\n" + rows)


def every(step, count):
    return list(pd.date_range("2020-01-01", periods=count, freq=step))


@pytest.mark.parametrize(
    ("moments", "parts"),
    [
        (every("D", 13) * 9, None),
        (every("D", 14), None),
        (every("D", 14) * 3, ["weekday"]),
        ([*every("D", 400), "9999-12-31"], ["weekday"]),
        (every("h", 120), ["hour"]),
        (every("MS", 60), ["month"]),
        (every("7D", 60), None),
        (every("19h", 1000), ["weekday", "hour", "month"]),
    ],
)
def test_a_part_needs_two_cycles_and_enough_rows(upload, moments, parts):
    found = calendar_of(table_of(upload, [*moments, ""]), "when")
    assert (found and found.parts) == parts


@pytest.fixture(scope="module")
def table(upload):
    return table_of(upload, [*every("19h", 1000), ""])


def wanted(table, **more):
    return Preparation(
        calendars=tuple((name, calendar_of(table, name)) for name in ("when", "again")), **more
    )


@pytest.mark.parametrize("more", [{}, {"flags_missing": True}, {"one_hot": False}])
def test_any_date_has_the_calendar_that_it_was_written_in(upload, table, tmp_path, more):
    Preprocessor.learn(table, Roles("y"), None, wanted(table, **more)).save(tmp_path)
    preprocessor, random = Preprocessor.load(tmp_path), np.random.default_rng(0)
    naive = [dt.datetime(1, 1, 2) + dt.timedelta(hours=int(each)) for each in random.integers(0, 87e6, 300)]
    naive += [
        dt.datetime(year, 3, 1) - dt.timedelta(seconds=back) for year in (1900, 2000, 2024) for back in (0, 1)
    ]
    zones = [None, dt.UTC, *(dt.timezone(dt.timedelta(minutes=each)) for each in (345, -480, -20))]
    moments = [each.replace(tzinfo=zones[at % 5]) for at, each in enumerate(naive)]
    cells = [*(each.isoformat() for each in moments), ""]
    features = dense(preprocessor.encode(table_of(upload, cells))[0], np.float64)
    instances = [[cell, at % 3, cell, f"level {at % 40}"] for at, cell in enumerate(cells)]
    np.testing.assert_array_equal(dense(preprocessor.encode_instances(instances)[0], np.float64), features)
    np.testing.assert_array_equal(
        dense(preprocessor.encode_instances(instances[:1])[0], np.float64), features[:1]
    )
    frame = pd.DataFrame(features, columns=preprocessor.feature_names().to_pylist())
    for name in ("when", "again"):
        own = frame.filter(regex=f"^{name}=[^(]").rename(columns=lambda each: each.partition("=")[2])
        if "one_hot" in more:
            assert own[:-1].to_numpy().tolist() == [
                [each.weekday(), each.hour, each.month - 1] for each in moments
            ]
            assert own.iloc[-1].isna().all()
        else:
            found = [own.columns[row == 1].tolist() for row in own.to_numpy()]
            assert found == [*(each.strftime("%A,hour %H,%B").split(",") for each in moments), []]
    plain = Preprocessor.learn(table, Roles("y"), None, Preparation(**more))
    others = frame[plain.feature_names().to_pylist()]
    np.testing.assert_array_equal(others, dense(plain.encode_instances(instances)[0], np.float64))
    flags = 2 * ("flags_missing" in more)
    assert estimate(table, Roles("y"), wanted(table, **more), 2).width + flags == preprocessor.width


@pytest.mark.parametrize("change", [{"parts": ["year"]}, {"parts": ["hour"] * 4}, {"offset": 10**30}])
def test_a_stored_calendar_is_checked(table, tmp_path, change):
    Preprocessor.learn(table, Roles("y"), None, wanted(table)).save(tmp_path)
    fields = json.loads((tmp_path / "encoder.json").read_text())
    fields["inputs"][0]["calendar"] |= change
    (tmp_path / "encoder.json").write_text(json.dumps(fields))
    with pytest.raises(ValidationError, match="calendar"):
        Preprocessor.load(tmp_path)
