"""Accuracy on tables: `linear`, `additive` and `auto` beside bagged LightGBM, EBM and AutoGluon."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import gmean, sem

from benchmarks.harness import describe_machine, print_table, server
from benchmarks.suite import SUITE, UNSEEN, Result, by_riskmin, losses, read, read_part, trained, warm_up

PEERS = ["lightgbm", "ebm", "autogluon"]
SPECS = {
    "linear": {},
    "additive": {"model": "additive"},
    "auto": {"model": "auto"},
    "boosting": {"model": "boosting"},
    "auto_in_10_s": {"model": "auto", "max_seconds": 10},
}
USUAL = [*PEERS, "linear", "additive", "auto"]
# The most that a contestant's figure should be, as a share of a peer's, in geometric mean.
GOALS = [
    ("log loss", "additive", "ebm", 0.99),
    ("log loss", "additive", "lightgbm", 1.02),
    ("seconds", "additive", "ebm", 0.2),
    ("log loss", "auto", "autogluon", 0.99),
    ("seconds", "auto", "autogluon", 0.25),
]
FIGURES = {"log loss": lambda result: result.losses.mean(), "seconds": lambda result: result.seconds}


def by_peer(peer, path, environments, train, test):
    """Its result is kept at `path`."""
    if path.exists():
        print(f"Reusing {path}: its seconds are from an earlier run.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            parts = Path(folder, "train.csv"), Path(folder, "test.csv")
            train.to_csv(parts[0], index=False)
            test.to_csv(parts[1], index=False)
            script = Path(__file__).with_name("tables_peers.py")
            subprocess.run([environments / peer / "bin/python", "-P", script, peer, *parts, path], check=True)
    with np.load(path) as kept:
        own = losses(kept["probabilities"], kept["classes"].tolist(), test["label"])
        return Result(own, float(kept["seconds"]))


def yes_or_no(is_so):
    return "yes" if is_so else "NO"


def print_with_means(title, names, by_table, form):
    rows = by_table | {"geometric mean": gmean([*by_table.values()])}
    if others := [own for table, own in by_table.items() if table != "leaves" and "leaves" in by_table]:
        rows["without leaves"] = gmean(others)
    print_table([title, *names], ((row, *(f"{each:{form}}" for each in own)) for row, own in rows.items()))


def goal_lines(results, names):
    for figure, ours, peer, most in GOALS:
        if ours in names and peer in names:
            shares = [FIGURES[figure](own[ours]) / FIGURES[figure](own[peer]) for own in results.values()]
            mean, worst = gmean(shares), f"{max(shares):.3f} ({[*results][np.argmax(shares)]})"
            yield f"{figure}: {ours} / {peer}", f"{mean:.4f}", most, yes_or_no(mean <= most), worst


def paired_line(table, ours, peer):
    excess = (ours.losses - peer.losses) / peer.losses.mean()
    is_near = excess.mean() - 1.96 * sem(excess) <= 0.01
    return table, f"{excess.mean():+.2%}", f"{sem(excess):.2%}", yes_or_no(is_near)


def held_out_line(table, result):
    """The difference is in standard errors, from both sets of rows."""
    test, model, held = result.losses, result.model, result.model["validation"]
    error = test.std() * np.sqrt(1 / len(test) + 1 / held["rows"])
    figures = f"{held['log_loss']:.4f}", f"{test.mean():.4f}", (held["log_loss"] - test.mean()) / error
    return table, *figures, 1000 * result.one_row_seconds, certified(model)


def certified(model):
    if model["criterion"] != "duality_gap":
        return "no gap"
    return f"{yes_or_no(model['converged'])}, {model['metrics']['epsilon_reached']:.1e}"


def report(results, names):
    log_losses, seconds = (
        {table: np.array([figure(own[name]) for name in names]) for table, own in results.items()}
        for figure in FIGURES.values()
    )
    print_with_means("test log loss", names, log_losses, ".4f")
    if "lightgbm" in names:
        shares = {table: own / own[names.index("lightgbm")] for table, own in log_losses.items()}
        print_with_means("as a share of LightGBM's", names, shares, ".3f")
    print_with_means("seconds", names, seconds, ".2f")
    if goals := [*goal_lines(results, names)]:
        print_table(["goal", "geometric mean", "at most", "met", "on the worst table"], goals)
    if "auto" in names and "lightgbm" in names:
        header = ["auto", "above LightGBM", "paired standard error", "within 1% and 1.96 standard errors"]
        print_table(
            header, (paired_line(table, own["auto"], own["lightgbm"]) for table, own in results.items())
        )
    header = ["held-out log loss", "test", "difference, in standard errors", "one row, ms", "certified, ε"]
    for name in (name for name in ("additive", "auto") if name in names):
        print_table([name, *header], (held_out_line(table, own[name]) for table, own in results.items()))


def growth_lines(api, table):
    first = None
    for rows in table.sample(frac=0.1, random_state=0).sort_index(), table:
        seconds, model = trained(api, SPECS["additive"], rows)
        first = first or seconds
        yield len(rows), seconds, seconds / first, certified(model)


def parsed():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="Default: the unseen ones, which are only to report on.")
    parser.add_argument("--suite", action="store_true", help="Take the suite's tables instead.")
    parser.add_argument(
        "--develop",
        action="store_true",
        help="Likewise, and a quarter of each training part stands in for its test part. Design with this.",
    )
    parser.add_argument("--contestants", nargs="+", choices=[*PEERS, *SPECS], default=USUAL)
    parser.add_argument("--keep", type=Path, help="A folder for peers' results. Those in it are reused.")
    parser.add_argument(
        "--environments", type=Path, default=Path(sys.prefix), help="The folder that has one for each peer."
    )
    arguments = parser.parse_args()
    known = SUITE if arguments.develop else SUITE + UNSEEN
    if unknown := [table for table in arguments.tables if table not in known]:
        parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    return arguments


def main():
    arguments, results = parsed(), {}
    names, develop = arguments.contestants, arguments.develop
    describe_machine()
    with server() as api, tempfile.TemporaryDirectory() as scratch:
        kept = arguments.keep or Path(scratch)
        kept.mkdir(parents=True, exist_ok=True)
        for model in dict.fromkeys(SPECS[name].get("model", "linear") for name in names if name in SPECS):
            warm_up(api, {"model": model})
        for table in arguments.tables or (SUITE if arguments.suite or develop else UNSEEN):
            parts, results[table] = read(table, develop), {}
            for name in names:
                if name in PEERS:
                    path = kept / f"{name}.{table}{'.develop' * develop}.npz"
                    own = by_peer(name, path, arguments.environments, *parts)
                else:
                    own = by_riskmin(api, SPECS[name], *parts)
                results[table][name] = own
                print(f"{table}, {name}: {own.losses.mean():.4f} in {own.seconds:.1f} s", flush=True)
        report(results, names)
        if "additive" in names and "flights" in (arguments.tables or SUITE):
            header = ["additive on flights, rows", "seconds", "times the first", "certified, ε"]
            print_table(header, growth_lines(api, read_part("flights", "train")))
        if "linear" in results.get("adult", ()):
            hinge = by_riskmin(api, {"loss": "hinge", "calibrate": True}, *read("adult", develop))
            share = hinge.losses.mean() / results["adult"]["linear"].losses.mean()
            print(f"\nOn adult, a calibrated hinge has {share:.3f} of logistic regression's log loss.")


if __name__ == "__main__":
    main()
