"""The blob that holds an unfinished job's checkpoint."""

from alembic import op
from sqlalchemy import Column, String

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("jobs", Column("checkpoint_key", String))
