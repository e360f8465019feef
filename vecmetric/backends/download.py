"""Downloads a model into the hub's cache, or says why that failed."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import constants, errors, hf_hub_download, model_info

from vecmetric.backends import checkpoint

_DISK_ERRORS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS),
    *(errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST),
)


def download(name: str, revision: str | None, files: Sequence[str] | None) -> Path:
    """The cache's folder for the model, once it has `files`, or else the files that decide scores.

    Files come one by one on the calling thread, so that Ctrl-C stops them and each has a progress
    bar in bytes. The library's `snapshot_download` would wait for its threads to finish.
    """
    try:
        return _fetch(name, revision, files)
    except Exception as error:  # The hub's client raises its own, its HTTP library's and OS errors.
        raise OSError(
            f"cannot download the model {name}: {_explain(error, name, revision, files)}"
        ) from error


def command(name: str, revision: str | None, files: Sequence[str] | None) -> str:
    """The shell command that downloads the same."""
    pinned = ["--revision", revision] if revision else []
    return " ".join(["hf download", name, *(files or ()), *pinned])


class _MissingFiles(Exception):
    """The repository exists, but has not the files needed."""


def _fetch(name: str, revision: str | None, files: Sequence[str] | None) -> Path:
    # Without a network this request fails at once, where a download would retry for long.
    listing = model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    offered = {file.rfilename for file in listing.siblings or ()}
    first, *others = files or [checkpoint.CONFIG]
    if missing := sorted({first, *others} - offered):
        raise _MissingFiles(", ".join(missing))
    # Asking by a branch's name records its commit in the cache. The rest comes from that commit.
    folder = Path(hf_hub_download(name, first, revision=revision)).parents[first.count("/")]

    def fetch(wanted: Sequence[str]) -> None:
        for file in wanted:
            hf_hub_download(name, file, revision=folder.name)

    if files:
        fetch(others)
        return folder
    if not (weights := checkpoint.weight_files(folder, offered)):
        raise _MissingFiles("model.safetensors or pytorch_model.bin")
    # The tokenizer's configuration comes after its other files, as the sign that it is whole.
    fetch([f for f in checkpoint.settings_files(offered) if f != checkpoint.TOKENIZER_CONFIG])
    try:
        fetch([checkpoint.TOKENIZER_CONFIG])  # Where there is none, the cache records that.
    except errors.EntryNotFoundError:
        if checkpoint.TOKENIZER_CONFIG in offered:
            raise
    fetch(weights[:1])
    fetch(checkpoint.weight_files(folder, offered)[1:])  # The first was the index of these shards.
    return folder


def _explain(
    error: BaseException, name: str, revision: str | None, files: Sequence[str] | None
) -> str:
    """The cause and its remedy."""
    if isinstance(error, errors.LocalEntryNotFoundError):
        error = error.__cause__ or error
    if isinstance(error, _MissingFiles):
        return f"its repository has no {error}"
    if isinstance(error, errors.GatedRepoError):
        return (
            f"it is gated. Ask for access at {constants.ENDPOINT}/{name}, then run `hf auth login`"
        )
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return (
            "there is no such folder, and the hub has no such repository. Check the spelling, or "
            "run `hf auth login` if it is private"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"its repository has no revision {revision}"
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        remedy = "check HF_TOKEN, or run `hf auth login`" if status in (401, 403) else "try later"
        return f"the hub answered with HTTP status {status}: {remedy}"
    for number in _DISK_ERRORS:
        # The Xet client, written in Rust, has the number only in its message.
        own = getattr(error, "errno", None) == number
        if own or f"(os error {number})" in str(error):
            return (
                f"the cache {constants.HF_HUB_CACHE} cannot be written ({os.strerror(number)}). "
                "Set HF_HOME to a writable folder with room for the model"
            )
    cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"{error!r:.160}"
    return (
        f"it is not all on this machine, and the hub cannot be reached ({cause}). Where there is "
        f"a network, run `{command(name, revision, files)} --local-dir FOLDER`; then name that "
        "folder in the backend, as in fast:FOLDER, accurate:FOLDER, hf:FOLDER or nmt:FOLDER, or "
        "as COMET's model"
    )
