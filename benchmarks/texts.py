"""`auto` beside the default model, on the newsgroups' raw posts."""

import os
from pathlib import Path

from benchmarks.harness import describe_machine, print_table, run_job, server, timed


def line(api, family, training, test):
    spec = {"dataset_id": training["id"], "target": "group", "model": family}
    seconds, job = timed(lambda: run_job(api, spec))
    model = api.read(f"/models/{job['model_id']}")
    tested = api.evaluate(model, test)
    print(model["solver_reason"])
    return family, f"{tested['log_loss']:.4f}", f"{tested['error_rate']:.2%}", f"{seconds:.0f}"


def main():
    describe_machine()
    folder = Path(os.environ["RISKMIN_TEST_DATA"]) / "newsgroups"
    with server() as api:
        training, test = (api.upload(folder / f"{part}.jsonl.gz") for part in ("train", "test"))
        lines = [line(api, family, training, test) for family in ("linear", "auto")]
    print_table(["model", "test log loss", "test error", "seconds"], lines)


if __name__ == "__main__":
    main()
