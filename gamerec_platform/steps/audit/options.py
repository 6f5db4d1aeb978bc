"""Every number that the judging of a session rests on. A nat is a factor of e in likelihood."""

import math
from dataclasses import dataclass

from gamerec_platform.model.settings import USUAL_AUDIO_MS


@dataclass(frozen=True)
class Options:
    # The user's tolerances. Each includes its end.
    depth_frames: int = 1  # The depth may be so many frames early or late.
    pose_frames: int = 1  # The pose may be so many frames early or late.
    input_early_ms: float = 150  # The input may come this long before the picture answers it.
    input_late_frames: int = 1  # The input may come so many frames after the picture.
    slip_s: float = 5.0  # Proved faults withhold a session once they last this long together.
    audio_ms: float = USUAL_AUDIO_MS  # The sound may be this early or late.

    # The verdict
    faults_within_s: float = 60  # Only faults that lie this close together add up to `slip_s`.
    faulty_share: float = 0.15  # Proved faults in this share of a session withhold it, however they are spread.
    seen_slip_share: float = 0.7  # A slip that may last `slip_s` withholds if this share of that was seen.
    certified_share: float = 2 / 3  # A session is certified if this share of its play is proved.

    # From evidence to spans
    longest_lapse_s: float = 2.0  # A proof carries across so much motion without evidence.
    objecting_nats: float = 1.5  # A block objects to its lag if it speaks against it by so much.
    most_objections: int = 2  # A proof carries across so many objecting blocks, which are put down to the tracker.
    new_shot_s: float = 1.0  # After a cut the lens is unknown until a block is explained, for up to this long.
    false_fault_nats: float = 3.5  # A fault is proved by this much more than the logarithm of the session's blocks.
    failing_nats: float = 3.0  # A block that fails the reprojection speaks so much for a wrong stream.
    explained_nats: float = 1.2  # A block that passes it speaks so much against a wrong stream.
    undecided_nats: float = 0.1  # Any other block speaks so much against it, so that distant failures stay apart.
    foreign_share: float = 0.5  # Input that matches nowhere is foreign if it is lively in this share of the motion.

    # Following a lag
    showing_nats: float = 1.0  # A block shows its lag from this much support on.
    change_nats: float = 4.0  # Any change of lag costs this much, and as much against a fault marks its furthest end.
    clear_nats: float = 5.0  # A lag is on time if it beats every lag outside the tolerance by this much.
    unsteady_nats: float = 20.0  # It takes this much in a stream that is out of its tolerance elsewhere.
    coincident_share: float = 0.3  # A lag that fewer of the lively blocks show may be a coincidence.
    beyond_coincidence_nats: float = 50.0  # Several seconds of clear matches give this much, and chance never does.
    far_fault_nats: float = 25.0  # A lag of over a second has many rivals, so it takes this much to prove one.
    far_s: float = 60  # A constant lag is looked for within this reach.
    far_candidates: int = 3  # So many of the likeliest far lags are tried.
    drift_step: int = 3  # One lag of a drift differs from the next by at most so many frames.
    drift_lags: int = 3  # It takes so many lags in a row to make a drift.
    steady_share: float = 0.9  # A lag is constant if this share of the blocks that show one show the same.
    window_s: float = 3.0  # `sync_windows` has a row for every so many seconds.

    # Scoring a block at each lag
    wild_share: float = 0.1  # This share of blocks points at a wrong lag, however sure they look.
    samples: tuple[float, ...] = (3.0, 5.0, 3.0)  # A block is worth so many samples at three scales, sharpest first.
    turn_samples: float = 1.3  # A block's mean rate of turn is worth so many samples.
    track_samples: float = 6.0  # A block's tracked points are worth so many samples.
    gain_error: float = 0.2  # A rate of turn is uncertain by this share, since steps and zooms add to it.
    coarse_s: float = 0.06  # Smoothing over this long removes the jitter of polling and frame pacing.
    spike: float = 20.0  # A change of so many times the noise is compressed, so that no collision decides a block.
    misfit_floor: float = 0.02  # No match is trusted to be closer than this share of the variance.
    lively: float = 4.0  # A change of so many times the noise must show in the other stream too.
    lively_share: float = 0.25  # A block is lively if it has such changes in this share of its frames.
    inverted_nats: float = 3.0  # An axis is taken as inverted if that matches better by so much.
    persistence_blocks: int = 15  # A chance match does not keep one lag for so many blocks.
    chance_z: float = 1.5  # So many standard deviations of an edge score are not counted.
    sure_z: float = 7.0  # A higher peak of an edge score is scaled down to this one.
    cosine_noise: float = 0.002  # A block's edge scores spread by at least this much by chance.

    # The logs
    angle_noise_deg: float = 0.01  # A smaller change of a logged angle is rounding.
    travel_noise: float = 0.01  # A change by less than this share of the usual step is rounding.
    mouse_noise: float = 0.2  # A change by less than this share of the mouse's smallest step is rounding.
    stick_noise: float = 0.002  # This is half a step of an 8-bit stick.
    key_noise: float = 0.02  # A key's effect is known to within this share of a press.
    slowest_log_s: float = 0.25  # A longer gap between two poses is not filled in.
    held_rows: float = 0.7  # A log with so many repeated rows for each new one is slower than the video.
    easing_s: tuple[float, ...] = (0.0, 0.015, 0.04, 0.08, 0.16, 0.32)  # A camera trails the input by two of these.
    jitter_frames: tuple[float, ...] = (0.0, 1.0, 2.0)  # Uneven polling is smoothed over one of these spreads.
    plainer: float = 0.95  # Each easing counts as explaining only this share of what it does.
    response_s: float = 120  # The input's response is fitted to its busiest stretch of this length.
    most_keys: int = 16  # So many of the busiest keys are tried against the motion.

    # Each frame's own rows
    shortest_freeze_s: float = 0.4  # A stream that repeats itself for less has only stumbled.
    flicker_steps: int = 3  # A keyframe redraws a frozen stream slightly differently for up to so many steps.
    frozen_share: float = 0.5  # A stream is frozen if all else moves through this share of its standstill.
    leap_ratio: float = 3.0  # A step is a leap if it is so many times as large as those around it.
    leap_deg: float = 8.0  # A smaller turn in one step is no leap.
    followed_share: float = 0.9  # A picture goes on if this share of it follows one motion, however it changes.
    positions_ratio: float = 200  # A mouse value of so many times its usual change is a position, and no motion.
    overrun_s: float = 0.2  # An input log whose clock has jumped outlasts the video by at least this long.
    sure_overrun_s: float = 2.0  # A longer overrun shows a jump even where no slip is seen after it.
    gap_match: float = 0.7  # The silence at a jump is as long as the overrun, to within this ratio.

    # The reprojection of one block
    pair_steps: int = 6  # Points drift when they are followed for more of a block's ten steps.
    min_spread_px: float = 28  # Points that lie closer together may all be on one car.
    slow_share: float = 0.25  # A point that moves by less than this share of the brisk ones is on an overlay.
    carried_ratio: float = 12  # A point so many times nearer than the usual one is on what the player carries.
    backdrop_share: float = 0.125  # One far value that fills this share of a depth map may be a sky.
    miss_ratio: float = 2.5  # A reading may miss by so many times the least that any camera could.
    miss_share: float = 0.05  # It may also miss by this share of the motion.
    epipolar_share: float = 0.5  # Without depth it may miss by only this share of that, since parallax is free.
    explained_motion: float = 0.5  # A reading explains nothing if it misses by this share of the motion.
    clean_tracks: float = 0.25  # Tracks refute a reading only if some camera misses by less of the motion than this.
    clear_around_s: float = 2.0  # They also need a picture that follows its motion for this long on either side.
    zoom_fit: float = 0.5  # A zoom explains a block if it leaves this share of the allowed miss.
    scope_ratio: float = 1.5  # A scope multiplies the focal length by at least this much.
    avatar_share: float = 0.25  # A block proves no fault if an avatar holds this share of its points.
    overlay_share: float = 0.7  # A place is an overlay if its points stray in this share of the explained blocks.

    # Fitting the whole model
    min_blocks: int = 5  # Nothing is fitted to fewer blocks.
    sample_blocks: int = 150  # More blocks than these add nothing to a fit.
    explained_share: float = 0.7  # A reading explains the picture if it passes in this share of the decided blocks.
    untimed_share: float = 0.9  # Depth that keeps no time is taken to be the picture's if it passes in this share.
    clear_gain: float = 1.08  # Another reading must miss less by this factor.
    curve_gain: float = 1.3  # Another curve or flip of the depth must win by this one, since noise can favour it.
    sure_sigmas: float = 3.5  # A gain must be so many standard errors in order to name a fault.
    likely_sigmas: float = 2.5  # A gain must be so many standard errors in order to report a measure.
    lens_share: float = 0.15  # A focal length that holds in fewer of the telling blocks is a zoom.
    focal_within: float = 1.1  # A declared focal length may be off by this factor.
    centre_within: float = 0.04  # A declared principal point may be off by this share of the picture.
    scale_within: float = 1.25  # Depth and pose are in one unit if they differ by less than this factor.
    unit_factor: float = 20  # If they differ by more than this factor, one of them is in a wrong unit.
    place_sigmas: float = 7.0  # The depth's edges fit the picture's at a place that stands out by so much.
    place_gain: float = 2.0  # They must also fit so many times as well there as where the depth was delivered.
    place_within_px: float = 2.0  # The depth may lie so far off on average, in a thumbnail 160 pixels wide.

    def limits(self, stream: str, fps: float) -> tuple[int, int]:
        """The earliest and the latest lag allowed, in frames."""
        if stream == "input":
            # A rate taken from timestamps is never exact, and 59.999 fps must not cost a frame of tolerance.
            return -math.floor(self.input_early_ms / 1000 * fps + 1e-3), self.input_late_frames
        frames = self.depth_frames if stream == "depth" else self.pose_frames
        return -frames, frames
