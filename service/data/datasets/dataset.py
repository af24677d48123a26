"""A dataset of either kind, and loading a stored one."""

from pathlib import Path

from riskmin.service.data import storage
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import MANIFEST, TableDataset
from riskmin.service.data.formats.variants import Variants
from riskmin.service.data.matrices import csr
from riskmin.solvers.matrix.genotypes import Genotypes

Dataset = TableDataset | MatrixDataset


def load(folder: Path) -> Dataset:
    """Map a saved dataset into memory without reading its rows."""
    fields = storage.read_manifest(folder / MANIFEST)
    fields |= storage.map_arrays(folder, shared=fields["kind"] == "matrix")
    if fields["kind"] == "table":
        return storage.build(TableDataset, fields | {"parsed": fields["numbers"]})
    fields.setdefault("labels")
    if "packed" in fields:
        calls = Genotypes.of_counts(fields["packed"], int(fields["people"][0]))
        return storage.build(
            GenotypeDataset, fields | {"values": calls, "variants": Variants.from_arrays(fields)}
        )
    if "picture_spans" in fields:
        fields["pictures"] = fields["picture_contents"], fields["picture_spans"]
    if (values := fields.get("dense")) is None:
        values = csr(fields["data"], fields["indices"], fields["indptr"], fields["width"])
    return storage.build(MatrixDataset, fields | {"values": values})
