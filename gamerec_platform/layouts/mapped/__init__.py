"""Layouts that a user describes in gamerec.toml, with no code of their own."""
