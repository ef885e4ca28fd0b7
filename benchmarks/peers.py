"""DANN steps in two other libraries, with the plain loop's networks and loaders."""

from collections import OrderedDict

import torch
from torch import nn

from benchmarks.plain import SGD, dann_networks, training_batches
from safeshift.models.layers import reverse_gradient


class Reversal(nn.Module):
    def forward(self, f):
        return reverse_gradient(f, 0.5)


def skada(work, *tuning):
    from skada.deep import DANN

    extractor, head, critic = dann_networks(work, tuning)
    net = DANN(
        nn.Sequential(OrderedDict(extractor=extractor, head=head)),
        layer_name="extractor",
        domain_classifier=nn.Sequential(Reversal(), critic, nn.Sigmoid()),
        device=work.device,
        train_split=None,
        lr=SGD["lr"],
        **{f"optimizer__{key}": value for key, value in SGD.items() if key != "lr"},
    ).initialize()
    batches = training_batches(work)
    domains = torch.tensor([1, -2], device=work.device).repeat_interleave(work.batch)
    positions = torch.arange(2 * work.batch, device=work.device)

    def step():
        x_s, y_s, x_t = next(batches)
        rows = {"X": torch.cat([x_s, x_t]), "sample_domain": domains, "sample_idx": positions}
        return net.train_step((rows, torch.cat([y_s, torch.full_like(y_s, -1)])))["loss"].item()

    return work.rate(step, work.warm_steps, work.steps, 2 * work.batch)


def pytorch_adapt(work, *tuning):
    from pytorch_adapt.hooks import DANNHook

    networks = dann_networks(work, tuning)
    hook = DANNHook([torch.optim.SGD(networks.parameters(), **SGD)])
    models, batches = dict(zip("GCD", networks, strict=True)), training_batches(work)
    zeros = torch.zeros(work.batch, dtype=torch.long, device=work.device)

    def step():
        x_s, y_s, x_t = next(batches)
        rows = {"src_imgs": x_s, "src_labels": y_s, "target_imgs": x_t}
        return hook(models | rows | {"src_domain": zeros, "target_domain": zeros + 1})

    return work.rate(step, work.warm_steps, work.steps, 2 * work.batch)
