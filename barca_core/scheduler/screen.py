"""Follows the carriage returns and cursor codes in a step's output, so that a redrawn line is logged once."""

import re
import time
from collections.abc import Callable

# Colours are not among them: they stay in the text.
_CONTROL = r"(\r|\x08|\x1b\[[0-9;?]{0,16}[A-Za-ln-z])"
# What the next piece of text may turn into CRLF or into a code.
_INCOMPLETE = r"(?:\r|\x1b(?:\[[0-9;?]{0,16})?)\Z"
_LONGEST_CODE = 20
_MOST_ROWS = 50
# Text with no newline is passed on in pieces of about this size.
_LONGEST_LINE = 1 << 20
# Nested bars write a newline to reach the inner bar, and go back up at once. This many ticks tell that from an end.
_TICKS_TO_FINISH = 3


class _Row:
    """One line of a screen."""

    def __init__(self) -> None:
        self.text = ""
        self.redrawn = False
        # Since the cursor moved below it.
        self.ticks = 0


class Screen:
    """The lines of one step's stream that may still change, such as progress bars and a line with no newline yet.

    An ordinary line is finished by its newline. A redrawn one is finished by an ordinary line below it, or once the
    cursor has stayed below it for a few ticks. Unlike on a terminal, new text replaces all that is to its right.
    """

    def __init__(self, step: str, stream: str, mask: Callable[[str], str] = str) -> None:
        """All text that leaves it goes through `mask`."""
        self._mask = mask
        self.step = step
        self.stream = stream
        self.written_at = 0.0
        self._rows = [_Row()]
        self._row = self._column = 0
        self._incomplete = ""
        self._finished: list[str] = []

    @property
    def unfinished(self) -> list[str]:
        return [self._mask(row.text) for row in self._rows if row.text.strip()]

    @property
    def is_empty(self) -> bool:
        return len(self._rows) == 1 and not self._rows[0].text

    def write(self, text: str) -> None:
        self.written_at = time.time()
        text, self._incomplete = self._incomplete + text, ""
        if incomplete := re.search(_INCOMPLETE, text[-_LONGEST_CODE:]):
            text, self._incomplete = text.removesuffix(incomplete[0]), incomplete[0]
        # Looking for three characters is many times as fast as the pattern.
        has_controls = "\r" in text or "\b" in text or "\x1b" in text
        first, *rest = re.split(_CONTROL, text.replace("\r\n", "\n")) if has_controls else [text]
        self._print(first)
        for control, following in zip(rest[::2], rest[1::2], strict=True):
            self._obey(control)
            self._print(following)
        if any(len(row.text) > _LONGEST_LINE for row in self._rows):
            self.finish()

    def tick(self) -> None:
        """A fraction of a second has passed."""
        for row in self._rows[: self._row]:
            row.ticks += 1
        self._finish_top(sum(row.ticks >= _TICKS_TO_FINISH for row in self._rows[: self._row]))

    def finish(self) -> None:
        """Nothing that is on it will change any more."""
        self._finish_top(len(self._rows) - (not self._rows[-1].text))
        self._rows, self._row, self._column = [_Row()], 0, 0

    def take_finished(self) -> list[str]:
        """Each item is one or more lines."""
        finished, self._finished = self._finished, []
        return list(map(self._mask, finished))

    def take_current_line(self) -> str:
        row = self._rows[self._row]
        text, row.text, self._column = row.text, "", 0
        return text

    def _print(self, text: str) -> None:
        if len(self._rows) == 1 and not self._rows[0].redrawn and "\n" in text:
            # Most output is ordinary lines, which need not be looked at one by one.
            lines, _, text = text.rpartition("\n")
            self._finished.append(self.take_current_line() + lines)
        for number, line in enumerate(text.split("\n")):
            if number:
                self._new_line()
            if line:
                row = self._rows[self._row]
                row.text = row.text[: self._column] + line
                self._column = len(row.text)

    def _new_line(self) -> None:
        left = self._rows[self._row]
        self._move_down()
        if left.text and not left.redrawn:
            self._finish_top(self._row)
        self._column = 0

    def _obey(self, control: str) -> None:
        """Codes that say nothing about the text, such as the one that hides the cursor, are dropped."""
        argument, letter = control[2:-1], control[-1]
        count = int(argument) if argument.isdecimal() else 0
        row = self._rows[self._row]
        match letter:
            case "\r" | "G":
                self._column = max(count - 1, 0)
            case "\b" | "D":
                self._column = max(self._column - (count or 1), 0)
            case "K" | "J":
                row.text = "" if count else row.text[: self._column]
                if letter == "J":
                    del self._rows[self._row + 1 :]
            case "A" | "F" | "B" | "E":
                move = self._move_up if letter in "AF" else self._move_down
                for _ in range(min(count or 1, _MOST_ROWS)):
                    move()
                self._column = len(self._rows[self._row].text) if self._column and letter in "AB" else 0
            case _:
                return
        row.redrawn = True

    def _move_down(self) -> None:
        self._rows[self._row].ticks = 0
        self._row += 1
        if self._row == len(self._rows):
            self._rows.append(_Row())
        if len(self._rows) > _MOST_ROWS:
            self._finish_top(1)

    def _move_up(self) -> None:
        if self._row:
            self._row -= 1
        elif len(self._rows) < _MOST_ROWS:
            # The line that was there has been logged, so this one starts afresh.
            self._rows.insert(0, _Row())
        self._rows[self._row].redrawn = True

    def _finish_top(self, count: int) -> None:
        """A bar that has wiped itself out leaves no line."""
        for row in self._rows[:count]:
            if not row.redrawn:
                self._finished.append(row.text)
            elif text := row.text.rstrip():
                self._finished.append(text)
        del self._rows[:count]
        self._row -= count
