"""Whole error messages. `python tests/lowering/test_messages.py` writes messages.txt afresh.

To add a case, add its line, starting with `>>> `, to that file and run the command.
"""

import sys
from pathlib import Path

GOLDEN = Path(__file__).with_name("messages.txt")
PROMPT = ">>> "


def transcript():
    from lowering.building import build, rows

    import irtformula as irt

    def answer(formula):
        try:
            build(formula, rows())
        except irt.Error as error:
            return f"{type(error).__name__}: {error}"
        return "No error."

    lines = GOLDEN.read_text(encoding="utf-8").splitlines()
    formulas = [line.removeprefix(PROMPT) for line in lines if line.startswith(PROMPT)]
    return "\n".join(f"{PROMPT}{formula}\n{answer(formula)}\n" for formula in formulas)


def test_messages_are_as_recorded():
    text = transcript()
    assert "No error." not in text
    assert text == GOLDEN.read_text(encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    GOLDEN.write_text(transcript(), encoding="utf-8")
