"""Trains a small DLRM on made-up tastes, and writes dlrm.onnx and tables.json into a folder. It needs torch and onnx.

Items 0 to 99 are one genre, 100 to 199 the next, and so on. Each made-up person likes one genre.
"""

import argparse
import json
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

GENRES, GENRE_SIZE, WIDTH = 10, 100, 16
ITEMS = GENRES * GENRE_SIZE
AXES = {"activity": "batch", "candidates": "batch", "history": "liked", "history_offsets": "batch"}


class Dlrm(nn.Module):  # type: ignore[misc]
    """A vector for the dense features and one for each sparse one; their dot products; and an MLP over those."""

    def __init__(self) -> None:
        super().__init__()
        self.bottom = nn.Sequential(nn.Linear(1, 32), nn.ReLU(), nn.Linear(32, WIDTH))
        self.candidates = nn.Embedding(ITEMS, WIDTH)
        self.history = nn.EmbeddingBag(ITEMS, WIDTH, mode="mean")
        self.top = nn.Sequential(nn.Linear(WIDTH + 3, 32), nn.ReLU(), nn.Linear(32, 1))
        for table in (self.candidates, self.history):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, activity: Tensor, candidates: Tensor, history: Tensor, history_offsets: Tensor) -> Tensor:
        dense = self.bottom(torch.log(1 + activity))
        vectors = torch.stack([dense, self.candidates(candidates), self.history(history, history_offsets)], 1)
        products = torch.bmm(vectors, vectors.transpose(1, 2)).flatten(1)[:, [3, 6, 7]]  # below the diagonal
        return torch.sigmoid(self.top(torch.cat([dense, products], 1)))[:, 0]


def made_up_batch(size: int) -> tuple[tuple[Tensor, ...], Tensor]:
    """The model's inputs, and whether each person likes the candidate."""
    genres, lengths = torch.randint(GENRES, (size,)), torch.randint(1, 8, (size,))
    history = genres.repeat_interleave(lengths) * GENRE_SIZE + torch.randint(GENRE_SIZE, (int(lengths.sum()),))
    offered = torch.where(torch.rand(size) < 0.4, genres, torch.randint(GENRES, (size,)))
    candidates = offered * GENRE_SIZE + torch.randint(GENRE_SIZE, (size,))
    return (lengths.float()[:, None], candidates, history, lengths.cumsum(0) - lengths), (offered == genres).float()


def trained() -> Dlrm:
    torch.manual_seed(0)
    model = Dlrm()
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(300):
        inputs, likes = made_up_batch(512)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy(model(*inputs), likes).backward()
        optimizer.step()
    model.eval()
    return model


def save(model: Dlrm, folder: Path) -> None:
    path, axes = folder / "dlrm.onnx", {name: {0: axis} for name, axis in AXES.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = made_up_batch(4)[0]
        torch.onnx.export(
            model, example, path, input_names=list(AXES), output_names=["scores"], dynamic_axes=axes, dynamo=False
        )
    exported = onnx.load(path)
    onnx.helper.set_model_props(exported, {"items": str(ITEMS)})
    onnx.save(exported, path)
    tables = [{"tensor": "candidates.weight", "type": "int8"}, {"tensor": "history.weight", "type": "int4"}]
    (folder / "tables.json").write_text(json.dumps({"embedding_tables": {"tables": tables}}, indent=2) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    destination = parser.parse_args().folder
    destination.mkdir(parents=True, exist_ok=True)
    save(trained(), destination)
