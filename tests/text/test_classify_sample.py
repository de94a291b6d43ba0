"""The classify sample, on a model whose scores are its input: each pixel's channel is a class."""

import json

import numpy as np
import pytest
import torch

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
NAMES = ["it's", 'say "hi"', "both ' and \"", "crème brûlée", "a\\b, {c}: 😀", "\u00a0x\U000e0001"]


def write_picture(path, pixels):
    path.write_bytes(b"P6 %d %d 255\n" % pixels.shape[1::-1] + pixels.astype(np.uint8).tobytes())
    return path


def top_five(program, *arguments):
    lines = program("ingot_classify")(*arguments, "--device", "cpu").stdout.splitlines()
    return [line.split("  ", 1)[1] for line in lines], [float(line.split()[0]) for line in lines]


@pytest.mark.parametrize(
    ("shape", "picture", "scaled", "options"),
    [
        (["batch", 3, 14, 14], (48, 96), (16, 32), []),
        ([1, 4, 6, 3], (50, 30), (10, 6), ["--crop", 1]),
        ([2, 3, "side", "side"], (3, 4), (6, 8), ["--crop", 1, "--size", 6]),
    ],
)
def test_a_picture_is_scaled_and_cropped_as_pytorch_does(program, toy_model, tmp_path, shape, picture, scaled, options):
    ranges = {name: [1, 64, 1] for name in shape if isinstance(name, str)}
    model = toy_model({"pixels": ("f32", shape)}, dimensions=ranges)
    pixels = np.random.default_rng(1).integers(0, 256, (*picture, 3))
    labels, chances = top_five(program, model, write_picture(tmp_path / "a.ppm", pixels), *options)

    planes = torch.tensor(pixels / 255).permute(2, 0, 1)[None]
    resized = torch.nn.functional.interpolate(planes, scaled, mode="bilinear", antialias=True)[0].permute(1, 2, 0)
    height, width = (6 if size == "side" else size for size in (shape[2:] if shape[1] == 3 else shape[1:3]))
    top, left = (scaled[0] - height) // 2, (scaled[1] - width) // 2
    scores = (resized.numpy()[top : top + height, left : left + width] - MEAN) / STD
    scores = (scores.transpose(2, 0, 1) if shape[1] == 3 else scores).ravel()
    best = np.argsort(-scores)[:5]
    assert labels == [str(index) for index in best]
    assert chances == pytest.approx((np.exp(scores) / np.exp(scores).sum())[best], abs=5.01e-5)  # four decimals


@pytest.fixture
def six_classes(toy_model, tmp_path):
    """The arguments for a picture whose scores fall from class 0 on, and sum to 1 as probabilities do."""
    picture = write_picture(tmp_path / "a.ppm", np.array([[[102, 51, 41]], [[31, 20, 10]]]))
    options = [picture, "--crop", 1, "--mean", 0, "--std", "1,1,1"]
    return lambda **metadata: [toy_model({"pixels": ("f32", [1, 2, 1, 3])}, metadata=metadata), *options]


@pytest.mark.parametrize(
    ("key", "spell"),
    [
        ("names", lambda names: repr(dict(enumerate(names)))),
        ("names", lambda names: json.dumps(dict(enumerate(names)), indent=1)),
        ("labels", json.dumps),
        ("classes", "\n".join),
    ],
)
def test_labels_come_from_the_metadata(program, six_classes, key, spell):
    for names in (NAMES, NAMES[::-1]):
        labels, chances = top_five(program, *six_classes(**{key: spell(names)}))
        assert labels == names[:5]
        assert chances == pytest.approx(np.array([102, 51, 41, 31, 20]) / 255, abs=5.01e-5)


def test_a_file_of_labels_comes_first_and_must_fit(program, six_classes, tmp_path):
    arguments = [*six_classes(names=repr(list("uvwxyz"))), "--labels", tmp_path / "labels.txt"]
    names = ["[background]", "", *NAMES[:4]]
    (tmp_path / "labels.txt").write_bytes("\r\n".join([*names, "", ""]).encode("utf-8-sig"))
    assert top_five(program, *arguments)[0] == names[:5]
    (tmp_path / "labels.txt").write_text("\n".join("abcdefg"))
    assert "labels.txt: there are 7 labels" in program("ingot_classify").refuses(*arguments)


def test_metadata_that_is_malformed_gives_numbers(program, six_classes):
    assert top_five(program, *six_classes(names="{0: 'a', 1: 'b"))[0] == list("01234")


def test_bad_input_is_refused(program, six_classes, tmp_path):
    classify = program("ingot_classify")
    model, picture, *_ = six_classes()
    assert "toy.json can't be read as a" in classify.refuses(model, tmp_path / "toy.json")
    assert "none.txt can't be read" in classify.refuses(model, picture, "--labels", tmp_path / "none.txt")
    for option in (["--std", 0], ["--mean", "1,2"], ["--crop", 2], ["--top", 1], ["--mean"]):
        classify(model, picture, *option, status=2)
