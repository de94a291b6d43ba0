"""`ingot tune`. Which variant wins depends on the machine, so tests/runtime/tuner_test.cpp has the choosing."""

import json

import numpy as np
import pytest

from tests.graphs.net import Net


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "ingot/pipelines"


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_a_decoder_answers_alike_whether_its_tuning_is_whole_or_damaged(ingot, converted, tiny, cache, device):
    oracle = tiny("llama")
    model = converted(oracle)
    before = model.read_bytes()
    assert str(cache) in ingot("tune", model, "--device", device).stdout
    assert model.read_bytes() == before
    [kept] = cache.glob("tuning-*")
    for content in (kept.read_bytes(), kept.read_bytes()[:-3], b""):
        kept.write_bytes(content)
        assert ingot.logits(model, oracle, device) == pytest.approx(oracle.logits, abs=1e-3)


def test_a_network_is_tuned_at_its_default_sizes_or_at_those_given(ingot, cache, tmp_path):
    net = Net()
    source = net.save(tmp_path / "net.onnx", net.MatMul(net.input("x", "rows", 64), net.weights(64, 48)))
    model = ingot.convert(source, tmp_path / "net.ingot")
    ingot("tune", model, "--device", "cpu")
    [kept] = cache.glob("tuning-*")
    size = kept.stat().st_size
    np.save(tmp_path / "x.npy", np.ones((3, 64), np.float32))
    ingot("tune", model, "--device", "cpu", "--input", f"x={tmp_path}/x.npy")
    assert kept.stat().st_size > size


def test_it_says_so_where_nothing_has_variants(ingot, cache, tmp_path):
    net = Net()
    model = ingot.convert(net.save(tmp_path / "net.onnx", net.Relu(net.input("x", 2, 8))), tmp_path / "net.ingot")
    said = ingot("tune", model, "--device", "cpu").stdout
    assert "No step has variants" in said
    assert "x [2, 8]" in said
    assert not list(cache.glob("tuning-*"))


def test_a_decoders_logits_are_tuned_for_sequences_that_decode_together(ingot, converted, tiny, cache):
    report = json.loads(ingot("tune", converted(tiny("llama")), "--device", "cpu", "--json").stdout)
    longest = int(report["sizes"].split()[2])
    bands, together = 2 + (longest - 1).bit_length(), 6  # 1, 2, 3, 4, 8, 16...
    assert report["kinds_timed"] == 4 * bands + together  # a layer has four matmuls


def test_tuning_that_cannot_be_kept_is_an_error(ingot, converted, tiny, cache):
    cache.parent.write_text("a file where the folder would be")
    assert "keeping what was tuned" in ingot.refuses("tune", converted(tiny("llama")), "--device", "cpu")
