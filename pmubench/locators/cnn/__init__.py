"""The 1D CNN of Khattak and Choudhry (2025), Table II. The only part of pmubench that imports torch."""

from pmubench.locators.cnn.cnn import CNN

__all__ = ["CNN"]
