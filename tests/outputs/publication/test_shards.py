import random
from pathlib import Path

import pytest

from gamerec_platform.outputs.export.webdataset import StoredClip
from gamerec_platform.outputs.publication.shards import dealt


def clips_of(sizes):
    return [StoredClip(str(number), Path(f"{number}.tar"), 0, size) for number, size in enumerate(sizes)]


@pytest.mark.parametrize("seed", range(20))
def test_every_clip_is_dealt_once_and_in_order_into_shards_of_up_to_a_gigabyte(seed):
    dice = random.Random(seed)
    largest = 10 ** dice.randint(4, 8)
    clips = clips_of(dice.randint(1024, largest) for _ in range(dice.randint(1, 12_000)))
    shards = dealt(clips)
    assert [clip for shard in shards for clip in shard.clips] == clips
    assert max(shard.size for shard in shards) <= 10**9 + largest + 1024
    assert len(shards) == 1 or min(shard.size for shard in shards) >= 10**9 / 2 - largest


def test_past_ten_terabytes_the_shards_grow_and_the_folder_does_not():
    assert len(dealt(clips_of([500 * 10**6] * 50_000))) == 9_999


def test_an_empty_split_has_no_shard_and_a_huge_clip_has_its_own():
    assert dealt([]) == []
    assert [len(shard.clips) for shard in dealt(clips_of([3 * 10**9] * 2))] == [1, 1]
