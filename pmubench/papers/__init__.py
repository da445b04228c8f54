"""Both papers' claims beside our measurements."""

from pmubench.papers.fsnr.experiments import Check, Experiments
from pmubench.papers.reproducing import CHECKS, CLAIMS, reproduce

__all__ = ["CHECKS", "CLAIMS", "Check", "Experiments", "reproduce"]
