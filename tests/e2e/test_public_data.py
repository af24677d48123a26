import pytest


def test_mnist_trains_to_a_proved_optimum(embedded_api, test_data):
    api = embedded_api

    def upload(name):
        folder = test_data / "mnist"
        return api.upload(folder / f"{name}-images-idx3-ubyte.gz", folder / f"{name}-labels-idx1-ubyte.gz")

    training = upload("train")
    assert (training["rows"], training["width"]) == (60_000, 784)
    job = api.submit({"dataset_id": training["id"], "scale": "global", "lambda": 1e-5, "epsilon": 1e-4})
    fits = [event.data for event in api.events(job) if event.data.get("stage") == "fit"]
    model = api.model_of(job)

    assert len(fits) >= 3
    assert model["spec"]["multiclass"] == "softmax"
    assert model["converged"] and model["metrics"]["epsilon_reached"] <= 1e-4
    bounds = [fit["objective"] - fit["duality_gap"] for fit in fits if fit["duality_gap"] is not None]
    assert max(bounds) <= model["metrics"]["objective"]
    assert api.evaluate(model, upload("t10k"))["error_rate"] < 0.08


def test_a9a_reaches_its_known_error(embedded_api, test_data):
    api = embedded_api
    model = api.train({"dataset_id": api.upload(test_data / "libsvm/a9a.gz")["id"]})
    found = api.evaluate(model, api.upload(test_data / "libsvm/a9a.t.gz"))
    assert model["converged"]
    assert found["rows"] == 16_281
    assert found["error_rate"] == pytest.approx(0.15, abs=0.005)


def test_features_unknown_to_the_model_are_ignored_with_a_warning(embedded_api, test_data):
    api = embedded_api
    model = api.train({"dataset_id": api.upload(test_data / "libsvm/a1a.gz")["id"]})
    found = api.evaluate(model, api.upload(test_data / "libsvm/a1a.t.gz"))
    assert found["error_rate"] < 0.17
    assert found["warnings"]
