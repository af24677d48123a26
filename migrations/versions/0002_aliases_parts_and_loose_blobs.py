"""Aliases, jobs' parts, the ledger of loose blobs, and where each worker runs."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "aliases",
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("model_id", String, ForeignKey("models.id"), nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "parts",
        Column("job_id", String, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("claim", Integer, nullable=False),
        Column("batch", String, nullable=False),
        Column("worker", String),
        Column("lease_until", Double, nullable=False),
        Column("result", LargeBinary),
    )
    op.create_table(
        "loose_blobs",
        Column("key", String, primary_key=True),
        Column("doomed", Boolean, nullable=False),
        Column("since", Double, nullable=False),
    )
    op.add_column("workers", Column("busy_on", String))
