"""Finds a pretrained model's files: in a folder, in the hub's cache, or by downloading once."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vecmetric.atomic import replacing

_TEXT_FILES = ("*.json", "*.model", "*.spm", "*.txt", "*.codes")
# In order of preference. transformers reads the second kind with torch's `weights_only`.
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")


def cache_folder() -> Path:
    """Where vecmetric keeps what it can rebuild: `VECMETRIC_CACHE`, or the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("VECMETRIC_CACHE") or Path(home) / "vecmetric")


def content_hash(files: Sequence[Path]) -> str:
    """Twelve digits that stand for the files' bytes. Each is read again only once it changes."""
    return hashlib.sha256("".join(map(_file_hash, files)).encode()).hexdigest()[:12]


def model_folder(
    name_or_folder: str, revision: str | None = None, files: Sequence[str] | None = None
) -> tuple[Path, str]:
    """The folder that holds a model, and its hub revision or else a hash of its content.

    `files` are those needed: by default the configuration, tokenizer and weights. A model in the
    hub's cache is used without any network call.
    """
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        if not _complete(folder, files):
            needed = ", ".join(files or ("config.json", "model.safetensors"))
            raise FileNotFoundError(f"{folder} is not a model folder: it should hold {needed}")
        patterns = files or _TEXT_FILES + _WEIGHT_FILES
        return folder, content_hash(sorted({f for name in patterns for f in folder.glob(name)}))
    if name_or_folder.startswith((".", "/", "~")) or name_or_folder.count("/") > 1:
        raise FileNotFoundError(f"there is no model folder {name_or_folder}")
    snapshot = _cached(name_or_folder, revision, files) or _download(
        name_or_folder, revision, files
    )
    return snapshot, snapshot.name[:12]


def _cached(name: str, revision: str | None, files: Sequence[str] | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, files[0] if files else "config.json", revision=revision)
    if isinstance(found, str) and _complete(Path(found).parent, files):
        return Path(found).parent
    return None


def _download(name: str, revision: str | None, files: Sequence[str] | None) -> Path:
    from huggingface_hub import snapshot_download

    # Weights come last, so a folder that has them is whole.
    rounds = [files] if files else [_TEXT_FILES, *([kind] for kind in _WEIGHT_FILES)]
    cause = "it lacks the files needed"
    try:
        for patterns in rounds:
            folder = snapshot_download(
                name, revision=revision, allow_patterns=list(patterns), ignore_patterns="*/*"
            )
            if _complete(Path(folder), files):
                return Path(folder)
        cause += ", or the hub cannot be reached"
    except Exception as error:  # The hub's client raises its own, its HTTP library's and OS errors.
        cause = type(error).__name__
    arguments = " ".join([name, *(files or ()), *(["--revision", revision] if revision else ())])
    raise OSError(
        f"the model {name} is not on this machine, and downloading it failed ({cause}). Where "
        f"there is a network, run `hf download {arguments} --local-dir FOLDER`; then name that "
        "folder in the backend, as in fast:FOLDER, accurate:FOLDER, hf:FOLDER or nmt:FOLDER"
    )


def _complete(folder: Path, files: Sequence[str] | None) -> bool:
    if files:
        return all((folder / name).is_file() for name in files)
    weights = [file for kind in _WEIGHT_FILES for file in folder.glob(kind)]
    # A shard is named like model-00001-of-00003.safetensors.
    shards = {int(file.stem[-5:]) if "-of-" in file.stem else 1 for file in weights}
    return (folder / "config.json").is_file() and bool(weights) and len(weights) >= min(shards)


def _file_hash(file: Path) -> str:
    status = file.stat()
    state = f"{file.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    note = cache_folder() / "hashes" / hashlib.sha256(os.fsencode(state)).hexdigest()
    with suppress(OSError, ValueError):
        if len(known := bytes.fromhex(note.read_text())) == 32:
            return known.hex()
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if status.st_size > 1 << 24:
        with suppress(OSError):  # Without a writable cache the file is just read each time.
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(note) as temporary:
                temporary.write_text(digest)
    return digest
