_target_: mine.HalfPairNorm
