"""Where the format keeps things, and what it calls the cameras."""

from gamerec_platform.export.folder import STAGED

PICTURE, DEPTH = "observation.images.screen", "observation.images.depth"
FILES_A_CHUNK = 1000
DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
ALL_DATA = "data/chunk-*/file-*.parquet"
VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"
INFO, STATS, TASKS = "meta/info.json", "meta/stats.json", "meta/tasks.parquet"

STAGED_ROWS = STAGED + "/{session}-{part}.rows.parquet"
STAGED_DEPTH = STAGED + "/{session}-{part}.depth.parquet"
STAGED_PIXELS = STAGED + "/{session}-{part}.pixels.npz"
