"""Short sessions with something in them that must not leave, and what their exports hold."""

import json
import tarfile
from collections import defaultdict

import dagster as dg

from gamerec_platform import build_definitions
from tests.commands import gamerec
from tests.panning import panning
from tests.recorder.screen_layouts import clip

SMALL = ("--clip-seconds", 0.5, "--size", "64x36")
PIN, TYPED = "7391", slice(120, 180)


def sound(folder, name, seed, title="Tiles", **options):
    return clip(folder, panning(name, title, seed, **options), crf=20)


def typing(name, seed, title="Tiles"):
    """Ten seconds, in two of which the player stops and types a PIN."""
    capture = panning(name, title, seed, frames=300, resting=TYPED)
    capture.keys[TYPED] = [set() for _ in capture.keys[TYPED]]
    for place, key in enumerate(("ENTER", *PIN, "ENTER")):
        capture.taps[TYPED.start + 5 + 9 * place] = {key}
    return capture


def run(home, *arguments, status=0):
    return gamerec("run", *arguments, "--home", home, "--no-embed", status=status)


def settings(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def clips_in(folder):
    """The `json` of each clip, by session."""
    found = defaultdict(list)
    for shard in sorted(folder.rglob("*.tar")):
        with tarfile.open(shard) as tar:
            for member in (member for member in tar if member.name.endswith(".json")):
                about = json.load(tar.extractfile(member))
                found[about["session_id"]].append(about)
    return dict(found)


def exported(home, out, *flags):
    gamerec("export", "--format", "webdataset", *SMALL, *flags, "--home", home, "--out", out, status=0)
    return clips_in(out)


def values(clips, column):
    return [value for about in clips for value in about["rows"][column]]


def materialize(home, asset, partition, **config):
    """As the UI does."""
    definitions = build_definitions(home)
    job = {"training_export": "export_job", "dataset_card": "card_job", "chat_places": "release_job"}[asset]
    with dg.instance_for_test() as instance:
        instance.add_dynamic_partitions("releases", [partition])
        instance.add_dynamic_partitions("release_pairs", [partition])
        return definitions.resolve_job_def(job).execute_in_process(
            {"ops": {asset: {"config": config}}},
            instance,
            partition,
            raise_on_error=False,
            asset_selection=[dg.AssetKey(asset)],
        )
