"""The `vecmetric` command: chooses the subcommand, and ends it cleanly whatever happens."""

import gc
import io
import logging
import os
import signal
import sys
import warnings
from importlib import import_module

SUBCOMMANDS = ("rank", "train", "correlate", "mbr", "report")

# What a shell reports for a program ended by SIGINT, SIGPIPE or SIGTERM.
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143
_LOGGERS = ("vecmetric", "sacrebleu")
_logged: set[str] = set()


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
    except Exception as error:
        from vecmetric.cli.failures import is_bug, one_line

        if is_bug(error):
            error.add_note("This is a bug in vecmetric, not in your input. Please report it.")
            raise
        if sys.flags.dev_mode:
            raise
        print(f"vecmetric: {one_line(error)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    finally:
        if is_program:
            gc.freeze()  # The collections at exit then have nothing to walk.


def silence_notes() -> None:
    """For --quiet. Warnings still show."""
    for name in _LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)


def _set_up_process() -> None:
    # A job scheduler's SIGTERM unwinds as Ctrl-C does, which removes a half-written output.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    # Start-up makes objects that all stay: collecting every 700 of them finds nothing.
    gc.set_threshold(500_000)
    # By default idle BLAS threads spin for some 50 ms, on cores that the kernels want.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    warnings.formatwarning = lambda message, *_, **__: f"vecmetric: warning: {message}\n"
    # Dask logs a traceback for a lost scheduler, which the command reports in one line.
    logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("vecmetric: %(message)s"))
    handler.addFilter(_first_time)
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False


def _first_time(record: logging.LogRecord) -> bool:
    """A warning about the text would otherwise repeat for every block of it."""
    message = record.getMessage()
    new = message not in _logged
    _logged.add(message)
    return new
