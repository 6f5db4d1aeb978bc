"""Data-Juicer's motion-score operator on every frame, in an environment of its own, beside `gamerec audit`."""

import sys
from pathlib import Path

from tests.benchmarks.workbench import FOLDER, Row, footage, timed
from tests.commands import EXECUTABLE

SECONDS = 5  # it seeks after every frame, and takes minutes for these
ENVIRONMENT = FOLDER.with_name("data-juicer")
# Its default takes the flow at full size, which is many times slower. It reads the picture only, and no depth.
SCORE = """
import sys, time
from data_juicer.ops.filter.video_motion_score_filter import VideoMotionScoreFilter
from data_juicer.utils.constant import Fields
operator, began = VideoMotionScoreFilter(sampling_fps=60, size=180), time.perf_counter()
stats = operator.compute_stats_single({"videos": [sys.argv[1]], Fields.stats: {}})[Fields.stats]
assert stats["video_motion_score"][0] > 0
print("seconds:", time.perf_counter() - began)
"""


def measure():
    """The operator's time leaves out its imports; ours is the whole process."""
    uv, python = Path(sys.executable).with_name("uv"), ENVIRONMENT / "bin" / "python"
    timed(uv, "venv", "--allow-existing", "--python", sys.executable, ENVIRONMENT)
    timed(
        uv, "pip", "install", "--python", python, "py-data-juicer==1.6.1", "aiohttp", "opencv-contrib-python-headless"
    )
    _, said = timed(python, "-c", SCORE, footage(SECONDS) / "video" / "prehud.mp4")
    operator_s = float(said.partition("seconds:")[2].split()[0])
    audit_s, _ = timed(EXECUTABLE, "audit", footage(SECONDS))
    yield Row("audit of 5 s", audit_s, ("its motion score", operator_s), faster=2.3)
