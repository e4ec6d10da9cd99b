r"""Makes text safe to show on a terminal, which would obey the control characters in it. ESC becomes `\x1b`."""

import re

# All but newline and tab, with the marks that end a line or reverse the text after them.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
_COLOUR = r"\x1b\[[0-9;:]*m"


class StepOutput(str):
    """What a step printed. Its colours are left as they are."""


def escaped(text: str) -> str:
    """For text that may have several lines."""
    if text.replace("\n", "").isprintable():
        return text
    kept = f"{_COLOUR}|" if isinstance(text, StepOutput) else ""
    return re.sub(kept + _CONTROLS, _spelled_out, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """For a name or a cell, where a newline or an invisible character would mislead too."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _spelled_out(found: re.Match[str]) -> str:
    text = found[0]
    if len(text) > 1:
        return text
    # `json.dumps` may leave those from DEL on, and in this form its text stays JSON.
    return repr(text)[1:-1] if text < " " else f"\\u{ord(text):04x}"
