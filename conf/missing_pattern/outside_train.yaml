# Hides the features of ⌊p · m⌋ of the m nodes outside the train set, as the PairNorm paper does.
_target_: pairnorm_exp.data.missing.outside_train
