"""The FSNR paper's claims that do not reproduce: what was measured at seed 0, and the likely cause.

Each is a strict xfail in cases/paper, so one that starts to hold has to be taken out of here.
"""

_MISPRINT = "The layers that Table II's first row names have 11,904 parameters; it prints 128 more."

KNOWN_GAPS = {
    "table2-ieee34-input": f"Measured 11,904. {_MISPRINT}",
    "table2-ieee34-total": f"Measured 3,767,469. {_MISPRINT}",
    "table2-ieee123-input": f"Measured 11,904. {_MISPRINT}",
    "table2-ieee123-total": f"Measured 4,575,489. {_MISPRINT}",
}
