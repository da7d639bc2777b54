# Whichever norm a tuned method's recipe has for the dataset.
same_as: ${oc.select:recipe.norm,null}
