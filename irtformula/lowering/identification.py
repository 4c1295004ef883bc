"""Fixes the scale and the sign of each trait, and validates what cannot be fixed by default."""

from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.lowering.mistakes import refuse_mistakes
from irtformula.lowering.reflection import fix_reflections
from irtformula.lowering.rotation import validate_rotation
from irtformula.lowering.scales import fix_scales, fixed_scales
from irtformula.lowering.specification import Specification
from irtformula.lowering.table import Finding


def identify_model(
    model: ModelIR, frame: Frame, spec: Specification
) -> tuple[ModelIR, list[Finding]]:
    """Return `model` with its identifying constraints, and findings that describe them."""
    model, findings = fix_scales(model, frame)
    findings += [Finding("identification", text) for text in fixed_scales(model)]
    model, sign_findings = fix_reflections(model, frame, spec.signed)
    refuse_mistakes(model, frame, spec)
    return model, [*findings, *sign_findings, *validate_rotation(model, frame)]
