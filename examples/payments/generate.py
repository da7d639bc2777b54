"""Writes payments.csv: made-up payments, whose amounts depend on the card, the shop, the items and the note."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 600
UNLABELLED = 60  # the latest rows
CARDS = 40
SHOPS = 8
PRICES = {"bread and milk": 0, "fruit and coffee": 6, "a birthday present": 25, "garden tools": 40}


def main() -> None:
    rng = np.random.default_rng(0)
    card = rng.integers(CARDS, size=ROWS)
    shop = rng.integers(SHOPS, size=ROWS)
    note = rng.choice(list(PRICES), size=ROWS)
    items = 1 + rng.poisson(rng.uniform(1, 6, CARDS)[card])
    usual_amount = rng.uniform(5, 40, CARDS)[card] + rng.uniform(0, 15, SHOPS)[shop]
    amount = usual_amount + 4 * items + pd.Series(note).map(PRICES) + rng.normal(scale=4, size=ROWS)
    table = pd.DataFrame(
        {
            "id": [f"p{number:03}" for number in range(ROWS)],
            "label": amount.round(2).where(np.arange(ROWS) < ROWS - UNLABELLED),
            "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(ROWS) // 5, unit="D"),
            "card": [f"card{number}" for number in card],
            "shop": [f"shop{number}" for number in shop],
            "items": pd.Series(items, dtype="Int64").where(rng.random(ROWS) < 0.7),
            "note": note,
        }
    )
    table.to_csv(Path(__file__).with_name("payments.csv"), index=False)


if __name__ == "__main__":
    main()
