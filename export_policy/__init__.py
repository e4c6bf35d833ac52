"""Trained control policies as fast fixed-point C, with a proven error bound."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from codegen.export import Export as Export
    from controllers.errors import BadInput as BadInput
    from controllers.errors import CheckFailed as CheckFailed
    from controllers.errors import ExportPolicyError as ExportPolicyError
    from controllers.errors import MissingTool as MissingTool
    from controllers.policies import Input as Input
    from controllers.policies import Output as Output
    from controllers.policies import Policy as Policy
    from controllers.policies import Sensor as Sensor
    from controllers.policies import Source as Source
    from controllers.policies import load as load
    from export_policy.api import export as export
    from export_policy.api import formula as formula

# Names load on first use, so that a command pays only for what it runs.
_MODULES = {
    "codegen.export": ["Export"],
    "controllers.errors": ["BadInput", "CheckFailed", "ExportPolicyError", "MissingTool"],
    "controllers.policies": ["Input", "Output", "Policy", "Sensor", "Source", "load"],
    "export_policy.api": ["export", "formula"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
