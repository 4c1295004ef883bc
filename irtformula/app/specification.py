"""What determines a fit, as values that are stored in JSON, and the steps that follow from them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from irtformula.app.steps import InputFile, OutputFile, Result, Step
from irtformula.app.uploads import Upload

SAMPLING, MAXIMUM_LIKELIHOOD = "sampling", "maximum_likelihood"
RESPONSES = "responses"
"""The role of the main table. The other roles are named after parameters of `compose`."""


@dataclass(frozen=True)
class TableSpecification:
    upload: Upload
    options: Mapping[str, Any]
    """Keyword arguments of `read`."""

    def build_step(self, role: str, directory: Path, suffix: str = "") -> Step:
        file = InputFile(self.upload.name, self.upload.get_path(directory))
        return Step(role + suffix, "irt.read", (file,), self.options, role)


@dataclass(frozen=True)
class DataSpecification:
    """How the uploaded tables become one long table."""

    tables: Mapping[str, TableSpecification]
    """By role."""
    person: str
    item: str
    response: str
    categories: list[Any] | None = None
    items: list[str] | None = None
    """The item columns of a wide table; None for a long one."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further keyword arguments of `compose`."""
    has_row_numbers: bool = False
    """Whether persons are numbered by row, for lack of an id column."""
    has_pseudo_items: bool = False

    @property
    def name(self) -> str:
        return self.tables[RESPONSES].upload.name

    @property
    def roles(self) -> dict[str, str]:
        """The person, item and response columns of the final table."""
        if self.has_pseudo_items:
            return {"person": self.person, "item": "polyitem", "response": "polyresponse"}
        return {"person": self.person, "item": self.item, "response": self.response}

    @property
    def has_key(self) -> bool:
        return "key" in self.options or "key" in self.tables

    @property
    def response_categories(self) -> list[Any] | None:
        """With a key, `categories` lists the options, and the responses are 0 and 1."""
        return None if self.has_key else self.categories

    def build_steps(self, directory: Path, suffix: str = "") -> list[Step]:
        """Return steps whose names end in `suffix`. The last one gives the long table."""
        steps = [table.build_step(role, directory, suffix) for role, table in self.tables.items()]
        table = Result(RESPONSES + suffix)
        if self.items is not None:
            options = _omit_defaults(person=self.person, item=self.item) | dict(self.options)
            options |= {"categories": self.categories} if self.categories else {}
            options |= {role: Result(role + suffix) for role in self.tables if role != RESPONSES}
            steps.append(Step(f"long{suffix}", "irt.compose", (table, self.items), options))
            table = Result(steps[-1].name)
        if self.has_pseudo_items:
            options = {"response": self.response, "item": self.item}
            options["categories"] = self.response_categories
            steps.append(Step(f"pseudo_items{suffix}", "irt.polyreformat", (table,), options))
        return steps


@dataclass(frozen=True)
class FitSpecification:
    data: DataSpecification
    formula: str
    method: str = SAMPLING
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments of `Model.fit`."""
    model_options: Mapping[str, Any] = field(default_factory=dict)
    """Further keyword arguments of `Model`."""

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> FitSpecification:
        """The inverse of `dataclasses.asdict`."""
        tables = {
            role: TableSpecification(Upload(**table["upload"]), table["options"])
            for role, table in content["data"]["tables"].items()
        }
        if not all(role.isidentifier() for role in tables):
            raise ValueError(f"invalid table roles: {list(tables)}")
        return cls(**{**content, "data": DataSpecification(**content["data"] | {"tables": tables})})

    def build_model_steps(self, directory: Path, suffix: str = "") -> list[Step]:
        data, steps = self.data, self.data.build_steps(directory, suffix)
        options = _omit_defaults(person=data.roles["person"], item=data.roles["item"])
        if data.response_categories and not data.has_pseudo_items:
            options["categories"] = data.response_categories
        options |= self.model_options
        arguments = (self.formula, Result(steps[-1].name))
        return [*steps, Step(f"model{suffix}", "irt.Model", arguments, options)]

    def build_fit_steps(self, directory: Path, fit_path: Path, suffix: str = "") -> list[Step]:
        """Return the steps up to `fit{suffix}`. Sampling keeps its chains at `fit_path`."""
        steps = self.build_model_steps(directory, suffix)
        if self.method == MAXIMUM_LIKELIHOOD:
            return [*steps, Step(f"fit{suffix}", f"model{suffix}.maximize")]
        # Scripts of different fits can then share an output directory.
        file = OutputFile(f"fit-{compute_digest(asdict(self))}.nc", fit_path)
        options = {**self.settings, "file": file}
        return [*steps, Step(f"fit{suffix}", f"model{suffix}.fit", (), options)]

    def list_differences(self, other: FitSpecification) -> list[str]:
        """Name what differs. The columns that `compose` keeps follow from the formula."""
        first, second = (
            {
                "the data": {**vars(x.data), "options": {**x.data.options, "keep": None}},
                "the model": (x.formula, x.model_options),
                "the estimation settings": (x.method, x.settings),
            }
            for x in (self, other)
        )
        return [name for name in first if first[name] != second[name]]


def compute_digest(content: Any) -> str:
    """Return a short hash of JSON `content`, for a file name."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:10]


def _omit_defaults(**columns: str) -> dict[str, Any]:
    return {parameter: name for parameter, name in columns.items() if name != parameter}
