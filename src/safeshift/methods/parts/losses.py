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


def source_weighted_domain_loss(d: Tensor, w: Tensor) -> Tensor:
    """L_dom(w): target rows keep the weight 1."""
    return domain_loss(d, torch.cat([w, torch.ones_like(w)]))


def weighted_cross_entropy(logits: Tensor, labels: Tensor, w: Tensor) -> Tensor:
    """sum(w CE) / sum(w)"""
    return (mean_one(w) * F.cross_entropy(logits, labels, reduction="none")).mean()


def mean_one(w: Tensor) -> Tensor:
    """Detached and scaled to mean 1; all ones if every weight is 0."""
    w = w.detach()
    return torch.where(w.mean() > 0, w / w.mean(), 1.0)


def class_sums(f: Tensor, y: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The sum of each class's rows, and their number as a column."""
    members = (y == torch.arange(classes, device=y.device)[:, None]).to(f.dtype)
    return members @ f, members.sum(1, keepdim=True)


def unit_by_constant(f: Tensor) -> Tensor:
    """Rows of length 1, with the length detached."""
    return f / f.detach().norm(dim=-1, keepdim=True).clamp_min(1e-8)


def pseudo_label_loss(logits: Tensor, teacher_logits: Tensor, threshold: float) -> Tensor:
    """Cross-entropy against the teacher's confident answers, averaged over all rows."""
    confidence, labels = teacher_logits.detach().softmax(1).max(1)
    return ((confidence > threshold) * F.cross_entropy(logits, labels, reduction="none")).mean()


def squared_spectral_norms(f: Tensor) -> Tensor:
    """smax^2 of each matrix in a stack."""
    # The largest eigenvalue of the smaller Gram matrix costs far less than an SVD.
    gram = f @ f.mT if f.shape[1] <= f.shape[2] else f.mT @ f
    # The solver now and then fails on many zero eigenvalues, as masked rows leave, so shift them.
    shift = gram.detach().amax((1, 2))
    identity = torch.eye(gram.shape[1], device=f.device)
    return torch.linalg.eigvalsh(gram + shift[:, None, None] * identity)[:, -1] - shift
