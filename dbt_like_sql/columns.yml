# Columns that mean the same in every model. A comment beside a column takes precedence.
session_id: The id that the recording declares.
title: The game, after aliases.
release: The name of the release.
against: The release that this one is compared with; null for a release on its own.
batch: The delivery batch; null where none is named.
frame: Index of the video frame, from 0.
t_s: Seconds from frame 0.
start_frame: The first frame.
end_frame: The frame after the last.
sessions: Number of kept sessions.
hours: Hours of video. Of a partial session only the aligned spans count.
unproved_hours: Hours that an audit tried to prove and could not; null if it tried in no session.
untested_hours: Hours that no audit tried to prove, after a quick one or one before version 4. With the proved and the unproved ones they make up `hours`.
frames: Number of video frames.
size_bytes: Size of the source files, in bytes.
sync_status: "The audit's verdict: certified, unverified, partial, withheld or unreadable."
key: A key (W, SPACE, LCTRL), a mouse button (LEFT, RIGHT, MIDDLE, X1, X2) or a part of a gamepad (SOUTH, LB).
device: keyboard, mouse or gamepad. LEFT and RIGHT name both an arrow key and a button.
action: What a key does in the game, from the supplier or the bindings.
presses: Times pressed. Auto-repeat is no press.
held_s: Seconds held.
terrain: Zero-shot terrain label, assigned by the embedding model.
grid: Cells along each side of the grid.
is_main_grid: True for the grid size of the settings; the other two are half and double.
ratio_low: The ratio less two standard errors.
ratio_high: The ratio plus two standard errors.
angular_rate_dps: Mean angle of rotation, in degrees a second.
look_right_deg: The turn to the right that the mouse or the stick commands, in degrees; null where it is not measured, or the camera turned otherwise.
look_down_deg: The same, downward.
reference: The name of a set of reference trajectories.
partner_id: The second session of the co-op pair.
clip_id: "The session's id, `@`, and the clip's first frame."
selection: The name of the selection.
is_blank: True for a nearly uniform picture. It is left out of maps and scores.
depth_median_m: Median depth of the valid pixels, in metres; null where depth is relative or absent.
stands_for_s: The kept seconds of its session, over the number of its samples. Weigh by this, since short sessions are sampled densely.
rgb_embedding: Embedding of the picture, of unit length; null if the session was not embedded.
depth_embedding: Embedding of the depth map drawn in grey; null without depth.
