"""The `vecmetric` command: chooses the subcommand, and ends it cleanly whatever happens."""

import gc
import io
import logging
import os
import sys
import warnings
from importlib import import_module

SUBCOMMANDS = ("train", "correlate", "mbr", "report")

# What a shell reports for a program ended by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_USER_ERRORS = (ValueError, TypeError, OSError, ImportError, RuntimeError, MemoryError)


def main(argv: list[str] | None = None) -> None:
    """Run the command. Without `argv` it is the program, and sets the process up for itself."""
    is_program = argv is None
    if argv is None:
        argv = sys.argv[1:]
        _set_up_process()
    name, *arguments = argv if argv and argv[0] in SUBCOMMANDS else ["score", *argv]
    try:
        import_module(f"{__name__}.{name}").main(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_PIPE_CLOSED)
    except _USER_ERRORS as error:
        print(f"vecmetric: {_one_line(error)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    finally:
        if is_program:
            gc.freeze()  # The collections at exit then have nothing to walk.


def _set_up_process() -> None:
    # Start-up makes objects that all stay: collecting every 700 of them finds nothing.
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    warnings.formatwarning = lambda message, *_, **__: f"vecmetric: warning: {message}\n"
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("vecmetric: %(message)s"))
    for name in ("vecmetric", "sacrebleu"):
        logger = logging.getLogger(name)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False


def _one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    lines = (line.strip() for line in str(error).splitlines())
    return " ".join(filter(None, lines)) or type(error).__name__
