"""What the parts of the client share: the API's conventions, its errors and its warnings."""

import warnings
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]
IS_JSON = {"Content-Type": "application/json"}
UPLOAD_OPTIONS = (
    *("format", "encoding", "delimiter", "decimal", "header", "skip_rows", "sheet", "image_size"),
    *("column_names", "missing_values", "types", "date_order", "like", "variants", "labels_uri"),
)
NEEDS_WSL = (
    "riskmin's server and workers need Linux or macOS. On Windows, run them in WSL. The client works here, "
    "given the server's URL."
)


class RiskminError(Exception):
    """A refusal, a failed job or a server out of reach. `code` is stable; `status` is HTTP's, if any."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a pool of processes can pass it to its caller."""
        return type(self), (str(self), self.code, self.status)


def can_serve() -> bool:
    try:
        import resource  # noqa: F401  (it stands for all that Windows lacks)
    except ImportError:
        return False
    return True


def is_address(data: Any) -> bool:
    """Whether it names files that the server reads itself."""
    return isinstance(data, str) and data.lower().startswith(("file://", "s3://"))


def url_path(*segments: str) -> str:
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def warn(notices: list[Json]) -> None:
    for notice in notices:
        warnings.warn(notice["message"], stacklevel=3)


def of_use(notices: list[Json]) -> list[Json]:
    """Those of a dataset's warnings that mean something for a model that is already trained."""
    return [each for each in notices if each["code"] not in ("no_labels", "constant_column", "id_column")]
