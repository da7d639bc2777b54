# pairnorm model._target_=my_file.MyModel +model.hidden=32
# A model of your own, which `model._target_` names. See docs/guides/plug-ins.md.
_target_: ???
