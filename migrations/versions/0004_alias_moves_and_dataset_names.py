"""The history of each alias, which starts with its present model; and datasets' names on jobs and models."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, String, column, select, table, update

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "alias_moves",
        Column("number", Integer, primary_key=True),
        Column("alias", String, ForeignKey("aliases.id", ondelete="CASCADE"), nullable=False, index=True),
        Column("model_id", String, nullable=False),
        Column("back_to", Integer),
        Column("at", Double, nullable=False),
    )
    # When an alias was last moved is not known. It was not before its model was made.
    op.execute(
        "INSERT INTO alias_moves (alias, model_id, at) SELECT a.id, a.model_id, "
        "CASE WHEN a.created_at > m.created_at THEN a.created_at ELSE m.created_at END "
        "FROM aliases a JOIN models m ON m.id = a.model_id"
    )

    datasets, connection = table("datasets", column("id"), column("description", JSON)), op.get_bind()
    names = {id: description["name"] for id, description in connection.execute(select(datasets))}
    for name in ("jobs", "models"):
        op.add_column(name, Column("dataset_name", JSON))
        records = table(name, column("id"), column("dataset_id"), column("dataset_name", JSON))
        for id, dataset_id in connection.execute(select(records.c.id, records.c.dataset_id)).all():
            if dataset_id in names:
                connection.execute(
                    update(records).where(records.c.id == id).values(dataset_name=names[dataset_id])
                )
