"""How many years with no change see a false alarm, and how soon a real shift is caught. Periods are days.

`python -m benchmarks.alarms [--years N]`
"""

import argparse
from collections import Counter

import numpy as np

from benchmarks.harness import print_table
from riskmin.service.data.features.source import UNSEEN, Series
from riskmin.service.models import chance, logged_figures, watching
from riskmin.service.models.histograms import Histograms, binned
from riskmin.service.models.intervals import Sample
from riskmin.service.training.describing.profiling import TrainingSample, sampling_of
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut

LEVEL = chance.level(chance.DAY) / 2  # a day's is shared by its two kinds of alarm
KINDS = ("normal", "3 levels", "skewed, with gaps", "500 levels", "counts", "rare level", "20 levels")
_MONTH, _TRIALS = 30, 20


def column(random, kind, rows):
    match kind:
        case "normal":
            return random.normal(size=rows)
        case "skewed, with gaps":
            return np.where(random.random(rows) < 0.01, np.nan, random.lognormal(size=rows))
        case "counts":
            return random.poisson(0.7, rows)
        case "rare level":
            return random.random(rows) < 0.002
    return np.floor(int(kind.split()[0]) * random.random(rows) ** 2)


def answers(random, rows, error_rate):
    labels, cases = random.integers(2, size=rows), np.ones(rows, int)
    held = HeldOut(np.zeros((rows, 1)), labels, cases, cases, np.zeros(rows))
    return Predictions(held, labels ^ (random.random(rows) < error_rate), None)


class Deployment:
    """A model of made-up columns, which is wrong on a fifth of all rows."""

    def __init__(self, random, kinds, rows):
        self.random, self.kinds, self.still = random, kinds, np.zeros(len(kinds), bool)
        self.are_levels = np.array(["level" in kind for kind in kinds])
        series = self.drawn(min(rows, 5000))
        self.known = {at: np.unique(series.values[at]) for at in np.flatnonzero(self.are_levels)}
        seen = TrainingSample(np.arange(series.values.shape[1]), series)
        sampling = sampling_of(seen, self.still, np.ones(rows), None, has_groups=False)
        columns, self.marks, shares = Histograms.of(series)
        self.watch = watching.Watch(columns.tolist(), columns, self.are_levels, self.still, shares, sampling)
        held = answers(random, rows, 0.2)
        rate = held.is_wrong.mean()
        interval = Sample(held, held.rows.labels, 1.0).error_interval(rate)
        self.reference = {"held_out": {"error_rate": rate, "error_interval": interval}}

    def drawn(self, rows):
        values = np.array([column(self.random, kind, rows) for kind in self.kinds], np.float64)
        return Series(values, np.arange(len(values)), self.are_levels)

    def drifted(self, rows, shift=0.0, repeats=False):
        series = self.drawn(rows)
        series.values[0] += shift
        for at, known in self.known.items():
            series.values[at, ~np.isin(series.values[at], known)] = UNSEEN
        packed, ids = watching.packed(binned(self.marks, series), series, self.still), np.arange(rows)
        if repeats:  # a few ids make most of the calls
            ids = (rows * self.random.random(rows) ** 4).astype(int)
        return self.watch.drifted(packed[ids], ids, LEVEL)

    def is_worse(self, rows, error_rate=0.2):
        return logged_figures.is_worse(self.reference, answers(self.random, rows, error_rate), LEVEL)


def false_alarms(random, years):
    total, drift, worse, either = Counter(), Counter(), Counter(), Counter()
    for year in range(years):
        training, width = (50, 200, 1000, 5000, 50_000)[year % 5], random.choice([1, 3, 10, 40])
        volume = random.choice([1, 10, 100, 1000, 10_000 if width < 10 else 2000])
        model, repeats = Deployment(random, random.choice(KINDS, width), training), random.random() < 0.3
        days = np.minimum(1 + random.poisson(volume - 1, 365), watching.MOST_ROWS)
        alarms = any(model.drifted(rows, repeats=repeats) for rows in days), any(map(model.is_worse, days))
        for key in (training, "all"):
            for counter, count in zip((total, drift, worse, either), (1, *alarms, any(alarms)), strict=True):
                counter[key] += count
    keys = sorted(total, key=lambda key: np.inf if key == "all" else key)
    rows = [[key, total[key], drift[key], worse[key], either[key]] for key in keys]
    print_table(["training rows", "years", "with `drifted`", "with `worse`", "with either"], rows)


def delay(random, training, is_alarm):
    """The median day of the first alarm, and the share of the trials with one in a month."""
    firsts = []
    for _ in range(_TRIALS):
        model = Deployment(random, [*KINDS, *KINDS[:3]], training)
        firsts.append(next((day for day in range(1, _MONTH + 1) if is_alarm(model)), np.inf))
    median = sorted(firsts)[_TRIALS // 2]
    return f"{'not' if median == np.inf else f'day {median}'} ({np.isfinite(firsts).mean():.0%})"


def real_shifts(random):
    shifts, rates, rows = (0.25, 0.5, 1.0), (0.25, 0.3, 0.4), []
    for training, volume in ((200, 1000), (5000, 30), (5000, 100), (5000, 1000)):
        alarms = [lambda model, by=by, rows=volume: 0 in model.drifted(rows, by) for by in shifts]
        alarms += [lambda model, to=to, rows=volume: model.is_worse(rows, to) for to in rates]
        rows.append([training, volume, *(delay(random, training, each) for each in alarms)])
    changes = [f"{each} deviations" for each in shifts] + [f"errors 20% to {each:.0%}" for each in rates]
    print_table(["training rows", "rows a day", *changes], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=200)
    years, random = parser.parse_args().years, np.random.default_rng(0)
    false_alarms(random, years)
    real_shifts(random)


if __name__ == "__main__":
    main()
