"""Tables II, III and V of Khattak and Choudhry (2025), as printed. Table IV is in `placement.published`."""

from typing import NamedTuple

FEEDERS = {"ieee34": "IEEE 34", "ieee123": "IEEE 123"}
CLASSES = {"ieee34": 34, "ieee123": 118}

# (what, length of its output on IEEE 34 and 123, parameters on IEEE 34 and 123)
TABLE_II = {
    "input": ("Input convolution, 128", (36, 60), (12_032, 12_032)),
    "stage1": ("2 convolutions, 128", (18, 30), (99_072, 99_072)),
    "stage2": ("3 convolutions, 256", (9, 15), (493_824, 493_824)),
    "stage3": ("3 convolutions, 512", (4, 7), (1_970_688, 1_970_688)),
    "dense1": ("First dense layer", (512, 512), (1_049_088, 1_835_520)),
    "dense2": ("Second dense layer", (256, 256), (131_328, 131_328)),
    "type-head": ("Output for the type", (11, 11), (2_827, 2_827)),
    "line-head": ("Output for the line", (34, 118), (8_738, 30_326)),
}
TABLE_II_TOTALS = (3_767_597, 4_575_617)

# Training, validation and test faults.
TABLE_III = {
    "ieee34": {
        "AG": (4349, 941, 926),
        "BG": (4304, 918, 882),
        "CG": (3742, 754, 790),
        "AB": (3611, 803, 740),
        "BC": (3754, 796, 814),
        "AC": (3695, 774, 832),
        "ABG": (3759, 785, 848),
        "BCG": (3669, 798, 795),
        "ACG": (3729, 790, 778),
        "ABC": (3650, 809, 745),
        "ABCG": (3738, 832, 850),
    },
    "ieee123": {
        "AG": (6528, 1418, 1407),
        "BG": (5669, 1186, 1225),
        "CG": (6348, 1342, 1358),
        "AB": (4710, 1016, 920),
        "BC": (4680, 982, 1015),
        "AC": (4817, 998, 1077),
        "ABG": (4773, 1032, 990),
        "BCG": (4625, 1008, 985),
        "ACG": (4698, 1043, 991),
        "ABC": (4531, 1002, 1028),
        "ABCG": (4621, 973, 1004),
    },
}
SPLITS = {"ieee34": (42_000, 9_000, 9_000), "ieee123": (56_000, 12_000, 12_000)}


class Metrics(NamedTuple):
    accuracy: float
    precision: float
    recall: float
    f1: float
    specificity: float


# For the line, then for the type.
TABLE_V = {
    ("ieee34", "fsnr-svm"): (
        Metrics(0.96411, 0.96463, 0.96438, 0.9645, 0.9989),
        Metrics(0.99389, 0.99364, 0.9938, 0.99372, 0.99939),
    ),
    ("ieee34", "fs-svm"): (
        Metrics(0.96122, 0.96223, 0.96298, 0.96261, 0.99882),
        Metrics(0.99267, 0.99246, 0.99243, 0.99244, 0.99927),
    ),
    ("ieee34", "fsnr-rf"): (
        Metrics(0.93133, 0.9275, 0.9254, 0.92645, 0.99791),
        Metrics(0.99144, 0.99127, 0.99111, 0.99119, 0.99915),
    ),
    ("ieee34", "fsnr-correlation"): (
        Metrics(0.94711, 0.94422, 0.9473, 0.94576, 0.99839),
        Metrics(0.99356, 0.99342, 0.9933, 0.99336, 0.99936),
    ),
    ("ieee34", "admittance"): (
        Metrics(0.95433, 0.95402, 0.95608, 0.95505, 0.99861),
        Metrics(0.99489, 0.99466, 0.99485, 0.99476, 0.99949),
    ),
    ("ieee123", "fsnr-svm"): (
        Metrics(0.94075, 0.83615, 0.85429, 0.84512, 0.99949),
        Metrics(0.99858, 0.99849, 0.99847, 0.99848, 0.99986),
    ),
    ("ieee123", "fsnr-rf"): (
        Metrics(0.93442, 0.83794, 0.85755, 0.84763, 0.99944),
        Metrics(0.99825, 0.99812, 0.99812, 0.99812, 0.99983),
    ),
    ("ieee123", "fsnr-correlation"): (
        Metrics(0.83967, 0.75599, 0.77495, 0.76535, 0.99862),
        Metrics(0.99825, 0.99813, 0.99811, 0.99812, 0.99983),
    ),
    ("ieee123", "admittance"): (
        Metrics(0.88983, 0.78883, 0.7931, 0.79096, 0.99906),
        Metrics(0.99817, 0.99803, 0.99803, 0.99803, 0.99982),
    ),
}
