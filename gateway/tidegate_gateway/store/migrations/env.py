from alembic import context

context.configure(connection=context.config.attributes["db"], render_as_batch=True)
context.run_migrations()
