"""Jobs have kinds, and an import is one."""

from alembic import op
from sqlalchemy import Column, MetaData, String, insert, select

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", Column("kind", String, nullable=False, server_default="train"))
    op.alter_column("jobs", "model_id", new_column_name="result_id")

    connection, metadata = op.get_bind(), MetaData()
    metadata.reflect(connection)
    imports, jobs, progress = (metadata.tables[name] for name in ("imports", "jobs", "progress"))
    for old in connection.execute(select(imports).order_by(imports.c.number)).all():
        is_running = old.status == "running"
        job = {
            "id": old.id,
            "kind": "import",
            "dataset_id": "",
            "status": old.status,
            "spec": old.description,
            "attempts": 1,
            "claims": 1,
            "last_seq": 1,
            "lease_until": old.lease_until if is_running else None,
            "result_id": old.dataset_id,
            "error": old.error,
            "created_at": old.created_at,
            "finished_at": None if is_running else old.lease_until,  # from which its week was counted
        }
        connection.execute(insert(jobs), job)
        connection.execute(
            insert(progress).values(job_id=old.id, seq=1, figures={"bytes_done": old.bytes_done})
        )
    op.drop_table("imports")
