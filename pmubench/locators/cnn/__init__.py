"""The 1D CNN of Khattak and Choudhry (2025), Table II."""

from pmubench.locators.cnn.cnn import CNN

__all__ = ["CNN"]
