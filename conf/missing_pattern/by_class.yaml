# Hides the features of ⌊p · n⌋ of all n nodes. A node's chance rises geometrically from the first class to the last.
_target_: pairnorm_exp.data.missing.by_class
# How much likelier a node of the last class is to be hidden than one of the first.
ratio: 10.0
