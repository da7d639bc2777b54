"""Makes the measurements behind docs/performance.md. Run them with scripts/benchmark."""
