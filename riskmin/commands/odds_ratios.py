"""`riskmin odds-ratios`."""

import math
from argparse import Namespace

from riskmin.commands.output import cell, table, warn
from riskmin.commands.remote import JSON, Result, command
from riskmin.commands.scoring import MODEL_OR_BUNDLE, model_or_bundle
from riskmin.wire import Json

_ERRORS = {"model": "the model's own", "sandwich": "a sandwich", "clustered": "clustered"}


@command(MODEL_OR_BUNDLE, JSON)
def odds_ratios_command(arguments: Namespace) -> Result:
    reply = model_or_bundle(arguments).odds_ratios()
    warn(reply["warnings"])
    errors = _ERRORS[reply["standard_errors"]]
    if reply["clusters"]:
        errors += f" by {cell(reply['group'] or 'copies')}, in {reply['clusters']} groups"
    heading = (
        f"Odds against class {cell(reply['against'])}, from {reply['cases']} cases. Errors are {errors}."
    )
    return reply, [heading, "", *table([_line(each) for each in reply["items"]])]


def _line(item: Json) -> Json:
    line = {name: item[name] for name in ("class", "column", "part", "level", "reference")}
    if item["withheld"]:
        return line | {"odds ratio": f"({item['withheld']})", "95% interval": None, "p": None}
    (low, high), p = item["interval"], item["p_value"]
    # For a small unit, such as a dollar, a ratio differs from 1 only in its later digits.
    digits = max(3, 2 - math.floor(math.log10(max(1 - low / high, 1e-15))))
    ratio, *ends = (f"{each:#.{digits}g}".removesuffix(".") for each in (item["odds_ratio"], low, high))
    return line | {
        "odds ratio": ratio,
        "95% interval": " to ".join(ends),
        "p": f"{p:.2g}" if p else "<1e-300",
    }
