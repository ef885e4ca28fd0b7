"""What one would write without safeshift: the same backbones in float32, and scikit-learn.

python -m benchmarks.script SOURCE TARGET OUT.csv BACKBONE=WEIGHTS ...
"""

import os
import sys
from pathlib import Path

import pandas as pd
import timm
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

SIDES = {"vit_small_patch14_dinov2.lvd142m": 196}  # as safeshift has it
DEVICE = os.environ.get("SAFESHIFT_DEVICE", "cpu")


class Script:
    def __init__(self, weights):
        self.models, self.transforms = [], []
        for name, file in weights.items():
            side = SIDES.get(name) or timm.models.get_pretrained_cfg(name).input_size[-1]
            local = {"pretrained": True, "pretrained_cfg_overlay": {"file": str(file)}}
            model = timm.create_model(name, num_classes=0, img_size=side, **local)
            statistics = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
            steps = transforms.Resize((side, side)), transforms.ToTensor()
            self.transforms.append(transforms.Compose([*steps, transforms.Normalize(*statistics)]))
            self.models.append(model.eval().to(DEVICE))
        self.head = LogisticRegression(C=10, max_iter=300)

    def inputs(self, image):
        return [transform(image) for transform in self.transforms]

    @torch.inference_mode()
    def features(self, inputs):
        pairs = zip(self.models, inputs, strict=True)
        return torch.cat([F.normalize(model(x.to(DEVICE))) for model, x in pairs], 1).cpu()

    def embed(self, folder):
        data = ImageFolder(folder, self.inputs)
        batches = DataLoader(data, 16, num_workers=min(os.cpu_count(), 8))
        return data, torch.cat([self.features(inputs) for inputs, _ in batches])


def main(source, target, out, *weights):
    script = Script(dict(given.split("=", 1) for given in weights))
    labelled, x = script.embed(source)
    script.head.fit(x, labelled.targets)
    images, x = script.embed(target)
    paths = [path for path, _ in images.samples]
    pd.DataFrame(script.head.predict_proba(x), paths, labelled.classes).to_csv(Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
