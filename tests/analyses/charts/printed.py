"""Measurements of saved images, taken from the files themselves."""

import io
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import vl_convert
from PIL import Image

from tests.support import program

MM = 72 / 25.4


def texts_in(svg):
    """Each text that is drawn, with its size in the SVG's own units."""
    nodes = ElementTree.fromstring(svg).findall(".//{*}text")
    texts = [(" ".join(node.itertext()), node) for node in nodes]
    return [(text, float(node.get("font-size")[:-2])) for text, node in texts if text.strip()]


def pdf_sizes(path):
    """The page's width in mm, and its smallest font in points."""

    def output(name, *options):
        command = [program(name), *options, path]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    width = float(re.search(r"Page size: +([\d.]+)", output("pdfinfo"))[1])
    fonts = output("pdffonts").splitlines()[2:]
    assert fonts and all(font.split()[-5] == "yes" for font in fonts), "a font is not embedded"
    text = output("pdftohtml", "-xml", "-stdout", "-i", "-zoom", "3")
    sizes = [int(size) / 3 for size in re.findall(r'<fontspec [^>]*size="(\d+)"', text)]
    return width / MM, min(filter(None, sizes))  # text that is turned upright is given as 0


def is_clipped(svg, margin=40):
    """Whether anything is drawn outside the image, as seen in a larger one."""
    root = ElementTree.fromstring(svg)
    left, top, width, height = map(float, root.get("viewBox").split())
    across, down = round(width) + 2 * margin, round(height) + 2 * margin
    box = (
        f'width="{across}" height="{down}" viewBox="{left - margin} {top - margin} {across} {down}"'
    )
    larger = re.sub(r'width=".*?viewBox=".*?"', box, svg, count=1)
    ink = np.array(Image.open(io.BytesIO(vl_convert.svg_to_png(larger))))[..., 3] > 0
    ink[margin - 1 : 1 - margin, margin - 1 : 1 - margin] = False
    return ink.any()
