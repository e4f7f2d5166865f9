"""The apostrophe that keeps a spreadsheet from running a text cell as a formula."""

import re

# Text that only looks guarded gets another apostrophe, so that reading undoes writing.
_NEEDS_GUARD = re.compile(r"'*[=+\-@\t\r]")


def guard(text: str) -> str:
    return "'" + text if _NEEDS_GUARD.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _NEEDS_GUARD.match(text) else text
