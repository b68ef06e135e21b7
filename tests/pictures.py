"""Seeded pictures of each kind that people have, as PNG files."""

import numpy as np
from PIL import Image

_ORIENTATION = 0x0112


def _blotches(seed, width, height):
    coarse = np.random.RandomState(seed).randint(0, 256, (4, 5, 4), np.uint8)
    bands = [Image.fromarray(coarse[..., at]).resize((width, height)) for at in range(4)]
    return Image.merge("RGBA", bands)


def write_pictures(folder):
    folder.mkdir(parents=True, exist_ok=True)
    turned = Image.Exif()
    turned[_ORIENTATION] = 6
    kinds = {
        "wide": (_blotches(0, 401, 250).convert("RGB"), {}),
        "tall": (_blotches(1, 240, 333).convert("RGB"), {}),
        "small": (_blotches(2, 17, 11).convert("RGB"), {}),
        "turned": (_blotches(3, 300, 230).convert("RGB"), {"exif": turned}),
        "alpha": (_blotches(4, 260, 250), {}),
        "grey": (_blotches(5, 250, 250).convert("L"), {}),
        "grey-alpha": (_blotches(6, 250, 270).convert("LA"), {}),
        "palette": (_blotches(7, 280, 250).convert("RGB").convert("P"), {}),
        "palette-alpha": (_blotches(8, 250, 250).convert("RGB").convert("P"), {"transparency": 96}),
        "bilevel": (_blotches(9, 250, 250).convert("1"), {}),
    }
    for name, (image, options) in kinds.items():
        image.save(folder / f"{name}.png", **options)
    return [folder / f"{name}.png" for name in kinds]
