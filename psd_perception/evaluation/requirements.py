"""Limits on an evaluation's figures, such as "abs_rel<0.15"."""

import operator
import re
from dataclasses import dataclass

from psd_perception.errors import PsdError
from psd_perception.evaluation.glossary import GLOSSARY
from psd_perception.evaluation.metrics import Figures
from psd_perception.settings import describe_unknown

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Requirement:
    name: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        parts = re.fullmatch(r"\s*([\w.]+)\s*([<>]=?)\s*(\d*\.?\d+(?:e-?\d+)?)\s*", text)
        if not parts:
            raise PsdError(f"'{text}' is not a figure, one of < <= > >=, and a number; quote it from the shell")
        if parts[1] not in GLOSSARY:
            raise PsdError(describe_unknown(parts[1], GLOSSARY, "figure"))
        return cls(parts[1], parts[2], float(parts[3]))

    def check(self, figures: Figures) -> dict[str, object]:
        """A figure that could not be measured fails."""
        value = figures.get(self.name)
        met = value is not None and bool(COMPARISONS[self.comparison](value, self.limit))
        return {"requirement": f"{self.name} {self.comparison} {self.limit:g}", "value": value, "met": met}
