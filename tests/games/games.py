"""How to start each game offline, and what its world's axes and units are."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Game:
    title: str
    engine: str
    cm_per_unit: float
    y_up: bool
    command: Callable[[str, Path, int, int], list[str]]  # of a demo or map, a home folder, and the window's size


def nexuiz(demo, home, width, height):
    settings = {
        "vid_fullscreen": 0,
        "vid_width": width,
        "vid_height": height,
        "vid_conwidth": 800,
        "vid_conheight": 450,
        "r_depthfirst": 0,
        "vid_vsync": 0,
        "cl_maxfps": 0,
        "cl_maxidlefps": 0,
        "sys_useclockgettime": 0,
        "sv_public": -1,
        "net_address": "127.0.0.1",
        "net_address_ipv6": "::1",
        "cl_curl_enabled": 0,
        "gl_picmip": 2,
        "gl_texturecompression": 0,
        "r_bloom": 0,
        "r_water": 0,
        "r_shadow_realtime_dlight": 0,
        "r_shadow_realtime_world": 0,
        "r_coronas": 0,
        "r_motionblur": 0,
        "r_damageblur": 0,
        "cl_decals": 0,
        "cl_particles_quality": 0.5,
        "gl_texture_anisotropy": 1,
        "r_subdivisions_tolerance": 8,
        "r_glsl_deluxemapping": 0,
        "r_glsl_offsetmapping": 0,
        "r_shadow_gloss": 0,
        "r_shadow_usenormalmap": 0,
        "r_dynamic": 0,
    }
    return [
        "/usr/games/darkplaces",
        "-nexuiz",
        "-basedir",
        "/usr/share/games/nexuiz",
        "-nosound",
        "-window",
        *(word for name, value in settings.items() for word in (f"+{name}", str(value))),
        "+gl_texturemode",
        "GL_LINEAR_MIPMAP_NEAREST",
        "+playdemo",
        f"demos/{demo}",
    ]


def openarena(source, home, width, height):
    """`source` is `demo:NAME`, or a map to play live against bots."""
    settings = dict(
        r_mode=-1,
        r_customwidth=width,
        r_customheight=height,
        r_fullscreen=0,
        r_swapInterval=0,
        com_maxfps=0,
        com_maxfpsUnfocused=0,
        s_initsound=0,
        r_picmip=1,
        r_textureMode="GL_LINEAR_MIPMAP_NEAREST",
        r_flares=0,
        r_ignorehwgamma=1,
        r_gamma=1.2,
        r_lodbias=1,
        r_subdivisions=12,
        cl_motd=0,
        com_introplayed=1,
        sensitivity=5,
        fraglimit=0,
        timelimit=0,
        g_doWarmup=0,
        g_spSkill=3,
        bot_enable=1,
        sv_pure=0,
        **{f"sv_master{n}": '""' for n in range(1, 6)},
    )
    (folder := home / ".openarena/baseoa").mkdir(parents=True, exist_ok=True)
    (folder / "autoexec.cfg").write_text("".join(f"seta {name} {value}\n" for name, value in settings.items()))
    bots = [word for bot in ("Sarge", "Major", "Grism") for word in ("+addbot", bot, "3")]
    action = ["+demo", source[5:]] if source.startswith("demo:") else ["+map", source, *bots]
    return ["/usr/games/openarena", "+set", "cl_renderer", "opengl1", "+set", "net_enabled", "0", *action]


def doom_demo(source: str) -> bytes:
    """`source` is like `freedoom1:DEMO1`."""
    wad, lump = source.split(":")
    data = Path(f"/usr/share/games/doom/{wad}.wad").read_bytes()
    count, at = struct.unpack_from("<ii", data, 4)
    return next(
        data[start : start + size]
        for start, size, name in struct.iter_unpack("<ii8s", data[at : at + 16 * count])
        if name.rstrip(b"\0") == lump.encode()
    )


def freedoom(source, home, width, height):
    (demo := home / "demo.lmp").write_bytes(doom_demo(source))
    (config := home / "doom.cfg").write_text("render_wipescreen 0\nuncapped_framerate 0\nhudadd_demoprogressbar 0\n")
    wad = f"/usr/share/games/doom/{source.split(':')[0]}.wad"
    return [
        "/usr/games/dsda-doom",
        "-iwad",
        wad,
        "-timedemo",
        str(demo),
        "-nosound",
        "-config",
        str(config),
        "-window",
        "-vidmode",
        "gl",
        "-width",
        str(width),
        "-height",
        str(height),
    ]


GAMES = {
    "nexuiz": Game("Nexuiz", "darkplaces", 2.54, False, nexuiz),
    "openarena": Game("OpenArena", "ioquake3", 2.54, False, openarena),
    "freedoom": Game("Freedoom", "dsda-doom", 400, True, freedoom),
}
