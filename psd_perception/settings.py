"""Typed, frozen settings whose errors name the setting at fault."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from psd_perception.errors import PsdError

SettingsT = TypeVar("SettingsT", bound="Settings")


def describe_unknown(name: str, known: Iterable[str], kind: str = "setting") -> str:
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f"unknown {kind} '{name}'" + (f"; did you mean '{nearest[0]}'?" if nearest else "")


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise PsdError(f"{origin}: {error}") from error


def read_yaml(path: Path) -> Any:
    failure = f"cannot read {path}"
    try:
        return parse_yaml(path.read_bytes(), failure)
    except OSError as error:
        raise PsdError(f"{failure}: {error}") from error


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(describe_unknown(str(name), cls.model_fields))
        return values

    @classmethod
    def parse(cls: type[SettingsT], values: Any, origin: str) -> SettingsT:
        """Validates `values`; `origin` tells the user where they came from."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problems = (
                ": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")]))
                for e in error.errors()
            )
            raise PsdError(f"{origin}: {'; '.join(problems)}") from error
