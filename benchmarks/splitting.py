"""What it costs to find the split: as a share of the quickest job, and as the rows grow."""

import numpy as np

from benchmarks.harness import describe_machine, median_seconds, print_table, run_job, server
from benchmarks.problems import data_folder
from benchmarks.suite import TABLES
from riskmin.service.data.options import Limits
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.dependence.finding import examine
from riskmin.service.training.planning.plan import TrainingJob, make_plan
from tests.support import exports, traps


def finding(file, target):
    """Its seconds, and what it found. Nothing is kept from one run to the next."""
    dataset, spec = exports.dataset_of(file), Spec.model_validate({"dataset_id": "x"} | target)
    plan = make_plan(TrainingJob(spec, lambda _: dataset, Limits()), dataset)
    rows = spec, dataset, plan.examples, plan.roles, plan.found
    seconds, found = median_seconds(lambda: examine(*rows, True, lambda _: lambda _, make: make()), runs=5)
    return seconds, found.by


def share_of_a_job(api, path, target):
    file = path.name, path.read_bytes()
    spec = {"dataset_id": api.upload(file)["id"]} | target
    (whole, _), (own, by) = median_seconds(lambda: run_job(api, spec)), finding(file, target)
    return path.name.partition(".")[0], by, f"{1000 * own:.0f}", f"{1000 * whole:.0f}", f"{own / whole:.1%}"


def growth(rows):
    """Patients' visits, in a file that was appended to itself."""
    table = traps.visits(traps.Rule(np.random.default_rng(0)), rows // 10, 5, 0.9).to_csv(index=False)
    seconds, by = finding(("visits.csv", (table + table.partition("\n")[2]).encode()), {"target": "y"})
    return rows, by, f"{1000 * seconds:.0f}", 1e6 * seconds / rows


def main():
    describe_machine()
    files = {f"suite/{name}.train.csv.gz": {"target": "label"} for name in TABLES}
    files |= {"libsvm/a9a.gz": {}, "libsvm/w8a.gz": {}, "newsgroups/train.jsonl.gz": {"target": "group"}}
    with server() as api:
        shares = [share_of_a_job(api, data_folder() / name, target) for name, target in files.items()]
    print_table(["data", "split by", "finding, ms", "a linear job, ms", "share"], shares)
    print_table(["rows", "split by", "finding, ms", "µs a row"], map(growth, [10**4, 10**5, 10**6]))


if __name__ == "__main__":
    main()
