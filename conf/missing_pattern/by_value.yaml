# Hides ⌊p · n⌋ values of each column. A value's chance rises geometrically with its rank in the column.
_target_: pairnorm_exp.data.missing.by_value
# How much likelier a column's largest value is to be hidden than its smallest.
ratio: 10.0
