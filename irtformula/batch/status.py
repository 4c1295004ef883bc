"""What a batch gives back."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from irtformula.batch.jobs import Outcome
from irtformula.data.tables import warn
from irtformula.errors import ConvergenceWarning, Diagnosis, Error, listing
from irtformula.result import Fit

CONVERGED, NOT_CONVERGED, NOT_SAVED, FAILED = "converged", "not converged", "not saved", "failed"
_COLUMNS = ["status", "reused", "engine", "responses", "divergent", "seconds", "file", "message"]


class BatchWarning(Diagnosis, UserWarning):
    """Some fits of a batch failed or were not saved."""


class Batch(dict[Any, Fit | Error]):
    """By name, each `Fit` or the error that stopped it. `status` has a row for each."""

    status: pd.DataFrame

    @classmethod
    def of(cls, outcomes: Mapping[Hashable, Outcome], paths: Mapping[Hashable, Path]) -> Batch:
        batch = cls({name: outcome.result for name, outcome in outcomes.items()})
        rows = [_row(outcome, paths.get(name)) for name, outcome in outcomes.items()]
        names = pd.Index(list(outcomes), name="name", tupleize_cols=False)
        batch.status = pd.DataFrame(rows, names, _COLUMNS).astype(
            {"responses": "Int64", "divergent": "Int64"}
        )
        return batch

    @property
    def fits(self) -> dict[Any, Fit]:
        """The entries that did not fail."""
        return {name: result for name, result in self.items() if isinstance(result, Fit)}

    def warn_of_problems(self) -> None:
        for status, category, verb in (
            (FAILED, BatchWarning, "failed"),
            (NOT_SAVED, BatchWarning, "could not be saved"),
            (NOT_CONVERGED, ConvergenceWarning, "did not converge"),
        ):
            messages = self.status["message"][self.status["status"] == status]
            if len(messages):
                name = messages.index[0]
                first = self[name] if status == FAILED else None
                reason = first if isinstance(first, Error) else Diagnosis(messages.iloc[0])
                cause = (
                    f"{len(messages):,} of {len(self):,} fits {verb}: {listing(messages.index)}. "
                    f"The status table has each reason. For '{name}': {reason.cause}"
                )
                warn(category(cause, *reason.remedies))

    def __repr__(self) -> str:
        shown = self.status.drop(columns=["file", "message"])
        if shown.empty:
            return "An empty batch"
        return shown.astype(object).fillna("").reset_index().to_string(index=False)


def _row(outcome: Outcome, path: Path | None) -> dict[str, Any]:
    fit = outcome.result
    row = {"reused": outcome.reused, "seconds": round(outcome.seconds, 1), "file": ""}
    if isinstance(fit, Error):
        return row | {"status": FAILED, "message": str(fit)}
    row |= {"responses": fit.lowered.frame.size, "divergent": fit.record.stats["diverging"].sum()}
    row["engine"] = fit.engine
    if outcome.unsaved:
        return row | {"status": NOT_SAVED, "message": str(outcome.unsaved)}
    return row | {
        "status": CONVERGED if fit.converged else NOT_CONVERGED,
        "file": path.name if path else "",
        "message": " ".join(fit.record.problems),
    }
