"""From the fields of the Score page to the steps that score new responses."""

from pathlib import Path
from typing import Any

from irtformula.app.draft import Draft
from irtformula.app.outcomes import require_value
from irtformula.app.steps import Result, Step
from irtformula.app.views import SCORES, ViewRequest

NEW_RESPONSES, NEW_PERSON_DATA = "new_responses", "new_person_data"


def build_score_request(draft: Draft, directory: Path) -> ViewRequest:
    """The fit's own coding of answers is applied by `score`."""
    form, table = draft.form, require_value(draft.read_table(NEW_RESPONSES))
    columns, guess = {name: name for name in table.preview.columns}, table.guess
    is_long = guess.layout == "long"
    person = guess.person or next(iter(guess.id_candidates), "")
    form.offer("score.person", {"": "None: number the rows"} | columns, person)
    form.offer(
        "score.item", {"": "None: a column per item"} | columns, guess.item if is_long else ""
    )
    form.offer(
        "score.response", {"": "As in the fit"} | columns, (is_long and guess.response) or ""
    )
    form.offer("score.left_out", columns)

    options: dict[str, Any] = {"method": form.get("score.method")}
    roles = ("person", "item", "response") if form.get_available("score.item") else ("person",)
    form.hidden |= {"score.response"} if "response" not in roles else set()
    options |= {role: name for role in roles if (name := form.get_available(f"score.{role}"))}
    if coded := form.get("score.coded"):
        options["coded"] = coded == "True"
    form.offer("score.by", columns)
    if occasions := form.get_available("score.by"):
        options["by"] = occasions
    if form.get("score.pool_occasions"):
        options["pool_occasions"] = True
    steps = []
    if NEW_PERSON_DATA in draft.uploads:
        require_value(draft.read_table(NEW_PERSON_DATA))
        steps.append(draft.specify_table(NEW_PERSON_DATA).build_step(NEW_PERSON_DATA, directory))
        options["person_data"] = Result(NEW_PERSON_DATA)
    steps.append(draft.specify_table(NEW_RESPONSES).build_step(NEW_RESPONSES, directory))
    if left_out := form.get_available("score.left_out"):
        steps.append(Step("kept_responses", f"{NEW_RESPONSES}.drop", (), {"columns": left_out}))
    steps.append(Step(SCORES, "irt.score", (Result("fit"), Result(steps[-1].name)), options))
    return ViewRequest(SCORES, tuple(steps))
