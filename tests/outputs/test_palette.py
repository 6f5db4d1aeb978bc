from itertools import combinations

import numpy as np
import pytest

from gamerec_platform.outputs.palette import listing_order, title_styles

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
VISIONS = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def lab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = TO_XYZ @ np.clip(vision @ linear, 0, 1) / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_24_titles_differ_in_colour_and_most_where_they_share_a_shape(vision):
    for one, other in combinations(title_styles(map(str, range(24))).values(), 2):
        distance = np.linalg.norm(lab(one.colour, VISIONS[vision]) - lab(other.colour, VISIONS[vision]))
        assert distance > (25 if one.shape == other.shape else 10), (one, other)


def test_no_style_repeats_within_168_titles():
    assert len(set(title_styles(map(str, range(168))).values())) == 168


def test_numbers_in_names_sort_as_numbers():
    assert sorted(["Game 10", "game 9", "Arena"], key=listing_order) == ["Arena", "game 9", "Game 10"]
