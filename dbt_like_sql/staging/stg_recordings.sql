-- What each recording declares, with what the settings add.
select
    * exclude (metadata),
    metadata::json as metadata
from {{ source('recordings') }}
