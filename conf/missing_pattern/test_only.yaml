# Hides the features of ⌊p · m⌋ of the m test nodes, and only when they are scored.
_target_: pairnorm_exp.data.missing.test_only
