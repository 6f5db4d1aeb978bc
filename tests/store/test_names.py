import re

from hypothesis import given, settings
from hypothesis import strategies as st

from gamerec_platform.store.location import safe_name


@settings(derandomize=True, database=None)
@given(st.lists(st.text(max_size=300) | st.text("aA./~@| ", max_size=6), unique=True))
def test_any_names_become_distinct_single_folders(names):
    keys = list(map(safe_name, names))
    assert len(set(keys)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w .~-]{0,79}", key, re.ASCII) for key in keys)
