"""A lasso on 10,000 people by a million made-up variants: time, memory, and a race with adelie.

The .bed takes 2.5 GB, and adelie's own copy 5 GB. They take minutes to make, so both are kept in
riskmin-genotypes, in the system's temporary folder.
Give a smaller number of variants as the argument for a quick look.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.harness import describe_machine, print_table, run_job, timed
from riskmin.client import Client
from tests.support import CHECKOUT
from tests.support.processes import background
from tests.support.server import SCRIPTS, environment, serve

PEOPLE, VARIANTS, PLANTED, MISSING = 10_000, 1_000_000, 50, 0.01
BLOCK, REDRAWN = 50, 0.1  # variants; and the chance that a chromosome's lot is drawn anew at the next one
LAMBDAS = (0.02, 0.01)
MOST_SECONDS, MOST_AUTO_SECONDS, MOST_MEGABYTES = 60, 300, 1000
ADELIE_PYTHON = os.environ.get("ADELIE_PYTHON", CHECKOUT / ".venv/adelie/bin/python")


def made_up(variants):
    """The path of a .bed, with its .fam and .bim beside it."""
    bed = Path(tempfile.gettempdir()) / "riskmin-genotypes" / f"{variants}.bed"
    if bed.with_suffix(".fam").exists():
        return bed
    bed.parent.mkdir(exist_ok=True)
    random, liability = np.random.default_rng(0), np.zeros(PEOPLE)
    planted = set(random.choice(variants, PLANTED, replace=False).tolist())
    with bed.open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for first in range(0, variants, BLOCK):
            counts = block_of_counts(random)
            for own in (counts[at] for at in range(BLOCK) if first + at in planted):
                liability += random.choice([-0.25, 0.25]) * (own - own.mean()) / own.std()
            counts.ravel()[random.integers(counts.size, size=int(MISSING * counts.size))] = 3
            file.write(packed(counts))
    names = (f"{'planted' if at in planted else 'rs'}{at}" for at in range(variants))
    bed.with_suffix(".bim").write_text("".join(f"1 {name} 0 {at} A G\n" for at, name in enumerate(names)))
    labels = 1 + (random.random(PEOPLE) < special.expit(liability))
    bed.with_suffix(".fam").write_text("".join(f"f p{at} 0 0 0 {each}\n" for at, each in enumerate(labels)))
    return bed


def block_of_counts(random):
    """A chromosome has the allele if its lot is below the frequency. Neighbours mostly share that lot."""
    draws = random.bit_generator.random_raw(BLOCK * PEOPLE // 2).view(np.uint8)
    lots, probabilities = draws.reshape(2, BLOCK, 2 * PEOPLE)
    keeps = (probabilities >= int(256 * REDRAWN)).view(np.uint8)
    for at in range(1, BLOCK):
        lots[at] += keeps[at] * (lots[at - 1] - lots[at])
    has = (lots < random.integers(13, 128, (BLOCK, 1), np.uint8)).view(np.uint8)  # frequencies of 5 to 50%
    return has[:, :PEOPLE] + has[:, PEOPLE:]


def packed(counts):
    """Copies 0, 1 and 2 have the codes 3, 2 and 0, and 3, a missing call, has the code 1."""
    fours = (3 ^ counts ^ (counts >> 1)).view("<u4")
    return (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).tobytes()


@contextmanager
def watched(pid):
    """A list of the megabytes that the process had beside mapped files, every 10 ms."""
    seen, done = [], threading.Event()

    def watch():
        while not done.wait(0.01):
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            seen.append(next(int(line.split()[1]) for line in lines if "RssAnon" in line) * 1024 / 1e6)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()


def by_riskmin(api, worker, spec):
    with watched(worker.pid) as megabytes:
        seconds, job = timed(lambda: run_job(api, spec | {"penalty": "l1", "max_seconds": 600}))
    model = api.model_of(job)
    assert model["converged"] and model["criterion"] == "duality_gap", model
    names = [each["column"] for each in api.items(f"/models/{model['id']}/coefficients", limit=1000)]
    return (
        model,
        seconds,
        round(max(megabytes)),
        len(names),
        sum(name.startswith("planted") for name in names),
    )


def by_adelie(bed, model):
    """Its seconds to an objective as near the optimum as riskmin was asked to come."""
    least = model["metrics"]["objective"] - model["metrics"]["duality_gap"]
    goal = least / (1 - model["spec"]["epsilon"])
    script = Path(__file__).with_name("genotypes_adelie.py")
    command = [ADELIE_PYTHON, "-P", script, bed, *map(str, (PEOPLE, model["lambda"], goal))]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    assert result["objective"] >= least * (1 - 1e-9), "adelie went below riskmin's lower bound"
    return result["seconds"]


def main(variants=VARIANTS):
    describe_machine()
    bed, fits = made_up(variants), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [SCRIPTS / "riskmin", "worker", "--data-dir", folder / "data"]
        with (
            background(command, folder / "worker.log", env=environment()) as worker,
            serve(folder, {"RISKMIN_MAX_UPLOAD_BYTES": str(2**32)}, workers=0) as api,
            Client(str(api.base_url), trust_env=False) as client,
        ):
            run_job(api, {"dataset_id": client.upload(made_up(10_000))["id"], "penalty": "l1"})  # it compiles
            seconds, dataset = timed(lambda: client.upload(bed))
            print(f"{PEOPLE:,} people by {variants:,} variants, uploaded in {seconds:.1f} s")
            for lam in (*LAMBDAS, "auto"):
                fits.append(by_riskmin(api, worker, {"dataset_id": dataset["id"], "lambda": lam}))
                print(f"lambda {lam}: {fits[-1][1]:.1f} s and {fits[-1][2]} MB", flush=True)
    *fixed, (auto, *of_auto) = fits
    rows = [(f"{model['lambda']:g}", *figures, by_adelie(bed, model)) for model, *figures in fixed]
    print_table(
        ["lambda", "riskmin, s", "MB beside the file", "variants used", "of them planted", "adelie, s"],
        [*rows, (f"auto: {auto['lambda']:.2g}", *of_auto, "")],
    )
    met = {
        f"a fit in {MOST_SECONDS} s": all(row[1] <= MOST_SECONDS for row in rows),
        f"a fit in {MOST_MEGABYTES} MB": all(row[2] <= MOST_MEGABYTES for row in rows),
        "no slower than adelie": all(row[1] <= row[-1] for row in rows),
        f"auto in {MOST_AUTO_SECONDS} s": of_auto[0] <= MOST_AUTO_SECONDS,
    }
    print_table(["target", "met"], [(target, "yes" if is_met else "NO") for target, is_met in met.items()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
