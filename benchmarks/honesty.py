"""Whether held-out figures come true: on made-up problems, each with fresh rows to score on.

`python -m benchmarks.honesty [--problems N] [--first-seed S] [--models ...] [--kinds ...]`. Work on the rules
with another first seed than the default, which is for reporting.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.harness import describe_machine, print_table, run_job
from tests.support.server import serve
from tests.support.tables import stored
from tests.support.traps import KINDS

MODELS, PEER = ["linear", "forest", "boosting", "auto"], "scikit-learn"


def by_riskmin(api, models, problem):
    training = stored(api, problem.training)
    fresh = stored(api, problem.fresh, like=training["id"])
    for name in models:
        job = run_job(api, {"dataset_id": training["id"], "target": "y", "model": name} | problem.spec)
        model = api.read(f"/models/{job['model_id']}")
        held, made = model["validation"], api.evaluate(model, fresh)["error_rate"]
        yield name, held["error_rate"], *held["error_interval"], made, model["split"]["by"]


def by_peer(problem):
    """A forest under plain cross-validation, with Wilson's interval. Text becomes codes, in sorted order."""
    both = pd.concat([problem.training, problem.fresh]).drop(columns=problem.spec.get("ignore", []))
    both = both.apply(lambda column: column if column.dtype.kind in "if" else column.factorize(sort=True)[0])
    features, labels, count = both.drop(columns="y").to_numpy(), both["y"].to_numpy(), len(problem.training)
    forest, seen = RandomForestClassifier(30, random_state=0), (features[:count], labels[:count])
    answers = cross_val_predict(forest, *seen, cv=StratifiedKFold(5, shuffle=True, random_state=0))
    claim = binomtest(int(np.sum(answers != seen[1])), count)
    made = 1 - forest.fit(*seen).score(features[count:], labels[count:])
    return PEER, claim.statistic, *claim.proportion_ci(method="wilson"), made, "rows"


def solved(api, models, task):
    kind, seed = task
    problem = KINDS[kind](np.random.default_rng(seed))
    results = [*by_riskmin(api, [name for name in models if name != PEER], problem)]
    return [(kind, *each) for each in results + ([by_peer(problem)] if PEER in models else [])]


def report(results):
    table = pd.DataFrame(results, columns=["kind", "model", "claimed", "low", "high", "made", "by"])
    figures = {
        "the interval holds, % of problems": table["made"].between(table["low"], table["high"]),
        "made less claimed, points": table["made"] - table["claimed"],
        "the interval's width, points": table["high"] - table["low"],
        "not split by rows, % of problems": table["by"] != "rows",
    }
    for title, values in figures.items():
        means = 100 * values.groupby([table["kind"], table["model"]], sort=False).mean().unstack(sort=False)
        print_table(
            [title, *means], [(kind, *(f"{each:.1f}" for each in row)) for kind, *row in means.itertuples()]
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--problems", type=int, default=200, help="Of each kind.")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", default=[*MODELS, PEER])
    parser.add_argument("--kinds", nargs="+", default=[*KINDS])
    arguments, results = parser.parse_args(), []
    describe_machine()
    tasks = [
        (kind, arguments.first_seed + at) for at in range(arguments.problems) for kind in arguments.kinds
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder), workers=2) as api,
        ThreadPoolExecutor(3) as pool,
    ):
        for done, own in enumerate(pool.map(partial(solved, api, arguments.models), tasks), 1):
            results += own
            if done % 200 == 0 or done == len(tasks):
                print(f"\nAfter {done} of {len(tasks)} problems:")
                report(results)


if __name__ == "__main__":
    main()
