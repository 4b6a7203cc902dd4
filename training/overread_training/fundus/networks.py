"""Networks built on ConvNeXt (Liu et al. 2022; Atto's weights by Ross Wightman).

It normalises each pixel's features by themselves. A network with batch statistics would carry
the training cameras' statistics to every other camera.
"""

from dataclasses import dataclass

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from overread.kinds.fundus.measure.picture import GRADED_PX


@dataclass(frozen=True)
class Architecture:
    repository: str
    widths: tuple[int, ...]
    depths: tuple[int, ...]


_WIDTHS = (40, 80, 160, 320)
_ATTO = Architecture("timm/convnext_atto.d2_in1k", _WIDTHS, (2, 2, 6, 2))
_TINY = Architecture("timm/convnext_tiny.fb_in22k", (96, 192, 384, 768), (3, 3, 9, 3))
_MARGIN_PX = 24
"""Leaves 1.4 disc diameters of a close-up."""


def pretrained_weights(repository: str) -> dict[str, Tensor]:
    """From the Hugging Face hub."""
    return load_file(hf_hub_download(repository, "model.safetensors"))


class _PixelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)}
        )
        self.gamma = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.norm(self.conv_dw(features).permute(0, 2, 3, 1))
        change: Tensor = self.mlp["fc2"](functional.gelu(self.mlp["fc1"](mixed)))
        return features + (change * self.gamma.to(change.dtype)).permute(0, 3, 1, 2)


class _Stage(nn.Module):
    def __init__(self, index: int, shape: Architecture) -> None:
        super().__init__()
        before, width = shape.widths[index - 1], shape.widths[index]
        halve = [_PixelNorm(before, eps=1e-6), nn.Conv2d(before, width, 2, 2)] if index else []
        self.downsample = nn.Sequential(*halve)
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(shape.depths[index])))

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.blocks(self.downsample(features))
        return output


class Backbone(nn.Module):
    """Feature maps at 1/4, 1/8, 1/16 and 1/32 of the picture's size."""

    def __init__(self, n_stages: int, shape: Architecture = _ATTO) -> None:
        super().__init__()
        self.repository, first = shape.repository, shape.widths[0]
        self.stem = nn.Sequential(nn.Conv2d(3, first, 4, 4), _PixelNorm(first, eps=1e-6))
        self.stages = nn.ModuleList(_Stage(index, shape) for index in range(n_stages))

    def load_pretrained(self) -> None:
        weights = pretrained_weights(self.repository)
        self.load_state_dict(
            {name: weights[name].reshape(own.shape) for name, own in self.state_dict().items()}
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [self.stem(pictures)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


class Outliner(nn.Module):
    """Disc and cup logits at a quarter of the picture's size, and a logit for "this is retina".

    It works at any scale, so the same weights find the disc in a whole field and outline it
    in a close-up.
    """

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.backbone = Backbone(3)
        self.lateral = nn.ModuleList(
            nn.Sequential(_PixelNorm(own), nn.Conv2d(own, width, 1)) for own in _WIDTHS[:3]
        )
        self.merge = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.GELU()) for _ in range(2)
        )
        self.outlines = nn.Conv2d(width, 2, 3, padding=1)
        self.retina = nn.Sequential(nn.LayerNorm(_WIDTHS[2]), nn.Linear(_WIDTHS[2], 1))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.backbone(pictures)
        merged = self.lateral[2](maps[2])
        for level in (1, 0):
            doubled = functional.interpolate(merged, scale_factor=2.0, mode="bilinear")
            merged = self.merge[level](doubled + self.lateral[level](maps[level]))
        # The gain lets sharp edges form within the few steps that a CPU affords.
        return 4 * self.outlines(merged), self.retina(maps[2].mean((2, 3)))[:, 0]


class Convolutional(nn.Module):
    """Features of a whole close-up."""

    def __init__(self, n_stages: int = 4, shape: Architecture = _ATTO) -> None:
        super().__init__()
        self.n_features = shape.widths[n_stages - 1]
        self.backbone = Backbone(n_stages, shape)
        self.norm = nn.LayerNorm(self.n_features, elementwise_affine=False)

    def load_pretrained(self) -> None:
        self.backbone.load_pretrained()

    def forward(self, pictures: Tensor) -> Tensor:
        output: Tensor = self.norm(self.backbone(pictures)[-1].mean((2, 3)))
        return output


class Inner(Convolutional):
    """Features of the close-up's middle, enlarged. Tight crops show no more than this."""

    def forward(self, pictures: Tensor) -> Tensor:
        middle = pictures[..., _MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
        return super().forward(functional.interpolate(middle, GRADED_PX, mode="bilinear"))


class Grey(Convolutional):
    """Features of a close-up without its colours."""


class Teacher(Convolutional):
    """Three stages of ConvNeXt-Tiny, which takes too long to run on every photograph."""

    def __init__(self) -> None:
        super().__init__(3, _TINY)
        self.backbone.stem.requires_grad_(False)
        self.backbone.stages[0].requires_grad_(False)

    def forward(self, pictures: Tensor) -> Tensor:
        # Before the last stage, a few places have features far larger than the others'.
        places = self.norm(self.backbone(pictures)[-1].float().permute(0, 2, 3, 1))
        output: Tensor = self.norm(places.mean((1, 2)))
        return output
