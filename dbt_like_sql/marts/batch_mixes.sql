-- One row per release, batch and item of a breakdown: bytes by stream, events by type, presses by key,
-- and runs by outcome.
{{ config(grain=['release', 'batch', 'mix', 'item']) }}
with amounts as (
    select session_id, 'stream_bytes' as mix, stream as item, size_bytes as amount from {{ ref('files') }}
    union all
    select session_id, if(stream = 'input', 'input_events', 'game_events'), kind, events
    from {{ ref('session_events') }}
    where stream != 'state'
    union all
    select session_id, 'key_presses', key, presses from {{ ref('session_keys') }} where device = 'keyboard'
    union all
    select session_id, 'run_outcomes', run_stop_reason, 1 from {{ ref('sessions') }}
),

totals as (
    select release, batch, mix, item, sum(amount)::bigint as amount
    from amounts
    join {{ ref('stg_release_sessions') }} using (session_id)
    where item is not null and amount > 0
    group by all
)

select
    release,
    batch,
    mix, -- stream_bytes, input_events, game_events, key_presses or run_outcomes.
    item, -- The stream, type of event, key or outcome.
    amount, -- Bytes, events, presses or runs.
    amount / sum(amount) over (partition by release, batch, mix) as share, -- The item's share of its mix.
    -- 1 for the largest item of its mix.
    row_number() over (partition by release, batch, mix order by amount desc, item) as rank
from totals
