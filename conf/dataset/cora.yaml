# Papers on machine learning, and their citations.
_target_: pairnorm_exp.data.public.planetoid
name: Cora
# The address that the files are downloaded from.
url: https://raw.githubusercontent.com/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data
