"""Imports of files by address."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, String

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "imports",
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("status", String, nullable=False),
        Column("description", JSON, nullable=False),
        Column("bytes_done", BigInteger, nullable=False),
        Column("lease_until", Double, nullable=False),
        Column("dataset_id", String),
        Column("error", JSON),
        Column("created_at", Double, nullable=False),
    )
