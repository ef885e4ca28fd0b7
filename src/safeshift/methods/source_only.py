"""Source-only: the unadapted model that negative transfer is measured against."""

from torch.nn import functional as F

from safeshift.methods.parts.base import Batch, Method, Terms


class SourceOnly(Method):
    """L = CE"""

    adapts = False

    def loss(self, batch: Batch) -> Terms:
        return {"classification": F.cross_entropy(self(batch.x_s), batch.y_s)}
