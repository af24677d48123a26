"""Real servers and an HTTP client, for tests and benchmarks alike. Nothing here imports pytest."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WDBC = CHECKOUT / "examples" / "wdbc.csv"
