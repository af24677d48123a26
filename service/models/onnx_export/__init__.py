"""A stored model as an ONNX file, from raw inputs to answers."""

import json
from importlib.metadata import version

import numpy as np

from riskmin.service.errors import Conflict
from riskmin.service.models import signature
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.graph.values import Value, op


def as_onnx(trained: TrainedModel) -> bytes:
    """The same model gives the same bytes."""
    from riskmin.service.models.onnx_export import protobuf  # the onnx package is slow to import

    inputs = {tensor: Value("Input") for tensor in signature.inputs(trained)}
    try:
        if (guarantee := trained.target.guarantee) and not guarantee.recall:
            raise Unsupported(
                f"Its guarantee needs {'sets' if guarantee.sets else 'nulls'}, which a graph lacks."
            )
        results = trained.model.to_onnx(trained.preprocessor.to_onnx(list(inputs.values())))
        codes = trained.target.rule.to_onnx(trained.model, results)
        values = [codes if trained.model.tags else op("Gather", _labels(trained), codes), results.scores]
        values += [] if results.probabilities is None else [results.probabilities]
        outputs = dict(zip(signature.outputs(trained), values, strict=True))
        return protobuf.serialised(inputs, outputs, _facts(trained), version("riskmin"))
    except Unsupported as error:
        raise Conflict(
            "not_exportable",
            f"This model cannot be exported as ONNX. {error} It can be exported with format=bundle.",
        ) from None


def _labels(trained: TrainedModel) -> np.ndarray:
    kind = type(trained.classes[0])
    try:
        return np.array(trained.classes, object if kind is str else kind)
    except OverflowError:
        raise Unsupported("A label is too large for int64. Train on labels that are strings.") from None


def _facts(trained: TrainedModel) -> dict[str, str]:
    """Each is JSON."""
    rule, model = trained.target.rule, trained.model
    facts = {
        **trained.target.description(),
        "target": trained.target.column,
        "model": trained.settings.family,
        "inputs": [{"name": name, "type": kind} for name, kind in trained.preprocessor.inputs] or None,
        "scores_in_pairs": model.in_pairs,
        "costs": None if rule.costs is None else rule.costs.tolist(),
    }
    return {name: json.dumps(fact) for name, fact in facts.items() if fact is not None}
