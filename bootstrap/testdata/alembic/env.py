from alembic import context
from sqlalchemy import create_engine

with create_engine("postgresql+psycopg2://").begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
