"""A recorder of small modern-style 3D games, with exact ground truth. Worlds, models and textures are procedural.

It draws with moderngl on Mesa, with no GPU or display. Debian's packages are listed in .ci/run.
"""

import os

os.environ.setdefault("LP_NUM_THREADS", "0")  # llvmpipe draws on the calling thread
