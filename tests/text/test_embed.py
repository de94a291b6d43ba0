"""embed, tokenize and the embed sample, on models whose vectors tell which ids, mask and types they were given."""

import json

import numpy as np
import pytest

from tests.text.corpus import TEXTS
from tests.text.encoder_shapes import fresh

ALL_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
LENGTH = 24
RANGES = {"batch": [1, 4, 3], "sequence": [1, 64, LENGTH]}
SENTENCES = [text for text in TEXTS if "\0" not in text] + ["a", "b", "a [SEP] b", "[a,b]"]


@pytest.fixture
def encoder(toy_model):
    def write(shape=("batch", "sequence"), names=ALL_INPUTS, kind="i64", ranges=RANGES, **options):
        options.setdefault("tokenizer", fresh("bert_uncased"))
        used = {name: ranges[name] for name in shape if name in ranges}
        return toy_model(dict.fromkeys(names, (kind, shape)), dimensions=used, **options)

    return write


def expected(inputs, names=ALL_INPUTS, limit=LENGTH, pad_to=None, shape="bert_uncased"):
    """What tests/text/toy_model.cpp gives for each text alone, and how many tokens it loses."""
    oracle = fresh(shape)
    whole = oracle.encode_batch(inputs)
    oracle.enable_truncation(limit)
    if pad_to:
        oracle.enable_padding(length=pad_to, pad_id=oracle.token_to_id("[PAD]"))
    vectors, dropped = [], []
    for each, uncut in zip(inputs, whole, strict=True):
        encoding = oracle.encode(*each) if isinstance(each, tuple) else oracle.encode(each)
        ids = np.array(encoding.ids)
        mask = np.array(encoding.attention_mask) if "attention_mask" in names else np.ones_like(ids)
        weights = mask * np.arange(1, len(ids) + 1)
        types = weights @ encoding.type_ids if "token_type_ids" in names else 0
        vectors.append([mask.sum(), weights @ ids, types, (1 - mask) @ ids])
        dropped.append(len(uncut.ids) - sum(encoding.attention_mask))
    return np.array(vectors), dropped


def arguments(inputs):
    pairs = [each if isinstance(each, tuple) else (each,) for each in inputs]
    return [word for texts in pairs for pair in zip(("--text", "--pair"), texts, strict=False) for word in pair]


def embed(ingot, model, *options):
    result = json.loads(ingot("embed", model, "--json", "--device", "cpu", *options).stdout)
    assert result["device"].startswith("cpu")
    return np.array(result["vectors"]), result["dropped_tokens"]


@pytest.mark.parametrize("inputs", [SENTENCES, list(zip(SENTENCES, reversed(SENTENCES), strict=True))])
@pytest.mark.parametrize(
    ("shape", "names", "kind"),
    [
        (("batch", "sequence"), ALL_INPUTS, "i64"),
        (("batch", "sequence"), ALL_INPUTS[:1], "i32"),
        ((1, "sequence"), ALL_INPUTS[:2], "i64"),
        ((5, "sequence"), ALL_INPUTS, "i32"),
        ((5, "sequence"), ALL_INPUTS[::2], "i64"),
        (("batch", LENGTH), ALL_INPUTS, "i64"),
        ((7, LENGTH), ALL_INPUTS, "i32"),
        ((2, LENGTH), ALL_INPUTS[:1], "i64"),
    ],
)
def test_each_text_reaches_the_model_as_tokenizers_prepares_it(ingot, encoder, inputs, shape, names, kind):
    vectors, dropped = embed(ingot, encoder(shape, names, kind), *arguments(inputs))
    pinned = shape[1] == LENGTH
    wanted, wanted_dropped = expected(inputs, names, pad_to=LENGTH if pinned else None)
    columns = 4 if pinned else 3  # the amount of padding is otherwise ours to choose
    assert vectors[:, :columns].tolist() == wanted[:, :columns].tolist()
    assert dropped == wanted_dropped
    assert 0 in dropped and max(dropped) > 0


def test_sizes_stay_above_the_least_that_the_model_takes(ingot, encoder):
    model = encoder(ranges={"batch": [3, 4, 4], "sequence": [10, 64, LENGTH]})
    vectors, _ = embed(ingot, model, "--text", TEXTS[4], "--max-tokens", 6)
    assert vectors.tolist() == expected(TEXTS[4:5], limit=6, pad_to=10)[0].tolist()


def test_a_short_text_is_not_padded_to_the_length_of_a_long_one(ingot, encoder):
    vectors, _ = embed(ingot, encoder(), "--text", "a", "--text", TEXTS[4], "--text", "b")
    assert vectors.tolist() == expected(["a", TEXTS[4], "b"])[0].tolist()


def test_one_text_goes_with_several_pairs_and_a_cut_is_reported(ingot, encoder):
    model = encoder(outputs=["hidden", "logits"], tokenizer=fresh("xlm_roberta"))
    done = ingot("embed", model, "--text", "a", "--pair", "", "--pair", TEXTS[4], "--max-tokens", 9, "--batch", 1)
    wanted, dropped = expected([("a", ""), ("a", TEXTS[4])], limit=9, shape="xlm_roberta")
    assert np.loadtxt(done.stdout.splitlines()).tolist() == wanted.tolist()
    assert f"text 2 is too long, and {dropped[1]} of its tokens" in done.stderr


def test_plain_keeps_a_control_token_as_text(ingot, encoder):
    vectors, _ = embed(ingot, encoder(), "--text", "a [SEP]", "--plain")
    assert vectors.tolist() == expected(["a [ SEP ]"])[0].tolist()


@pytest.mark.parametrize(
    ("encoding", "end", "last"), [("utf-8", "\n", ""), ("utf-8-sig", "\r\n", "\r\n"), ("utf-16", "\r", "\r")]
)
def test_each_line_of_a_file_gives_one_vector(ingot, encoder, tmp_path, encoding, end, last):
    lines = ["Größe", "", "", " a\u2028b "]
    (tmp_path / "lines.txt").write_bytes((end.join(lines) + last).encode(encoding))
    vectors, _ = embed(ingot, encoder(tokenizer=fresh("roberta")), "--file", tmp_path / "lines.txt")
    assert vectors[:, :3].tolist() == expected(lines, shape="roberta")[0][:, :3].tolist()


def test_tokenize_takes_a_pair_and_cuts_nothing(ingot, encoder):
    model, oracle = encoder(), fresh("bert_uncased")
    assert json.loads(ingot("tokenize", model, "--text", TEXTS[4]).stdout) == oracle.encode(TEXTS[4]).ids
    for pair in ("", TEXTS[5]):
        assert (
            json.loads(ingot("tokenize", model, "--text", "a", "--pair", pair).stdout) == oracle.encode("a", pair).ids
        )


def test_the_output_named_embedding_is_preferred(ingot, encoder):
    vectors, _ = embed(ingot, encoder(outputs=["infinite", "logits", "embedding"]), "--text", "a")
    assert vectors.tolist() == expected(["a"])[0].tolist()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outputs": ["hidden"]}, "no f32 output of shape [batch, n]. Convert it with --pooling"),
        ({"outputs": ["start", "end"]}, "(start, end). Convert it with --pooling"),
        ({"outputs": ["infinite"]}, "text 1: the model gave a value that is not finite"),
        ({"tokenizer": None}, "--tokenizer"),
        ({"names": ["input_ids", "position_ids"]}, "the input 'position_ids'"),
        ({"kind": "f32"}, "i32 or i64"),
    ],
)
def test_a_model_that_gives_no_vector_for_a_text_is_refused(ingot, encoder, options, words):
    assert words in ingot.refuses("embed", encoder(**options), "--text", "a")


def test_wrong_requests_are_refused(ingot, encoder, tmp_path):
    model = encoder()
    (tmp_path / "empty.txt").touch()
    assert "empty.txt is empty" in ingot.refuses("embed", model, "--file", tmp_path / "empty.txt")
    assert "2 texts and 1 of --pair" in ingot.refuses("embed", model, "--text", "a", "--text", "b", "--pair", "c")
    assert "at most 64 tokens" in ingot.refuses("embed", model, "--text", "a", "--max-tokens", 65)
    assert "no room for a text" in ingot.refuses("embed", model, "--text", "a", "--max-tokens", 2)
    assert "--pair goes with" in ingot.refuses("tokenize", model, "--messages", "m.json", "--pair", "c")
    assert "ingot embed" in ingot.refuses("generate", model, "--prompt", "a")
    ingot("embed", model, status=2)


def test_a_language_model_is_not_an_encoder(ingot, converted, tiny):
    assert "ingot generate" in ingot.refuses("embed", converted(tiny("padded_vocabulary")), "--text", "a")


def test_the_sample_prints_cosine_similarities(program, encoder):
    sentences = ["", "!", TEXTS[4]]
    model = encoder(shape=("batch", LENGTH))
    lines = program("ingot_embed")(model, "--device", "cpu", *sentences).stdout.splitlines()
    vectors = expected(sentences, pad_to=LENGTH)[0]
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert np.loadtxt(lines, usecols=range(3)) == pytest.approx(units @ units.T, abs=5.01e-4)  # three decimals
    assert lines[2].endswith(TEXTS[4])
