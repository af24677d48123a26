"""Real servers and an HTTP client, for tests and benchmarks alike. Benchmarks need no pytest for them."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WDBC = CHECKOUT / "examples" / "wdbc.csv"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import onnxruntime themselves

# Debian keeps PostgreSQL's server programs off the path, and PgBouncer off all but root's.
_POSTGRESQL = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
os.environ["PATH"] = os.pathsep.join(map(str, [*_POSTGRESQL, *os.get_exec_path(), "/usr/sbin"]))
