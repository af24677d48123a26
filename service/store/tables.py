"""The database's tables. A change here needs a migration.

Times are seconds since 1970 on the database's clock. Users' text lives in JSON columns, which hold any
character on either database. `number` gives the order of creation, and is the cursor of lists.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
)

from riskmin.service.store.database import Now

metadata = MetaData()


def _listed(name: str, *columns: Column[Any]) -> Table:
    """Of records that users know by their `id`."""
    return Table(
        name,
        metadata,
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("created_at", Double, nullable=False, default=Now()),
        *columns,
    )


datasets = _listed(
    "datasets",
    Column("blob_key", String, nullable=False),
    Column("description", JSON, nullable=False),
    # Of one that belongs to a log: see `Log.owns`.
    Column("log_id", String, index=True),
    Column("log_erasures", BigInteger),
    Column("log_oldest", Double),
)

jobs = _listed(
    "jobs",
    Column("kind", String, nullable=False, server_default="train"),
    Column("dataset_id", String, nullable=False),  # that it trains on; empty for an import
    Column("dataset_name", JSON),  # a copy, as the dataset may be deleted
    Column("status", String, nullable=False, index=True),
    Column("spec", JSON, nullable=False),
    Column("idempotency_digest", String, unique=True),
    Column("attempts", Integer, nullable=False, default=0),
    # Unlike `attempts`, this never falls, so it tells the present holder from every earlier one.
    Column("claims", Integer, nullable=False, default=0),
    Column("outages", Integer, nullable=False, server_default="0"),  # runs that the database cut short
    Column("lease_until", Double),
    Column("last_seq", Integer, nullable=False, default=0),
    Column("checkpoint_key", String),  # see checkpoints.py
    Column("result_id", String),  # the model or dataset that it made
    Column("error", JSON),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("retraining", JSON),  # see jobs/retraining_plan.py
    Column("converged", Boolean),  # a copy, as the model may be deleted
)

# See job_times.py.
job_times = Table(
    "job_times",
    metadata,
    Column("name", String, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("jobs", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

# The datasets that unfinished jobs use. The foreign key refuses their deletion, with no race.
holds = Table(
    "holds",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("dataset_id", ForeignKey("datasets.id"), primary_key=True),
)

progress = Table(
    "progress",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("figures", JSON, nullable=False),
)

# No foreign keys: a model outlives its job and its dataset.
models = _listed(
    "models",
    Column("job_id", String, nullable=False, unique=True),
    Column("dataset_id", String, nullable=False),
    Column("blob_key", String, nullable=False),
    Column("description", JSON, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("dataset_name", JSON),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String, primary_key=True),
    Column("alive_until", Double, nullable=False),
    Column("busy_on", String),  # its machine, while it has work
)

aliases = _listed("aliases", Column("model_id", ForeignKey("models.id"), nullable=False))

# No foreign key to the model, which may be deleted once no alias points to it.
alias_moves = Table(
    "alias_moves",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("alias", ForeignKey("aliases.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("model_id", String, nullable=False),
    Column("back_to", Integer),  # the move whose model a rollback restores
    Column("at", Double, nullable=False),
    Column("reason", String, nullable=False, server_default="request"),
    Column("job_id", String),  # of a retraining
    Column("difference", JSON),
)

logs = Table(
    "logs",
    metadata,
    Column("id", String, primary_key=True),
    Column("alias", ForeignKey("aliases.id", ondelete="SET NULL"), unique=True),  # null: to be erased
    Column("is_on", Boolean, nullable=False),
    Column("key", JSON),
    Column("days", Double, nullable=False),
    Column("share", Double, nullable=False),
    Column("erasures", BigInteger, nullable=False, default=0),
    Column("void_before", Double, nullable=False, default=0.0),  # no row that is older is appended
)

# See log/segment.py. No foreign key to the model, which may be deleted.
segments = Table(
    "segments",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("log_id", ForeignKey("logs.id"), nullable=False),
    Column("blob_key", String, nullable=False, unique=True),
    Column("model_id", String, nullable=False),
    Column("layout", BigInteger, nullable=False),  # equal where the files can be joined
    Column("day", Integer, nullable=False),
    Column("first_second", Double, nullable=False),
    Column("last_second", Double, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("label_values", JSON),
    Column("label_codes", LargeBinary),
    Index("ix_segments_day", "log_id", "day"),
)

# See log/writers.py.
log_writers = Table(
    "log_writers",
    metadata,
    Column("id", String, primary_key=True),
    Column("asked", BigInteger, nullable=False),
    Column("done", BigInteger, nullable=False),
    Column("seen_at", Double, nullable=False),
)

# See tasks.py.
tasks = Table(
    "parts",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("claim", Integer, nullable=False),
    Column("batch", String, nullable=False),
    Column("worker", String),
    Column("lease_until", Double, nullable=False),
    Column("result", LargeBinary),
)

# See ledger.py.
loose_blobs = Table(
    "loose_blobs",
    metadata,
    Column("key", String, primary_key=True),
    Column("doomed", Boolean, nullable=False),
    Column("since", Double, nullable=False),
)
