# Whichever of tuned_gcn, tuned_sage and tuned_gat is the dataset's usual one, for method=tuned.
same_as: ${oc.select:recipes.usual_model,null}
input_dropout: 0.0
