"""The usual way to do each job, in images per second."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import transforms

from benchmarks.workload import FEATURE_BATCH, FEATURE_WIDTH
from safeshift.models.layers import dense, discriminator, reverse_gradient
from safeshift.models.loader import PIXELS_PER_BATCH

NORMALISE = [
    transforms.ToTensor(),
    transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
]
CENTRAL = transforms.Compose([transforms.CenterCrop(224), *NORMALISE])
RANDOM = transforms.Compose(
    [transforms.RandomCrop(224), transforms.RandomHorizontalFlip(), *NORMALISE]
)
SGD = {"lr": 0.001, "momentum": 0.9, "nesterov": True, "weight_decay": 5e-4}


class Files(Dataset):
    """They are already 256 px, so nothing is resized."""

    def __init__(self, files, transform):
        self.files, self.transform = files, transform

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return self.transform(Image.open(self.files[index]).convert("RGB")), index % 2


def loader(work, data, batch, workers, **options):
    return DataLoader(data, batch, num_workers=workers, pin_memory=work.device == "cuda", **options)


def training_batches(work):
    """Yields source images, their labels and target images, on the device."""
    data = Files(work.files("small"), RANDOM)
    count = (work.warm_steps + work.steps + 4) * work.batch
    samplers = (RandomSampler(data, num_samples=count) for _ in range(2))
    source, target = (
        loader(work, data, work.batch, max(work.threads // 2, 1), sampler=s) for s in samplers
    )
    for (x_s, y_s), (x_t, _) in zip(source, target, strict=True):
        yield [part.to(work.device, non_blocking=True) for part in (x_s, y_s, x_t)]


class Autocast(nn.Sequential):
    def forward(self, x):
        with torch.autocast(x.device.type, torch.bfloat16):
            return super().forward(x).float()


def backbone_of(work, tuning):
    layers = Autocast if "autocast" in tuning else nn.Sequential
    return layers(timm.create_model(work.backbone, num_classes=0))


def dann_networks(work, tuning=()):
    """The same feature extractor, head and discriminator as safeshift's."""
    torch.set_num_threads(work.threads)
    torch.backends.cudnn.benchmark = True
    backbone = backbone_of(work, tuning)
    extractor = nn.Sequential(backbone, dense(backbone[0].num_features, 256))
    return nn.ModuleList([extractor, nn.Linear(256, 2), discriminator(256, 1024)]).to(work.device)


def preprocess(work, kind):
    """It keeps nothing."""

    def shrink(path):
        image = Image.open(path).convert("L" if kind == "radiographs" else "RGB")
        np.asarray(image.resize((256, 256), Image.Resampling.BILINEAR))

    files = work.files(kind)
    shrink(files[0])
    with ThreadPoolExecutor(work.threads) as pool:  # Pillow releases the GIL
        return work.rate(lambda: list(pool.map(shrink, files)), 0, 1, len(files))


@torch.inference_mode()
def features(work, *tuning):
    torch.set_num_threads(work.threads)
    layout = torch.channels_last if "channels_last" in tuning else torch.contiguous_format
    model = backbone_of(work, tuning).eval().to(work.device, memory_format=layout)
    batch = PIXELS_PER_BATCH[work.device] // 224**2
    data = Files(work.files("small"), CENTRAL)
    batches = loader(work, data, batch, work.threads, persistent_workers=True)

    def embed(x):
        return model(x.to(work.device, non_blocking=True, memory_format=layout))

    for _ in range(2):
        embed(next(iter(batches))[0])
    return work.rate(lambda: torch.cat([embed(x) for x, _ in batches]).cpu(), 0, 1, len(data))


def finetune(work):
    extractor, head, critic = networks = dann_networks(work)
    optimiser, batches = torch.optim.SGD(networks.parameters(), **SGD), training_batches(work)
    is_source = (torch.arange(2 * work.batch, device=work.device) < work.batch).float()

    def step():
        x_s, y_s, x_t = next(batches)
        f = extractor(torch.cat([x_s, x_t]))
        loss = F.cross_entropy(head(f[: work.batch]), y_s)
        loss += F.binary_cross_entropy_with_logits(critic(reverse_gradient(f, 0.5)), is_source)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    return work.rate(step, work.warm_steps, work.steps, 2 * work.batch)


def dca_step(work):
    torch.set_num_threads(1)
    b, device = FEATURE_BATCH, work.device
    rows, labels = (
        torch.rand(4096, FEATURE_WIDTH, device=device),
        torch.arange(4096, device=device) % 2,
    )
    bottleneck, head = network = nn.Sequential(dense(FEATURE_WIDTH, 256), nn.Linear(256, 1)).to(
        device
    )
    optimiser, beta = (
        torch.optim.SGD(network.parameters(), **SGD),
        torch.distributions.Beta(1.0, 1.0),
    )

    def step():
        source, target = torch.randint(len(rows), (2, b), device=device)
        x_s, y_s, x_t = rows[source], labels[source].float(), rows[target]
        f = bottleneck(x_s)
        with torch.no_grad():
            q = network(x_t)[:, 0].sigmoid()
        m = beta.sample((b,)).to(device)
        z = network(torch.lerp(x_s, x_t, m[:, None]))[:, 0]
        mixed = F.binary_cross_entropy_with_logits(
            z, torch.lerp(y_s, q.round(), m), reduction="none"
        )
        loss = F.binary_cross_entropy_with_logits(head(f)[:, 0], y_s)
        loss += (mixed * (torch.maximum(q, 1 - q) > 0.9)).mean()
        for part in (f[y_s == 1], f[y_s == 0], f):
            loss += 2e-4 * torch.linalg.svd(part, full_matrices=False).S[0] ** 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return work.rate(step, 10, work.frozen_steps, 2 * b)
