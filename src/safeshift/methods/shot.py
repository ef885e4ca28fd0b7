"""SHOT: Liang, Hu and Feng, "Do We Really Need to Access the Source Data?", ICML 2020."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Count, Weight
from safeshift.methods.parts.base import Batch, Method, Phase, Setup, Terms
from safeshift.methods.parts.losses import class_sums, entropy
from safeshift.methods.parts.schedules import lr_factor
from safeshift.methods.parts.survey import Survey

TERMS = ("classification", "information", "cluster")


def information_loss(z_t: Tensor, diversity_weight: float) -> Tensor:
    """H_t - H(mean_t p)"""
    log_mean_p = z_t.log_softmax(1).logsumexp(0, keepdim=True) - math.log(len(z_t))
    return entropy(z_t).mean() - diversity_weight * entropy(log_mean_p).sum()


def cluster_labels(f_t: Tensor, z_t: Tensor, more_rows_than: float) -> Tensor:
    f, classes = F.normalize(F.pad(f_t, (0, 1), value=1)), z_t.shape[1]
    predicted = class_sums(f, z_t.argmax(1), classes)[1].T
    competes = (predicted > more_rows_than) | (predicted.max() <= more_rows_than) & (predicted > 0)

    def nearest(centroids: Tensor) -> Tensor:
        return (f @ F.normalize(centroids).T).masked_fill(~competes, -2).argmax(1)

    return nearest(class_sums(f, nearest(z_t.softmax(1).T @ f), classes)[0])


class SHOT(Method):
    """Train on the source. Then fix the head, and minimise H_t - H(mean p) + 0.3 CE(clusters)."""

    epochs: Count
    diversity_weight: Weight
    cluster_weight: Weight
    more_rows_than: Weight

    def build(self, setup: Setup) -> None:
        self.on_target, self.stage_progress = False, 0.0
        self.labels: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.long))

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        width = setup.bottleneck_width
        bottleneck = nn.Sequential(nn.Linear(setup.backbone_width, width), nn.BatchNorm1d(width))
        return bottleneck, nn.utils.parametrizations.weight_norm(nn.Linear(width, setup.classes))

    def before_step(self, step: int, survey: Survey) -> None:
        """The epochs on the target end the run, and take half of it at most."""
        epoch = math.ceil(survey.targets / survey.batch_size)
        length = min(self.epochs * epoch, survey.steps // 2)
        start = survey.steps - length
        self.on_target = step >= start
        self.stage_progress = (step - start) / length if self.on_target else step / start
        if self.on_target and (step - start) % epoch == 0:
            f_t = survey.target(self.features)
            with torch.no_grad():
                self.labels = cluster_labels(f_t, self.head(f_t), self.more_rows_than)

    def lr_factor(self, batch: Batch) -> float:
        return lr_factor(self.stage_progress)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        idle = dict.fromkeys(TERMS, batch.x_s.new_zeros(()))

        def on_source() -> Terms:
            ce = F.cross_entropy(self(batch.x_s), batch.y_s, label_smoothing=0.1)
            return idle | {"classification": ce}

        def on_target() -> Terms:
            z_t = self(batch.x_t)
            return idle | {
                "information": information_loss(z_t, self.diversity_weight),
                "cluster": self.cluster_weight * F.cross_entropy(z_t, self.labels[batch.i_t]),
            }

        extractor = nn.ModuleList([self.backbone, self.bottleneck])
        yield Phase(on_target, trains=extractor) if self.on_target else Phase(on_source)
