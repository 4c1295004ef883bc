"""The account that a prepared table keeps of what was done to it."""

from dataclasses import dataclass, field

from irtformula.data.tables import warn
from irtformula.errors import DataWarning, Remedy

AUDIT_KEY = "irtformula_audit"


@dataclass
class Audit:
    """Plain sentences, stored in `DataFrame.attrs` for `Model.explain` to print."""

    sentences: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        """Record something expected."""
        self.sentences.append(sentence)

    def warn(self, sentence: str, *remedies: Remedy) -> None:
        """Record something that the user should look at, and say it now."""
        self.note(sentence)
        warn(DataWarning(sentence, *remedies))


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 item" and "1,200 items"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
