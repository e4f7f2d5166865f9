"""Vega-Lite to images, in a process of its own.

vl-convert holds Python's global lock while it works, and it needs about as long as working out
the figures' rows does. A second process lets the two overlap. It runs this file as a script,
because `multiprocessing` would import the user's script again.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

_EXPORT = "window.vegaEmbed = vegaEmbed;"
_PNG_SCALE = 3  # about 300 dots an inch across a page


class Renderer:
    """Takes jobs without waiting for them. They are all done once the `with` block is left."""

    def __enter__(self) -> Self:
        self._errors = tempfile.TemporaryFile()
        # -P keeps this folder's modules from hiding others of the same name.
        command = [sys.executable, "-P", __file__]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=self._errors, bufsize=0
        )
        return self

    def images(self, spec: Path, targets: Sequence[Path]) -> None:
        """Draw a Vega-Lite file into each target, in the format that its suffix names."""
        self._send(str(spec), *map(str, targets))

    def bundle(self, target: Path) -> None:
        """Write the JavaScript that draws the same charts in a browser, offline."""
        self._send(str(target))

    def _send(self, *paths: str) -> None:
        assert self._process.stdin is not None
        # If the process has ended, leaving the block reports why.
        with suppress(OSError):
            self._process.stdin.write(json.dumps(paths).encode() + b"\n")

    def __exit__(
        self, kind: type | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is not None:
            self._process.kill()
        self._process.communicate()
        with self._errors:
            if error is None and self._process.returncode:
                self._errors.seek(0)
                said = self._errors.read().decode(errors="replace").strip()
                raise OSError(
                    f"The figures could not be saved: {said or 'the renderer was stopped'}"
                )


def _serve() -> None:
    import vl_convert

    for line in sys.stdin:
        source, *targets = map(Path, json.loads(line))
        try:
            if not targets:
                source.write_text(vl_convert.javascript_bundle(_EXPORT), encoding="utf-8")
                continue
            svg = vl_convert.vegalite_to_svg(
                source.read_text(encoding="utf-8"), allowed_base_urls=[]
            )
            for target in targets:
                if target.suffix == ".png":
                    target.write_bytes(vl_convert.svg_to_png(svg, scale=_PNG_SCALE))
                elif target.suffix == ".pdf":
                    target.write_bytes(vl_convert.svg_to_pdf(svg))
                else:
                    target.write_bytes(svg.encode())
        except (OSError, ValueError) as error:
            sys.exit(f"{source.name}: {error}")


if __name__ == "__main__":
    _serve()
