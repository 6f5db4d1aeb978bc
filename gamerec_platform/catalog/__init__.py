"""The DuckDB catalog, and the runner of the SQL models that fill it."""
