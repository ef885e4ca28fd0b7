"""Small copies of the object sets, in each of their layouts."""

import zlib

import numpy as np
from PIL import Image

from safeshift.data.object_sets import IMAGECLEF, OBJECT_SETS


def picture(path, label):
    """Its colour tells its class."""
    path.parent.mkdir(parents=True, exist_ok=True)
    colour = np.random.default_rng(label).integers(40, 215, 3)
    noise = np.random.default_rng(zlib.crc32(str(path.parts[-4:]).encode())).normal(
        0, 12, (12, 12, 3)
    )
    Image.fromarray((colour + noise).clip(0, 255).astype(np.uint8)).save(path, "JPEG")


def write_class_folders(root, name, pattern="{domain}/{label}", count=3, spell=None):
    """`spell` renames domains and classes."""
    object_set, spell = OBJECT_SETS[name], spell or {}
    for domain in object_set.domains:
        for index, label in enumerate(object_set.classes):
            names = {"domain": spell.get(domain, domain), "label": spell.get(label, label)}
            for number in range(count):
                picture(root / pattern.format(**names) / f"frame_{number:04d}.jpg", index)


def write_own_set(root, classes_of, count=12):
    """Each domain's folder gets those classes' folders."""
    for domain, classes in classes_of.items():
        for label in classes:
            colour = zlib.crc32(label.rpartition("/")[2].lower().encode())
            for number in range(count):
                picture(root / domain / label / f"{number}.jpg", colour)
    return str(root)


def write_imageclef_lists(root, pattern="list/{letter}List.txt", count=3):
    """With the unused fourth domain, and a Pascal file that is listed under two classes."""
    for letter in "bcip":
        lines = []
        for index in range(len(IMAGECLEF)):
            for number in range(count):
                name = f"{index}_{number}.{'JPEG' if letter == 'i' else 'jpg'}"
                picture(root / letter / name, index)
                lines.append(f"/home/some one/image-clef/{letter}/{name} {index}")
        lines += ["data/p/11_0.jpg 2"] * (letter == "p")
        listing = root / pattern.format(letter=letter)
        listing.parent.mkdir(exist_ok=True)
        listing.write_text("\r\n".join(lines) + "\r\n\r\n")
