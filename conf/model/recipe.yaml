# Whichever tuned model is the dataset's usual one. `method=tuned` uses it.
same_as: ${oc.select:recipes.usual_model,null}
input_dropout: 0.0
