"""Datasets, jobs, progress, models and workers."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("blob_key", String, nullable=False),
        Column("description", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("dataset_id", String, nullable=False),
        Column("status", String, nullable=False, index=True),
        Column("spec", JSON, nullable=False),
        Column("idempotency_digest", String, unique=True),
        Column("attempts", Integer, nullable=False),
        Column("claims", Integer, nullable=False),
        Column("lease_until", Double),
        Column("last_seq", Integer, nullable=False),
        Column("model_id", String),
        Column("error", JSON),
        Column("created_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
    )
    op.create_table(
        "holds",
        Column("job_id", String, ForeignKey("jobs.id"), primary_key=True),
        Column("dataset_id", String, ForeignKey("datasets.id"), primary_key=True),
    )
    op.create_table(
        "progress",
        Column("job_id", String, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("figures", JSON, nullable=False),
    )
    op.create_table(
        "models",
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("job_id", String, nullable=False, unique=True),
        Column("dataset_id", String, nullable=False),
        Column("blob_key", String, nullable=False),
        Column("description", JSON, nullable=False),
        Column("metrics", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "workers",
        Column("id", String, primary_key=True),
        Column("alive_until", Double, nullable=False),
    )
