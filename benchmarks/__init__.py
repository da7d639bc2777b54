"""Makes the measurements behind docs/results.md. Run them with scripts/benchmark."""
