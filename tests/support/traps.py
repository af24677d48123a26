"""Made-up tables on which a plain shuffle misleads, each with fresh rows from the same source.

Every function draws a problem's size, noise and strength of dependence from its generator.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal

FRESH_ROWS = 6000


class Problem(NamedTuple):
    training: pd.DataFrame  # the label is `y`
    fresh: pd.DataFrame
    spec: dict = {}  # noqa: RUF012


class Rule:
    """Log odds that are partly linear and partly not."""

    def __init__(self, random):
        self.random, self.width = random, int(random.integers(3, 12))
        self.slopes = random.normal(size=self.width) * random.uniform(0.3, 2.5) / np.sqrt(self.width)
        self.bend, self.level = random.uniform(0, 1.5), random.uniform(-1.5, 0.5)

    def features(self, rows):
        return self.random.normal(size=(rows, self.width))

    def labels(self, features, noise=None):
        noise = self.random.logistic(size=len(features)) if noise is None else noise
        return features @ self.slopes + self.bend * features[:, 0] * features[:, 1] + self.level + noise > 0

    def table(self, rows):
        features = self.features(rows)
        return frame(features, self.labels(features))


def frame(features, labels, **first_columns):
    columns = {f"x{at}": values.round(4) for at, values in enumerate(features.T)}
    return pd.DataFrame(first_columns | columns | {"y": np.where(labels, "yes", "no")})


def shuffled(table, random):
    return table.iloc[random.permutation(len(table))].reset_index(drop=True)


def independent(random):
    """A third have a shop, which is an ordinary category, and a third only yes/no columns."""
    rule, rows, kind = Rule(random), int(random.integers(200, 700)), random.integers(3)
    features = rule.features(rows + FRESH_ROWS)
    noise, more = random.logistic(size=len(features)), {}
    if kind == 1:
        effects = random.normal(size=random.integers(8, 40))
        shops = random.integers(len(effects), size=len(features))
        noise, more = noise + effects[shops], {"shop": [f"s{each}" for each in shops]}
    features = np.sign(features) if kind == 2 else features
    table = frame(features, rule.labels(features, noise), **more)
    return Problem(table[:rows], table[rows:])


def oversampled(table, random):
    """The rarer label's rows are drawn again, until it is as common as the other."""
    counts = table["y"].value_counts()
    rare = table[table["y"] == counts.index[-1]]
    extra = rare.iloc[random.integers(len(rare), size=counts.iloc[0] - len(rare))]
    return shuffled(pd.concat([table, extra]), random)


def copies(random):
    """A rare class was oversampled, or rows were loaded more than once."""
    rule, rows = Rule(random), int(random.integers(200, 500))
    if random.random() < 0.5:
        rule.level = random.uniform(-2.5, -1.2)
        return Problem(oversampled(rule.table(rows), random), oversampled(rule.table(FRESH_ROWS), random))
    table = rule.table(rows)
    repeats = 1 + random.poisson(random.uniform(0.3, 2), rows)
    return Problem(shuffled(table.loc[table.index.repeat(repeats)], random), rule.table(FRESH_ROWS))


def visits(rule, people, visits_each, likeness, first=0, name="patient_id", one_outcome=True):
    """`likeness` is the share of a feature's variance that lies between people."""
    random = rule.random
    person = np.repeat(np.arange(people), 1 + random.poisson(visits_each - 1, people))
    own, noise = rule.features(people), random.logistic(size=people)
    features = np.sqrt(likeness) * own[person] + np.sqrt(1 - likeness) * rule.features(len(person))
    labels = rule.labels(own, noise)[person]
    if not one_outcome:
        labels = rule.labels(features, noise[person] + 0.5 * random.logistic(size=len(person)))
    return frame(features, labels, **{name: [f"P{first + each}" for each in person]})


def groups(random):
    """The person's column has a telling name, or a plain one, or is ignored."""
    rule, people, each = Rule(random), int(random.integers(50, 150)), random.uniform(2, 7)
    likeness, kind = random.uniform(0.6, 0.99), random.integers(4)
    name = ["patient_id", "customer", "case", "case"][kind]
    about = {"name": name, "one_outcome": kind >= 2 or random.random() < 0.5}
    training = shuffled(visits(rule, people, each, likeness, **about), random)
    fresh = visits(rule, FRESH_ROWS // 2, each, likeness, first=people, **about)
    return Problem(training, fresh, {"ignore": [name]} if kind == 3 else {})


def wandering(random, rows, width, memory):
    """Series of variance 1 that forget their past in about `memory` steps."""
    keep, burn_in = np.exp(-1 / memory), int(5 * memory)
    steps = np.sqrt(1 - keep**2) * random.normal(size=(burn_in + rows, width))
    return signal.lfilter([1], [1, -keep], steps, axis=0)[burn_in:]


def time(random):
    """Features wander and the label's noise runs in streaks. The date is a feature, ignored, or absent."""
    rule, rows, kind = Rule(random), int(random.integers(400, 900)), random.integers(3)
    count = rows + FRESH_ROWS
    features = wandering(random, count, rule.width, random.uniform(5, 40))
    noise = 1.8 * wandering(random, count, 1, random.uniform(3, 20))[:, 0]
    days = {"date": pd.date_range("2000-01-01", periods=count).strftime("%Y-%m-%d")} if kind else {}
    table = frame(features, rule.labels(features, noise), **days)
    return Problem(table[:rows], table[rows:], {"ignore": ["date"]} if kind == 2 else {})


def ids(random):
    """The file was sorted by its label, and then numbered. New rows go on from there."""
    rule, rows = Rule(random), int(random.integers(200, 700))
    name = random.choice(["id", "row", "record_no", "Unnamed: 0"])
    training, fresh = rule.table(rows).sort_values("y"), rule.table(FRESH_ROWS)
    training.insert(0, name, 1 + np.arange(rows))
    fresh.insert(0, name, 1 + rows + np.arange(FRESH_ROWS))
    return Problem(shuffled(training, random) if random.random() < 0.5 else training, fresh)


KINDS = {each.__name__: each for each in (independent, copies, groups, time, ids)}
