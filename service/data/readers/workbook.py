"""Excel workbooks. A sheet is turned into CSV, so that titles, headers and types are found alike."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from service.data.messages import show, show_all
from service.data.options import Limits
from service.data.readers.files import Text, read_text
from service.errors import InvalidInput, TooLarge
from solvers.core.results import Notice

_PROGRAM = Path(__file__).with_name("sheet_to_csv.py")
_SECONDS, _SECONDS_A_MEGABYTE = 60, 10
_TOO_LARGE = ("memory allocation", "MemoryError", "File too large", "capacity overflow")


def as_text(path: Path, sheet: str | None, limits: Limits) -> tuple[Text, str, list[Notice]]:
    """The text, the sheet's name, and a warning if there are others."""
    seconds = _SECONDS + _SECONDS_A_MEGABYTE * path.stat().st_size // 10**6
    with tempfile.TemporaryDirectory(prefix="riskmin-") as folder:
        target = Path(folder) / "sheet.csv"
        request = {"source": str(path), "target": str(target), "sheet": sheet, "bytes": limits.unpacked_bytes}
        try:
            done = subprocess.run(
                [sys.executable, "-P", _PROGRAM],
                input=json.dumps(request).encode(),
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise TooLarge(
                "too_slow", f"The workbook was not read within {seconds} s. Save it as CSV."
            ) from None
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()
            cause = complaint.rpartition("\n")[2].partition(": ")[2][:200]
            if "Cell limit" in complaint:
                raise TooLarge("too_many_cells", f"{cause}. Is there a stray cell far from the table?")
            if any(sign in complaint for sign in _TOO_LARGE):
                raise TooLarge(
                    "unpacked_too_large",
                    f"Unpacked, the sheet is over the limit of {limits.unpacked_bytes} bytes. "
                    "Is there a stray cell far from the table?",
                )
            raise InvalidInput(
                "bad_file", f"The Excel workbook is damaged, cut short or has a password: {cause}."
            )
        sheets, chosen = json.loads(done.stdout).values()
        if chosen is None and sheet is None:
            raise InvalidInput("no_rows", "Every sheet of the workbook is empty.")
        if chosen is None:
            raise InvalidInput(
                "bad_option", f"sheet: there is no {show(sheet)}. The sheets are {show_all(sheets)}."
            )
        message = f"Of the sheets {show_all(sheets)}, {show(chosen)} was read. Set `sheet` for another."
        return (
            read_text(target, None),
            chosen,
            [Notice("sheet_chosen", message)] * (sheet is None and len(sheets) > 1),
        )
