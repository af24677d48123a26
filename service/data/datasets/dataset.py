"""A dataset of either kind, and loading a stored one."""

from pathlib import Path

import numpy as np

from riskmin.service.data import storage
from riskmin.service.data.cells.amounts import Notation
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import EMPTY_LINES, MANIFEST, Column, TableDataset
from riskmin.service.data.formats.variants import Variants
from riskmin.service.data.matrices import csr
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.genotypes import Genotypes

Dataset = TableDataset | MatrixDataset


def load(folder: Path) -> Dataset:
    """Map a saved dataset into memory without reading its rows."""
    fields = storage.read_manifest(folder / MANIFEST)
    warnings = [Notice(*warning) for warning in fields["warnings"]]
    legacy = fields["version"] == 1
    if fields["kind"] == "table":
        empty_lines = folder / EMPTY_LINES
        return TableDataset(
            columns=[Column(*column) for column in fields["columns"]],
            cells=storage.map_table(folder / "cells.arrow"),
            parsed=storage.map_table(folder / "numbers.arrow"),
            lines=storage.map_array(folder / "lines.npy"),
            date_orders=fields["date_orders"],
            read_as=fields["read_as"],
            warnings=warnings,
            stated=fields.get("stated", {}),
            chosen=fields.get("chosen", {}),
            notations={name: Notation(*each) for name, each in fields.get("notations", {}).items()},
            ticks=fields.get("ticks", {}),
            freed=fields.get("freed", []),
            decimal_by_amounts=fields.get("decimal_by_amounts", False),
            decimal_guessed=fields.get("decimal_guessed", False),
            empty_lines=storage.map_array(empty_lines) if empty_lines.exists() else np.zeros(0, int),
            legacy=legacy,
        )
    arrays = storage.map_arrays(folder, shared=True)
    if "packed" in arrays:
        calls, variants = (
            Genotypes.of_counts(arrays["packed"], int(arrays["people"][0])),
            Variants.from_arrays(arrays),
        )
        return GenotypeDataset(
            calls, arrays.get("labels"), False, warnings, fields["read_as"], variants=variants
        )
    if "dense" in arrays:
        values = arrays["dense"]
    else:
        values = csr(arrays["data"], arrays["indices"], arrays["indptr"], fields["width"])
    return MatrixDataset(
        values,
        arrays.get("labels"),
        fields["sparse_format"],
        warnings,
        fields["read_as"],
        legacy,
        image_shape=tuple(fields.get("image_shape") or ()) or None,
        files=arrays.get("files"),
    )
