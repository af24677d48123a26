"""Small jobs and predictions."""

from benchmarks.harness import median_seconds, run_job, server
from tests.support import WDBC


def main():
    with server() as api:
        spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "lambda": 1e-3}
        seconds, _ = median_seconds(lambda: run_job(api, spec), runs=21)
        print(f"WDBC, from POST /train to the finished job: {seconds * 1000:.0f} ms")


if __name__ == "__main__":
    main()
