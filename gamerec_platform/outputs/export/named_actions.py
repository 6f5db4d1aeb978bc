"""One vocabulary for the actions that suppliers name in their own ways."""

import re
from collections.abc import Iterable

# Each shared name, and the other words for it. Stored exports hold these names, so add to them and change none.
OTHER_WORDS = {
    "move_forward": ("forward", "forwards", "fwd", "ahead"),
    "move_back": ("back", "backward", "backwards"),
    "move_left": ("left",),
    "move_right": ("right",),
    "turn_left": ("lookleft", "rotateleft"),
    "turn_right": ("lookright", "rotateright"),
    "jump": (),
    "crouch": ("duck", "sneak"),
    "prone": (),
    "sprint": ("run", "speed"),
    "dodge": ("roll", "evade", "dash"),
    "fire": ("attack", "shoot", "primaryfire", "primaryattack"),
    "alt_fire": ("secondaryfire", "secondaryattack", "altattack", "attack2"),
    "aim": ("ads", "zoom", "aimdownsights", "scope"),
    "melee": (),
    "block": ("guard", "parry"),
    "throw": ("grenade", "throwgrenade"),
    "reload": (),
    "interact": ("use", "activate"),
    "next_item": ("nextweapon", "weapnext"),
    "previous_item": ("previousweapon", "prevweapon", "weapprev"),
    "inventory": (),
    "map": (),
    "accelerate": ("throttle", "gas"),
    "brake": (),
    "handbrake": (),
    "steer_left": (),
    "steer_right": (),
}
NAMED_ACTIONS = tuple(OTHER_WORDS)
_SHARED = {word: name for name, words in OTHER_WORDS.items() for word in (name.replace("_", ""), *words)}
# Engines put a word for any action in front, and each has its own verb for going somewhere.
_ANY_ACTION = re.compile(r"^(ia|input|action|key|player)(?=[^a-z])")
_GOING = re.compile(r"^(move|movement|walk|go|strafe|step)(?=for|fwd|back|left|right)")


def shared_name(action: str) -> str | None:
    """Return the name in NAMED_ACTIONS that this one stands for, or None if it is the game's own."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", action).lower()
    return _SHARED.get(_GOING.sub("", re.sub(r"[\W_]", "", _ANY_ACTION.sub("", words))))


def shared_names(actions: Iterable[str]) -> list[str]:
    return sorted(set(filter(None, map(shared_name, actions))))
