{# DuckDB adds floats in whatever order its threads finish. Sorting first makes two builds agree to the last bit. #}
{% macro stable_sum(value) -%}
    list_sum(list_sort(list({{ value }})))
{%- endmacro %}

{% macro stable_mean(value) -%}
    list_avg(list_sort(list({{ value }})))
{%- endmacro %}

{% macro hours(condition='true') -%}
    coalesce({{ stable_sum('if(' ~ condition ~ ', duration_s, null)') }}, 0) / 3600
{%- endmacro %}

{% macro share(part, whole) -%}
    ({{ part }}) / nullif({{ whole }}, 0)
{%- endmacro %}

{# A window from before net turns were measured is classed by all its turning, as it was then. #}
{% macro motion_class(is_moving, rotating_dps) -%}
    case
        when angular_rate_dps is null or ({{ is_moving }}) is null then null
        when coalesce(net_turn_dps, angular_rate_dps) >= {{ rotating_dps }} then if({{ is_moving }}, 'turn', 'pan')
        when not ({{ is_moving }}) then 'still'
        when lateral_speed > abs(forward_speed) then 'lateral'
        when forward_speed >= 0 then 'forward'
        else 'backward'
    end
{%- endmacro %}

{# The columns that summarize a group of motion windows. #}
{% macro motion_summary(estimates=true) -%}
    count(angular_rate_dps) as motion_windows, -- Number of motion windows.
    {%- if estimates %}
    -- Number of those that are estimated from the picture, for want of a pose.
    count(*) filter (source = 'picture') as estimated_windows,
    {%- endif %}
    count(speed_mps) as metric_windows, -- Number of motion windows with a speed in metres.
    median(speed_mps) as median_speed_mps, -- Median speed of the windows with a known scale, in metres a second.
    {{ stable_mean('speed_mps') }} as mean_speed_mps, -- Mean speed of the same windows.
    median(angular_rate_dps) as median_angular_rate_dps, -- Median angular rate, in degrees a second.
    {{ stable_mean('angular_rate_dps') }} as mean_angular_rate_dps, -- Mean angular rate.
    {%- for class in motion_classes %}
    -- Share of the classed windows that are {{ class }}.
    {{ share("count(*) filter (motion_class = '" ~ class ~ "')", 'count(motion_class)') }} as {{ class }}_share,
    {%- endfor %}
    -- exp(entropy of the class shares): 1 for a single class, 6 for an even mix.
    if(count(motion_class) = 0, null, round(pow(2, entropy(motion_class)), 10)) as effective_classes,
{%- endmacro %}

{# The columns that summarize a group of rows of stg_release_sessions. #}
{% macro session_summary() -%}
    count(session_id) as sessions,
    {{ hours() }} as hours,
    coalesce(sum(frames), 0)::bigint as frames,
    coalesce(sum(size_bytes), 0)::bigint as size_bytes,
    {{ hours("verdict = 'certified'") }} as certified_hours, -- Hours certified as delivered.
    -- Hours certified only after a repair. The delivered files are still misaligned.
    {{ hours("verdict = 'repaired'") }} as repaired_hours,
    {{ hours("verdict = 'unverified'") }} as unverified_hours, -- Hours kept although their alignment is unproven.
    {{ hours("verdict = 'partial'") }} as salvaged_hours, -- Hours in the aligned spans of partial sessions.
    {{ stable_sum('proved_s') }} / 3600 as proved_hours, -- Hours of proved frames; null if no audit proved any.
    {{ hours('not trainable') }} as non_trainable_hours, -- Hours that may not be trained on.
    {%- for stream in streams %}
    -- Share of the hours whose session has the {{ stream }} stream.
    {{ share(hours('has_' ~ stream), hours()) }} as {{ stream }}_coverage,
    {%- endfor %}
    {{ hours('not depth_is_metric') }} as relative_depth_hours, -- Hours whose depth has no known scale.
    {{ hours('not pose_is_metric') }} as unscaled_pose_hours, -- Hours whose pose is in the game's own units.
    coalesce(sum(game_events), 0)::bigint as game_events, -- Number of game events.
    -- Game events an hour, over the sessions that have any; null where none has.
    {{ share('sum(game_events)', hours('has_events')) }} as events_per_hour,
    -- Share of the time with any input, over the sessions that have an input log.
    {{ share(stable_sum('active_input_s'), stable_sum('input_s')) }} as active_input_share,
    {{ hours('gamepad_s > 0') }} as gamepad_hours, -- Hours of the sessions in which a gamepad is used.
    -- Share of the frames that repeat the picture before them.
    {{ share('sum(duplicate_frames)', 'sum(frames)') }} as duplicate_share,
    coalesce(sum(samples), 0)::bigint as samples, -- Number of sampled frames.
    coalesce(sum(embedded_samples), 0)::bigint as embedded_samples, -- Number of sampled frames with an embedding.
    {{ share('sum(blank_samples)', 'sum(samples)') }} as blank_share, -- Share of the samples that are blank.
    -- The frame rates present, to two decimals.
    list_sort(list_distinct(list(round(fps, 2)))) as frame_rates,
    -- The picture sizes present, such as 1920x1080.
    list_sort(list_distinct(list(width || 'x' || height))) as resolutions,
    min(recorded_at)::date as first_recorded_on, -- Date of the earliest recording (UTC), where one is declared.
    max(recorded_at)::date as last_recorded_on, -- Date of the latest recording (UTC).
    {%- for stream in streams %}
    count(*) filter (has_{{ stream }}) as {{ stream }}_sessions, -- Number of sessions with the {{ stream }} stream.
    {%- endfor %}
    list_sort(list_distinct(list(engine))) as engines, -- The game engines that are declared.
    sum(declared_duplicate_frames)::bigint as declared_duplicate_frames, -- Frames that recorders mark as repeats.
    sum(measured_duplicate_frames)::bigint as measured_duplicate_frames, -- Frames that the audit found to be repeats.
{%- endmacro %}

{# Whether the position of row `target` projects into the picture of row `camera`. #}
{% macro in_view(camera, target) -%}
    {%- set dx, dy, dz = target ~ '.pos_x - ' ~ camera ~ '.pos_x', target ~ '.pos_y - ' ~ camera ~ '.pos_y',
        target ~ '.pos_z - ' ~ camera ~ '.pos_z' -%}
    {%- set yaw, pitch, roll = 'radians(' ~ camera ~ '.yaw_deg)', 'radians(' ~ camera ~ '.pitch_deg)',
        'radians(coalesce(' ~ camera ~ '.roll_deg, 0))' -%}
    {%- set level_ahead %}(({{ dx }}) * cos({{ yaw }}) + ({{ dy }}) * sin({{ yaw }})){% endset -%}
    {%- set level_right %}(({{ dx }}) * sin({{ yaw }}) - ({{ dy }}) * cos({{ yaw }})){% endset -%}
    {%- set ahead %}({{ level_ahead }} * cos({{ pitch }}) + ({{ dz }}) * sin({{ pitch }})){% endset -%}
    {%- set above %}(({{ dz }}) * cos({{ pitch }}) - {{ level_ahead }} * sin({{ pitch }})){% endset -%}
    {%- set right %}({{ level_right }} * cos({{ roll }}) - {{ above }} * sin({{ roll }})){% endset -%}
    {%- set up %}({{ above }} * cos({{ roll }}) + {{ level_right }} * sin({{ roll }})){% endset -%}
    case when {{ camera }}.fx is not null then
        {{ ahead }} > 0
        and {{ camera }}.cx + {{ camera }}.fx * {{ right }} / nullif({{ ahead }}, 0) between 0 and {{ camera }}.width
        and {{ camera }}.cy - {{ camera }}.fy * {{ up }} / nullif({{ ahead }}, 0) between 0 and {{ camera }}.height
    end
{%- endmacro %}

{# "LEAD a", or "LEADs a, b and c", of the first six names in a list; null for none. #}
{% macro in_words(names, lead) -%}
    case
        when len({{ names }}) = 1 then '{{ lead }} '
        when len({{ names }}) > 1 then '{{ lead }}s '
    end || regexp_replace(regexp_replace(array_to_string({{ names }}[:6], ', '), '[_.]', ' ', 'g'), ', ([^,]*)$', ' and \1')
{%- endmacro %}

{# The commonest label in each clip. DuckDB can spill a window to the disk, and not an aggregate of texts. #}
{% macro commonest_in_clips(label, rows) -%}
    select clip_id, {{ label }}
    from (select clip_id, {{ label }}, count(*) as times from {{ rows }} where {{ label }} is not null group by all)
    qualify rank() over (partition by clip_id order by times desc, {{ label }} desc) = 1
{%- endmacro %}
