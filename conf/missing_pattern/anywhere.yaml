# Hides the features of ⌊p · n⌋ of all n nodes.
_target_: pairnorm_exp.data.missing.anywhere
