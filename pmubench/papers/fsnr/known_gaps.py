"""The FSNR paper's claims that do not reproduce: what was measured at seed 0, and the likely cause.

Each is a strict xfail in cases/paper, so one that starts to hold has to be taken out of here.
"""

_MISPRINT = "The layers that Table II's first row names have 11,904 parameters; it prints 128 more."
_SATURATED = (
    "Each test sample has near-twins from other hours in the training folds, so the score passes 99.5% with "
    "five PMUs and reaches 100% with seven. The tie rule picks the rest."
)
_ONE_PHASE = (
    "One-phase buses are the least correlated, so the score favours them. The printed sets hold none, which "
    "suggests that the paper's candidates were three-phase buses only."
)
_THREE_PHASE = (
    "between ABC and ABCG, as the paper's are. Accuracy for the type on validation faults was still rising "
    "in the last of our six epochs; the paper trains for 400."
)

KNOWN_GAPS = {
    "table2-ieee34-input": f"Measured 11,904. {_MISPRINT}",
    "table2-ieee34-total": f"Measured 3,767,469. {_MISPRINT}",
    "table2-ieee123-input": f"Measured 11,904. {_MISPRINT}",
    "table2-ieee123-total": f"Measured 4,575,489. {_MISPRINT}",
    "figure1-ieee123-fsnr-svm-flattens": f"Measured 5 PMUs. {_SATURATED}",
    "section4-ieee34-fsnr-svm-printed-settings": (
        "Measured 89.5%. gamma depends on how the columns are scaled and on how far the DER curves spread "
        "the samples, and the paper gives neither for its SVM. With our grid's values these buses score 100%."
    ),
    "section4-ieee34-refinement": (
        "Measured 0: no neighbour raises the score, so nothing is swapped. The paper's one swap probably "
        "rests on a few samples, which other DER curves and folds decide differently."
    ),
    "section4-ieee123-refinement": (
        "Measured 1: a swap of 91 for 95 gains a single sample of 4,362, and the searches part from there."
    ),
    "table4-ieee34-fsnr-rf": (
        "Measured 0 of 4. From the third PMU on, each adds under a point, so near-ties probably decide; "
        "the paper gives no settings for its forest."
    ),
    "table4-ieee34-fsnr-correlation": f"Measured 1 of 5. {_ONE_PHASE}",
    "table4-ieee123-fsnr-svm": f"Measured 5 of 8. {_SATURATED}",
    "table4-ieee123-fs-svm": f"Measured 4 of 8. {_SATURATED}",
    "table4-ieee123-fsnr-correlation": f"Measured 2 of 8. {_ONE_PHASE}",
    "section4-ieee34-fsnr-rf-ceiling": (
        "Measured 93.4%, against about 95% read off a plot. The paper gives no settings for its forest, and "
        "ours are scikit-learn's defaults."
    ),
    "table5-ieee123-published-fsnr-correlation-type": (
        f"Measured 99.71%. Of the 35 mistakes, 32 are {_THREE_PHASE}"
    ),
    "table5-ieee123-fsnr-svm-type": f"Measured 99.75%. Of the 30 mistakes, 25 are {_THREE_PHASE}",
    "section4-ieee34-lead": (
        "Measured 0.11 points. Our network locates 97.2 to 98.0% with every printed set, where the paper's "
        "ranges from 93.1 to 96.4%, so the choice of buses matters less under exact measurements."
    ),
    "section4-ieee123-published-fsnr-svm-line-mistakes": (
        "Measured 17%: 97 of 561 mistakes. Two thirds are between adjoining lines of more phases, which "
        "carry over 90% of the faults. Our network confuses one-phase lines less than the paper's (macro "
        "recall 90.5% against 85.4%), and after six epochs probably draws the other boundaries less sharply."
    ),
}
