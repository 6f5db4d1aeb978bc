import numpy as np
import pytest
from scipy.spatial import KDTree

from gamerec_platform.outputs.explorer.page import choose_thumbnails


def test_a_large_map_gets_3000_pictures_and_each_point_the_nearest_of_its_title():
    positions, titles = np.random.default_rng(0).normal(size=(9001, 2)), np.repeat([0, 1, 2], [6000, 3000, 1])
    pictured, nearest = choose_thumbnails(positions, titles)
    assert len(set(pictured)) == 3000
    assert (titles[pictured[nearest]] == titles).all()
    least, _ = KDTree(positions[pictured[titles[pictured] == 1]]).query(positions[titles == 1])
    assert np.linalg.norm(positions - positions[pictured[nearest]], axis=1)[titles == 1] == pytest.approx(least)


def test_on_a_small_map_every_point_has_its_own_picture_even_where_they_coincide():
    pictured, nearest = choose_thumbnails(np.zeros((5, 2)), np.array([0, 1, 0, 0, 1]))
    assert pictured[nearest].tolist() == [0, 1, 2, 3, 4]
