"""Every tuned constant of the audit. A change above the line changes the evidence: raise the scan's version with it."""

SEARCH_S = 2.0  # a lag is followed block by block within this reach
BLOCK_S, MIN_BLOCK_FRAMES = 1 / 3, 10  # short enough to time a slip, long enough to hold some motion
PICTURE_NOISE = 3.0  # grey levels
MOVING_SHARE = 0.35  # of the points: fewer moving ones are objects or overlays, and not the camera

# The picture's motion from frame to frame, in pixels of a thumbnail 160 wide
CONTRAST_AREA = (11, 11)
REVIEW_EVERY, MEMORY = 16, 0.95  # frames between two searches for overlays; the share of past change that each keeps
OVERLAY_ACTIVITY = 0.2  # of a typical pixel's change for its contrast
PATCH_COLUMNS, PATCH_ROWS = 8, 5
PATCH = (16, 16)  # a fifth of the width: it finds texture even on a dim wall
PYRAMID_LEVELS = 1  # above the image itself, which follows a turn of about 15° a frame
MIN_PATCHES = 6
RESTING_PX = 0.03  # a patch that moves less than this stands still, as an overlay does
BLANK_SPREAD, BLACK_MEAN, STILL_CHANGE = 1.0, 20.0, 2.0  # grey levels; limited-range video puts black at 16
NEARBY_S = 0.2  # a picture that stays longer is a pause, and not a missed frame
REPEAT_CHANGE_RATIO, REPEAT_SPEED_RATIO = 0.35, 0.1
MOVING_PX = 0.25  # a frame; below this an encoder may itself repeat a picture

# The depth's edges and motion, in its 10-bit codes
DEPTH_STEP = 30.0  # a quarter of the distance, more than a slanted floor or coarse depth's banding gives
DEPTH_CELLS = (32, 18)
STEEP = 20.0  # a squared slope of log depth from which a cell is more an object's edge than a surface
DEPTH_DAMPING = 0.01  # keeps a motion that the view cannot show at zero
NOISE_CODES, STRAY_CELLS = 4.0, 3  # the most that re-encoding moves a cell's mean, and the cells that may exceed it
NOISE_NORM = 0.7  # an edge change smaller than this is mostly codec noise, and counts for less

# Tracks, in pixels of a picture 320 wide
TRACK_WINDOW_PX = 16
CORNER_STRENGTH = 0.4  # a squared slope in grey levels; a codec's blocks are weaker
CORNERNESS = 0.15  # its weakest direction's, of its strongest
LOST_CHANGE = 0.65  # of their own contrast: a point whose surroundings change by more is lost

# ----------------------------------------------------------------------------------------------------------------------

# Geometry
TRACK_NOISE_PX = 0.3
MIN_POINTS, MIN_SPREAD_PX = 14, 28  # points that lie closer together may all be on one car
PAIR_STEPS = 6  # of a block's ten: points drift when they are followed for longer
MISS_RATIO, MISS_SHARE = 2.5, 0.05  # a reading may miss by so many times the best possible, plus a share of the motion
TRACK_SAMPLES = 6.0  # independent ones that a block's points are worth
FEW_BLOCKS, MIN_BLOCKS, SAMPLE_BLOCKS = 3, 5, 150  # to be more than the tracker's slip; to fit from; and enough
CLEAR_GAIN = 1.08  # by which another reading must miss less
SURE_SIGMAS, LIKELY_SIGMAS = 3.5, 2.5  # and beyond chance: to name a fault, and to report a measure
CURVE_GAIN = 1.3  # the same for another curve of the depth, which a coarse depth map alone can favour
LENS_SHARE = 0.15  # of the telling blocks: a focal length that holds for less is a zoom
FOCAL_WITHIN, SCALE_WITHIN, UNIT_FACTOR = 1.1, 1.25, 20
JUMP_DEG = 45  # in one step: no picture can be followed through such a turn
JOIN_S = 2.0  # failing blocks that are closer belong to one fault

# Signals
STICK_NOISE = 0.002  # half a step of an 8-bit stick
TRACKER_NOISE_PX, ANGLE_NOISE_DEG = 0.02, 0.01
TRAVEL_NOISE, MOUSE_NOISE, KEY_NOISE = 0.01, 0.2, 0.02  # as shares of the usual step, the smallest one, and a press
MOVING_PX_PER_S = 2.0  # about 1.5° a second
MIN_COHERENCE, SHAKEN_COHERENCE, CLEAR_COHERENCE = 0.3, 0.5, 0.7  # shares of the picture that follow its motion
SLOWEST_LOG_S = 0.25  # a longer gap between poses is not filled in
HELD_ROWS = 0.7  # repeated rows for each new one, from which a log counts as slower than the video

# The input's response
EASING_S = (0.0, 0.015, 0.04, 0.08, 0.16, 0.32)  # two of these in a row
PLAINER = 0.95  # each easing must explain this much more to be taken
FIT_S, MOST_KEYS = 120, 16
POSITIONS_RATIO = 200  # a mouse value so many times its usual change is no motion

# Scores. A nat is a factor of e in likelihood.
WILD_SHARE = 0.1  # of blocks that point at a wrong lag, however sure they look
TURN_SAMPLES, GAIN_ERROR = 1.3, 0.2  # what a block's rate of turn is worth; steps add to it, and a zoom magnifies it
COARSE_S = 0.06  # smoothing over this long removes the jitter of polling and frame pacing
SAMPLES = (3.0, 5.0, 3.0)  # independent ones that a block is worth at the sharp, the fine and the coarse scale
SPIKE = 20.0  # times the noise: a larger change is compressed, so that one collision does not decide a block
MISFIT_FLOOR = 0.02  # no match is trusted to be closer than this share of the variance
LIVELY, LIVELY_SHARE = 4.0, 0.25  # times the noise, in this share of a block: the other stream must show such a change
PERSISTENCE_BLOCKS = 15
CHANCE_Z, SURE_Z = 1.5, 7.0  # of an edge score's peak, this much is not counted, and a higher one is scaled down
COSINE_NOISE = 0.002  # the least spread that a block's mean cosine has by chance
FAR_S, FAR_CANDIDATES = 60, 3

# From scores to lags
SUPPORTING = 1.0  # nats from which a block shows its lag, and by which a stretch must beat chance
MATCHED = 3.0  # nats that a run of blocks needs in order to match, and an inverted axis in order to be taken
CHANGE_COST = 4.0  # nats for any change of lag. As many against a slip's lag mark its furthest possible end
CLEAR = 5.0  # nats that one clear block gives. A lag must beat its neighbours by as much to be exact
HINT_MARGIN = 1.5  # nats beyond the best that chance offers in the gaps
COINCIDENT_SHARE, BEYOND_COINCIDENCE = 0.3, 50.0  # of the lively blocks; and nats: several seconds of clear matches
NEIGHBOURS = (0.2, 0.6, 0.2)  # weights of a lag and those beside it: a block that is one frame off still matches
DRIFT_STEP, DRIFT_LAGS = 3, 3  # frames from one lag of a drift to the next; and how many lags make one
WINDOW_S = 3.0

# From lags to faults. The first four are shares of the slip limit, or of a stretch.
SOME, HALF, MOST, NEARLY_ALL = 0.25, 0.5, 0.7, 0.9
WITHIN_S, FAULTY_SHARE = 60, 0.15  # short faults add up: to the slip limit within this long, or to this share
SCENE_ALLOWANCE = (0.1, 20)  # the share of the motion, and the seconds in a row, that smoke or darkness may hide
INPUT_ALLOWANCE = (0.35, 60)  # in a cutscene or a vehicle the hand moves and the camera does something else
FLICKER_STEPS, STEADY_S = 3, 0.4  # a keyframe redraws a frozen stream slightly differently, between steady stretches
SEAMLESS_RATIO = 2.0  # of the steps nearby: a pose that goes on with a smaller one has only paused
OVERRUN_S, SURE_OVERRUN_S, GAP_SLACK_S = 0.2, 2.0, 1.0  # by which a log that has jumped outlasts the video

# Flags
LONE_DIP = 0.5  # a lone frame whose speed and change are both below this share of its neighbours' is a repeat
EASING = 0.75  # a step slower than this share of its neighbour is a real change of speed
CUT_LEVELS = 4.0  # grey levels of change
CLEAR_CUT_RATIO, FAINT_CUT_RATIO, POSE_JUMP_RATIO = 1.8, 1.2, 3.0  # of the largest change nearby
LONE_S, ECHO_SHARE = 1.0, 0.5  # a jump with another of this share of its size so near is a flash or an animation
IDLE_S, BLACK_S, IDLE_PX = 5, 1, 0.05
MANY_DUPLICATES = 0.05

# Files
REDACTED_SHARE, REDACTED_BYTES = 0.1, 1024  # a file that lacks more than a redaction takes has lost records
RATE_WITHIN = 0.01
AUDIO_WITHIN_S = 0.25  # an encoder pads the start and the end by a few of its own frames
