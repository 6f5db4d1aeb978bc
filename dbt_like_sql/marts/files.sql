-- One row per source file of a kept session.
{{ config(depends_on='session') }}
select
    session_id,
    path, -- The file's path within its delivery.
    -- video, depth, audio, normals, rendition, input, pose, events, state, telemetry, manifest or other.
    stream,
    files.size_bytes, -- Size of the file, in bytes.
    sha256 -- SHA-256 of the file, in hexadecimal; null where it was not hashed.
from {{ source('files') }} as files
join {{ ref('sessions') }} using (session_id)
where is_kept
order by all
