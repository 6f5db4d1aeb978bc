-- One row per session and key or button that it uses.
{{ config(grain=['session_id', 'device', 'key'], depends_on='session') }}
with uses as (
    {%- for device, column in [('keyboard', 'keys'), ('mouse', 'buttons'), ('gamepad', 'pad_buttons')] %}
    select session_id, '{{ device }}' as device, unnest({{ column }}) as key, duration_ns, 0 as presses
    from {{ ref('stg_frame_states') }}
    union all
    select session_id, '{{ device }}', unnest({{ column }}_down), 0, frames
    from {{ ref('stg_frame_states') }}
    {{ 'union all' if not loop.last }}
    {%- endfor %}
),

totals as (
    select session_id, device, key, sum(duration_ns) / 1e9 as held_s, sum(presses)::bigint as presses
    from uses
    group by all
),

bound_keys as (
    select session_id, list(key) as bound from {{ ref('key_bindings') }} group by session_id
)

select
    session_id,
    device,
    key,
    held_s,
    presses,
    list_contains(bound, key) as is_bound -- Whether the session's bindings name the key; null without bindings.
from totals
left join bound_keys using (session_id)
