"""IW-CDAN: CDAN under the importance weights of IW-DANN, from the same paper."""

from safeshift.methods.iw_dann import IWDANN
from safeshift.methods.parts.conditional import Conditional


class IWCDAN(Conditional, IWDANN):
    """IW-DANN, but D reads the outer product of sg(p) and f."""
