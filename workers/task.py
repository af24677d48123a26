"""One attempt at a claimed job: load, fit, report, save."""

import logging
from dataclasses import asdict

from sqlalchemy.exc import OperationalError

from service.backend import Backend
from service.data.dataset import MatrixDataset
from service.data.encoder import Encoder
from service.errors import UserError
from service.models.linear import LinearModel
from service.plan import plan
from service.schemas.models import Metrics
from service.schemas.spec import Spec
from service.store.jobs import Claim
from service.store.models import Draft
from solvers.budget import Cancelled
from solvers.matrix import Matrix
from solvers.recipe import Unsupported
from solvers.training import train
from workers.lease import Lease

log = logging.getLogger(__name__)


def attempt(backend: Backend, claim: Claim) -> None:
    lease = Lease(backend.jobs, claim, backend.settings.lease_seconds)
    try:
        with lease:
            draft = _fit(backend, Spec.model_validate(claim.spec), lease)
    except Cancelled:
        log.info("Job %s was cancelled or taken away", claim.job_id)
    except OperationalError:
        raise  # not the job's fault: it runs again when the lease has run out
    except Exception as error:
        failure = _explain(error)
        log.warning("Job %s failed: %s", claim.job_id, failure.code, exc_info=failure is not error)
        backend.jobs.fail(claim, failure.code, failure.message, lease.unsaved)
    else:
        if backend.jobs.succeed(claim, draft, lease.unsaved):
            log.info("Job %s made %s", claim.job_id, draft.id)
        else:
            backend.models.discard(draft)


def _fit(backend: Backend, spec: Spec, lease: Lease) -> Draft:
    dataset = backend.datasets.load(spec.dataset_id)
    examples, recipe = plan(spec, dataset, backend.limits)
    encoder = Encoder.learn(dataset, spec.roles(), examples.weights, spec.scale, centre=recipe.intercept)
    features, notices = encoder.encode(dataset)
    as_stored = isinstance(dataset, MatrixDataset) and features is dataset.values
    matrix = Matrix(features, backend.datasets.shelf(spec.dataset_id, features) if as_stored else None)
    fit = train(matrix, examples.labels, examples.weights, recipe, report=lease.report, cancelled=lease.lost)
    description = {
        "name": spec.name,
        "spec": spec.as_used(recipe, fit, encoder.scale).model_dump(),
        "classes": examples.classes,
        "inputs": [{"name": name, "type": type} for name, type in encoder.inputs],
        "solver": fit.solver,
        "solver_reason": fit.solver_reason,
        "lambda": fit.lam,
        "converged": fit.converged,
        "stop_reason": fit.stop_reason,
        "criterion": fit.criterion,
        "warnings": [notice._asdict() for notice in (*examples.warnings, *notices, *fit.warnings)],
    }
    metrics = Metrics(**asdict(fit.metrics)).model_dump()
    model = LinearModel.from_fit(fit, recipe, encoder, examples, spec.target)
    return backend.models.draft(model, spec.dataset_id, description, metrics)


def _explain(error: Exception) -> UserError:
    match error:
        case UserError():
            return error
        case Unsupported():
            return UserError("unsupported", str(error))
        case MemoryError():
            return UserError("out_of_memory", "The worker has too little memory for this job.")
        case OSError():
            return UserError("storage_failed", f"The worker could not use its storage: {error.strerror}.")
    return UserError("internal_error", f"Training raised {type(error).__name__}. The worker's log has more.")
