"""The stages wired to the store: what each step depends on, what is stale, and how to build it. No Dagster."""
