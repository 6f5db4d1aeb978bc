"""A kept session's final tables, with any repair applied."""

from gamerec_platform.tables.stage import convert_tables

__all__ = ["convert_tables"]
