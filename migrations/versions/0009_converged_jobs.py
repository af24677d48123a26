"""A job remembers whether its model converged, since the model may be deleted."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, column, select, table, update

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("jobs", Column("converged", Boolean))
    jobs = table("jobs", column("id"), column("converged", Boolean))
    models = table("models", column("job_id"), column("description", JSON))
    connection = op.get_bind()
    # Read here, since PostgreSQL cannot look into JSON that holds a NUL.
    found = connection.execute(select(models).execution_options(yield_per=100))
    for id, converged in [(row.job_id, row.description.get("converged")) for row in found]:
        connection.execute(update(jobs).where(jobs.c.id == id).values(converged=converged))
