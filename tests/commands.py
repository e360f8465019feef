"""Runs vecmetric's and sacreBLEU's commands as a user would."""

import os
import subprocess
import sys

# The command, made to take the path of a large corpus: vecmetric's own metrics, many blocks.
IN_BLOCKS = (
    "from vecmetric.core import blocks; blocks.block_size = lambda metrics: 2000;"
    "from vecmetric.cli import main, score; score.score_if_small = lambda *_: []; main()"
)
PROGRAMS = {
    "vecmetric": ["-m", "vecmetric"],
    "blocks": ["-c", IN_BLOCKS],
    "sacrebleu": ["-m", "sacrebleu"],
}


def command_line(program, arguments):
    words = arguments.split() if isinstance(arguments, str) else list(map(str, arguments))
    return [sys.executable, *PROGRAMS[program], *words]


def run(arguments, folder, program="vecmetric", stdin=b"", **environment):
    """The finished process, with its output as text."""
    done = subprocess.run(
        command_line(program, arguments),
        cwd=folder,
        input=stdin,
        capture_output=True,
        env={**os.environ, **environment},
        timeout=300,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def output(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments, status=1, **options):
    """The one line with which the command fails."""
    done = run(*arguments, **options)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def write_lines(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
