"""The FSNR paper's claims that do not reproduce, each with its likely cause.

The figures that go with a cause are in its finding. Each claim here is a strict xfail in cases/paper,
so one that starts to hold has to be taken out.
"""

_MISPRINT = "Table II prints more parameters for its first row than the layers that it names have."
_SATURATED = (
    "Each test sample has near-twins from other hours in the training folds, so the score saturates before "
    "the budget is spent. The tie rule picks the rest."
)
_ONE_PHASE = (
    "One-phase buses are the least correlated, so the score favours them. The printed sets hold none, which "
    "suggests that the paper's candidates were three-phase buses only."
)
_SHORT_TRAINING = (
    "The paper's mistakes are between ABC and ABCG too. Our recipe stops after a few epochs, probably before "
    "accuracy for the type has stopped rising; the paper trains for 400."
)
_FEW_SAMPLES = "A swap rests on a few samples, which other DER curves and folds decide differently."

KNOWN_GAPS = {
    "table2-ieee34-input": _MISPRINT,
    "table2-ieee34-total": _MISPRINT,
    "table2-ieee123-input": _MISPRINT,
    "table2-ieee123-total": _MISPRINT,
    "figure1-ieee123-fsnr-svm-flattens": _SATURATED,
    "section4-ieee34-fsnr-svm-printed-settings": (
        "The best gamma depends on how the columns are scaled and on how far the DER curves spread the "
        "samples, and the paper gives neither for its SVM."
    ),
    "section4-ieee34-refinement": _FEW_SAMPLES,
    "section4-ieee123-refinement": _FEW_SAMPLES,
    "table4-ieee34-fsnr-rf": (
        "The later PMUs each add little, so near-ties probably decide; the paper gives no settings for its "
        "forest."
    ),
    "table4-ieee34-fsnr-correlation": _ONE_PHASE,
    "table4-ieee123-fsnr-svm": _SATURATED,
    "table4-ieee123-fs-svm": _SATURATED,
    "table4-ieee123-fsnr-correlation": _ONE_PHASE,
    "section4-ieee34-fsnr-rf-ceiling": (
        "The paper's figure is read off a plot. It gives no settings for its forest, and ours are "
        "scikit-learn's defaults."
    ),
    "table5-ieee123-published-fsnr-correlation-type": _SHORT_TRAINING,
    "table5-ieee123-fsnr-svm-type": _SHORT_TRAINING,
    "section4-ieee34-lead": (
        "With our recipe and exact measurements the network does about as well on any printed set, so the "
        "choice of buses matters less than in the paper."
    ),
    "section4-ieee123-published-fsnr-svm-line-mistakes": (
        "Lines of several phases carry most of the faults. With our recipe the network confuses one-phase "
        "lines less than the paper's, and after a few epochs probably draws the other boundaries less "
        "sharply."
    ),
}
