"""`segments`: runs cut into 10-second videos, with Parquet tables for a whole delivery."""
