"""The kind of job that trains an alias's next model, compares it with the live one, and may promote it."""

from typing import Any

from sqlalchemy import Connection

from riskmin.service.backend import Backend
from riskmin.service.errors import UserError
from riskmin.service.jobs import training
from riskmin.service.jobs.lease import Lease
from riskmin.service.models.comparison import compare
from riskmin.service.models.compatibility import differences
from riskmin.service.models.trained import TrainedModel
from riskmin.service.store.aliases import Position
from riskmin.service.store.jobs import Claim, record_retraining
from riskmin.service.store.ledger import Draft
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run

_MOVED = Notice("alias_moved", "The alias was moved or deleted while the job ran. Retrain again.")


def run(backend: Backend, claim: Claim, lease: Lease) -> Draft:
    """`retraining_plan.submit` has stored the tables, and what else is needed."""
    own = backend.jobs.get(claim.job_id)["retraining"]
    position = Position(*own["position"])
    new, draft = training.train(backend, claim, lease, parent_id=position.model_id, **own["about"])
    comparison: dict[str, Any] | None = None
    try:
        with threads.checked_by(Run(cancelled=lease.lost).check):
            live, _ = backend.models.load(position.model_id)
            held = backend.datasets.load(own["held_dataset_id"])
            comparison = compare([(position.model_id, live), (draft.id, new)], held)
        obstacle = _obstacle(live, new, comparison["models"][1]["verdict"], own["request"]["promote"])
    except UserError as error:  # which is no reason to lose the model
        obstacle = Notice("not_compared", f"The models could not be compared. {error.message}")

    def conclude(connection: Connection) -> None:
        why_not = obstacle or (None if position.is_kept(connection) else _MOVED)
        if comparison and not why_not:
            position.promote(connection, draft.id, claim.job_id, comparison["models"][1]["difference"])
        outcome = {"promoted": not why_not, "not_promoted": why_not and why_not.shown()}
        record_retraining(connection, claim.job_id, own | outcome | {"comparison": comparison})

    return draft._replace(then=conclude)


def _obstacle(live: TrainedModel, new: TrainedModel, verdict: str, is_asked: bool) -> Notice | None:
    if verdict != "better":
        found = "is worse than" if verdict == "worse" else "could not be told from"
        return Notice("not_better", f"On the held-back rows, the new model {found} the live one.")
    if not is_asked:
        message = "The new model is better, but this job was not asked to move the alias (`promote`)."
        return Notice("not_asked", message)
    if reasons := " ".join(each.message for each in differences(live, new)):
        advice = "You can move the alias to it all the same (`require_compatible` false)."
        return Notice("incompatible_model", f"It is better, but would misread callers. {reasons} {advice}")
    return None
