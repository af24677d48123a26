"""A program that writes one sheet of a workbook as CSV, and prints as JSON what it chose or why it failed.

Beside cells.csv it writes the file kinds, with one byte a cell that says how the workbook stores it.

It is a process of its own so that its memory and time can be limited: a small file may unpack to any size,
and the library aborts when memory is refused. It imports nothing of riskmin, so that it starts quickly.
"""

import csv
import errno
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

Grid = list[list[Any]]  # a sheet's cells by row, "" where empty

TEXT, NUMBER, OTHER = range(3)
_KINDS = {str: TEXT, int: NUMBER, float: NUMBER, timedelta: NUMBER}  # an empty cell is text
_FIRST_ROWS = 50  # by which a sheet is judged


def spelled(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return " ".join(str(cell).splitlines())  # so that a line of the CSV is a row of the sheet


def rank(sheet: CalamineSheet, known_names: set[str]) -> tuple[bool, bool, bool]:
    """Whether it has the names that are expected, is more than a note, and has several columns."""
    rows = sheet.to_python(skip_empty_area=True, nrows=_FIRST_ROWS)
    has_names = not known_names or any(
        2 * len(known_names.intersection(map(spelled, row))) >= len(known_names) for row in rows
    )
    wide = [row for row in rows if sum(cell != "" for cell in row) > 1]
    # A note may have two columns, as in "Author | Ann". But neither holds mostly numbers, or repeats itself.
    is_table = len(wide) > 1 and (
        sheet.width > 2 or len(wide) == _FIRST_ROWS or any(map(holds_data, zip(*wide[1:], strict=True)))
    )
    return has_names, is_table, bool(wide)


def holds_data(cells: tuple[Any, ...]) -> bool:
    return len(set(cells)) < len(cells) or 2 * kinds_of(cells).count(NUMBER) > len(cells)


def kinds_of(cells: Iterable[Any]) -> bytes:
    return bytes([_KINDS.get(type(cell), OTHER) for cell in cells])


def choose(book: CalamineWorkbook, names: list[str], known_names: set[str]) -> CalamineSheet | None:
    """The first of those that rank highest."""
    best: CalamineSheet | None = None
    best_rank: tuple[bool, ...] = ()
    for name in names:
        sheet = book.get_sheet_by_name(name)
        if sheet.start is not None and (own := rank(sheet, known_names)) > best_rank:
            best, best_rank = sheet, own
            if all(own):
                break
    return best


def unmerge(sheet: CalamineSheet, grid: Grid) -> str | None:
    """Give a merged cell's value to the cells that it covers, and return the first such cell's name.

    Above the first complete row it is not spread sideways, since a title would then look like a header.
    """
    top, left = sheet.start or (0, 0)
    first_complete = next((at for at, row in enumerate(grid) if "" not in row), len(grid))
    places = []
    for (first_row, first_column), (last_row, last_column) in sorted(sheet.merged_cell_ranges or []):
        row, column = first_row - top, first_column - left
        if not (0 <= row < len(grid) and 0 <= column < len(grid[0])) or grid[row][column] == "":
            continue
        end = min(last_column - left + 1, len(grid[0]))
        is_heading = row <= first_complete or end - column == len(grid[0])
        for covered in grid[row : last_row - top + 1]:
            for at in range(column, column + 1 if is_heading else end):
                covered[at] = grid[row][column]
        places.append(f"{column_letters(first_column)}{first_row + 1}")
    return next(iter(places), None)


def column_letters(position: int) -> str:
    before, letter = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + letter)


def write(sheet: CalamineSheet, folder: Path) -> dict[str, Any]:
    grid, top = sheet.to_python(skip_empty_area=True), (sheet.start or (0, 0))[0]
    merged = unmerge(sheet, grid)
    with (folder / "cells.csv").open("w", encoding="utf-8", newline="") as text:
        text.write("\n" * top)
        csv.writer(text).writerows(map(spelled, row) for row in grid)
    with (folder / "kinds").open("wb") as kinds:
        kinds.writelines(map(kinds_of, grid))
    return {"chosen": sheet.name, "first_line": top + 1, "merged": merged}


def convert(descriptor: int, folder: Path, wanted: str | None, known_names: set[str]) -> dict[str, Any]:
    with open(descriptor, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        chosen = choose(book, visible, known_names)
    else:
        found = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        found += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        chosen = book.get_sheet_by_name(found[0]) if found else None
    return {"sheets": names} | ({} if chosen is None else write(chosen, folder))


def set_limit(name: str, limit: int) -> None:
    """Where the system allows. macOS refuses RLIMIT_DATA."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        kind = getattr(resource, name)
        resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))  # refused above the hard limit


if __name__ == "__main__":
    descriptor, folder, wanted, known_names, most_bytes = json.load(sys.stdin)
    set_limit("RLIMIT_DATA", most_bytes + 2**27)
    set_limit("RLIMIT_FSIZE", most_bytes)
    set_limit("RLIMIT_CORE", 0)
    try:
        reply = convert(descriptor, Path(folder), wanted, set(known_names))
    except BaseException as error:  # a panic in the library is no Exception
        number = errno.ENOMEM if isinstance(error, MemoryError) else getattr(error, "errno", None)
        reply = {"cause": str(error), "errno": number}
    print(json.dumps(reply))
