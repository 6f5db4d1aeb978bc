"""A publication: an export with its card and a signed manifest, and the buyer's side of it."""
