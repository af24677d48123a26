"""The encoders that `auto` tries."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.encoded_pictures import usual_side
from riskmin.service.data.formats.images import DEFAULT_SIDE
from riskmin.service.encoders import files
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.training.comparing import portfolio
from riskmin.service.training.planning.plan import Plan, check_pictures
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape

_SAMPLE, _START = 500, 300  # texts of a column, and characters of each
_ENGLISH = r"(?i)\b(the|and|to|of|is|are|was|i|my|you|it|this|that|for|with|not|have|can|what|how|why)\b"
_MOSTLY = 0.75
_OF_THE_DEADLINE = 0.5
_LEAST_IN_COLOUR = 32  # pixels a side. Smaller pictures, and small grey ones, are mostly glyphs


def chosen(base: Plan, budget: float, most: float) -> tuple[list[str | None], list[str], list[Notice]]:
    """Those to try, where None is no encoder; those that would take too long; and why any cannot be had.

    A worker fetches them now, so that all of its candidates are planned for what it has.
    """
    if base.spec.encoder:
        return [base.preparation.encoder], [], []
    kept, too_costly, warnings, left = list[str | None]([None]), [], [], _OF_THE_DEADLINE * most
    for name, _, worth, unless in portfolio.encoders(traits := traits_of(base)):
        if unless in kept:
            continue
        work = base._replace(spec=base.spec.model_copy(update={"encoder": name})).size().encoder_work
        if work > min(worth * budget, left):
            too_costly.append(f"the encoder {name}")
            continue
        try:
            if base.job.cache_for or not files.can_be_had(ENCODERS[name]):
                files.install(ENCODERS[name])
        except files.Unavailable as error:
            message = f"The automatic choice left out an encoder. {error.message}"
            warnings.append(Notice("encoder_left_out", message))
        else:
            kept.append(name)
            left -= work
    # If nothing can be judged, the first is the model.
    return kept[::-1] if traits["photographs"] or not base.validation else kept, too_costly, warnings[:1]


def traits_of(plan: Plan) -> portfolio.Traits:
    """What the conditions of encoders in portfolio.toml may name."""
    texts = [pa.nulls(0, pa.large_string())]
    if isinstance(table := plan.dataset, TableDataset):
        rows = np.arange(0, table.rows, 1 + table.rows // _SAMPLE)
        texts += [table.text(each.name, rows).drop_null() for each in plan.columns if each.type == "text"]
    starts = pc.utf8_slice_codeunits(pa.chunked_array(texts), 0, _START)

    def mostly(pattern: str) -> bool:
        return len(starts) > 0 and pc.mean(pc.match_substring_regex(starts, pattern)).as_py() > _MOSTLY

    side, has_colour = _of_pictures(plan)
    return {
        "photographs": side > DEFAULT_SIDE,
        "thumbnails": (_LEAST_IN_COLOUR if has_colour else DEFAULT_SIDE) <= side <= DEFAULT_SIDE,
        "text": len(starts) > 0,
        "english": mostly(_ENGLISH),
        "latin": mostly(r"^[\p{Latin}\PL]*$"),
        "short": mostly(f"(?s)^.{{0,{_START - 1}}}$"),
    }


def _of_pictures(plan: Plan) -> tuple[float, bool]:
    """Their usual shorter side, and whether they have colour. The side is 0 if no encoder can read them."""
    if not (isinstance(plan.dataset, MatrixDataset) and (shape := plan.preparation.image_shape)):
        return 0, False
    try:
        check_pictures(plan)
    except Unsupported:
        return 0, False
    return usual_side(plan.dataset, shape), full_shape(shape)[2] > 1
