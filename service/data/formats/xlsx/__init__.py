"""Excel workbooks. A sheet is turned into CSV, so that its title and header are found alike."""

import errno
import json
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from riskmin.service.data.datasets.building.table import RawTable
from riskmin.service.data.formats import csv
from riskmin.service.data.formats.files import ZIP_ERRORS, read_text
from riskmin.service.data.formats.source import Source
from riskmin.service.data.formats.xlsx.stored_types import with_stored_types
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.service.temporary import temporary_folder
from riskmin.solvers.core.results import Notice

_PROGRAM = Path(__file__).with_name("sheet_to_csv.py")
_SECONDS, _SECONDS_A_MEGABYTE = 60, 10
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_STRAY_CELL = "Is there a stray cell far from the table?"


def recognises(source: Source) -> bool:
    if source.start.startswith(b"PK"):
        with suppress(*ZIP_ERRORS), zipfile.ZipFile(source.path) as archive:
            return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    return source.start.startswith(b"\xd0\xcf\x11\xe0")  # .xls, or a workbook with a password


def read(source: Source) -> RawTable:
    with temporary_folder() as folder:
        reply = _convert(source, folder)
        if "failure" in reply:
            raise _refusal(reply["failure"], reply["cause"][:200], source.limits)
        warnings = _sheet_warnings(reply, source.options.sheet)
        text = read_text(folder / "cells.csv", None)
        table = csv.cells_as_text(text, source.options, source.limits, source.like)
        kinds = np.fromfile(folder / "kinds", np.uint8).reshape(-1, len(table.columns))
    table = with_stored_types(table, kinds[table.lines - reply["first_line"]], source)
    found = {**table.found, "delimiter": None, "sheet": reply["chosen"]}
    return table._replace(warnings=warnings + table.warnings, found=found)


def _sheet_warnings(reply: dict[str, Any], wanted: str | None) -> list[Notice]:
    """Refuses a workbook in which no sheet was found."""
    sheets, chosen = reply["sheets"], reply["chosen"]
    if chosen is None and wanted is None:
        raise InvalidInput("no_rows", "Every sheet of the workbook is empty.")
    if chosen is None:
        raise InvalidInput(
            "bad_option", f"sheet: there is no {show(wanted)}. The sheets are {show_all(sheets)}."
        )
    warnings = []
    if wanted is None and len(sheets) > 1:
        message = f"Of the sheets {show_all(sheets)}, {show(chosen)} was read. Set `sheet` for another."
        warnings.append(Notice("sheet_chosen", message))
    if reply["merged"]:
        message = (
            f"The sheet has merged cells, the first at {reply['merged']}. Each gave its value to all the "
            "rows that it covers. If some of those should be empty, unmerge it."
        )
        warnings.append(Notice("merged_cells", message))
    return warnings


def _convert(source: Source, folder: Path) -> dict[str, Any]:
    seconds = _SECONDS + _SECONDS_A_MEGABYTE * source.path.stat().st_size // 10**6
    request = {
        "folder": str(folder),
        "sheet": source.options.sheet,
        "names": csv.known_names(source.options, source.like),
        "bytes": source.limits.unpacked_bytes,
    }
    try:
        with source.path.open("rb") as file:  # an import's path means something else to another process
            done = subprocess.run(
                [sys.executable, "-P", _PROGRAM],
                input=json.dumps(request | {"descriptor": file.fileno()}).encode(),
                pass_fds=[file.fileno()],
                capture_output=True,
                timeout=seconds,
            )
    except subprocess.TimeoutExpired:
        raise TooLarge("too_slow", f"The workbook was not read within {seconds} s. Save it as CSV.") from None
    if done.returncode == 0:
        return json.loads(done.stdout)
    if done.returncode > 0:  # the program reports the workbook's faults, so this is none of them
        raise RuntimeError(f"The workbook reader failed: {done.stderr.decode(errors='replace')}")
    aborted = done.returncode == -signal.SIGABRT  # which the library does when it is refused memory
    return {
        "failure": "too_large" if aborted else "damaged",
        "cause": f"its reader ended with the status {done.returncode}",
    }


def _refusal(failure: str, cause: str, limits: Limits) -> Exception:
    if failure == "disk_full":
        return OSError(errno.ENOSPC, "the disk is full")
    if failure == "too_many_cells":
        return TooLarge("too_many_cells", f"{cause}. {_STRAY_CELL}")
    if failure == "too_large":
        return TooLarge(
            "unpacked_too_large",
            f"Unpacked, the sheet is over the limit of {limits.unpacked_bytes} bytes. {_STRAY_CELL}",
        )
    return InvalidInput("bad_file", f"The Excel workbook is damaged, cut short or has a password: {cause}.")
