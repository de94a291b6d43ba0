"""The networks that networks.py exports, as PyTorch modules."""

from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation

from tests.graphs.torch_detectors import Detector, Yolo11

TORCHVISION_NAMES = {
    "mobilenet": "mobilenet_v3_large",
    "mobilenet2": "mobilenet_v2",
    "efficientnet": "efficientnet_b0",
    "resnext": "resnext50_32x4d",
    "regnet": "regnet_y_800mf",
    "densenet": "densenet121",
    "deeplab": "deeplabv3_mobilenet_v3_large",
    "lraspp": "lraspp_mobilenet_v3_large",
}


class FirstOutput(nn.Module):  # type: ignore[misc]
    def __init__(self, inner: nn.Module, key: int | str = 0, **options: Any) -> None:
        super().__init__()
        self.inner, self.key, self.options = inner, key, options

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x, **self.options)[self.key]


def calibrated(module: nn.Module, size: int) -> nn.Module:
    """Random weights shrink a signal to nothing, unless the batch norms have seen one."""
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(4, 3, size, size))
    return module


class UNet(nn.Module):  # type: ignore[misc]
    """It labels each pixel with one of 21 classes."""

    WIDTHS = (16, 32, 64, 128, 256)

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(self.pair(a, b) for a, b in zip((3, *self.WIDTHS), self.WIDTHS, strict=False))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(c, c // 2, 2, 2) for c in self.WIDTHS[:0:-1])
        self.up = nn.ModuleList(self.pair(c, c // 2) for c in self.WIDTHS[:0:-1])
        self.head = nn.Conv2d(self.WIDTHS[0], 21, 1)

    @staticmethod
    def pair(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(Conv2dNormActivation(inputs, outputs), Conv2dNormActivation(outputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.down[0](x)]
        for block in self.down[1:]:
            maps.append(block(nn.functional.max_pool2d(maps[-1], 2)))
        x = maps.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([maps.pop(), enlarge(x)], 1))
        return self.head(x)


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
    if name == "wav2vec2":
        return FirstOutput(transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h"))
    if name in ("deeplab", "lraspp"):
        segmenter = torchvision.models.get_model(TORCHVISION_NAMES[name], weights_backbone=None)
        return FirstOutput(calibrated(segmenter, 128), "out")
    if name in ("detector", "yolo"):
        return calibrated(Detector() if name == "detector" else Yolo11(), size)
    return calibrated(UNet() if name == "unet" else torchvision.models.get_model(TORCHVISION_NAMES[name]), 128)


def export(name: str, shape: tuple[int, ...], dynamic: dict[int, str], dynamo: bool, path: Path) -> None:
    # The newer exporter takes a size of 1 for a constant.
    example = torch.randn(2 if 0 in dynamic else shape[0], *shape[1:])
    options: dict[str, Any] = {"dynamic_axes": {"x": dynamic}, "opset_version": 17}
    if dynamo:
        options = {"dynamic_shapes": (dynamic,), "verbose": False}
    torch.onnx.export(module_for(name, shape[-1]).eval(), (example,), path, input_names=["x"], dynamo=dynamo, **options)
