"""Run by Alembic, on the connection that `service.store.migrate` opened and locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
