"""PLINK files that bed-reader wrote, from upload to a bundle, against numpy on what it reads back."""

import io

import numpy as np
import onnxruntime
import pytest
from bed_reader import open_bed, to_bed
from scipy import special

from riskmin import offline
from riskmin.client import Client, RiskminError
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import plan_job
from tests.service.models.test_certificate import check
from tests.support.api import codes, problem
from tests.support.effects import rebuilt
from tests.support.needs import needs

PEOPLE, VARIANTS, PLANTED, UNKNOWN = 203, 8200, (5, 4000), 6  # wide enough for working sets


def write(path, counts, phenotypes, **properties):
    names = [f"rs{at}" for at in range(counts.shape[1])]
    to_bed(path, counts, {"pheno": phenotypes, "sid": names} | properties)
    return path


def made_up(path, seed, variants=VARIANTS):
    random = np.random.default_rng(seed)
    counts = random.binomial(2, 0.4, (PEOPLE, variants)).astype(np.float64)
    liability = 3 * (counts[:, PLANTED[0]] - counts[:, PLANTED[1] % variants])
    phenotypes = np.where(random.random(PEOPLE) < special.expit(liability), "2", "1").astype(object)
    phenotypes[:UNKNOWN] = ["-9", "0", "NA"] * 2
    counts[:, 1], counts[:, 2] = 2.0, np.nan
    counts[random.random(counts.shape) < 0.03] = np.nan
    return write(path, counts, phenotypes)


def counts_of(bed):
    return open_bed(bed).read(dtype="float64")


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return made_up(tmp_path_factory.mktemp("plink") / "cohort.bed", 0)


@pytest.fixture(scope="module")
def other(bed):
    return made_up(bed.with_name("other.bed"), 1)


@pytest.fixture(scope="module")
def own_client(embedded_api):
    with Client(str(embedded_api.base_url), trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def dataset(own_client, bed):
    return own_client.upload(bed)


@pytest.fixture(scope="module")
def lasso(own_client, dataset):
    return own_client.train(dataset_id=dataset["id"], penalty="l1", lambda_=0.05, scale="standard")


def test_rows_are_those_that_bed_reader_gives(own_client, dataset, bed):
    assert (dataset["rows"], dataset["width"], dataset["read_as"]) == (PEOPLE, VARIANTS, {"format": "plink"})
    assert codes(dataset) == ["unlabelled_rows"]
    rows = own_client.rows(dataset["id"], 10)
    listed = np.zeros((10, VARIANTS))
    for own, row in zip(listed, rows, strict=True):
        own[row["indices"]] = np.array(row["values"], np.float64)
    np.testing.assert_array_equal(listed, counts_of(bed)[:10])
    assert [row["label"] for row in rows] == [None] * UNKNOWN + [*map(int, open_bed(bed).pheno[UNKNOWN:10])]


@pytest.mark.parametrize(
    "spec",
    [
        {"penalty": "l1", "lambda": 0.03},
        {"penalty": "elastic_net", "lambda": 0.1, "scale": "standard", "class_weight": "balanced"},
        {"penalty": "l1", "lambda": 0.15, "loss": "squared_hinge", "intercept": False},
        {"lambda": 1.0, "validation": {"folds": 2}, "scale": "standard"},
        {"lambda": 1.0, "loss": "hinge"},
        {"penalty": "l1", "validation": {"fraction": 0.3}},
    ],
    ids=str,
)
def test_the_gap_can_be_recomputed(embedded_api, dataset, bed, spec):
    needs("time")
    model = embedded_api.train({"dataset_id": dataset["id"], **spec})
    assert model["converged"] and model["classes"] == [1, 2]
    check(embedded_api, model, counts := counts_of(bed))
    certificate = embedded_api.arrays(f"/models/{model['id']}/certificate")
    assert np.flatnonzero(certificate["row_weights"] == 0).tolist() == [*range(UNKNOWN)]
    averaged = counts[UNKNOWN:] if "scale" in spec else counts
    np.testing.assert_allclose(certificate["fill"][3:], np.nanmean(averaged[:, 3:], axis=0))
    if "scale" in spec and "class_weight" not in spec:
        filled = np.where(np.isnan(counts), certificate["fill"], counts)[UNKNOWN:, 3:]
        np.testing.assert_allclose(certificate["divisor"][3:], filled.std(axis=0))


def test_a_variant_that_no_training_row_carries_is_not_scaled_up(own_client, embedded_api, tmp_path):
    """Each person has a variant of their own, and the labels are noise."""
    random = np.random.default_rng(0)
    counts = np.eye(PEOPLE)
    counts[(random.random(counts.shape) < 0.03) & (counts == 0)] = np.nan
    phenotypes = np.r_[["-9"] * UNKNOWN, random.choice(["1", "2"], PEOPLE - UNKNOWN)]
    dataset = own_client.upload(write(tmp_path / "private.bed", counts, phenotypes))
    spec = {"dataset_id": dataset["id"], "lambda": 0.1, "scale": "standard", "validation": {"folds": 3}}
    model = embedded_api.train(spec)
    assert model["validation"]["log_loss"] < 0.75
    assert not embedded_api.arrays(f"/models/{model['id']}/weights")["coef"][:UNKNOWN].any()


def test_another_dataset_is_held_out(embedded_api, own_client, dataset, other):
    held = own_client.upload(other)
    model = embedded_api.train(
        {"dataset_id": dataset["id"], "penalty": "l1", "validation": {"dataset_id": held["id"]}}
    )
    evaluation = embedded_api.evaluate(model, held)
    for figure in ("rows", "log_loss"):
        assert model["validation"][figure] == pytest.approx(evaluation[figure])


def test_a_fam_has_one_line_for_each_person(own_client, tmp_path):
    bed = made_up(tmp_path / "short.bed", 0, variants=30)
    fam, rows = bed.with_suffix(".fam"), own_client.rows(own_client.upload(bed)["id"], 20)
    fam.write_text(rest := fam.read_text().split("\n", 1)[1])
    with pytest.raises(RiskminError, match=r"more people.*Put it back, with the phenotype -9"):
        own_client.upload(bed)
    for header in ("", "FID IID PAT MAT SEX PHENOTYPE\n"):
        fam.write_text(f"{header}f a 0 0 0 -9\n{rest}")
        assert own_client.rows(own_client.upload(bed)["id"], 20) == rows


def test_a_writers_own_padding_is_not_refused(own_client, tmp_path):
    (tmp_path / "padded.fam").write_bytes(FAM)
    (bed := tmp_path / "padded.bed").write_bytes(b"\x6c\x1b\x01\x23\x52\xf8\x5b")
    assert codes(own_client.upload(bed)) == ["fam_too_short"]


def test_coefficients_and_explanations_name_the_variants(lasso, bed):
    planted = {f"rs{at}" for at in PLANTED}
    assert {each["column"] for each in lasso.coefficients(2)} == planted
    row = np.zeros((1, VARIANTS))
    row[0, PLANTED] = 2
    assert {each["column"] for each in lasso.explain(row, 2)[0]["contributions"]} == planted


def test_effects_add_up_with_missing_calls_too(lasso):
    calls = [[0.0, 1.0, 2.0, None][at % 4] for at in range(VARIANTS)]
    reply, row = lasso.effects(), {f"rs{at}": call for at, call in enumerate(calls)}
    sign = -1 if reply["class"] == lasso.info["classes"][0] else 1
    np.testing.assert_allclose(sign * rebuilt(reply, [row]), lasso.answers([calls])["scores"], atol=1e-9)


def test_a_missing_call_is_the_training_mean_everywhere(embedded_api, own_client, lasso, bed, other):
    needs("time")
    weights, counts = embedded_api.arrays(f"/models/{lasso.id}/weights"), counts_of(other)
    training = counts_of(bed)[UNKNOWN:]
    means = np.nansum(training, axis=0) / np.maximum(np.isfinite(training).sum(axis=0), 1)
    counts[0, PLANTED] = np.nan
    other = write(other.with_name("gaps.bed"), counts, open_bed(other).pheno)
    scores = np.where(np.isnan(counts), means, counts) @ weights["coef"] + weights["intercept"]
    wanted = special.expit(scores[:, 0])

    stored = own_client.upload(other)
    answers = embedded_api.predict(lasso.info, dataset_id=stored["id"], explain=1)
    np.testing.assert_allclose(np.array(answers["probabilities"])[:, 1], wanted)
    listed = embedded_api.predict(lasso.info, instances=own_client.rows(stored["id"], 2))
    np.testing.assert_allclose(np.array(listed["probabilities"])[:, 1], wanted[:2])
    bundle = offline.load(lasso.export())
    for model in (lasso, bundle):
        np.testing.assert_allclose(model.predict_proba(counts[:3])[:, 1], wanted[:3])
        evaluation, labels = model.evaluate(other), open_bed(other).pheno[UNKNOWN:]
        assert evaluation["rows"] == PEOPLE - UNKNOWN
        assert evaluation["error_rate"] == np.mean((wanted[UNKNOWN:] > 0.5) != (labels == "2"))
        drift = model.drift(other)
        assert drift["rows"] == PEOPLE and drift["columns"][0]["column"].startswith("rs")
    session = onnxruntime.InferenceSession(lasso.export(format="onnx"))
    (given,) = session.get_inputs()
    feed = {given.name: counts[:3].astype(np.float64 if "double" in given.type else np.float32)}
    np.testing.assert_allclose(session.run(["probabilities"], feed)[0][:, 1], wanted[:3], rtol=1e-5)


def test_other_variants_or_alleles_are_refused(lasso, bed):
    alleles = ["A1"] * 7 + ["T"] + ["A1"] * (VARIANTS - 8)
    flipped = write(bed.with_name("flipped.bed"), counts_of(bed), open_bed(bed).pheno, allele_1=alleles)
    with pytest.raises(RiskminError, match=r"Line 8 .*rs7.*T"):
        lasso.evaluate(flipped)


def test_genotypes_without_a_bim_are_refused_if_training_had_one(
    embedded_api, own_client, dataset, lasso, bed
):
    bare = write(bed.with_name("bare.bed"), counts_of(bed), open_bed(bed).pheno)
    bim = bare.with_suffix(".bim").rename(bed.with_name("elsewhere.bim"))
    stored, bundle = {"dataset_id": own_client.upload(bare)["id"]}, offline.load(lasso.export())
    for path, body in [
        ("/predict", stored | {"model_id": lasso.id}),
        (f"/models/{lasso.id}/drift", stored),
        ("/train", {"dataset_id": dataset["id"], "validation": stored}),
    ]:
        assert "their own .bim" in problem(embedded_api.post(path, json=body))
    for model in (lasso, bundle):
        with pytest.raises(RiskminError, match=r"their own \.bim"):
            model.evaluate(bare)
    again = own_client.upload(bare, variants=bim)
    assert embedded_api.evaluate(lasso.info, again)["error_rate"] == bundle.evaluate(bed)["error_rate"]


def test_an_alias_stays_with_its_alleles(own_client, bed):
    def model(name, **alleles):
        path = write(bed.with_name(name), counts_of(bed)[:, :30], open_bed(bed).pheno, **alleles)
        return own_client.fit(path, C=1)

    for name in ("first.bed", "second.bed"):
        own_client.set_alias("alleles", model(name, allele_1=["A"] * 30, allele_2=["G"] * 30))
    with pytest.raises(RiskminError, match="other variants or alleles"):
        own_client.set_alias("alleles", model("swapped.bed", allele_1=["G"] * 30, allele_2=["A"] * 30))


def test_the_command_line_finds_the_files_beside_a_bed(start, lasso, other, tmp_path):
    needs("time")
    lasso.export(tmp_path / "lasso.riskmin")
    served, bundled = (start("predict", name, other) for name in (lasso.id, tmp_path / "lasso.riskmin"))
    lines = served.communicate()[0].splitlines()
    assert len(lines) == 1 + PEOPLE and len(bundled.communicate()[0].splitlines()) == len(lines)


def test_another_family_gets_them_unpacked_if_they_fit(own_client, tmp_path):
    bed, new = (made_up(tmp_path / f"{seed}.bed", seed, variants=30) for seed in (0, 1))
    forest = own_client.train(dataset_id=own_client.upload(bed)["id"], model="forest")
    assert forest.evaluate(new)["auc"] > 0.75
    stored = read(Files.uploaded(bed, bed.name, ReadOptions(), Limits(), labels=bed.with_suffix(".fam")))
    limits = Limits(job_bytes=50_000)
    plan_job(Spec.model_validate({"dataset_id": "x", "C": 1.0}), lambda _: stored, limits)
    with pytest.raises(InvalidInput, match="stay packed for model linear"):
        plan_job(Spec.model_validate({"dataset_id": "x", "model": "forest"}), lambda _: stored, limits)


FAM, BIM = b"f a 0 0 0 1\nf b 0 0 0 2\n" * 3, b"1 rs1 0 5 A G\n1\trs2\t0\t6\tC\tT\r\n"


@pytest.mark.parametrize(
    ("content", "fam", "bim", "cause"),
    [
        (b"\x6c\x1c\x01abcd", FAM, BIM, "magic number"),
        (b"\x6c\x1b\x00abcd", FAM, BIM, "sample-major"),
        (b"\x6c\x1b\x01abc", FAM, None, "cut short"),
        (b"\x6c\x1b\x01", FAM, None, "has 0 bytes"),
        (b"\x6c\x1b\x01abcdef", FAM, BIM, "2 variants take 4"),
        (b"\x6c\x1b\x01abcd", None, BIM, "send the .fam"),
        (b"\x6c\x1b\x01abcd", FAM + b"\nf c 1\n", BIM, "labels: Line 8 has 3 fields"),
        (b"\x6c\x1b\x01abcd", b"\t\n", BIM, "labels: The file is empty"),
        (b"a,b\n1,2\n", None, BIM, "variants: this file is for"),
    ],
)
def test_files_that_do_not_fit_are_refused(embedded_api, content, fam, bim, cause):
    given = {"file": content, "labels": fam, "variants": bim}
    files = {field: ("x.bed", io.BytesIO(each)) for field, each in given.items() if each}
    assert cause in problem(embedded_api.post("/datasets", files=files))
