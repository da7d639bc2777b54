"""Makes the calls of one program's threads take turns."""

import threading

# Hydra keeps its state in the process, and so do torch's random generator and `sys.path`. So only one thread at a time
# may be inside `run()` or a saved model's `predict()`. The lock is re-entrant, because a callback may call either.
ONE_AT_A_TIME = threading.RLock()
