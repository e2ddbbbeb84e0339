"""Which of a log's columns is which: as the user names them, or else by the usual spellings."""

import logging
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from jaxvps.errors import InputError, unknown_name

logger = logging.getLogger(__name__)

# Each role's header, a vector's several, or None where the log has no such column.
Columns = Mapping[str, Any]

REQUIRED = ("state", "action", "next_state")
ORDERING = ("episode", "time", "truncated")  # These only tell where episodes start.
WEIGHTS = ("weight", "count", "probability")  # The last two are checked against their names.
ROLES = (*REQUIRED, "reward", "terminated", "weight", *ORDERING)
SPARE = "spare:"  # Before the header of a column without a role, whose content is then judged.
COORDINATE = "#"  # Joins a role and a number, for a vector's columns after its first.
DATE, USER = "time#date", "episode#user"  # Columns that may be a part of a track's time or episode.
_SEVERAL = ("state", "next_state", "episode", "time")

# Patterns for a whole header, as `plain` gives it. A role takes the first that fits.
_SPELLINGS = (
    ("state", "state|observation"),
    ("action", "action"),
    ("next_state", "next(state|observation)"),
    ("reward", "reward"),
    ("terminated", "termina(ted|l|tion)"),
    ("terminated", "istermina(ted|l)"),
    ("weight", "weight"),
    ("count", "count|frequency|freq"),
    ("probability", "(transition)?(p|prob|probability|probabilities)"),
    ("episode", "(episode|ep|trajectory|traj|rollout)(id|index|idx|number|num|no)?"),
    ("time", "(time)?step|t"),
    ("time", "(date)?time(?!s$)|timestamp"),
    ("truncated", "(is)?(truncated|truncation|timeout)"),
)
_USERS = "(user|visitor|customer|player|agent)(id)?"
# Further ones, for rows that have no action and no next state.
_TRACK_SPELLINGS = (
    ("state", "(page|screen)(id|name|path|url)?|url|path|location|place|node|room|zone"),
    ("episode", "(session|visit|track|trip|journey|case)(id)?"),
    ("episode", _USERS),
    ("time", "when|ts|(event|visit|click)?(date|time|timestamp)|(created|occurred)at|seq|frame"),
)
_TRACK_VECTORS = (("x", "y", "z"), ("lat|latitude", "lon|lng|longitude"))
# Headers that may or may not mean a role. Taken or skipped, they could give a wrong result.
_DOUBTFUL = {
    "terminated": r".*(termina|done|absorb|gameover).*|d|term|mask|discount|continue"
    r"|(is|has|episode|ep|at|reached)?(end|ended|over|final|finished|last|dead|died|success|won"
    r"|complete|completed|stop)(state|step|flag|ofepisode)?|(is|at|reached)goal|goalreached",
    "reward": r".*(reward|payoff|penalt).*|rt?|rew|rwd|(step|action)?cost|score|return|utility"
    r"|gain|profit|point",
    "weight": r"(?!step|frame|episode|action|policy|log|acc|disc).*(count|weight|freq|frequency"
    r"|occurrence|prob|probability)|(weight|count(?!r|y)|prob(?!l|e)).*|n|w|wt|cnt|times|pr|pssa"
    r"|(n|num)?(visit|transition|sample)s|nobs|chance|likelihood|share|percent|percentage",
}
_HARMLESS = (
    r"|unnamed\d*|date|(note|comment|remark|info|action|log|duration|latency|elapsed).*|(next)?[xyz]"
    r"|(row|user|agent|run|seed|env|worker|session|level|frame)?(id|index|idx|number|name)?"
)


def plain(header: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", header[:200].lower())


def check_columns(columns: Columns | None) -> Columns:
    """With a role of its own for each column of a vector."""
    if not isinstance(columns := columns or {}, Mapping):
        raise InputError("columns must map roles to headers, as in {'state': 'page'}.")
    named = {}
    for role, header in columns.items():
        if role not in ROLES:
            raise unknown_name("role of a column", str(role), ROLES)
        is_vector = role in _SEVERAL and isinstance(header, list | tuple) and header
        for number, each in enumerate(header if is_vector else [header]):
            if not isinstance(each, str | None):
                raise InputError(f"columns must give {role!r} a header or None, not {each!r}.")
            named[_coordinate(role, number)] = each
    return named


def _split_vectors(header: Sequence[str], named: Columns) -> Columns:
    """Reads "x,y" as two headers, as a command line must give them, unless it is one."""
    for role in _SEVERAL:
        if "," in (typed := named.get(role) or "") and typed not in map(str.strip, header):
            named = {**named, **check_columns({role: typed.split(",")})}
    return named


def candidates(header: Sequence[str], named: Columns) -> dict[str, list[int]]:
    """For each role that a header has, the positions that could be meant."""
    words, named = list(map(plain, header)), _split_vectors(header, named)
    found = {
        role: [at for at, typed in enumerate(header) if typed.strip() == name.strip()]
        or [at for at, word in enumerate(words) if word and word == plain(name)]
        for role, name in named.items()
        if name
    }
    taken = {at for positions in found.values() for at in positions}

    def add(spellings: Sequence[tuple[str, str]]) -> None:
        for role, pattern in spellings:
            if not is_settled(role, {*named, *(role for role in found if found[role])}):
                found[role] = [at for at in _fitting(words, pattern) if at not in taken]

    add(_SPELLINGS)
    if not (found.get("next_state") or named.get("next_state")):
        add(_TRACK_SPELLINGS)
        taken.update(*found.values())
        add([(DATE, "date|day")] if found.get("time") and "time#0001" not in named else [])
        add([(USER, _USERS)] if found.get("episode") and "episode" not in named else [])
        for axes in _TRACK_VECTORS:
            if not found.get("state") and all(_fitting(words, axis) for axis in axes[:2]):
                add([(_coordinate("state", number), axis) for number, axis in enumerate(axes)])
    return {role: positions for role, positions in found.items() if positions}


def required_roles(found: Mapping[str, Any], named: Columns) -> tuple[str, ...]:
    """Those of a transition, of one that is said to have no action, or of a track's row."""
    present = found.keys() | {role for role in named if named[role]}
    if present.isdisjoint(("action", "next_state")) and ("episode" in present or "time" in present):
        return ("state", *(role for role in ("episode", "time") if role in present))
    return ("state", "next_state") if named.get("action", "") is None else REQUIRED


def find_columns(header: Sequence[str], named: Columns) -> dict[str, int]:
    """The position of each role, and of each spare column that is not plainly a note or an id."""
    found = candidates(header, named := _split_vectors(header, named))
    is_track = "next_state" not in (required := required_roles(found, named))
    for role in (*(role for role in named if named[role]), *required):
        if role not in found:
            raise InputError(
                f"the column {named.get(role) or role!r} is missing. It has: "
                f"{', '.join(header)[:500]}. Each row needs a state, an action and a next state, "
                "or else an episode, a time and a state. If one has another header, pass "
                f"{_advice(role.partition(COORDINATE)[0], 'HEADER')}."
                + f" To follow the counts alone, pass {_advice('action', None)}."
                * (role in REQUIRED[1:] and role not in named)
                + " If it lists a graph's edges, name it NAME.edgelist."
                * ("source" in map(plain, header))
            )
    for role, (first, *others) in found.items():
        if others and (role in required or role not in ORDERING):
            raise InputError(
                f"it has two columns for {role!r}: {header[first]!r} and {header[others[0]]!r}. "
                f"Choose one, as in {_advice(role, header[first])}."
            )
    positions = {role: first for role, (first, *_) in found.items()}
    if is_track:
        return _of_track(header, named, positions)
    if any(role.startswith(("time#", "episode#")) for role in positions):
        raise InputError(
            "only rows without a next state can have several columns for time or episode."
        )
    harmless = "|".join([_HARMLESS, *(pattern for _, pattern in _SPELLINGS)])
    for at, typed in enumerate(header):
        if at not in positions.values() and (
            suggested_roles(typed) or not _fitting([plain(typed)], harmless)
        ):
            positions[SPARE + typed] = at
    return {role: at for role, at in positions.items() if role != "time" or "episode" in found}


def _of_track(header: Sequence[str], named: Columns, positions: dict[str, int]) -> dict[str, int]:
    used = {role: at for role, at in positions.items() if role.startswith(("state", "epi", "time"))}
    if unusable := [role for role in positions if role in named and role not in used]:
        raise InputError(f"rows without an action and a next state can have no {unusable[0]}.")
    others = [name for at, name in enumerate(header) if at not in used.values() and plain(name)]
    for role in ("episode", "time"):
        if others and role not in {*used, *named}:
            raise doubt(
                f"it has no {role}, and its column {others[0]!r} may be that", role, others[0]
            )
    if others:
        logger.warning("These columns of the log are not used: %s.", ", ".join(others)[:500])
    return used


def _coordinate(role: str, number: int) -> str:
    return f"{role}{COORDINATE}{number:04}" if number else role


def suggested_roles(header: str) -> list[str]:
    return [role for role, pattern in _DOUBTFUL.items() if _fitting([plain(header)], pattern)]


def doubt(reason: str, role: str = "weight", header: str = "HEADER") -> InputError:
    """The error for a column that only the user can say how to read."""
    return InputError(
        f"{reason}. To read it as {role!r}, pass {_advice(role, header)}. "
        f"To ignore it, pass {_advice(role, None)}."
    )


def _advice(role: str, header: str | None) -> str:
    flag = shlex.quote(f"{role}={header or ''}")
    return f"columns={{{role!r}: {header!r}}} or --columns {flag}"


def is_settled(role: str, roles: set[str]) -> bool:
    return not roles.isdisjoint(WEIGHTS if role in WEIGHTS else [role])


def _fitting(words: list[str], pattern: str) -> list[int]:
    fits = re.compile(f"({pattern})s?").fullmatch
    return [at for at, word in enumerate(words) if fits(word)]
