"""`gamerec status`"""

from argparse import Namespace
from collections import Counter
from datetime import date

from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import print_json, print_records
from gamerec_platform.pipeline.status import read_status
from gamerec_platform.progress import printable


def execute(call: Namespace) -> int:
    home = open_home(call)
    status = read_status(home)
    if call.json:
        for session in status.sessions:
            print_json(session)
        return 0
    for records in filter(None, (status.sessions, status.releases, status.deliveries)):
        print_records(records)
        print()
    for delivery in status.deliveries:
        if delivery["sessions"] and delivery["delete_by"] and delivery["delete_by"] < date.today():
            print(printable(f"The delivery {delivery['delivery']} was due to be deleted by {delivery['delete_by']}."))
    state = "up to date" if status.catalog_is_current else "stale; `gamerec run` rebuilds it"
    counts = Counter(session["state"] for session in status.sessions)
    print("Sessions:", ", ".join(f"{count} {state}" for state, count in sorted(counts.items())) or "none")
    print(f"Catalog:  {home.catalog} ({state})")
    return 0
