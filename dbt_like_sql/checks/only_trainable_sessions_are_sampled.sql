-- Samples belong to kept, trainable sessions.
select session_id from {{ ref('sampled_frames') }}
except
select session_id from {{ ref('sessions') }} where is_kept and trainable
