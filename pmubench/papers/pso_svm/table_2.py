"""The fault types and the features of Cho and Hoang's Table 2, in its order."""

TEN_FAULT_TYPES = ("AG", "BG", "CG", "BCG", "ACG", "ABG", "AB", "AC", "BC", "ABC")
FEATURES = ("va", "vb", "vc", "ia", "ib", "ic", "cc-va", "cc-vb", "cc-vc", "cc-ia", "cc-ib", "cc-ic")
