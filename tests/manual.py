"""Read the manual's examples."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text("utf-8"), re.M | re.S)
