"""Both papers' claims beside our measurements."""

from pmubench.study.paper.lab import Check, Lab
from pmubench.study.paper.reproduction import CHECKS, CLAIMS, reproduce

__all__ = ["CHECKS", "CLAIMS", "Check", "Lab", "reproduce"]
