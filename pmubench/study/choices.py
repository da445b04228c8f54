"""The former names of `algorithms`, until their callers have moved."""

from pmubench.study.algorithms import Algorithm

Choice, choose = Algorithm, Algorithm.of
