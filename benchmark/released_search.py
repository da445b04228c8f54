"""A sample of the SVM search in version 0.1.0's default run on IEEE 123. That version runs this script.

Its argument is that version's reports/methods.json, which holds each step of the search. It gets ready and
prints how many candidates it will score, of how many. It scores them once it is sent a line.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import pmubench as pb
from pmubench.placement.svm import SvmAccuracy
from pmubench.workers import in_threads

CANDIDATES_A_STEP = 2

(placement,) = (
    run["placement"]
    for run in json.loads(Path(sys.argv[1]).read_text())["runs"]
    if (run["feeder"], run["method"], run["conditions"], run["seed"]) == ("ieee123", "fsnr-svm", "field", 0)
)
problem = pb.placement_problem(pb.load_feeder("ieee123"), "field")
score = SvmAccuracy(problem, placement["details"]["C"], placement["details"]["gamma"])
score(tuple(placement["buses"]))  # simulates the samples, and compiles the score

rng, sample, candidates = np.random.default_rng(0), [], 0
for step, following in pairwise(placement["steps"]):
    options = [bus for bus in problem.candidates if bus not in step["buses"]]
    candidates += len(options)
    # Each is raced against the step's winner, so it drops out as early as it can in the whole search.
    for bus in rng.choice(options, CANDIDATES_A_STEP, replace=False).tolist():
        sample.append((tuple(step["buses"]), [bus], following["score"]))
print(len(sample), candidates, flush=True)

input()
print(len(in_threads(lambda arguments: score.best(*arguments), sample)), flush=True)
