"""One sentence for each built-in method, locator and metric. A report gives it at the term's first use."""

_PRINTED = "is a set of buses as the FSNR paper prints it; its figures here are our measurement"

_METHODS = {
    "separability": "picks the buses that best tell faults on different lines apart, by the feeder's model",
    "fsnr-svm": "is the FSNR paper's method: it adds the bus that most helps a support vector machine (SVM) "
    "to name the line, and then tries the neighbours of the bus before",
    "fs-svm": "adds the bus that most helps a support vector machine to name the line, and never goes back",
    "fsnr-rf": "is the FSNR paper's search, guided by a random forest",
    "fsnr-correlation": "is the FSNR paper's search, for the buses whose voltages are least correlated",
    "admittance": "picks the buses from which the admittance matrix best determines the other voltages",
    "pso-svm": "lets a particle swarm choose the buses that most help a support vector machine",
    "qr": "picks the buses that best reconstruct all fault voltages, by a pivoted QR factorisation",
    "observability": "is the classical integer program, which observes as many buses as the budget allows",
    "feeder-ends": "puts each PMU at the far end of the longest branch that has none",
    "random": "draws the buses at random",
    "published-fsnr-svm": _PRINTED,
    "published-fs-svm": _PRINTED,
    "published-fsnr-rf": _PRINTED,
    "published-fsnr-correlation": _PRINTED,
    "published-admittance": _PRINTED,
}
_LOCATORS = {
    "model-based": "fits a fault on each line of the feeder's model to the measurements",
    "cnn": "is the FSNR paper's convolutional neural network, trained on simulated faults",
    "takagi": "works out a distance from the substation's voltage and current, as a relay does",
    "voltage-sag": "looks for the simulated fault whose voltage sags are most like the measured ones",
    "mlp": "is a plain neural network of dense layers, trained on simulated faults",
    "gcn": "is a neural network on the feeder's graph, after Chen and others (2020)",
}
_PATROL = (
    "Patrol is the length of line that a crew covers, the likeliest stretch first, "
    "until it reaches the fault."
)
# By the heading of the metric's column.
_METRICS = {
    "Right line": "Right line is the share of faults whose likeliest line is the faulted one.",
    "Patrol, mean (m)": _PATROL,
    "Mean patrol": _PATROL,
    "Right type": "Right type is the share of faults whose phases and contact with ground are named rightly.",
    "Points behind the first": "A point is one fault in a hundred.",
    "Macro precision": "Precision is how often a named class is the true one; macro is a mean of classes.",
    "Macro recall": "Recall is the share of a class's faults that are named so.",
    "F1": "F1 is the harmonic mean of precision and recall.",
    "Specificity": "Specificity is the share of other classes' faults that are not put in a class.",
    "Top 3": "Top 3 is how often the faulted line is among the three likeliest.",
    "Within one hop": "Within one hop is how often the likeliest line is the faulted one or touches it.",
    "Median error (m)": "The error is the distance along the feeder from the named point to the fault.",
    "95% list holds the fault": "The 95% list is the fewest lines that hold 95% of the probability.",
    "Wrong when over 95% sure": "An answer is over 95% sure if its likeliest line has that probability.",
    "Not answered": "A fault is not answered if the locator finds none that fits. It counts as wrong.",
}

GLOSSARY = (
    {name: f"The method {name} {does}." for name, does in _METHODS.items() if does != _PRINTED}
    | {name: f"A method named published-… {_PRINTED}." for name, does in _METHODS.items() if does == _PRINTED}
    | {name: f"The locator {name} {does}." for name, does in _LOCATORS.items()}
    | _METRICS
)
