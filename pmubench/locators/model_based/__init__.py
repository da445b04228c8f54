"""The `model-based` locator: a network-model fit, corrected by what that model misses on training faults."""

from pmubench.locators.model_based.locator import ModelBased

__all__ = ["ModelBased"]
