"""The constants of the scan's evidence. A change above the line changes it: raise the scan's version with it."""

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
MOST_STILLS = 48  # The edges of so many frames are kept, or of at least half as many.

# Tracks, in pixels of a picture 320 wide
TRACK_WINDOW_PX = 16
CORNER_STRENGTH = 0.4  # a squared slope in grey levels; a codec's blocks are weaker
CORNERNESS = 0.15  # its weakest direction's, of its strongest
LOST_CHANGE = 0.65  # of their own contrast: a point whose surroundings change by more is lost

# ----------------------------------------------------------------------------------------------------------------------

# What the evidence can tell. The steps that read it share these, and none of them changes a scan.
TRACK_NOISE_PX = 0.3  # A tracked point is uncertain by this much.
MIN_POINTS = 14  # Fewer tracked points fix no camera.
TRACKER_NOISE_PX = 0.02  # The picture's motion is uncertain by this much.
MOVING_PX_PER_S = 2.0  # A picture that moves by less, about 1.5° a second, is at rest.
FROZEN_CHANGE = 0.05  # A codec redraws a picture that is repeated with less change than this, in grey levels.
MIN_COHERENCE = 0.3  # A motion is the camera's if this share of the picture follows it.
SHAKEN_COHERENCE = 0.5  # A motion that less of the picture follows may be a cut.
CUT_LEVELS = 4.0  # A cut changes the picture by at least so many grey levels.
JUMP_RATIO = 1.2  # A cut changes it by so many times as much as the steps beside it do.
STARK_RATIO = 1.8  # A change of so many times theirs is a cut or a flash, whatever else is known.
