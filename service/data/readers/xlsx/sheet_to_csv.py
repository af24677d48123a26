"""A program that writes one sheet of a workbook as CSV, and prints as JSON what it chose or why it failed.

It is a process of its own so that its memory and time can be limited: a small file may unpack to any size,
and the library aborts when memory is refused. It imports nothing of riskmin, so that it starts quickly.
"""

import csv
import errno
import json
import resource
import sys
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def spelled(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return " ".join(str(cell).splitlines())  # so that a line of the CSV is a row of the sheet


def convert(source: Path, target: Path, wanted: str | None) -> dict[str, Any]:
    with source.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        candidates = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        candidates = candidates or [name for number, name in enumerate(names, 1) if str(number) == wanted]
    for name in candidates:
        sheet = book.get_sheet_by_name(name)
        if sheet.start is not None or wanted is not None:
            with target.open("w", encoding="utf-8", newline="") as text:
                text.write("\n" * (sheet.start or (0, 0))[0])
                csv.writer(text).writerows(map(spelled, row) for row in sheet.to_python(skip_empty_area=True))
            return {"sheets": names, "chosen": name}
    return {"sheets": names, "chosen": None}


def failure_of(error: BaseException) -> str:
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.EFBIG):
        return "too_large"
    # The library gives this error no class or code of its own, and tells no sheet's size before loading it.
    if isinstance(error, CalamineError) and "Cell limit" in str(error):
        return "too_many_cells"
    return "damaged"


if __name__ == "__main__":
    request = json.load(sys.stdin)
    for kind, limit in (
        (resource.RLIMIT_DATA, request["bytes"] + 2**27),
        (resource.RLIMIT_FSIZE, request["bytes"]),
    ):
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(
            kind, (limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling), ceiling)
        )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        reply = convert(Path(request["source"]), Path(request["target"]), request["sheet"])
    except BaseException as error:  # a panic in the library is no Exception
        reply = {"failure": failure_of(error), "cause": str(error)}
    print(json.dumps(reply))
