"""The layouts that gamerec reads."""

from gamerec_platform.layouts import clip, csv, engine, obs, owa, segments, vpt

LAYOUTS = {
    layout.name: layout
    for layout in (engine.LAYOUT, segments.LAYOUT, csv.LAYOUT, obs.LAYOUT, clip.LAYOUT, vpt.LAYOUT, owa.LAYOUT)
}
READER_VERSION = 2  # raise it when the same manifests would now be described otherwise
