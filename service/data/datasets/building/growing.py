"""Arrays that grow on disk, and are mapped once they are whole."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from riskmin.service.data.cells.arrays import buffers, is_text

_HEADER_BYTES = 128  # numpy pads to this the header of any array of numbers with one or two dimensions


class GrowingArray:
    """Its file becomes a .npy file, without being copied."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.write_bytes(bytes(_HEADER_BYTES))

    def append(self, values: np.ndarray) -> int:
        """Return where they begin, for `read`."""
        with self.path.open("ab") as file:
            start = file.tell()
            file.write(np.ascontiguousarray(values).reshape(-1).data)
        return start

    def read(self, start: int, dtype: np.dtype | type, count: int) -> np.ndarray:
        return np.fromfile(self.path, dtype, count, offset=start)

    def finish(self, dtype: np.dtype | type, *row_shape: int) -> Path:
        """All that was appended must have this type."""
        dtype, header = np.dtype(dtype), io.BytesIO()
        count = (self.path.stat().st_size - _HEADER_BYTES) // dtype.itemsize
        shape = (count // int(np.prod(row_shape)), *row_shape)
        npy_format.write_array_header_1_0(
            header, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        assert header.tell() == _HEADER_BYTES
        with self.path.open("r+b") as file:
            file.write(header.getvalue())
        return self.path

    def buffer(self) -> pa.Buffer:
        with pa.memory_map(str(self.path)) as file:
            return file.read_buffer()[_HEADER_BYTES:]


class GrowingColumn:
    """A table's column in one chunk: of text, floats, vectors or nulls."""

    def __init__(self, stem: Path, kind: pa.DataType) -> None:
        self._kind, self._rows, self._letters = kind, 0, 0
        self._values, self._offsets, self._validity = (
            GrowingArray(stem.with_suffix(suffix)) for suffix in (".values", ".offsets", ".validity")
        )
        self._offsets.append(np.zeros(1, np.int64))
        self._odd_bits = np.zeros(0, bool)  # of validity, which do not fill a byte yet
        self._nulls = 0

    def append(self, column: pa.Array) -> None:
        self._rows += len(column)
        if pa.types.is_null(self._kind):
            return
        column = column.cast(self._kind)
        if is_text(column):
            letters, offsets = buffers(column)
            self._values.append(letters[offsets[0] : offsets[-1]])
            self._offsets.append(offsets[1:] - offsets[0] + self._letters)
            self._letters += int(offsets[-1] - offsets[0])
        else:
            entries = column.flatten() if pa.types.is_fixed_size_list(self._kind) else column
            self._values.append(entries.to_numpy(zero_copy_only=False))
        self._nulls += column.null_count
        bits = np.r_[self._odd_bits, column.is_valid().to_numpy(zero_copy_only=False)]
        whole = len(bits) // 8 * 8
        self._validity.append(np.packbits(bits[:whole], bitorder="little"))
        self._odd_bits = bits[whole:].copy()

    def finish(self) -> pa.Array:
        kind, rows = self._kind, self._rows
        if pa.types.is_null(kind):
            return pa.nulls(rows)
        if pa.types.is_fixed_size_list(kind):
            entries = pa.Array.from_buffers(
                kind.value_type, rows * kind.list_size, [None, self._values.buffer()]
            )
            return pa.FixedSizeListArray.from_arrays(entries, kind.list_size)
        self._validity.append(np.packbits(self._odd_bits, bitorder="little"))
        validity = self._validity.buffer() if self._nulls else None
        offsets = [self._offsets.buffer()] if pa.types.is_large_string(kind) else []
        return pa.Array.from_buffers(kind, rows, [validity, *offsets, self._values.buffer()], self._nulls)
