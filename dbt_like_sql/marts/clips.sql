-- One row per clip: up to `clips.max_s` of a kept, trainable session, which spans no cut, pause, or edge of a barred stretch or of padding other than a loop.
{{ config(grain=['session_id', 'start_frame']) }}
with copies as (
    select shared.clip_id, arg_min(original.clip_id, (is_copy, original.clip_id)) as duplicate_of
    from (
        select
            clip_id,
            original_session_id,
            original_session_id in (select session_id from {{ ref('shared_footage') }}) as is_copy,
            greatest(spans.start_s + duration_s / 2 + offset_s, 0) as middle_s
        from {{ ref('stg_clips') }} as spans
        join {{ ref('shared_footage') }} as footage using (session_id)
        where spans.start_s + duration_s / 2 between footage.start_s and end_s
    ) as shared
    asof join {{ ref('stg_clips') }} as original on original.session_id = original_session_id and middle_s >= original.start_s
    where middle_s < original.start_s + original.duration_s + 1
    group by all
),

padded as (
    select clip_id, arg_min(kind, (kind = 'loop', kind)) as padding
    from {{ ref('stg_clips') }} as spans
    join {{ ref('padding') }} as found using (session_id)
    where spans.start_s + duration_s / 2 between found.start_s and end_s
    group by clip_id
),

labelled as (
    select
        clip_id,
        list(distinct value order by value) filter (kind = 'tag') as tags,
        bool_or(kind = 'exclude') as is_excluded,
        bool_or(kind = 'accept' and said.start_frame <= spans.start_frame and said.end_frame >= spans.end_frame) as is_accepted,
        -- A person's caption counts before a model's, and a later one before an earlier.
        arg_max({text: value, source: source}, (source = 'person', created_at, label_id)) filter (
            kind = 'caption' and (spans.start_frame + spans.end_frame) // 2 between said.start_frame and said.end_frame - 1
        ) as written
    from {{ ref('stg_clips') }} as spans
    join {{ ref('labels') }} as said
        on said.session_id = spans.session_id and said.start_frame < spans.end_frame and said.end_frame > spans.start_frame
    where kind = 'exclude' or not is_stale
    group by clip_id
)

select
    clip_id,
    session_id,
    title,
    start_frame,
    end_frame,
    start_s, -- Seconds from the session's start.
    spans.duration_s, -- The clip's length in seconds.
    is_aligned, -- False in a misaligned span. It is no proof: `barred_for` names a clip that is unproved.
    sync_status,
    idle_share, -- Share of the clip with a still picture and no input.
    menu_share, -- Share that shows a menu or a loading screen; null where a quick audit saw none of it.
    typing_share, -- Share in which text is typed; null without keys.
    motion_class, -- The commonest class among its motion windows; null if it holds none.
    actions, -- The actions that occur in it, sorted; null without bindings.
    inputs, -- The keys, buttons and pushes of a stick that occur in it, sorted; null without input.
    game_events, -- The kinds of game event in it, sorted; null without a log of them.
    terrain, -- The commonest zero-shot label among its samples; null without embeddings.
    brightness, -- Mean luma, from 0 for black to 1 for white; null where an earlier gamerec decoded the session.
    duplicate_of, -- The clip of another session that shows the same footage; null for the one to keep.
    -- A sentence made by rule from its motion windows and the columns above. No model and no person wrote it.
    concat(
        case
            when menu_share > 0.5 then 'A menu or a loading screen is shown'
            when motion_class is null then 'The game is shown'
            else 'The camera ' || moves
        end,
        if(menu_share > 0.5, '', concat(
            case
                when terrain is not null then ' in a ' || if(brightness < 0.12, 'dark ', '') || 'scene labelled ' || terrain
                when brightness < 0.12 then ' in a dark scene'
            end,
            {{ in_words('actions', ', with the action') }},
            {{ in_words('game_events', '; the game logs the event') }}
        )),
        '.'
    ) as rule_caption,
    coalesce(written.text, rule_caption) as caption, -- The caption among the labels at its middle, or else `rule_caption`.
    -- What keeps it out of a selection by default, such as typing, or excluded for any part of it; empty if nothing does.
    case
        when is_excluded then list_prepend('excluded', barred_for)
        when is_accepted then list_filter(barred_for, lambda bar: bar not in ('unproved', 'uncontrolled'))
        else barred_for
    end as barred_for,
    coalesce(written.source, 'rule') as caption_source, -- rule, person, or the name of the model that wrote the caption.
    coalesce(tags, []) as tags, -- The tags that overlap it, sorted.
    coalesce(is_accepted and not is_excluded, false) as is_accepted, -- True if one label accepts all of it, and none excludes any.
    padding -- The kind of padding at its middle; null in play.
from {{ ref('stg_clips') }} as spans
join {{ ref('sessions') }} using (session_id)
left join {{ ref('stg_clip_classes') }} using (clip_id)
left join {{ ref('stg_clip_moves') }} using (clip_id)
left join {{ ref('stg_clip_terrains') }} using (clip_id)
left join copies using (clip_id)
left join padded using (clip_id)
left join labelled using (clip_id)
