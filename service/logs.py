"""Logs: one JSON object a line, or plain text on a terminal. An exception's message is left out of both, as
it may quote a user's data."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "job_id": getattr(record, "job_id", None),
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            fields["exception"] = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
        present = {name: value for name, value in fields.items() if value}
        if sys.stderr.isatty():
            return " ".join(value for name, value in present.items() if name != "logger")
        return json.dumps(present)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in ("riskmin", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
