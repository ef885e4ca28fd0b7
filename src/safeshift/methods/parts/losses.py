"""Terms that several methods share."""

import torch
from torch import Tensor
from torch.nn import functional as F


def entropy(logits: Tensor) -> Tensor:
    """H(p) of each row."""
    log_p = logits.log_softmax(1)
    return -(log_p.exp() * log_p).sum(1)


def certainty(logits: Tensor) -> Tensor:
    """u = 1 + exp(-H(p)), detached and scaled to mean 1."""
    u = 1 + torch.exp(-entropy(logits.detach()))
    return u / u.mean()


def domain_loss(d: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """L_dom, from a discriminator's logits for b source rows and then b target rows."""
    d_s, d_t = d.chunk(2)
    return (weights * -F.logsigmoid(torch.cat([d_s, -d_t]))).mean()


def pseudo_label_loss(logits: Tensor, teacher_logits: Tensor, threshold: float) -> Tensor:
    """Cross-entropy against the teacher's confident answers, averaged over all rows."""
    confidence, labels = teacher_logits.detach().softmax(1).max(1)
    return ((confidence > threshold) * F.cross_entropy(logits, labels, reduction="none")).mean()
