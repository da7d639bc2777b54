_target_: pairnorm_exp.data.impute.fisf
alpha: 0.9
beta: 0.9
gamma: 0.7
steps: 100
