"""The encoders that `auto` tries."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.encoders import files
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.training.comparing import portfolio
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.core.results import Notice

_SAMPLE, _START = 500, 300  # texts of a column, and characters of each
_ENGLISH = r"(?i)\b(the|and|to|of|is|are|was|i|my|you|it|this|that|for|with|not|have|can|what|how|why)\b"
_MOSTLY = 0.75
_OF_THE_DEADLINE = 0.5


def chosen(base: Plan, budget: float, most: float) -> tuple[list[str | None], list[str], list[Notice]]:
    """Those to try, where None is no encoder; those that would take too long; and why any cannot be had.

    A worker fetches them now, so that all of its candidates are planned for what it has.
    """
    if base.spec.encoder:
        return [base.preparation.encoder], [], []
    kept, too_costly, warnings, left = list[str | None]([None]), [], [], _OF_THE_DEADLINE * most
    for name, worth in portfolio.encoders(traits_of(base)):
        work = base._replace(spec=base.spec.model_copy(update={"encoder": name})).size().encoder_work
        if work > min(worth * budget, left):
            too_costly.append(f"the encoder {name}")
            continue
        try:
            if base.job.cache_for or not files.can_be_had(ENCODERS[name]):
                files.install(ENCODERS[name])
        except files.Unavailable as error:
            warnings.append(Notice("encoder_left_out", f"`auto` went on without an encoder. {error.message}"))
        else:
            kept.append(name)
            left -= work
    return kept, too_costly, warnings[:1]


def traits_of(plan: Plan) -> portfolio.Traits:
    """What the conditions of encoders in portfolio.toml may name."""
    texts = [pa.nulls(0, pa.large_string())]
    if isinstance(table := plan.dataset, TableDataset):
        rows = np.arange(0, table.rows, 1 + table.rows // _SAMPLE)
        texts += [table.text(each.name, rows).drop_null() for each in plan.columns if each.type == "text"]
    starts = pc.utf8_slice_codeunits(pa.chunked_array(texts), 0, _START)

    def mostly(pattern: str) -> bool:
        return len(starts) > 0 and pc.mean(pc.match_substring_regex(starts, pattern)).as_py() > _MOSTLY

    return {
        "text": len(starts) > 0,
        "english": mostly(_ENGLISH),
        "latin": mostly(r"^[\p{Latin}\PL]*$"),
        "short": mostly(f"(?s)^.{{0,{_START - 1}}}$"),
    }
