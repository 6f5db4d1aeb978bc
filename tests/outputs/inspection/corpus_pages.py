"""Hold the evidence page of every faulty session to its findings.

python -m tests.outputs.inspection.corpus_pages HOME...
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from gamerec_platform.model.findings import MEASURED_CODES
from tests.commands import gamerec, query

FAULTS = """select message, coalesce(start_frame, 0), coalesce(end_frame, frames)
    from findings join sessions using (session_id)
    where session_id = ? and severity = 'error' and list_contains(?, code)"""
FAULTY = "select session_id from sessions where not is_kept"
SPANS = "spans => spans.map(span => [span.classList[1], span.dataset.frames, span.textContent])"


def contradictions(page, home, session):
    found = re.findall(r"(?<![\d,.])1 frames", page.locator("body").text_content())
    if not query(home, FAULTS, session, list(MEASURED_CODES)) and "on time" in page.locator("main").text_content():
        found.append("its files are at fault, and a stream is on time")
    for message, start, end in query(home, FAULTS, session, list(MEASURED_CODES)):
        named = re.search("depth|pose|input|video|focal", message.lower())[0].replace("focal", "pose")
        chart = page.locator(f"[data-stream={named}]")
        for kind, frames, words in chart.locator(".span").evaluate_all(SPANS):
            first, last = json.loads(frames)
            if first < end and start < last and (kind != "faulty" or "on time" in words):
                found.append(f"{message} Yet frames {frames} are {kind}.")
        if not chart.locator(".span.faulty").count() or "on time" in chart.locator(".headline").inner_text():
            found.append(f"{message} Yet the chart's headline is sound.")
    return found


def main(homes) -> int:
    wrong, faulty = 0, [(home, name) for home in homes for (name,) in query(home, FAULTY)]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for home, session in faulty:
            gamerec("inspect", session, "--home", home, "--out", out := Path(scratch, "page.html"), status=0)
            page.goto(out.as_uri())
            for line in contradictions(page, home, session):
                wrong += 1
                print(f"{session}: {line}")
    print(f"{len(faulty)} pages of faulty sessions, {wrong} contradictions")
    return int(wrong > 0 or not faulty)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
