"""A program that writes one sheet of a workbook as CSV, and prints what it chose as JSON.

It is a process of its own so that its memory and time can be limited: a small file may unpack to any size,
and the library aborts when memory is refused. It imports nothing of riskmin, so that it starts quickly.
"""

import csv
import json
import resource
import sys
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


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
    print(json.dumps(convert(Path(request["source"]), Path(request["target"]), request["sheet"])))
