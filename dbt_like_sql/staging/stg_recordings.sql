-- What each recording declares, with what the settings add.
select
    * exclude (metadata),
    -- JSON that Python writes and DuckDB refuses, such as half a surrogate pair, is kept as one string.
    coalesce(try_cast(metadata as json), to_json(metadata)) as metadata
from {{ source('recordings') }}
