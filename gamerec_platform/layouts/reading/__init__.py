"""Read JSON, JSON lines, CSV and Parquet by named fields, with errors that name the file, the line and the cause."""
