"""The kernel machines, the network and the forest on all of MNIST, each beside its peer. One run each."""

import json
import sys

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearnex.svm import SVC

from benchmarks.harness import describe_machine, print_table, run_job, timed, timed_peer, watched_worker
from benchmarks.problems import data_folder, mnist
from riskmin.solvers.matrix import images
from tests.support import CHECKOUT
from tests.support.files import npz

SHAPE = (28, 28)


class VirtualSvm:
    """One-vs-rest, each class refitted on its own support vectors and their shifts."""

    def fit(self, features, labels):
        features, moves, self.machines = self.prepared(features), images.shifts(2), []
        for digit in range(10):
            support = self.machine().fit(features, labels == digit).support_
            rows = support.repeat(len(moves))
            virtual = images.shifted(features[rows], SHAPE, np.tile(moves, (len(support), 1)))
            self.machines.append(self.machine().fit(virtual.astype(np.float32), labels[rows] == digit))

    def predict(self, features):
        features = self.prepared(features)
        return np.argmax([machine.decision_function(features) for machine in self.machines], axis=0)

    def machine(self):
        return SVC(C=2, kernel="poly", degree=9, gamma=0.5, coef0=0.5, cache_size=3000)

    def prepared(self, features):
        upright = images.deskew(features, SHAPE)
        return upright / np.linalg.norm(upright, axis=1, keepdims=True)


PEERS = {
    "gaussian-svm": ("oneDAL", SVC(C=10, gamma=0.02, cache_size=3000)),
    "virtual-svm": ("oneDAL", VirtualSvm()),
    "network": ("scikit-learn", MLPClassifier((800,), max_iter=20, n_iter_no_change=20, random_state=0)),
    "forest": ("scikit-learn", RandomForestClassifier(100, n_jobs=-1, random_state=0)),
}


def ours(name):
    spec = json.loads((CHECKOUT / "examples" / f"mnist-{name}.json").read_text())
    folder = data_folder() / "mnist"
    with watched_worker() as (api, peak):
        training, test = (
            api.upload(folder / f"{part}-images-idx3-ubyte.gz", folder / f"{part}-labels-idx1-ubyte.gz")
            for part in ("train", "t10k")
        )
        few = api.upload(npz(X=(255 * mnist()[0][:3000]).round(), y=mnist()[1][:3000] % 2))
        api.predict(api.train(spec | {"dataset_id": few["id"]}), dataset_id=few["id"])  # loads the kernels
        fit, job = timed(lambda: run_job(api, spec | {"dataset_id": training["id"]}))
        model = api.model_of(job)
        assert model["converged"]
        predict, reply = timed(lambda: api.predict(model, dataset_id=test["id"]))
        error_rate = np.mean(reply["predictions"] != mnist("t10k")[1])
        return name, "riskmin", fit, predict, f"{error_rate:.2%}", round(peak())


def theirs(name):
    peer, model = PEERS[name]
    (features, labels), (test, answers) = ((x.astype(np.float32), y) for x, y in (mnist(), mnist("t10k")))
    fit, _ = timed_peer(lambda: model.fit(features, labels))
    predict, predictions = timed_peer(lambda: model.predict(test))
    return name, peer, fit, predict, f"{np.mean(predictions != answers):.2%}", ""


if __name__ == "__main__":
    describe_machine()
    print_table(
        ["model", "by", "fit, s", "predict, s", "test error", "worker's peak, MB"],
        (side(name) for name in sys.argv[1:] or PEERS for side in (ours, theirs)),
    )
