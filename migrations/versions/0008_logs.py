"""Aliases keep logs, and are retrained from them."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "logs",
        Column("id", String, primary_key=True),
        Column("alias", String, ForeignKey("aliases.id", ondelete="SET NULL"), unique=True),
        Column("is_on", Boolean, nullable=False),
        Column("key", JSON),
        Column("days", Double, nullable=False),
        Column("share", Double, nullable=False),
        Column("erasures", BigInteger, nullable=False),
        Column("void_before", Double, nullable=False),
    )
    op.create_table(
        "segments",
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("log_id", String, ForeignKey("logs.id"), nullable=False),
        Column("blob_key", String, nullable=False, unique=True),
        Column("model_id", String, nullable=False),
        Column("layout", BigInteger, nullable=False),
        Column("day", Integer, nullable=False),
        Column("first_second", Double, nullable=False),
        Column("last_second", Double, nullable=False),
        Column("rows", Integer, nullable=False),
        Column("bytes", BigInteger, nullable=False),
        Column("label_values", JSON),
        Column("label_codes", LargeBinary),
    )
    op.create_index("ix_segments_day", "segments", ["log_id", "day"])
    op.create_table(
        "log_writers",
        Column("id", String, primary_key=True),
        Column("asked", BigInteger, nullable=False),
        Column("done", BigInteger, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
    op.add_column("datasets", Column("log_id", String))
    op.add_column("datasets", Column("log_erasures", BigInteger))
    op.add_column("datasets", Column("log_oldest", Double))
    op.create_index("ix_datasets_log_id", "datasets", ["log_id"])
    op.add_column("jobs", Column("retraining", JSON))
    op.add_column("alias_moves", Column("reason", String, nullable=False, server_default="request"))
    op.add_column("alias_moves", Column("job_id", String))
    op.add_column("alias_moves", Column("difference", JSON))
    # Any other move can be undone to the one just before it.
    op.execute(
        "UPDATE alias_moves SET reason = 'rollback' WHERE COALESCE(back_to, 0) < (SELECT MAX(earlier.number) "
        "FROM alias_moves earlier WHERE earlier.alias = alias_moves.alias "
        "AND earlier.number < alias_moves.number)"
    )
