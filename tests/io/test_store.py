"""Model folders under savers and readers that run at once."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from vecmetric.io import store


def save_and_read(folder, saver):
    for n in range(100 * saver, 100 * saver + 15):
        store.write(folder, {"n": n}, {"w": np.full(3, n)})
        config, arrays = store.read(folder)
        assert arrays["w"].tolist() == [config["n"]] * 3


@pytest.mark.parametrize("processes", [False, True])
def test_savers_at_once_leave_one_whole_model(tmp_path, processes):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn) if processes else ThreadPoolExecutor(4) as pool:
        list(pool.map(save_and_read, [tmp_path] * 4, range(4)))
    assert store.read(tmp_path)[0]["n"] % 100 == 14
    assert len(list(tmp_path.glob("*.safetensors"))) == 1


def test_a_save_between_a_readers_two_files_gives_the_new_model(tmp_path, monkeypatch):
    store.write(tmp_path, {"n": 1}, {"w": np.ones(1)})
    checksum = store._checksum

    def interrupted(config):
        monkeypatch.setattr(store, "_checksum", checksum)
        store.write(tmp_path, {"n": 2}, {"w": np.zeros(1)})
        return checksum(config)

    monkeypatch.setattr(store, "_checksum", interrupted)
    config, arrays = store.read(tmp_path)
    assert (config, arrays["w"].tolist()) == ({"n": 2}, [0])


def test_reading_writes_nothing_and_lost_weights_are_named(tmp_path):
    store.write(tmp_path, {"n": 1}, {"w": np.ones(1)})
    (tmp_path / store._LOCK).unlink(missing_ok=True)
    before = sorted(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns
    store.read(tmp_path)
    assert (sorted(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns) == before
    next(tmp_path.glob("*.safetensors")).unlink()
    with pytest.raises(ValueError, match=r"damaged.*weights-"):
        store.read(tmp_path)
