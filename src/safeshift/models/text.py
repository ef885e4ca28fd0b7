"""Class names, in the space of a backbone that was trained together with a text model."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional as F

from safeshift.specs import TEXT_TOWERS

PROMPTS = (
    "{}",
    "a photo of a {}.",
    "a close-up photo of a {}.",
    "a product photo of a {}.",
    "a blurry photo of the {}.",
    "an aerial view of a {}.",
    "a drawing of a {}.",
    "a painting of a {}.",
)


def in_plain_words(name: str) -> str:
    """`desk_lamp`, `desk-lamp` and `DeskLamp` are all a desk lamp."""
    return " ".join(re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())


def has_text_model(weights: Path) -> bool:
    """A checkpoint in timm's layout has the image model alone."""
    with safe_open(weights, "pt") as file:
        return any(key.endswith("token_embedding.weight") for key in file.keys())  # noqa: SIM118


@torch.inference_mode()
def embed_names(names: Sequence[str], backbone: str, weights: Path) -> Tensor:
    """A unit row for each name. Always on the CPU: it is a few seconds' work."""
    import open_clip

    tower, tokenizer = TEXT_TOWERS[backbone], open_clip.get_tokenizer(TEXT_TOWERS[backbone])
    with torch.random.fork_rng([]):
        clip = open_clip.create_model(tower, str(weights), force_custom_text=True).eval()
    rows = []
    for name in names:
        tokens = tokenizer([prompt.format(in_plain_words(name)) for prompt in PROMPTS])
        # The padding is most of the work, and no earlier token attends to it.
        length = int(tokens.argmax(1).max()) + 1
        rows.append(clip.encode_text(tokens[:, :length], normalize=True).mean(0))
    return F.normalize(torch.stack(rows))
