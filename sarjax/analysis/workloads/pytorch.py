"""YOLOv8 in PyTorch, with a sarjax network's weights, as a peer to time. This needs `torch`."""

import functools
from typing import Any

import numpy as np
import torch
from flax import nnx
from torch.nn.functional import interpolate, max_pool2d
from torch.nn.utils import fuse_conv_bn_eval

from sarjax.analysis.workloads.timing import Job
from sarjax.models.blocks import Bottleneck, C2f, PyramidPooling
from sarjax.models.layers import EPSILON, MOMENTUM, Convolution, Projection
from sarjax.models.yolo import Yolo

_PRECISIONS = {"PyTorch": False, "PyTorch in bfloat16": True}


class Twin:
    """Maps images to the class logits and distance logits of each level, with channels last.

    In evaluation mode its batch norms are folded into its convolutions.
    """

    def __init__(self, network: Yolo, *, training: bool) -> None:
        kinds = Convolution | Projection
        ours = [module for _, module in nnx.iter_modules(network) if isinstance(module, kinds)]
        self.layers = torch.nn.ModuleList(_layer(module, training) for module in ours)
        self.layers.to(memory_format=torch.channels_last)
        self._network: Any = network
        self._of = dict(zip(map(id, ours), self.layers, strict=True))

    def __call__(self, images: np.ndarray) -> list[torch.Tensor]:
        body, neck, head = self._network.backbone, self._network.neck, self._network.head
        run = self._run
        p3 = run(torch.from_numpy(images).permute(0, 3, 1, 2), body.stem, body.stage2, body.stage3)
        p4 = run(p3, body.stage4)
        p5 = run(p4, body.stage5, body.pooling)
        p4 = run(torch.cat([interpolate(p5, scale_factor=2), p4], 1), neck.down4)
        p3 = run(torch.cat([interpolate(p4, scale_factor=2), p3], 1), neck.down3)
        p4 = run(torch.cat([run(p3, neck.halve3), p4], 1), neck.up4)
        p5 = run(torch.cat([run(p4, neck.halve4), p5], 1), neck.up5)
        branches = zip([p3, p4, p5] * 2, [*head.classes, *head.distances], strict=True)
        return [run(level, branch).permute(0, 2, 3, 1) for level, branch in branches]

    def _run(self, features: torch.Tensor, *modules: Any) -> torch.Tensor:
        for module in modules:
            match module:
                case Convolution() | Projection():
                    features = self._of[id(module)](features)
                case nnx.Sequential():
                    features = self._run(features, *module.layers)
                case Bottleneck():
                    result = self._run(features, module.first, module.second)
                    features = features + result if module.shortcut else result
                case C2f():
                    parts = list(self._run(features, module.split).chunk(2, 1))
                    parts.extend(self._run(parts[-1], link) for link in module.chain)
                    features = self._run(torch.cat(parts, 1), module.merge)
                case PyramidPooling():
                    parts = [self._run(features, module.narrow)]
                    parts.extend(max_pool2d(parts[-1], 5, 1, 2) for _ in range(3))
                    features = self._run(torch.cat(parts, 1), module.merge)
        return features


def inference_jobs(network: Yolo, images: np.ndarray) -> dict[str, Job]:
    """In each precision. A call gives the logits."""
    twin = Twin(network, training=False)

    def job(bfloat16: bool) -> list[torch.Tensor]:
        with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
            return twin(images)

    return {name: functools.partial(job, half) for name, half in _PRECISIONS.items()}


def training_jobs(network: Yolo, images: np.ndarray) -> dict[str, Job]:
    """In each precision. A call takes a clipped AdamW step, and gives the loss."""
    twin = Twin(network, training=True)
    optimiser = torch.optim.AdamW(twin.layers.parameters(), fused=True)

    def job(bfloat16: bool) -> float:
        with torch.autocast("cpu", enabled=bfloat16):
            logits = twin(images)
        loss = torch.stack([level.float().square().sum() for level in logits]).sum()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.layers.parameters(), 10.0)
        optimiser.step()
        return float(loss.detach())

    return {name: functools.partial(job, half) for name, half in _PRECISIONS.items()}


def _layer(module: Convolution | Projection, training: bool) -> torch.nn.Module:
    def tensor(variable: nnx.Variable[Any]) -> torch.Tensor:
        return torch.tensor(np.asarray(variable[...]))

    size, _, inputs, outputs = module.kernel.shape
    stride, bare = getattr(module, "stride", 1), isinstance(module, Projection)
    convolution = torch.nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=bare)
    convolution.weight.data = tensor(module.kernel).permute(3, 2, 0, 1).contiguous()
    if isinstance(module, Projection):
        convolution.bias = torch.nn.Parameter(tensor(module.bias))
        return convolution
    norm, ours = torch.nn.BatchNorm2d(outputs, EPSILON, 1 - MOMENTUM), module.norm
    norm.weight.data, norm.bias.data = tensor(ours.scale), tensor(ours.bias)
    norm.running_mean, norm.running_var = tensor(ours.mean), tensor(ours.variance)
    stages = (
        [convolution, norm] if training else [fuse_conv_bn_eval(convolution.eval(), norm.eval())]
    )
    return torch.nn.Sequential(*stages, torch.nn.SiLU(inplace=True))
