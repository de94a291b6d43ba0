"""The networks that networks.py exports, as PyTorch modules."""

from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn


class FirstOutput(nn.Module):  # type: ignore[misc]
    def __init__(self, inner: nn.Module, **options: Any) -> None:
        super().__init__()
        self.inner, self.options = inner, options

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x, **self.options)[0]


def calibrated(module: nn.Module, size: int) -> nn.Module:
    """Random weights shrink a signal to nothing, unless the batch norms have seen one."""
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(4, 3, size, size))
    return module


def conv(inputs: int, outputs: int, taps: int = 3, stride: int = 1) -> nn.Module:
    product = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(product, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = conv(inputs, outputs, 1), conv(3 * half, outputs, 1)
        self.inner = nn.Sequential(conv(half, half), conv(half, half))

    def forward(self, x: Tensor) -> Tensor:
        a, b = self.first(x).chunk(2, 1)
        return self.last(torch.cat([a, b, b + self.inner(b)], 1))


class Detector(nn.Module):  # type: ignore[misc]
    """In YOLO's style: a backbone, pooling at three scales, a neck, distributions over distances, and suppression."""

    CLASSES, BINS = 80, 16

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(3, 16, 3, 2), conv(16, 32, 3, 2), SplitBlock(32, 32))
        self.stages = nn.ModuleList(
            nn.Sequential(conv(c, 2 * c, 3, 2), SplitBlock(2 * c, 2 * c)) for c in (32, 64, 128)
        )
        self.squeeze, self.pool, self.join = conv(256, 128, 1), nn.MaxPool2d(5, 1, 2), conv(512, 256, 1)
        self.neck = nn.ModuleList([SplitBlock(256 + 128, 128), SplitBlock(128 + 64, 64)])
        width = 4 * self.BINS + self.CLASSES
        self.heads = nn.ModuleList(nn.Sequential(conv(c, 64), nn.Conv2d(64, width, 1)) for c in (256, 128, 64))

    def decode(self, x: Tensor, stride: int) -> Tensor:
        """[batch, 4 + classes, points]"""
        ys, xs = torch.meshgrid(torch.arange(x.shape[2]) + 0.5, torch.arange(x.shape[3]) + 0.5, indexing="ij")
        centres = torch.stack([xs, ys]).flatten(1)
        bins, logits = x.flatten(2).split([4 * self.BINS, self.CLASSES], 1)
        shares = bins.reshape(x.shape[0], 4, self.BINS, -1).softmax(2)
        before, after = (shares * torch.arange(self.BINS).view(-1, 1)).sum(2).chunk(2, 1)
        return torch.cat([(centres - before) * stride, (centres + after) * stride, (logits - 2).sigmoid()], 1)

    def forward(self, image: Tensor) -> Any:
        maps = [self.stem(image)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        pooled = [self.squeeze(maps.pop())]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        levels = [self.join(torch.cat(pooled, 1))]
        for block in self.neck:
            levels.append(block(torch.cat([nn.functional.interpolate(levels[-1], scale_factor=2.0), maps.pop()], 1)))
        found = torch.cat([self.decode(self.heads[i](x), 32 >> i) for i, x in enumerate(levels)], 2)
        if self.training:
            return found
        boxes, (scores, classes) = found[0, :4].T, found[0, 4:].max(0)
        best = scores.topk(20).indices
        kept = best[torchvision.ops.nms(boxes[best], scores[best], 0.45)]
        return found, boxes[kept], scores[kept], classes[kept]


def whisper_encoder(frames: int) -> nn.Module:
    """It insists on as many frames as it has positions for, so a shorter input needs a shorter table."""
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    encoder.config.max_source_positions = frames // 2
    encoder.embed_positions = nn.Embedding.from_pretrained(encoder.embed_positions.weight[: frames // 2].clone())
    return FirstOutput(encoder)


def module_for(name: str, size: int) -> nn.Module:
    torch.manual_seed(0)
    classifier = transformers.AutoModelForImageClassification.from_pretrained
    if name == "resnet":
        return FirstOutput(classifier("microsoft/resnet-50"))
    if name == "vit":
        return FirstOutput(classifier("google/vit-base-patch16-224"), interpolate_pos_encoding=size != 224)
    if name == "whisper":
        return whisper_encoder(size)
    return (
        calibrated(torchvision.models.mobilenet_v3_large(), 128)
        if name == "mobilenet"
        else calibrated(Detector(), size)
    )


def export(name: str, shape: tuple[int, ...], dynamic: dict[int, str], dynamo: bool, path: Path) -> None:
    # The newer exporter takes a size of 1 for a constant.
    example = torch.randn(2 if 0 in dynamic else shape[0], *shape[1:])
    options: dict[str, Any] = {"dynamic_axes": {"x": dynamic}, "opset_version": 17}
    if dynamo:
        options = {"dynamic_shapes": (dynamic,), "verbose": False}
    torch.onnx.export(module_for(name, shape[-1]).eval(), (example,), path, input_names=["x"], dynamo=dynamo, **options)
