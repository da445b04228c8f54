"""Place PMUs on distribution feeders, locate faults from them, and compare methods that do."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that `import pmubench` pulls in none of the heavy libraries.
_HOMES = {
    "Feeder": "feeder",
    "InputError": "errors",
    "load_feeder": "feeder",
    "Fault": "simulation",
    "simulate": "simulation",
    "Conditions": "simulation",
    "load_conditions": "simulation",
    "FAULT_TYPES": "simulation",
    "place": "placement",
    "Declined": "errors",
    "PSOSVC": "svm.estimator",
    "Predictions": "locators",
    "placement_problem": "study.placing",
    "plan_purchase": "study.purchasing",
    "evaluate": "study.evaluating",
    "train": "study.training",
    "read_model": "locators.model",
    "write_model": "locators.model",
    "locate": "locators.locating",
    "Study": "study.definition",
    "run_study": "study.runner",
    "read_results": "study.results",
    "list_tasks": "study.tasks.task",
    "load_task": "study.tasks.task",
    "freeze_task": "study.tasks.freezing",
    "export_task": "study.tasks.task_export",
    "score_predictions": "study.tasks.scoring",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
