"""The training loop, and the checkpoint from which it resumes."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pmubench.locators.cnn.inputs import Inputs
from pmubench.locators.cnn.layers import ConvNet
from pmubench.locators.cnn.recipes import Recipe
from pmubench.locators.processor import Processor
from pmubench.progress import bar
from pmubench.seeds import stream
from pmubench.storage import atomic

FORMAT = 1

_SHARD = 64  # records of a batch that one core takes
_CHUNK = 128  # records answered at once
_STATISTICS_RECORDS = 2048


@dataclass(frozen=True, eq=False)
class Labelled:
    records: Tensor  # as `Inputs.read` gives them
    line: Tensor  # (records,)
    fault_type: Tensor  # (records,)

    def __len__(self) -> int:
        return len(self.line)

    def to(self, device: torch.device) -> "Labelled":
        return Labelled(self.records.to(device), self.line.to(device), self.fault_type.to(device))


def logits(inputs: Inputs, network: ConvNet, records: Tensor, on: Processor) -> tuple[Tensor, Tensor]:
    """(records, lines) and (records, types)."""

    @torch.no_grad()
    def answer(chunk: Tensor) -> tuple[Tensor, Tensor]:
        transformed = inputs(chunk.to(on.device))
        with on.autocast():
            return network(transformed)

    network.eval()
    line, fault_type = zip(*on.each(answer, records.split(_CHUNK)), strict=True)
    return torch.cat(line), torch.cat(fault_type)


class Trainer:
    """Every random draw is named after its epoch and step, so a resumed training equals an unbroken one."""

    def __init__(
        self, inputs: Inputs, network: ConvNet, recipe: Recipe, epochs: int, seed: int, on: Processor
    ) -> None:
        self.inputs, self.network, self.recipe = inputs, network, recipe
        self.epochs, self.seed, self.on = epochs, seed, on
        self.optimisers = recipe.optimisers(network, on.precision, on.each)
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self._weights = list(network.parameters())
        self._norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]

    def run(self, train: Labelled, validation: Labelled, checkpoint: Path | None) -> None:
        """Leaves the network with the weights of the epoch that did best on `validation`."""
        if checkpoint and checkpoint.exists():
            with suppress(SafetensorError):  # a damaged checkpoint costs only the time to train again
                self._resume(checkpoint)
        steps = -(-len(train) // self.recipe.batch)
        with bar("Training the CNN", steps * (self.epochs - len(self.history))) as advance:
            for epoch in range(len(self.history), self.epochs):
                order = torch.from_numpy(stream(self.seed, "cnn", "order", epoch).permutation(len(train)))
                order = order.to(self.on.device)
                losses = []
                for step, rows in enumerate(order.tensor_split(steps)):
                    losses.append(self._step(train, rows, epoch + step / steps))
                    advance(1)
                self._measure_statistics(train.records[order[:_STATISTICS_RECORDS]])
                loss = float(torch.stack(losses).mean())
                self.history.append({"epoch": epoch + 1, "loss": loss} | self._validate(validation))
                if max(self.history, key=_merit) is self.history[-1]:
                    self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
                if checkpoint and epoch + 1 < self.epochs:
                    self._save(checkpoint)
        self.network.load_state_dict(self.best)

    def _step(self, train: Labelled, rows: Tensor, epoch: float) -> Tensor:
        def gradients(shard: Tensor, seed: int) -> tuple[Tensor, ...]:
            transformed = self.inputs(train.records[shard])
            generator = torch.Generator(self.on.device).manual_seed(seed)
            with self.on.autocast():
                line, fault_type = self.network(transformed, self.recipe.dropout, generator)
            loss = self._loss(line, fault_type, train, shard) * len(shard) / len(rows)
            return loss.detach(), *torch.autograd.grad(loss, self._weights)

        self.network.train()
        for norm in self._norms:  # the shards would race for the running means
            norm.track_running_stats = False
        shards = rows.tensor_split(-(-len(rows) // _SHARD) if self.on.device.type == "cpu" else 1)
        seeds = stream(self.seed, "cnn", "dropout", repr(epoch)).integers(2**62, size=len(shards)).tolist()
        total, *others = self.on.each(gradients, shards, seeds)
        for other in others:
            for running, part in zip(total, other, strict=True):
                running.add_(part)
        for weights, gradient in zip(self._weights, total[1:], strict=True):
            weights.grad = gradient
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * self.recipe.rate(epoch, self.epochs)
            optimiser.step()
        return total[0]

    def _loss(self, line: Tensor, fault_type: Tensor, truth: Labelled, rows: Tensor | slice) -> Tensor:
        of_type = cross_entropy(fault_type, truth.fault_type[rows])
        return cross_entropy(line, truth.line[rows]) + self.recipe.type_weight * of_type

    @torch.no_grad()
    def _measure_statistics(self, records: Tensor) -> None:
        """Batch normalisation's means and variances under the present weights."""
        for norm in self._norms:
            norm.track_running_stats, norm.momentum = True, None
            norm.reset_running_stats()
        for chunk in records.tensor_split(-(-len(records) // self.recipe.batch)):
            transformed = self.inputs(chunk)
            with self.on.autocast():
                self.network(transformed)

    def _validate(self, validation: Labelled) -> dict[str, float]:
        line, fault_type = logits(self.inputs, self.network, validation.records, self.on)
        return {
            "validation_loss": float(self._loss(line, fault_type, validation, slice(None))),
            "validation_location": float((line.argmax(1) == validation.line).double().mean()),
            "validation_fault_type": float((fault_type.argmax(1) == validation.fault_type).double().mean()),
        }

    @property
    def _identity(self) -> str:
        """A checkpoint of anything else is not resumed."""
        return repr((FORMAT, self.recipe, self.epochs, self.seed, [tuple(w.shape) for w in self._weights]))

    def _save(self, path: Path) -> None:
        parts = {"network": self.network.state_dict(), "best": self.best}
        for number, optimiser in enumerate(self.optimisers):
            parts |= {f"{number}:{index}": state for index, state in optimiser.state_dict()["state"].items()}
        tensors = {
            f"{part}/{name}": value.contiguous()
            for part, named in parts.items()
            for name, value in named.items()
        }
        metadata = {"format": str(FORMAT), "identity": self._identity, "history": json.dumps(self.history)}
        with atomic(path) as temporary:
            temporary.write_bytes(save(tensors, metadata))

    def _resume(self, path: Path) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, "pt") as file:
            if file.metadata()["identity"] != self._identity:
                return
            self.history = json.loads(file.metadata()["history"])
            for key in file.keys():  # noqa: SIM118 (it is not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        self.network.load_state_dict(parts.pop("network"))
        self.best = parts.pop("best")
        for number, optimiser in enumerate(self.optimisers):
            own = {
                int(key.split(":")[1]): state for key, state in parts.items() if key.startswith(f"{number}:")
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": own})


def _merit(epoch: dict[str, float]) -> tuple[float, float]:
    return round(epoch["validation_location"] + epoch["validation_fault_type"], 9), -epoch["validation_loss"]
