"""Detectors in the style of YOLO, as PyTorch modules with random weights."""

from typing import Any

import torch
import torchvision
from torch import Tensor, nn

CLASSES, BINS = 80, 16


def conv(inputs: int, outputs: int, taps: int = 3, stride: int = 1, groups: int = 1, linear: bool = False) -> nn.Module:
    product = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=False)
    return nn.Sequential(product, nn.BatchNorm2d(outputs), nn.Identity() if linear else nn.SiLU())


def doubled(x: Tensor) -> Tensor:
    return nn.functional.interpolate(x, scale_factor=2.0)


def decode(x: Tensor, stride: int) -> Tensor:
    """Turns a head's distributions over distances into boxes, and gives [batch, 4 + classes, points]."""
    ys, xs = torch.meshgrid(*(torch.arange(size, dtype=x.dtype) + 0.5 for size in x.shape[2:]), indexing="ij")
    centres = torch.stack([xs, ys]).flatten(1)
    bins, logits = x.flatten(2).split([4 * BINS, CLASSES], 1)
    shares = bins.reshape(x.shape[0], 4, BINS, -1).softmax(2)
    before, after = (shares * torch.arange(BINS).view(-1, 1)).sum(2).chunk(2, 1)
    return torch.cat([(centres - before) * stride, (centres + after) * stride, (logits - 2).sigmoid()], 1)


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class SplitBlock(nn.Module):  # type: ignore[misc]
    """Half of the channels pass through `inner`, and both halves and its result are joined."""

    def __init__(self, inputs: int, outputs: int, half: int, inner: nn.Module) -> None:
        super().__init__()
        self.first, self.inner, self.last = conv(inputs, 2 * half, 1), inner, conv(3 * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        a, b = self.first(x).chunk(2, 1)
        return self.last(torch.cat([a, b, self.inner(b)], 1))


class PoolingPyramid(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze, self.join = conv(channels, channels // 2, 1), conv(2 * channels, channels, 1)
        self.pool = nn.MaxPool2d(5, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.squeeze(x)]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        return self.join(torch.cat(pooled, 1))


class Detector(nn.Module):  # type: ignore[misc]
    """A backbone, pooling at three scales, a neck, heads, and non-maximum suppression."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(3, 16, 3, 2), conv(16, 32, 3, 2), self.block(32, 32))
        self.stages = nn.ModuleList(
            nn.Sequential(conv(c, 2 * c, 3, 2), self.block(2 * c, 2 * c)) for c in (32, 64, 128)
        )
        self.pyramid = PoolingPyramid(256)
        self.neck = nn.ModuleList([self.block(256 + 128, 128), self.block(128 + 64, 64)])
        width = 4 * BINS + CLASSES
        self.heads = nn.ModuleList(nn.Sequential(conv(c, 64), nn.Conv2d(64, width, 1)) for c in (256, 128, 64))

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        half = outputs // 2
        return SplitBlock(inputs, outputs, half, Residual(conv(half, half), conv(half, half)))

    def forward(self, image: Tensor) -> Any:
        maps = [self.stem(image)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        levels = [self.pyramid(maps.pop())]
        for block in self.neck:
            levels.append(block(torch.cat([doubled(levels[-1]), maps.pop()], 1)))
        found = torch.cat([decode(self.heads[i](x), 32 >> i) for i, x in enumerate(levels)], 2)
        if self.training:
            return found
        boxes, (scores, classes) = found[0, :4].T, found[0, 4:].max(0)
        best = scores.topk(20).indices
        kept = best[torchvision.ops.nms(boxes[best], scores[best], 0.45)]
        return found, boxes[kept], scores[kept], classes[kept]


class TwoPaths(nn.Module):  # type: ignore[misc]
    """Two residual blocks on half of the channels, beside a plain projection."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        blocks = [Residual(conv(half, half), conv(half, half)) for _ in range(2)]
        self.deep, self.plain = nn.Sequential(conv(channels, half, 1), *blocks), conv(channels, half, 1)
        self.join = conv(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.deep(x), self.plain(x)], 1))


class SpatialAttention(nn.Module):  # type: ignore[misc]
    """Attention among the pixels, and a small MLP, on half of the channels."""

    HEADS, KEY, VALUE = 2, 32, 64

    def __init__(self) -> None:
        super().__init__()
        half = self.HEADS * self.VALUE
        self.first, self.last = conv(2 * half, 2 * half, 1), conv(2 * half, 2 * half, 1)
        self.qkv = conv(half, self.HEADS * (2 * self.KEY + self.VALUE), 1, linear=True)
        self.places, self.project = conv(half, half, groups=half, linear=True), conv(half, half, 1, linear=True)
        self.mlp = Residual(conv(half, 2 * half, 1), conv(2 * half, half, 1, linear=True))

    def forward(self, x: Tensor) -> Tensor:
        a, b = self.first(x).chunk(2, 1)
        heads = self.qkv(b).reshape(b.shape[0], self.HEADS, 2 * self.KEY + self.VALUE, -1)
        q, k, v = heads.split([self.KEY, self.KEY, self.VALUE], 2)
        weights = (q.transpose(2, 3) @ k * self.KEY**-0.5).softmax(3)
        mixed = (v @ weights.transpose(2, 3)).reshape(b.shape) + self.places(v.reshape(b.shape))
        return self.last(torch.cat([a, self.mlp(b + self.project(mixed))], 1))


class Yolo11(nn.Module):  # type: ignore[misc]
    """The layers and widths of YOLO11n, which has 2.6 million weights. It ends before suppression."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                nn.Sequential(
                    *(conv(3, 16, 3, 2), conv(16, 32, 3, 2), self.shallow(32, 64, 16)),
                    *(conv(64, 64, 3, 2), self.shallow(64, 128, 32)),
                ),
                nn.Sequential(conv(128, 128, 3, 2), SplitBlock(128, 128, 64, TwoPaths(64))),
                nn.Sequential(
                    *(conv(128, 256, 3, 2), SplitBlock(256, 256, 128, TwoPaths(128))),
                    *(PoolingPyramid(256), SpatialAttention()),
                ),
            ]
        )
        self.up = nn.ModuleList([self.shallow(384, 128, 64), self.shallow(256, 64, 32)])
        self.halve = nn.ModuleList([conv(64, 64, 3, 2), conv(128, 128, 3, 2)])
        self.down = nn.ModuleList([self.shallow(192, 128, 64), SplitBlock(384, 256, 128, TwoPaths(128))])
        widths = (64, 128, 256)
        self.boxes = nn.ModuleList(nn.Sequential(conv(c, 64), conv(64, 64), nn.Conv2d(64, 4 * BINS, 1)) for c in widths)
        self.classes = nn.ModuleList(
            nn.Sequential(self.separable(c, 80), self.separable(80, 80), nn.Conv2d(80, CLASSES, 1)) for c in widths
        )

    @staticmethod
    def shallow(inputs: int, outputs: int, half: int) -> nn.Module:
        return SplitBlock(inputs, outputs, half, Residual(conv(half, half // 2), conv(half // 2, half)))

    @staticmethod
    def separable(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(conv(inputs, inputs, groups=inputs), conv(inputs, outputs, 1))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.stages[0](image)
        middle = self.stages[1](fine)
        coarse = self.stages[2](middle)
        middle = self.up[0](torch.cat([doubled(coarse), middle], 1))
        levels = [self.up[1](torch.cat([doubled(middle), fine], 1))]
        for halve, block, beside in zip(self.halve, self.down, (middle, coarse), strict=True):
            levels.append(block(torch.cat([halve(levels[-1]), beside], 1)))
        heads = [torch.cat([self.boxes[i](x), self.classes[i](x)], 1) for i, x in enumerate(levels)]
        return torch.cat([decode(x, 8 << i) for i, x in enumerate(heads)], 2)
