"""Simulated phone photos and colourways of a swatch. Each takes and returns an RGB array."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps


def phone_photo(rgb, rng):
    """A 50–70% crop, turned 10–30°, in slight perspective and tinted, uneven light, with noise and JPEG."""
    height, width = rgb.shape[:2]
    half = rng.uniform(0.5, 0.7) * np.array([width, height]) / 2
    angle = np.radians(rng.uniform(10, 30) * rng.choice([-1, 1]))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    corners = (square * half * rng.uniform(0.95, 1.05, (4, 2))) @ turn
    room = np.maximum(np.array([width, height]) / 2 - np.abs(corners).max(axis=0), 0)
    corners += np.array([width, height]) / 2 + rng.uniform(-1, 1, 2) * room
    size = np.maximum(np.round(2 * half), 8).astype(int)
    warp = cv2.getPerspectiveTransform(corners.astype("f4"), ((square + 1) / 2 * size).astype("f4"))
    seen = cv2.warpPerspective(rgb, warp, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)

    red, blue = 1 + rng.uniform(0.1, 0.25, 2) * rng.choice([-1, 1], 2)
    y, x = np.mgrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    uneven = 1 + rng.uniform(-0.12, 0.12) * x + rng.uniform(-0.12, 0.12) * y
    light = np.array([red, 1, blue]) * 2 ** rng.uniform(-0.4, 0.2) * uneven[..., None]
    lit = 255 * ((seen / 255) ** 2.2 * light) ** (1 / 2.2) + rng.normal(0, 2, seen.shape)
    return recompressed(lit.clip(0, 255).round().astype(np.uint8), 85)


def swapped(rgb, rng):
    """Hue shifted, lightness inverted."""
    hls = cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2HLS)
    hls[..., 0] = (hls[..., 0] + rng.uniform(60, 300)) % 360
    hls[..., 1] = 1 - hls[..., 1]
    return (cv2.cvtColor(hls, cv2.COLOR_HLS2RGB) * 255).round().clip(0, 255).astype(np.uint8)


def redyed(rgb, rng):
    """Grey levels mapped between two random inks."""
    gray = cv2.normalize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), None, 0, 1, cv2.NORM_MINMAX)
    one, other = rng.uniform(0, 255, (2, 3))
    return (one + gray[..., None] * (other - one)).round().astype(np.uint8)


def recompressed(rgb, quality):
    jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., ::-1].copy()


def _watermarked(image):
    layer = Image.new("RGBA", image.size)
    middle, size = (image.width / 2, image.height / 2), image.width // 7
    ImageDraw.Draw(layer).text(middle, "© SAMPLE", (255, 255, 255, 150), anchor="mm", font_size=size)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


DELIVERED = {
    "resized": lambda image: image.resize((round(0.6 * image.width), round(0.6 * image.height)), Image.LANCZOS),
    "trimmed": lambda image: ImageOps.crop(image, (image.width // 20, image.height // 20)),
    "mirrored": ImageOps.mirror,
    "framed": lambda image: ImageOps.expand(image, image.width // 10, "ivory"),
    "watermarked": _watermarked,
}
"""What a supplier may have done to a picture. These take and return PIL images."""


def _cropped(image):
    return image.crop((image.width // 8, image.height // 6, image.width * 7 // 8, image.height * 9 // 10))


VERSIONS = DELIVERED | {
    "turned": lambda image: image.rotate(90, expand=True),
    "cropped": _cropped,
    "cropped and mirrored": lambda image: ImageOps.mirror(_cropped(image)),
    "darkened": lambda image: image.point(lambda level: 0.85 * level),
    "recoloured": lambda image: Image.merge("RGB", image.split()[1:] + image.split()[:1]),
}
"""Those, and more of what people do to a picture."""
