"""Finds a pretrained model's files: in a folder, in the hub's cache, or by downloading once."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from vecmetric.backends import checkpoint
from vecmetric.backends.hashes import content_hash, file_hash

_SHA256 = re.compile("[0-9a-f]{64}")


def model_folder(
    name_or_folder: str,
    revision: str | None = None,
    files: Sequence[str] | None = None,
    content: str | None = None,
) -> tuple[Path, str]:
    """The folder that holds a model, and its hub revision or else a hash of its content.

    `files` are those needed: by default the configuration, tokenizer and weights. A whole model in
    the hub's cache is used without any network call, and a damaged one is refused.

    For a pinned `revision`, `content` is the `content_hash` of its `files` in sorted order. A
    folder with that content counts as the revision.
    """
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        if not (found := _needed(folder, files)):
            needed = ", ".join(files or ("config.json", "model.safetensors"))
            raise FileNotFoundError(f"{folder} is not a model folder: it should hold {needed}")
        digest = content_hash(found)
        return folder, revision[:12] if revision and digest == content else digest
    if name_or_folder.startswith((".", "/", "~")) or name_or_folder.count("/") > 1:
        raise FileNotFoundError(f"there is no model folder {name_or_folder}")
    snapshot = _snapshot(name_or_folder, revision, files)
    found = _needed(snapshot, files)
    intact = content_hash(found) == content if content else all(map(_is_intact, found))
    if not intact:
        from vecmetric.backends.download import command

        names = [file.relative_to(snapshot).as_posix() for file in found]
        raise ValueError(
            f"the copy of {name_or_folder} in {snapshot} is damaged: fetch it again with "
            f"`{command(name_or_folder, snapshot.name, names)} --force-download`"
        )
    return snapshot, snapshot.name[:12]


def _snapshot(name: str, revision: str | None, files: Sequence[str] | None) -> Path:
    """The model's folder in the hub's cache, after fetching whatever it lacks."""
    cached = _cached(name, revision, files)
    if cached and (files or _knows_tokenizer(name, cached)):
        return cached
    from vecmetric.backends.download import download

    try:
        return download(name, revision, files)
    except OSError:
        if not cached:
            raise
    # Some repositories have no such file, and only the hub can tell whether this is one of them.
    warnings.warn(
        f"the cached {name} has no {checkpoint.TOKENIZER_CONFIG}, and none could be fetched: "
        "if its repository has one, these scores may differ from those of the whole model",
        stacklevel=2,
    )
    return cached


def _cached(name: str, revision: str | None, files: Sequence[str] | None) -> Path | None:
    """The cache's folder, if it has `files`, or else the weights and a vocabulary."""
    from huggingface_hub import try_to_load_from_cache

    first = files[0] if files else checkpoint.CONFIG
    try:
        found = try_to_load_from_cache(name, first, revision=revision)
    except ValueError:  # A name that no repository can have; `download` says so.
        return None
    if not isinstance(found, str):
        return None
    folder = Path(found).parents[first.count("/")]
    usable = _needed(folder, files) and (files or checkpoint.has_vocabulary(folder))
    return folder if usable else None


def _knows_tokenizer(name: str, folder: Path) -> bool:
    """Whether the cache has the tokenizer's configuration, or a record that there is none."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, checkpoint.TOKENIZER_CONFIG, revision=folder.name)
    return found is not None


def _needed(folder: Path, files: Sequence[str] | None) -> list[Path]:
    """The model's files in sorted order, or none unless they are all there."""
    paths = sorted(folder / name for name in files or checkpoint.deciding_files(folder))
    return paths if all(path.is_file() for path in paths) else []


def _is_intact(file: Path) -> bool:
    """In the hub's cache, a large file is a link to one that is named after its SHA-256."""
    if file.is_symlink() and _SHA256.fullmatch(expected := file.readlink().name):
        return file_hash(file) == expected
    # A crash leaves zeros where data was never written, and no parser of word lists objects.
    return file.suffix not in (".txt", ".codes") or not file.read_bytes().endswith(b"\0")
