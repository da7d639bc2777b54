"""Names what a model may have to go on for a node. Saved models and run folders store these names."""

EVIDENCE = ("both", "features", "neighbours", "none")
BOTH, FEATURES, NEIGHBOURS, NONE = EVIDENCE
BOTH_WITHOUT_LABELS = "both, with no label in reach"
NEIGHBOURS_WITHOUT_LABELS = "neighbours, with no label in reach"
LINKS_ALONE = "neighbours, with no label in reach and no features"
SITUATIONS = (BOTH, FEATURES, NEIGHBOURS, BOTH_WITHOUT_LABELS, NEIGHBOURS_WITHOUT_LABELS, LINKS_ALONE, NONE)
