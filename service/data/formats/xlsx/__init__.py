"""Excel workbooks. A sheet is turned into CSV, so that its title and header are found alike."""

import errno
import json
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from riskmin.service.data.formats import csv
from riskmin.service.data.formats.csv.layout import find_layout
from riskmin.service.data.formats.files import ZIP_ERRORS, read_text
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.formats.xlsx import sheet_to_csv
from riskmin.service.data.formats.xlsx.stored_types import with_stored_types
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.service.temporary import temporary_folder
from riskmin.solvers.core.results import Notice

_SECONDS, _SECONDS_A_MEGABYTE = 60, 10
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_STRAY_CELL = "Is there a stray cell far from the table?"


def recognises(source: Source) -> bool:
    if source.start.startswith(b"PK"):
        with suppress(*ZIP_ERRORS), zipfile.ZipFile(source.path) as archive:
            return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    return source.start.startswith(b"\xd0\xcf\x11\xe0")  # .xls, or a workbook with a password


def pieces(source: Source) -> Iterator[RawTable]:
    wanted, warnings = source.options.sheet, []
    with temporary_folder() as folder:
        reply = _convert(source, folder)
        sheets, chosen = reply["sheets"], reply.get("chosen")
        if chosen is None and wanted is None:
            raise InvalidInput("no_rows", "Every sheet of the workbook is empty.")
        if chosen is None:
            message = f"sheet: there is no {show(wanted)}. The sheets are {show_all(sheets)}."
            raise InvalidInput("bad_option", message)
        text, kinds = read_text(folder / "cells.csv", None), np.fromfile(folder / "kinds", np.uint8)
    if wanted is None and len(sheets) > 1:
        message = f"Of the sheets {show_all(sheets)}, {show(chosen)} was read. Set `sheet` for another."
        warnings.append(Notice("sheet_chosen", message))
    if reply["merged"]:
        message = (
            f"The sheet has merged cells, the first at {reply['merged']}. Each gave its value to all the "
            "rows that it covers. If some of those should be empty, unmerge it."
        )
        warnings.append(Notice("merged_cells", message))
    layout = find_layout(text, ",", source)
    for table in csv.pieces_of(text, layout, replace(source, keeps_text=True, piece_bytes=sys.maxsize)):
        own_kinds = kinds.reshape(-1, layout.width)[table.lines - reply["first_line"]]
        table = with_stored_types(table, own_kinds, layout.names(source), source)
        found = {**table.found, "delimiter": None, "sheet": chosen}
        yield table._replace(warnings=warnings + table.warnings, found=found)


def _convert(source: Source, folder: Path) -> dict[str, Any]:
    seconds = _SECONDS + _SECONDS_A_MEGABYTE * source.path.stat().st_size // 10**6
    most_bytes = source.limits.unpacked_bytes
    request = [str(folder), source.options.sheet, source.known_names, most_bytes]
    try:
        with source.path.open("rb") as file:  # an import's path means something else to another process
            done = subprocess.run(
                [sys.executable, "-P", sheet_to_csv.__file__],
                input=json.dumps([file.fileno(), *request]).encode(),
                pass_fds=[file.fileno()],
                capture_output=True,
                timeout=seconds,
            )
    except subprocess.TimeoutExpired:
        raise TooLarge("too_slow", f"The workbook was not read within {seconds} s. Save it as CSV.") from None
    if done.returncode > 0:  # the program reports what is wrong with the workbook, so this is something else
        raise RuntimeError(f"The workbook reader failed: {done.stderr.decode(errors='replace')}")
    killed = {"cause": f"its reader ended with the status {done.returncode}"}
    if "cause" not in (reply := killed if done.returncode else json.loads(done.stdout)):
        return reply
    cause, number = reply["cause"][:200], reply.get("errno")
    if number in (errno.ENOSPC, errno.EDQUOT):
        raise OSError(errno.ENOSPC, "the disk is full")
    # The library aborts when it is refused memory.
    if number in (errno.ENOMEM, errno.EFBIG) or done.returncode == -signal.SIGABRT:
        message = f"Unpacked, the sheet is over the limit of {most_bytes} bytes. {_STRAY_CELL}"
        raise TooLarge("unpacked_too_large", message)
    if "Cell limit" in cause:  # the library gives this error no class or code of its own
        raise TooLarge("too_many_cells", f"{cause}. {_STRAY_CELL}")
    raise InvalidInput("bad_file", f"The Excel workbook is damaged, cut short or has a password: {cause}.")
