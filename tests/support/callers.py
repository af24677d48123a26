"""Made-up callers of a live model, whose true probabilities are known."""

import csv
import io

import numpy as np
from scipy import special

PLANS = ("basic", "family", "pro")


def callers(random, count, shift=0.0, first=0):
    """Rows, their labels, and the true probability of `yes`. A shift moves `spend`, and what it means."""
    age, spend = random.normal(size=count), random.normal(1.5 * shift, size=count)
    plan = random.integers(len(PLANS), size=count)
    truth = special.expit(age + (1.5 - 3 * shift) * (spend - 1.5 * shift) + 0.5 * (plan - 1))
    rows = [
        {
            "id": f"c{first + at}",
            "age": float(age[at].round(5)),
            "plan": PLANS[plan[at]],
            "spend": float(spend[at].round(5)),
        }
        for at in range(count)
    ]
    return rows, np.where(random.random(count) < truth, "yes", "no").tolist(), truth


def as_file(rows, labels):
    """With the labels in `left`."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*rows[0], "left"])
    writer.writerows([*row.values(), label] for row, label in zip(rows, labels, strict=True))
    return "customers.csv", text.getvalue().encode()
