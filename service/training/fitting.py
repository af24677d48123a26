"""From a spec to a stored model that waits for its row."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from service.backend import Backend
from service.data.dataset import MatrixDataset, public_type
from service.data.features.encoder import Encoder
from service.data.matrices import Features, csr
from service.models.evaluation import summarise
from service.models.trained import TrainedModel
from service.schemas.models import Metrics
from service.schemas.spec import Spec
from service.store.models import Draft
from service.training.plan import Plan, plan
from solvers.convex.regularisation.selection import Fold, HeldRows, Validation
from solvers.core.results import Fit, Notice
from solvers.core.run import Share, alone
from solvers.matrix.matrix import Matrix
from solvers.training import train
from workers.lease import Lease

# Entries, from which a part takes longer than it takes another worker to begin.
_WORTH_SHARING = {"linear": 500_000, "kernel": 50_000, "forest": 50_000, "mlp": 0}


def fit_model(backend: Backend, spec: Spec, lease: Lease, share: Share, cross_validate: bool = True) -> Draft:
    job = plan(spec, backend.datasets.load, backend.limits)
    dataset, examples, recipe = job.dataset, job.examples, job.recipe
    encoder = Encoder.learn(dataset, spec.roles(), examples.weights, spec.preparation(recipe))
    features, notices = encoder.encode(dataset)
    as_stored = isinstance(dataset, MatrixDataset) and features is dataset.values
    matrix = Matrix(
        features,
        backend.datasets.shelf(spec.dataset_id, features) if as_stored else None,
        encoder.coded,
        backend.limits.job_bytes,
    )

    validation: Validation = ()
    held_notices: list[Notice] = []
    if job.folds and cross_validate:
        validation = [partial(_fold, spec, job, matrix, held) for held in job.folds.held]
        held_notices = job.folds.warnings
    elif job.held_dataset:
        other, labels = job.held_dataset
        held, held_notices = encoder.encode(other)
        validation = HeldRows(held, np.arange(len(labels)), labels, np.ones(len(labels)))

    fit = train(
        matrix,
        examples.labels,
        examples.weights,
        recipe,
        validation,
        report=lease.report,
        cancelled=lease.lost,
        memory=backend.limits.job_bytes,
        share=share if matrix.entries >= _WORTH_SHARING[recipe.model] else alone,
    )
    model = TrainedModel.from_fit(fit, encoder, examples, spec.target)
    warnings = [*examples.warnings, *notices, *held_notices, *fit.warnings]
    description = _describe(spec, model, fit, warnings)
    if fit.held_out:
        description["validation"] = summarise(model, fit.held_out.scores, fit.held_out.labels, held_notices)
    return backend.models.draft(
        model, spec.dataset_id, description, Metrics(**asdict(fit.metrics)).model_dump()
    )


def _fold(spec: Spec, job: Plan, whole: Matrix, held: np.ndarray) -> Fold:
    """A held-out row stays in the matrix with weight 0, so that folds can share unscaled data."""
    dataset, labels = job.dataset, job.examples.labels
    weights = np.ones(dataset.rows) if job.examples.weights is None else job.examples.weights
    kept = weights.copy()
    kept[held] = 0.0
    features, _ = Encoder.learn(dataset, spec.roles(), kept, spec.preparation(job.recipe)).encode(dataset)
    if features is whole.values:
        return Fold(whole, kept, HeldRows(features, held, labels[held], weights[held]))
    matrix = Matrix(_without(features, held), categories=whole.categories)
    return Fold(matrix, kept, HeldRows(features[held], np.arange(len(held)), labels[held], weights[held]))


def _without(features: Features, rows: np.ndarray) -> Features:
    """With these rows zeroed, so that not even a step size depends on them."""
    kept = np.ones(features.shape[0], bool)
    kept[rows] = False
    if isinstance(features, np.ndarray):
        return np.where(kept[:, None], features, 0)
    counts = np.diff(features.indptr)
    stored = np.repeat(kept, counts)
    return csr(
        features.data[stored], features.indices[stored], np.r_[0, (counts * kept).cumsum()], features.shape[1]
    )


def _describe(spec: Spec, model: TrainedModel, fit: Fit, warnings: list[Notice]) -> dict[str, Any]:
    return {
        "name": spec.name,
        "spec": spec.as_used(fit, model.encoder).model_dump(),
        "classes": model.classes,
        "inputs": [public_type(kind) | {"name": name} for name, kind in model.encoder.inputs],
        "solver": fit.solver,
        "solver_reason": fit.solver_reason,
        "lambda": fit.lam,
        "converged": fit.converged,
        "stop_reason": fit.stop_reason,
        "criterion": fit.criterion,
        "risk_bound": fit.risk_bound and fit.risk_bound._asdict(),
        "warnings": [notice._asdict() for notice in warnings],
    }
