"""The variants of a genotype file: each one's name, and the allele that its column counts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
            _, offsets, letters = strings.buffers()
            ends = np.frombuffer(offsets, np.int64, len(strings) + 1)
            arrays |= {f"{field}_offsets": ends, f"{field}_utf8": np.frombuffer(letters, np.uint8, ends[-1])}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Variants | None":
        def strings(field: str) -> pa.LargeStringArray:
            offsets, letters = arrays[f"{field}_offsets"], arrays[f"{field}_utf8"]
            return pa.LargeStringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, letters)))

        return cls(*map(strings, cls._fields)) if "names_utf8" in arrays else None
