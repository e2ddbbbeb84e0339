"""Runs a command: the public function of the same purpose, then its summary."""

import signal
import sys
from typing import Any

import jaxvps
from jaxvps.cli.parser import parse
from jaxvps.errors import InputError, RunStopped


def main(argv: list[str] | None = None) -> int:
    """The exit status: 2 for bad input, 1 for a run that had to stop, 128 + N for signal N."""
    try:
        arguments = parse(argv)
        machines = [
            arguments.pop(name, None) for name in ("coordinator", "num_processes", "process_id")
        ]
        jaxvps.configure(*machines)
        _run(arguments)
    except InputError as error:
        return _fail(f"error: {error}", 2)
    except RunStopped as error:
        return _fail(str(error), error.exit_status)
    except MemoryError:
        return _fail("error: out of memory. Lower the size of the job.", 1)
    except KeyboardInterrupt:
        return _fail("interrupted. Run again to continue.", 128 + signal.SIGINT)
    return 0


def _run(arguments: dict[str, Any]) -> None:
    from jaxvps.runs import devices

    command = arguments.pop("command")
    function = getattr(jaxvps, "find_bottlenecks" if command == "bottlenecks" else command)
    positional = [arguments.pop(name) for name in ("swept", "env") if name in arguments]
    result = function(*positional, **arguments)
    if devices.is_first_process():
        print(f"{result.summary()}\nResults are in {arguments['out']}")


def _fail(message: str, status: int) -> int:
    print(f"jaxvps: {message}", file=sys.stderr)
    return status
