"""PLINK 1: a .bed of genotypes, a .fam with a line for each person, and a .bim with one for each variant."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.formats.files import read_text, unpacked
from riskmin.service.data.formats.pieces import UNLABELLED, RawMatrix
from riskmin.service.data.formats.source import Source
from riskmin.service.data.formats.variants import Variants
from riskmin.service.data.messages import show_all
from riskmin.service.errors import InvalidInput, about
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.genotypes import Genotypes

_MAGIC, _BY_VARIANT, _BY_PERSON = b"\x6c\x1b", b"\x01", b"\x00"
_HEADER_BYTES, _FIELDS = 3, 6
_PHENOTYPE, _NAME, _FIRST_ALLELE = 5, 1, 4  # places in a line of the .fam, and of the .bim
_CONTROL, _CASE = 1, 2
_CHECKED_VARIANTS = 1000
_REWRITE = "Write it again with PLINK's --make-bed."


def recognises(source: Source) -> bool:
    """A .bed that comes with a .fam is meant as one, however it begins."""
    return source.start.startswith(_MAGIC) or (source.suffix == "bed" and source.has_labels)


def pieces(source: Source) -> Iterator[RawMatrix]:
    """The .bed is mapped, and not loaded."""
    _check_header(source.start)
    if source.labels is None:
        raise InvalidInput(
            "bad_labels", "labels: send the .fam file too. It says how many people the .bed holds."
        )
    (phenotypes,) = _fields(source, source.labels, "labels", _PHENOTYPE)
    if len(phenotypes) > 1 and phenotypes[0].as_py().lower().startswith("pheno"):  # a header is no person
        phenotypes = phenotypes[1:]
    variants = None
    if source.variants is not None:
        variants = Variants(*_fields(source, source.variants, "variants", _NAME, _FIRST_ALLELE))
    packed = _mapped(source.path, len(phenotypes), variants)
    source.limits.check_width(len(packed))
    labels, warnings = _labels(phenotypes)
    warnings += _spare_calls(packed, len(phenotypes))
    values = Genotypes.of_counts(packed, len(phenotypes))
    yield RawMatrix(values, labels, warnings=warnings, variants=variants)


def _check_header(start: bytes) -> None:
    if start.startswith(_MAGIC + _BY_PERSON):
        raise InvalidInput(
            "bad_file", f"The .bed is in sample-major mode, and riskmin reads variant-major. {_REWRITE}"
        )
    if not start.startswith(_MAGIC + _BY_VARIANT):
        raise InvalidInput(
            "bad_file", f"The file does not begin with 6c 1b 01, the magic number of a .bed. {_REWRITE}"
        )


def _mapped(path: Path, people: int, variants: Variants | None) -> np.ndarray:
    held, each = path.stat().st_size - _HEADER_BYTES, -(-people // 4)
    count = len(variants.names) if variants else held // each
    if not held or held != count * each:
        wanted = f"the .bim's {count} variants take {count * each}" if variants else "that does not divide it"
        raise InvalidInput(
            "bad_file",
            f"The .bed has {held} bytes of genotypes. For the .fam's {people} people a variant takes {each}, "
            f"and {wanted}. The files do not belong together, or one is cut short.",
        )
    return np.asarray(np.memmap(path, np.uint8, "r", _HEADER_BYTES, (count, each)))


def _spare_calls(packed: np.ndarray, people: int) -> list[Notice]:
    """The bits after a variant's last person are 0. The file's size cannot show up to three more people."""
    if not people % 4 or not (spare := packed[:_CHECKED_VARIANTS, -1] >> 2 * (people % 4)).any():
        return []
    message = (
        f"The .bed seems to hold more people than the .fam's {people}. If a line was taken out of the .fam, "
        "each later phenotype belongs to another person. Put it back, with the phenotype -9 to leave that "
        "person out."
    )
    if (spare != spare[0]).any():  # a writer's own padding is the same in every variant
        raise InvalidInput("fam_too_short", message)
    return [Notice("fam_too_short", message)]


def _fields(source: Source, file: Path, role: str, *places: int) -> list[pa.LargeStringArray]:
    """Some of the six fields of each line. `role` is the upload's field, for errors."""
    found: list[list[pa.Array]] = [[] for _ in places]
    with about(role), unpacked(file, source.limits) as path:
        for block, first in read_text(path, source.options.encoding).blocks():
            lines = pc.ascii_trim_whitespace(pa.array(block.split(b"\n"), pa.large_string()))
            filled = np.flatnonzero(pc.binary_length(lines))
            fields = pc.ascii_split_whitespace(lines.take(filled))
            counts = pc.list_value_length(fields).to_numpy()
            for at in np.flatnonzero(counts != _FIELDS)[:1]:
                message = f"Line {first + filled[at]} has {counts[at]} fields, and must have {_FIELDS}."
                raise InvalidInput("bad_file", message)
            for own, place in zip(found, places, strict=True):
                own.append(pc.list_element(fields, place))
        if not any(map(len, found[0])):
            raise InvalidInput("no_rows", "The file is empty.")
    return [pa.concat_arrays(own) for own in found]


def _labels(phenotypes: pa.Array) -> tuple[np.ndarray | None, list[Notice]]:
    labels = np.full(len(phenotypes), UNLABELLED, np.uint8)
    for label in (_CONTROL, _CASE):
        labels[np.flatnonzero(pc.match_substring_regex(phenotypes, rf"^{label}(\.0*)?$"))] = label
    others = phenotypes.filter(labels == UNLABELLED)
    if len(others) == len(labels):
        message = "No phenotype is 1 (control) or 2 (case), so these genotypes serve only to predict."
        return None, [Notice("no_labels", message)]
    message = (
        f"{len(others)} of the {len(labels)} people have a phenotype other than 1 (control) or 2 (case): "
        f"{show_all(others.unique().to_pylist())}. Training and evaluation leave them out."
    )
    return labels, [Notice("unlabelled_rows", message)] if len(others) else []
