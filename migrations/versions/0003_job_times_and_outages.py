"""Histograms of jobs' times, which start from the stored jobs; and each job's count of outages."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, String

revision = "0003"
down_revision = "0002"

_BOUNDS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600)


def upgrade() -> None:
    op.add_column("jobs", Column("outages", Integer, nullable=False, server_default="0"))
    op.create_table(
        "job_times",
        Column("name", String, primary_key=True),
        Column("bucket", Integer, primary_key=True),
        Column("jobs", BigInteger, nullable=False),
        Column("seconds", Double, nullable=False),
    )
    for name, seconds in (("wait", "started_at - created_at"), ("run", "finished_at - started_at")):
        cases = " ".join(f"WHEN {seconds} <= {bound} THEN {bucket}" for bucket, bound in enumerate(_BOUNDS))
        op.execute(
            f"INSERT INTO job_times SELECT '{name}', CASE {cases} ELSE {len(_BOUNDS)} END, "
            f"count(*), sum({seconds}) FROM jobs WHERE {seconds} IS NOT NULL GROUP BY 2"
        )
