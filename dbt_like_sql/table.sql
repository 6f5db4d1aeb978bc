-- A step's table that no model reads, as the step wrote it.
from {{ source(this) }}
