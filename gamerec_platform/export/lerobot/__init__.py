"""LeRobot v3, with one episode a clip.

Its rows are numbered without a gap across the dataset, and its action vector lists every key in use. Neither is known
until it is clear which sessions succeed. So each session stages its rows, and the tables are assembled last.
"""

from gamerec_platform.export.lerobot.dataset import assemble
from gamerec_platform.export.lerobot.parts import write_part

__all__ = ["assemble", "write_part"]
