"""The service against the fastest peers, to the same accuracy. Give problems' names to run only those."""

import statistics
import sys
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

from benchmarks.harness import (
    DOCS,
    describe_machine,
    median_seconds,
    print_table,
    run_job,
    server,
    timed,
    timed_peer,
    upload,
)
from benchmarks.peers import PEERS
from benchmarks.problems import PROBLEMS, load

ACCURACY = 1e-4
# LIBLINEAR's result on this problem wanders up to here, however tight its tolerance.
PEER_ACCURACY = {"parity-hinge-l2": 1.3e-4}


class Result(NamedTuple):
    name: str
    seconds: float
    curve: list[tuple[float, float]]  # seconds, and the relative excess over the optimum


class Heat(NamedTuple):
    ours: Result
    first_job: float
    with_intercept: float
    passes: float
    peers: list[Result]

    @property
    def fastest_peer(self):
        return min(self.peers, key=lambda peer: peer.seconds)

    @property
    def ratio(self):
        return self.fastest_peer.seconds / self.ours.seconds


def run_riskmin(api, problem):
    spec = problem.spec(upload(api, *load(problem.data)))
    run_job(api, spec)
    # A second copy has nothing derived from it yet, and the kernels are now loaded.
    spec = problem.spec(upload(api, *load(problem.data)))
    first_job, _ = timed(lambda: run_job(api, spec))
    seconds, job = median_seconds(lambda: run_job(api, spec))
    model = api.model_of(job)
    excess = problem.excess(api.arrays(f"/models/{model['id']}/weights")["coef"])
    assert model["converged"] and excess <= ACCURACY, (excess, model)
    with_intercept, other = median_seconds(lambda: run_job(api, spec | {"intercept": True}))
    assert api.model_of(other)["converged"]

    overhead = max(seconds - model["metrics"]["solve_seconds"], 0)
    curve = [
        (overhead + event["seconds"], event["objective"] / problem.optimum - 1)
        for event in api.items(f"/jobs/{job['id']}/progress")
    ]
    return (
        Result(f"riskmin {model['solver']}", seconds, curve),
        first_job,
        with_intercept,
        model["metrics"]["epochs"],
    )


def run_peer(peer, problem):
    """Timed at the loosest tolerance at which it arrives. The curve has a point for each tolerance tried."""
    solve, curve = peer.prepare(problem), []
    accuracy = PEER_ACCURACY.get(problem.name, ACCURACY)

    def run(tolerance):
        seconds, coef = timed_peer(lambda: solve(tolerance))
        return seconds, problem.excess(coef)

    solve(peer.tolerances[0])
    for tolerance in peer.tolerances:
        runs = [run(tolerance)]
        if runs[0][1] <= 3 * accuracy:  # peers draw at random: one arrival in three counts
            runs += [run(tolerance), run(tolerance)]
        seconds, excess = statistics.median(run[0] for run in runs), min(run[1] for run in runs)
        curve.append((seconds, excess))
        if excess <= accuracy:
            if len(curve) == 1:  # a looser one might do
                return run_peer(peer._replace(tolerances=[3 * tolerance, *peer.tolerances]), problem)
            return Result(f"{peer.name} ({tolerance:g})", seconds, curve)
    return Result(f"{peer.name} (did not arrive)", float("inf"), curve)


def limits():
    """The bytes and the floating-point operations a second that BLAS reaches on all cores."""
    tall, square = np.ones((100_000, 1000)), np.ones((2000, 2000))
    reading, multiplying = (
        min(timed_peer(each)[0] for _ in range(5))
        for each in (lambda: tall @ tall[0], lambda: square @ square)
    )
    return tall.nbytes / reading, 2 * 2000**3 / multiplying


def bytes_of(rows):
    return sum(map(bytes_of, rows)) if isinstance(rows, tuple) else np.asarray(rows).nbytes


def use_of_machine(problem, heat, bandwidth, arithmetic):
    """A pass reads the matrix once, as the solver holds it. An entry has two multiply-adds for each score."""
    # Only now: importing the solvers changes numba's settings, and skglm uses numba too.
    from riskmin.solvers.matrix import duplicates
    from riskmin.solvers.matrix.byte_matrix import compact
    from riskmin.solvers.matrix.matrix import Matrix

    features, labels = load(problem.data)
    scores = 1 if labels.max() == 1 else labels.max() + 1
    stored = Matrix(sparse.csr_array(features), lambda _, make: make())
    merged = compact(duplicates.merge(stored, float(problem.penalty == "l1"))[0], scores)
    passes_a_second = heat.passes / heat.ours.seconds
    read = bytes_of(merged.rounded_rows if heat.ours.name.endswith("dual_cd") else merged.rows)
    shares = read * passes_a_second / bandwidth, 4 * scores * merged.entries * passes_a_second / arithmetic
    return (
        problem.name,
        f"{merged.entries / 1e6:.1f}",
        round(read / 1e6),
        round(heat.passes),
        *(f"{each:.0%}" for each in shares),
    )


def draw(heats):
    figure = Figure(figsize=(14, 6.5), layout="constrained")
    for index, (name, heat) in enumerate(heats.items(), 1):
        axes = figure.add_subplot(2, 4, index, title=name, xlabel="seconds", yscale="log", ylim=(1e-6, 30))
        for result in (heat.ours, *heat.peers):
            seconds, excesses = zip(*result.curve, strict=True)
            style = ".-" if result is heat.ours else "s--"
            axes.plot(seconds, [max(excess, 1e-6) for excess in excesses], style, label=result.name)
        axes.axhline(ACCURACY, color="grey", linewidth=0.7)
        axes.set_xlim(left=0)
        axes.legend(fontsize=7)
    figure.supylabel("objective / optimum - 1")
    figure.savefig(DOCS / "race.png", dpi=80)


def main(names):
    describe_machine()
    heats = {}
    for problem in (problem for problem in PROBLEMS if problem.name in names or not names):
        with server() as api:
            ours = run_riskmin(api, problem)
        heat = heats[problem.name] = Heat(*ours, [run_peer(peer, problem) for peer in PEERS[problem.name]])
        print(
            problem.name,
            *(f"{each.name} {each.seconds:.2f} s" for each in (heat.ours, *heat.peers)),
            sep="; ",
        )
    print_table(
        [
            "problem",
            "solver",
            "s",
            "fastest peer (tolerance)",
            "s",
            "ratio",
            "first job, s",
            "ratio",
            "intercept, s",
        ],
        [
            (
                name,
                *heat.ours[:2],
                *heat.fastest_peer[:2],
                heat.ratio,
                heat.first_job,
                heat.fastest_peer.seconds / heat.first_job,
                heat.with_intercept,
            )
            for name, heat in heats.items()
        ],
    )
    print(f"Geometric mean: {statistics.geometric_mean(heat.ratio for heat in heats.values()):.2f}")
    bandwidth, arithmetic = limits()
    print(f"Memory gives {bandwidth / 1e9:.0f} GB/s, and arithmetic {arithmetic / 1e9:.0f} GFLOP/s.")
    print_table(
        ["problem", "entries, millions", "MB a pass", "passes", "of the bandwidth", "of the arithmetic"],
        [
            use_of_machine(each, heats[each.name], bandwidth, arithmetic)
            for each in PROBLEMS
            if each.name in heats
        ],
    )
    if not names:
        draw(heats)


if __name__ == "__main__":
    main(sys.argv[1:])
