"""Convolutional networks on MNIST: python -m benchmarks.convolutional [rate] [single] [committee]

`single` takes half an hour. `committee` takes two hours without a GPU, and so is run only if it is named.
"""

import json
import sys

import numpy as np
import torch

from benchmarks.harness import describe_machine, print_table, run_job, server, timed
from benchmarks.problems import data_folder, mnist
from riskmin.solvers.compute import allocator, threads
from riskmin.solvers.families.convolutional import layout, training
from riskmin.solvers.families.convolutional.family import CnnOptions
from riskmin.solvers.families.convolutional.network import TorchNetwork
from tests.support import CHECKOUT
from tests.support.files import npz

_RATE_ROWS, _RATE_EPOCHS = 20_000, 2


def errors(specs):
    folder = data_folder() / "mnist"
    with server() as api:
        train, test = (
            api.upload(folder / f"{part}-images-idx3-ubyte.gz", folder / f"{part}-labels-idx1-ubyte.gz")
            for part in ("train", "t10k")
        )
        for spec in specs:
            seconds, job = timed(lambda spec=spec: run_job(api, spec | {"dataset_id": train["id"]}))
            model = api.model_of(job)
            scoring, figures = timed(lambda model=model: api.evaluate(model, test))
            shown = f"{figures['error_rate']:.2%}", f"{figures['log_loss']:.4f}"
            yield json.dumps(spec), seconds, model["metrics"]["epochs"], scoring, *shown


def our_rate(api, dataset):
    """Between the first and the last report of training, with the altering of images and the checks."""
    job = run_job(api, {"dataset_id": dataset["id"], "model": "cnn", "max_epochs": _RATE_EPOCHS})
    events = [each for each in api.items(f"/jobs/{job['id']}/progress") if each["iteration"] >= 10]
    first, last = events[0], events[-2]
    return (
        training.BATCH_SIZE * (last["iteration"] - first["iteration"]) / (last["seconds"] - first["seconds"])
    )


def plain_rate(images, labels):
    """The same network, precision and optimiser, on images that are ready in memory and are not altered."""
    network = TorchNetwork(1, layout.blocks((28, 28), CnnOptions().channels), 10).to(
        memory_format=torch.channels_last
    )
    optimiser = torch.optim.SGD(network.parameters(), 0.01, 0.9, weight_decay=5e-4, nesterov=True, fused=True)
    images = torch.tensor(images / 255, dtype=torch.float32)[..., None].permute(0, 3, 1, 2)
    labels = torch.tensor(labels, dtype=torch.int64)

    def steps(batches):
        for rows in batches:
            with training.mixed_precision(torch.device("cpu")):
                loss = torch.nn.functional.cross_entropy(network(images[rows]), labels[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    order = torch.cat([torch.randperm(len(labels)) for _ in range(_RATE_EPOCHS)])
    batches = order.split(training.BATCH_SIZE)[:-1]
    steps(batches[:10])
    return training.BATCH_SIZE * len(batches[10:]) / timed(lambda: steps(batches[10:]))[0]


def rates():
    torch.set_num_threads(threads.CORES)
    allocator.keep_freed_memory()
    pixels, labels = (each[:_RATE_ROWS] for each in mnist())
    images = (255 * pixels).round().astype(np.uint8).reshape(-1, 28, 28)
    with server() as api:
        dataset = api.upload(npz(X=images, y=labels))
        pairs = [(our_rate(api, dataset), plain_rate(images, labels)) for _ in range(3)]
    ours, plain = np.median(pairs, axis=0)
    print_table(["images a second", "a plain loop's", "ratio"], [(round(ours), round(plain), ours / plain)])


def main(parts):
    describe_machine()
    if "rate" in parts:
        rates()
    specs = [{"model": "cnn", "max_seconds": 900, "seed": seed} for seed in (0, 1) if "single" in parts]
    if "committee" in parts:
        specs.append(json.loads((CHECKOUT / "examples/mnist-cnn-committee.json").read_text()))
    if specs:
        print_table(["spec", "fit, s", "epochs", "evaluate, s", "test error", "log loss"], errors(specs))


if __name__ == "__main__":
    main(sys.argv[1:] or ["rate", "single"])
