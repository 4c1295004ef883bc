"""The app's words for the Python names that remain in the text of the library's messages."""

import re

from irtformula.app.fields import (
    FIELDS,
    KEYWORD_FIELDS,
    READ_FIELDS,
    SAMPLER_FIELDS,
    SCORING_FIELDS,
)

_ROLE_FIELDS = {name: FIELDS[name] for name in ("person", "item", "response", "by")}
_ARGUMENT_FIELDS = READ_FIELDS | SCORING_FIELDS | SAMPLER_FIELDS | KEYWORD_FIELDS | _ROLE_FIELDS
_ARGUMENT = re.compile(
    rf"(?<![\w'])(?P<verb>[Pp]ass )?(?P<name>{'|'.join(_ARGUMENT_FIELDS)})="
    r"(?P<value>\[[^\]]*\]|'[^']*'|[\w.]*\w)?"
)
_PHRASES = {
    "fit()": "Bayesian estimation",
    "maximize()": "maximum likelihood",
    "curves()": "the view Curves",
    "information()": "the view Information",
    "plots.items()": "the view Items",
    "item_effects='fixed'": "A model with fixed items, as under maximum likelihood,",
    "item_parameter_number=1": "equal slopes",
    "Set that to 2": "Pick a model with slopes",
    **{f"response_type='{x}'": "This model" for x in ("graded", "partial_credit", "sequential")},
    **{name: f"“{field.label}”" for name, field in KEYWORD_FIELDS.items() if "_" in name},
}
_PHRASE = re.compile(rf"(?<![\w'.])({'|'.join(map(re.escape, _PHRASES))})(?![\w'])")


def translate_terms(text: str) -> str:
    """Name fields and views in place of arguments and functions. Quoted labels stay as they are."""
    return _PHRASE.sub(lambda match: _PHRASES[match[1]], _ARGUMENT.sub(_name_field, text))


def _name_field(argument: re.Match[str]) -> str:
    field = _ARGUMENT_FIELDS[argument["name"]]
    value = re.sub(r"[\[\]']|\.\.\.", "", argument["value"] or "")
    verb = "tick " if field.kind == "checkbox" else "set "
    verb = {"Pass ": verb.capitalize(), "pass ": verb}.get(argument["verb"], "")
    if field.kind == "checkbox" or not value:
        return f"{verb}“{field.label}”"
    return f"{verb}“{field.label}” {'to ' * bool(verb)}{field.options.get(value, value)}"
