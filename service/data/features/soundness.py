"""Whether an encoder that came from elsewhere makes features of the width that it claims."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riskmin.service.data import storage
from riskmin.service.data.features.columns.group import Input
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.features.encoder import Encoder
from riskmin.service.data.features.encoders import Encoders
from riskmin.service.data.features.genotypes import GenotypeFeatures
from riskmin.service.data.features.matrix import MatrixFeatures
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.options import SCALES, Limits
from riskmin.solvers.core import checks

_MOST_PARTS, _LONGEST_NGRAM = 20, 5
_DECIMALS, _DATE_ORDERS = (None, ".", ","), (None, "dmy", "mdy")


def check_manifest(path: Path, limits: Limits) -> None:
    """Before it is loaded, since loading makes arrays of the sizes that it gives."""
    fields = storage.read_manifest(path)
    if "parts" in fields:
        return checks.require(
            fields["parts"] in range(2, _MOST_PARTS), "the number of encodings is out of range"
        )
    width = fields.get("columns", fields["width"])
    checks.require(type(width) is int and width > 0, "the width is out of range")
    limits.check_width(width)
    if "inputs" in fields:
        limits.check_columns(len(fields["inputs"]))
        _check_table(storage.build(_Table, fields))
    return None


@dataclass
class _Table:
    inputs: list[Input]
    conventions: Conventions


def _check_table(table: _Table) -> None:
    inputs, conventions = table.inputs, table.conventions
    checks.require(
        0 < len({each.name for each in inputs}) == len(inputs), "two inputs have one name, or there are none"
    )
    checks.require(
        len({each.coded for each in inputs if each.type in ("category", "boolean")}) < 2,
        "only some categories are coded",
    )
    for each in inputs:
        length = len(each.means) if each.type == "vector" else 1
        is_category = each.type in ("category", "boolean")
        checks.require(
            0 < each.length == length and (is_category or not each.coded), "an input has the wrong length"
        )
        checks.require(
            not each.span or -math.inf < each.span[0] <= each.span[1] < math.inf,
            "a date's span is out of order",
        )
    decimals = conventions.decimal, *(each.decimal for each in conventions.notations.values())
    orders = *conventions.date_orders.values(), *(each.date_order for each in inputs)
    checks.require(
        set(decimals) <= {*_DECIMALS} and set(orders) <= {*_DATE_ORDERS}, "a convention is not known"
    )


def check_encoder(encoder: Encoder) -> None:
    parts = encoder.parts if isinstance(encoder, Encoders) else [encoder]
    # The first part reads the instances for all of them.
    checks.require(
        all(_reading(part) == _reading(parts[0]) for part in parts), "the encodings read other inputs"
    )
    for part in parts:
        _check_part(part)


def _reading(encoder: Encoder) -> object:
    source = encoder.source
    if isinstance(source, MatrixFeatures):
        return source.columns
    return [
        (
            each.name,
            each.type,
            each.length,
            each.levels,
            each.missing_level and each.type in ("category", "boolean"),
        )
        for each in source.inputs
    ]


def _check_part(encoder: Encoder) -> None:
    source, scaling = encoder.source, encoder.scaling
    if isinstance(source, TableFeatures):
        for vocabulary in source.vocabularies:
            _check_vocabulary(vocabulary)
    elif isinstance(source, GenotypeFeatures):
        _check_genotypes(source)
    elif source.used is not None:
        checks.indices("used", source.used, (None,), source.columns)
        checks.require((np.diff(source.used) > 0).all(), "used is out of order")
    checks.require(encoder.width and scaling.name in SCALES, "it has no features, or an unknown scale")
    for name, array in (("offset", scaling.offset), ("divisor", scaling.divisor)):
        checks.typed(name, array, (encoder.width,) if array.ndim else (), np.float64)
    checks.require(scaling.offset.ndim or not scaling.centres, "offset has the wrong shape")
    if (shape := encoder.deskew) is not None:
        is_shape = len(shape) == 2 and all(type(side) is int and side > 0 for side in shape)
        checks.require(is_shape and math.prod(shape) == encoder.width, "the image has the wrong shape")
    if isinstance(source, MatrixFeatures) and (shape := source.image_shape):
        is_shape = len(shape) in (2, 3) and all(type(side) is int and side > 0 for side in shape)
        checks.require(is_shape and math.prod(shape) == source.columns, "the image has the wrong shape")
    if encoder.fences:
        ends = encoder.fences.ends
        checks.typed("fences", ends, (2, 1 if ends.size == 2 else encoder.width), np.float32, np.float64)
        are_sound = (ends[0] <= ends[1]) & (ends[0] < np.inf) & (ends[1] > -np.inf)
        checks.require(
            are_sound.all() and not isinstance(source, GenotypeFeatures), "a fence is out of order"
        )
    if encoder.ranges:
        checks.typed("ranges", encoder.ranges.to_array(), (3, None), np.float64)
        checks.require(len(encoder.ranges.low), "ranges is empty")


def _check_genotypes(source: GenotypeFeatures) -> None:
    checks.numbers("means", source.means, (source.columns,), 0, 2)
    for strings in source.variants or ():
        strings.validate(full=True)
        checks.require(len(strings) == source.columns, "the variants are too few or too many")


def _check_vocabulary(vocabulary: Vocabulary) -> None:
    words, width, children = len(vocabulary.known), vocabulary.width, vocabulary.children
    checks.indices("lasts", vocabulary.lasts, (None,), words)
    checks.indices("children", children, (width + 1,), width + 1, start=words)
    checks.offsets("children", children - words, width, width - words)
    checks.numbers("idf", vocabulary.idf, (width if vocabulary.idf.size else 0,), 1e-100, 1e100)
    end = words
    for _ in range(1, _LONGEST_NGRAM):
        end = children[end]
    checks.require(end == width, "the n-grams are too long")
