"""The variants of a genotype file: each one's name, and the allele that its column counts."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import buffers, from_buffers
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.matrix.arrays import Arrays


class Variants(NamedTuple):
    names: pa.LargeStringArray
    alleles: pa.LargeStringArray

    def require_same(self, other: "Variants | None") -> None:
        """Of as many variants. A weight means nothing for another variant, or for the other allele."""
        if other is None:
            raise InvalidInput(
                "wrong_variants",
                "The training genotypes came with a .bim and these did not, so their variants and alleles "
                "cannot be matched. Upload them again with their own .bim, beside the .bed or as `variants`.",
            )
        differs = pc.or_(pc.not_equal(self.names, other.names), pc.not_equal(self.alleles, other.alleles))
        if (at := pc.index(differs, True).as_py()) >= 0:
            found, wanted = (
                f"{show(each.names[at].as_py())} with the first allele {show(each.alleles[at].as_py())}"
                for each in (other, self)
            )
            raise InvalidInput(
                "wrong_variants",
                f"Line {at + 1} of the dataset's .bim has {found}, and training had {wanted}. Give the same "
                "variants in the same order. PLINK's --a1-allele sets the first alleles.",
            )

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for field, strings in self._asdict().items():
            letters, offsets = buffers(strings)
            arrays |= {f"{field}_offsets": offsets, f"{field}_utf8": letters[: offsets[-1]]}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Variants | None":
        strings = (from_buffers(arrays[f"{each}_utf8"], arrays[f"{each}_offsets"]) for each in cls._fields)
        return cls(*strings) if "names_utf8" in arrays else None
