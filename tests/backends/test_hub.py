"""Downloads, and the hub's cache, with the real client against a hub on loopback."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from huggingface_hub import constants, file_download, hf_api

from tests.mock_hub import COMMIT, MockHub
from vecmetric.backends import hashes
from vecmetric.backends.hub import model_folder

FILES = {
    "config.json": b"{}",
    "tokenizer.json": b'{"model": 1}',
    "tokenizer_config.json": b'{"do_lower_case": true}',
    "model.safetensors": b"weights" * 1000,
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = MockHub(FILES | {"pytorch_model.bin": b"older", "results.json": b"[]"})
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("VECMETRIC_CACHE", str(tmp_path / "own"))
    yield server
    server.close()


def test_only_what_decides_scores_is_downloaded_and_only_once(hub):
    folder, revision = model_folder("a/b")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == FILES
    hub.requests.clear()
    assert model_folder("a/b") == (folder, revision) == (folder, COMMIT[:12])
    assert not hub.requests


def test_shards_are_downloaded(hub):
    shards = {f"model-0000{i}-of-00002.safetensors": b"shard %d" % i for i in (1, 2)}
    index = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))}).encode()
    del hub.files["model.safetensors"]
    hub.files |= shards | {"model.safetensors.index.json": index}
    assert len(list(model_folder("a/b")[0].glob("*model*"))) == 3


@pytest.mark.parametrize("lost", FILES)
def test_a_cache_that_lacks_a_file_fetches_only_that(hub, lost):
    file = model_folder("a/b")[0] / lost
    file.resolve().unlink()
    file.unlink()
    hub.requests.clear()
    model_folder("a/b")
    assert hub.downloads() == [lost] and file.read_bytes() == FILES[lost]


def test_a_repository_without_a_tokenizer_configuration_is_asked_once(hub, monkeypatch):
    del hub.files["tokenizer_config.json"]
    folder, _ = model_folder("a/b")
    hub.requests.clear()
    model_folder("a/b")
    assert not hub.requests
    shutil.rmtree(folder.parent.parent / ".no_exist")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.warns(UserWarning, match="has no tokenizer_config"):
        assert model_folder("a/b")[0] == folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a/misspelt"], "Check the spelling"),
        (["a/b c"], "Check the spelling"),
        (["a/gated"], "it is gated"),
        (["a/busy"], "HTTP status 503"),
        (["a/b", "v9"], "no revision v9"),
        (["a/b", None, ["vocab.txt"]], "has no vocab.txt"),
    ],
)
def test_the_hubs_refusals_are_not_blamed_on_the_network(hub, arguments, cause):
    with pytest.raises(OSError, match=cause) as raised:
        model_folder(*arguments)
    assert "network" not in str(raised.value)


def test_an_unreachable_hub_is(hub):
    hub.close()
    with pytest.raises(OSError, match=r"cannot be reached.*hf download a/b"):
        model_folder("a/b")


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_full_or_read_only_cache_is_named(hub, monkeypatch, number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(file_download, "http_get", fail)
    with pytest.raises(OSError, match=f"{os.strerror(number)}.*HF_HOME"):
        model_folder("a/b")


def test_a_file_in_the_place_of_the_cache_is_named(hub, tmp_path):
    (tmp_path / "hub").touch()
    with pytest.raises(OSError, match=r"cannot be written.*HF_HOME"):
        model_folder("a/b")


@pytest.mark.parametrize("pinned", [False, True])
def test_damage_is_refused_though_a_whole_file_is_hashed_only_once(hub, monkeypatch, pinned):
    monkeypatch.setattr(hashes, "_SMALLEST_REMEMBERED", 0)
    weights = model_folder("a/b")[0] / "model.safetensors"
    arguments = ["a/b"]
    if pinned:  # Its content is known, so it is checked even in a cache that has no links.
        weights.resolve().replace(weights)
        arguments += [COMMIT, [weights.name], hashes.content_hash([weights])]
    with monkeypatch.context() as patch:
        patch.setattr(hashes.hashlib, "file_digest", lambda *_: pytest.fail("hashed again"))
        model_folder(*arguments)
    weights.write_bytes(FILES[weights.name][:-100] + bytes(100))
    os.utime(weights, ns=(0, 0))
    with pytest.raises(ValueError, match=r"damaged.*--force-download"):
        model_folder(*arguments)


def test_ctrl_c_does_not_wait_for_the_first_download(hub, sample, tmp_path):
    """The hub never sends the rest, so the command ends only if it stops waiting."""
    hub.stalled = "model.safetensors"
    for name in ("ref.en", "system-a.en"):  # Enough for several threads.
        lines = (sample.folder / name).read_text(encoding="utf-8").splitlines()
        text = "".join(f"{line} {n}\n" for n in range(5000 // len(lines)) for line in lines)
        (tmp_path / name).write_text(text, encoding="utf-8")
    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DOWNLOAD_TIMEOUT": "600",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "VECMETRIC_THREADS": "4",
        "TQDM_POSITION": "-1",  # The hub's client then shows its bars without a terminal.
    }
    command = [sys.executable, "-m", "vecmetric", "ref.en", "-i", "system-a.en", "-m", "mlp"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | settings, stderr=subprocess.PIPE
    ) as process:
        try:
            assert hub.stalling.wait(120)
            while b"B/s" not in (shown := process.stderr.read1()):
                assert shown
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert hub.downloads() == [hub.stalled]
