"""Small tokenizers, trained on the spot, with the pipelines that published text encoders have."""

import functools
from collections.abc import Callable
from typing import Any

from sentencepiece import SentencePieceNormalizer  # type: ignore[import-not-found]
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.text.corpus import TEXTS
from tests.text.shapes import byte_level, edited

TRAINING = TEXTS[:9] + TEXTS[13:16] + TEXTS[-1:]  # the other scripts stay unknown


@functools.cache
def charsmap() -> bytes:
    """SentencePiece's default rules: field 2 of its NormalizerSpec, which follows the name."""
    spec: bytes = SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec()
    at = spec.index(b"\x12", spec.index(b"nmt_nfkc")) + 1
    digits = next(count for count in range(1, 6) if spec[at + count - 1] < 0x80)
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(spec[at : at + digits]))
    return spec[at + digits : at + digits + size]


def word_piece(prefix: str = "##", longest: int = 100, **normalizer: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=longest))
    tokenizer.normalizer = normalizers.BertNormalizer(**normalizer)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    specials = ["[UNK]", "[CLS]", "[SEP]", "[PAD]"]
    trainer = trainers.WordPieceTrainer(
        vocab_size=700, special_tokens=specials, continuing_subword_prefix=prefix, show_progress=False
    )
    tokenizer.train_from_iterator(TRAINING, trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.decoder = decoders.WordPiece(prefix, cleanup=prefix == "##")
    return tokenizer


def unusual_word_piece() -> Tokenizer:
    tokenizer = word_piece("@", 6, clean_text=False, handle_chinese_chars=False, strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_tokens(["Hello", "do not"])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A:1 [CLS]:2", pair="$B:0 [SEP]:3 $A:1 [CLS]:2", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    return tokenizer


def unigram(*steps: Any, words: bool = False) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = normalizers.Sequence(list(steps))
    cuts = [pre_tokenizers.WhitespaceSplit()] * words + [pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(cuts)
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = trainers.UnigramTrainer(vocab_size=500, special_tokens=specials, unk_token="<unk>", show_progress=False)
    tokenizer.train_from_iterator(TRAINING, trainer)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


def albert() -> Tokenizer:
    accents = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()]
    spaces = [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), " ")]
    return unigram(*accents, normalizers.Precompiled(charsmap()), *spaces)


def unigram_with_bytes() -> Tokenizer:
    def add_bytes(description: dict[str, Any]) -> None:
        description["model"]["byte_fallback"] = True
        description["model"]["vocab"] += [[f"<0x{byte:02X}>", 0.0] for byte in range(0xF0)]  # too few for an emoji
        description["added_tokens"].pop()

    tokenizer = edited(unigram(), add_bytes)
    tokenizer.post_processor = None
    return tokenizer


def roberta() -> Tokenizer:
    tokenizer = byte_level(last=pre_tokenizers.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(["<pad>"])
    start, end = ((token, tokenizer.token_to_id(token)) for token in ("<s>", "</s>"))
    tokenizer.post_processor = processors.RobertaProcessing(end, start)
    return tokenizer


ENCODER_SHAPES: dict[str, Callable[[], Tokenizer]] = {
    "bert_uncased": word_piece,
    "bert_cased": lambda: word_piece(lowercase=False),
    "bert_cased_without_accents": lambda: word_piece(lowercase=False, strip_accents=True),
    "unusual_word_piece": unusual_word_piece,
    "xlm_roberta": lambda: unigram(normalizers.Precompiled(charsmap()), words=True),
    "albert": albert,
    "unigram_with_bytes": unigram_with_bytes,
    "roberta": roberta,
}


@functools.cache
def trained(shape: str) -> str:
    description: str = ENCODER_SHAPES[shape]().to_str()
    return description


def fresh(shape: str) -> Tokenizer:
    """A copy, whose truncation and padding a test may set."""
    return Tokenizer.from_str(trained(shape))
