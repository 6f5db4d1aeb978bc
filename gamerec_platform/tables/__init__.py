"""A kept session's final tables, with any repair applied."""

from gamerec_platform.tables.stage import convert_tables

VERSION = 1

__all__ = ["VERSION", "convert_tables"]
