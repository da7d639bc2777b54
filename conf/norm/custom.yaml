# pairnorm norm._target_=my_file.MyNorm
# A norm of your own, which `norm._target_` names. See docs/guides/plug-ins.md.
_target_: ???
