from tests.support import WDBC
from tests.support.files import table
from tests.support.main_job import read_wdbc, run_main_job
from tests.support.needs import needs
from tests.support.server import serve


def test_upload_train_watch_predict(api):
    run_main_job(api)


def test_labels_of_any_spelling_give_the_same_weights(api):
    def weights(no, yes):
        dataset = api.upload(table(x=[1, 2, 3, 4, 5], y=[no, no, yes, no, yes]))
        model = api.train({"dataset_id": dataset["id"], "target": "y", "lambda": 0.1})
        return api.arrays(f"/models/{model['id']}/weights")["coef"].tolist()

    assert weights(0, 1) == weights(-1, 1) == weights("no", "yes")


def test_alive_and_ready(api):
    assert api.get("/health").status_code == api.get("/ready").status_code == 200


def test_a_restart_keeps_every_model_and_its_predictions(empty_setup, tmp_path):
    needs("time")
    instances = read_wdbc()[1].tolist()

    def state(api):
        models = api.items("/models")
        predictions = [api.predict(model, instances=instances) for model in models]
        return models, predictions, api.items("/datasets"), api.items("/jobs")

    with serve(tmp_path, empty_setup) as api:
        spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis"}
        for strength in (0.001, 0.01, 0.1):
            api.train(spec | {"lambda": strength})
        before = state(api)
        assert len(before[0]) == 3

    with serve(tmp_path, empty_setup) as api:
        assert state(api) == before
        assert api.train(spec)["converged"]
