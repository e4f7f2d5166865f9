"""Characters that no installed font can draw, which a PNG or a PDF shows as empty boxes."""

import unicodedata
from collections.abc import Iterable

from ..charts.vega import FONT

_NO_CHARACTER = "\U0010fffd"  # for private use, and so in no font
_SVG = f"""<svg xmlns="http://www.w3.org/2000/svg" width="48" height="32">
<text x="8" y="22" font-size="20" font-family="{FONT}">{{}}</text></svg>"""


def missing_fonts(svgs: Iterable[bytes], cached: bool = True) -> list[str]:
    """A notice, if the renderer draws some letter of these images as it does one of no font."""
    import vl_convert

    def drawn(character: str) -> bytes:
        return vl_convert.svg_to_png(_SVG.format(character))

    letters = {c for svg in svgs for c in set(svg.decode()) if not c.isascii() and c.isprintable()}
    box = drawn(_NO_CHARACTER)
    # A mark is drawn only on a letter, whose script it shares.
    missing = sorted(c for c in letters if unicodedata.category(c)[0] != "M" and drawn(c) == box)
    if not missing:
        return []
    clear = " delete `.numgeom-cache` and `figures`," * cached
    return [
        f"No installed font has the characters {' '.join(missing[:8])}{' …' * (len(missing) > 8)} "
        f"({unicodedata.name(missing[0], 'unnamed').capitalize()}), so PNG and PDF figures show "
        f"empty boxes for them. Install one that does, such as Noto,{clear} and repeat this "
        "command. SVG and the report use their viewer's fonts."
    ]
