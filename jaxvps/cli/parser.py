"""The commands and their arguments. Only the command that is named imports its settings."""

import argparse
import importlib
import re
import sys
from typing import Any, NoReturn

import jaxvps
from jaxvps.cli.flags import add_settings, parse_setting
from jaxvps.core.settings import PRESETS, SEED, Groups, checked
from jaxvps.errors import InputError

_ENV = (
    "rooms, four-rooms, maze, taxi, visual-corridor, point-rooms, moving-bandit, reacher, a map "
    "file, a graph (.edgelist, .graphml), a log or click-stream (.csv, .parquet, .npz or Minari), "
    "or a Gymnasium, gymnax, MiniGrid or Atari id"
)
_COLUMNS = "a log's own headers, as in episode=user state=page or state=x,y; weight= ignores one"
_PURPOSES = {
    "bottlenecks": "score every state with VPS, and list the bottlenecks",
    "discover": "discover a set of options",
    "explore": "explore far, with options that are discovered on the way",
    "compare": "compare discovery methods, with confidence intervals",
    "train": "train an agent on an environment's task, with options or without",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def parse(argv: list[str] | None) -> dict[str, Any]:
    """The command's name, and the keywords of its function."""
    parser = _Parser(prog="jaxvps", description=jaxvps.__doc__)
    parser.add_argument("--version", action="version", version=jaxvps.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    words = sys.argv[1:] if argv is None else argv
    for name in _PURPOSES:
        _add_command(commands, name, is_named=words[:1] == [name])
    score = _add_parser(commands, "score", "give each frame of a recording its VPS")
    score.add_argument("run", metavar="RUN", help="a finished deep bottlenecks or discover run")
    score.add_argument("recording", metavar="RECORDING", help="a video, or .npy frames or actions")
    score.add_argument(
        "--frame-skip", type=int, default=1, metavar="N", help="frames for each Atari action (1)"
    )
    score.add_argument(
        "--peak-distance", type=int, default=30, metavar="N", help="frames between peaks (30)"
    )
    sweep = commands.add_parser("sweep", help="run compare or train over a grid of settings")
    swept = sweep.add_subparsers(dest="swept", required=True, metavar="compare|train")
    for name in ("compare", "train"):
        _add_command(swept, name, is_named=words[:2] == ["sweep", name]).add_argument(
            "--grid", nargs="+", required=True, metavar="NAME=A,B", help="settings and their values"
        )
    arguments = vars(parser.parse_args(argv))
    checked("seed", arguments["seed"], int, SEED)
    if entries := arguments.pop("columns", None):
        arguments["columns"] = dict(map(_column, entries))
    if "grid" in arguments:
        groups = command_module(arguments["swept"]).SETTINGS
        arguments["grid"] = dict(_grid_axis(groups, text) for text in arguments["grid"])
    return arguments


def command_module(name: str) -> Any:
    """A command's module, whose `SETTINGS` are its flags."""
    return importlib.import_module(f"jaxvps.commands.{name}")


def _add_parser(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
    parser.add_argument("--out", required=True, metavar="DIR", help="the run folder")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (0)")
    return parser


def _add_command(commands: Any, name: str, is_named: bool) -> argparse.ArgumentParser:
    parser = _add_parser(commands, name, _PURPOSES[name])
    if not is_named:
        return parser
    module = command_module(name)
    parser.usage = f"%(prog)s ENV{' [ENV ...]' * (name == 'compare')} --out DIR [flags]"
    parser.add_argument("env", metavar="ENV", nargs="+" if name == "compare" else None, help=_ENV)
    parser.add_argument("--preset", choices=PRESETS, default="default", help="paper: its settings")
    parser.add_argument("--columns", nargs="+", metavar="ROLE=HEADER", help=_COLUMNS)
    if name in ("bottlenecks", "discover", "compare"):
        parser.add_argument("--directed", action="store_true", help="for an edge list")
        help_line = "whether 01/02/2024 is in February"
        parser.add_argument("--day-first", action=argparse.BooleanOptionalAction, help=help_line)
    if name in ("bottlenecks", "discover"):
        help_line = "a recording of actions, along which the random walks begin"
        parser.add_argument("--starts", metavar="PLAY.npy", help=help_line)
    if name == "discover":
        help_line = f"{', '.join(module.METHODS)} (vps-select on finite MDPs, else vps)"
        parser.add_argument("--method", metavar="M", help=help_line)
    if name == "explore":
        help_line = f"{', '.join(module.METHODS)} (frontier)"
        parser.add_argument("--method", default="frontier", metavar="M", help=help_line)
        parser.add_argument(
            "--num-options",
            type=int,
            default=argparse.SUPPRESS,
            metavar="N",
            help="the same as --explore-options",
        )
    if name == "compare":
        help_line = (
            f"{', '.join(module.METHODS | module.EXPLORERS)}; one with its own settings, as in "
            "vps:num_options=4; or a folder of options (primitive random eigen vps)"
        )
        parser.add_argument("--methods", nargs="+", metavar="M", help=help_line)
    if name == "train":
        parser.add_argument(
            "--agent", choices=module.AGENTS, default="cradol", help="the agent (cradol)"
        )
        help_line = (
            f"what explores: {', '.join(module.EXPLORERS)}, a method for tables, or a folder"
        )
        parser.add_argument("--options", metavar="M", help=help_line)
    for role in ("start", "goal")[: 1 + (name in ("train", "compare"))]:
        help_line = f"the {role} on a map, or a table's state"
        parser.add_argument(f"--{role}", type=parse_place, metavar="ROW,COLUMN", help=help_line)
    add_settings(parser, module.SETTINGS)
    machines = parser.add_argument_group("several machines (not needed under SLURM)")
    machines.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    machines.add_argument("--num-processes", type=int, metavar="N", help="how many there are")
    machines.add_argument("--process-id", type=int, metavar="I", help="which one this is")
    return parser


def parse_place(text: str) -> Any:
    """What follows `--start` or `--goal`: ROW,COLUMN, or a state's number or id."""
    if cell := re.fullmatch(r"[\s(\[]*(-?\d+)\s*,\s*(-?\d+)[\s)\]]*", text):
        return int(cell[1]), int(cell[2])
    return int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else text


def _column(text: str) -> tuple[str, str | None]:
    role, equals, header = text.partition("=")
    if not equals:
        raise InputError(f"a column is named as in state=page, not {text!r}.")
    return role, header or None


def _grid_axis(groups: Groups, text: str) -> tuple[str, list[Any]]:
    typed, equals, values = text.partition("=")
    name = typed.replace("-", "_")
    if not equals:
        raise InputError(f"a grid entry looks like gamma=0.9,0.99, not {text!r}.")
    if name in ("agent", "preset", "options"):
        return name, values.split(",")
    return name, [parse_setting(groups, name, value) for value in values.split(",")]
