"""Writes nodes.csv and edges.csv beside itself. Every customer and link is generated; none is real."""

from pathlib import Path

import numpy as np
import pandas as pd

CUSTOMERS = 400
NEW_CUSTOMERS = 140  # the last ones to join
UNKNOWN_INCOMES = 15  # among the other customers

# Each of these has one entry for each plan.
PLANS = np.array(["basic", "family", "premium"])
PLAN_SHARES = [0.55, 0.3, 0.15]
MEAN_AGES = np.array([29, 41, 50])
MEAN_LOG_INCOMES = np.array([10.3, 10.7, 11.1])
USUAL_CHANNELS = np.array(["app", "shop", "phone"])

AGE_SPREAD = 9
YOUNGEST_AGE = 18
LOG_INCOME_SPREAD = 0.35
USUAL_CHANNEL_SHARE = 0.5  # the other customers take any channel

REFERRERS = 2  # of each customer
RECENT_CUSTOMERS = 90  # among whom the referrers are
SAME_PLAN_ODDS = 15.0


def draw_customers(ids: np.ndarray, plan: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Returns the node table, in which age, income and channel each tell a little about the plan."""
    takes_usual_channel = rng.random(CUSTOMERS) < USUAL_CHANNEL_SHARE
    channel = np.where(takes_usual_channel, plan, rng.integers(len(USUAL_CHANNELS), size=CUSTOMERS))
    age = rng.normal(MEAN_AGES[plan], AGE_SPREAD).clip(YOUNGEST_AGE).round()
    income = rng.lognormal(MEAN_LOG_INCOMES[plan], LOG_INCOME_SPREAD).round(-1)
    customers = pd.DataFrame(
        {"id": ids, "label": PLANS[plan], "age": age, "income": income, "channel": USUAL_CHANNELS[channel]}
    )
    customers = customers.astype({"age": "Int64", "income": "Int64"})

    # The newest customers have no profile yet, and half of them have no plan.
    first_new = CUSTOMERS - NEW_CUSTOMERS
    first_without_plan = CUSTOMERS - NEW_CUSTOMERS // 2
    customers.loc[first_new:, ["age", "income", "channel"]] = None
    customers.loc[first_without_plan:, "label"] = None
    customers.loc[rng.choice(first_new, UNKNOWN_INCOMES, replace=False), "income"] = None
    return customers


def draw_referrals(ids: np.ndarray, plan: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Returns the edge table. Each customer was referred by some who joined shortly before, mostly on the same plan."""
    referrals = []
    for customer in range(1, CUSTOMERS):
        recent = np.arange(max(0, customer - RECENT_CUSTOMERS), customer)
        odds = np.where(plan[recent] == plan[customer], SAME_PLAN_ODDS, 1.0)
        for referrer in rng.choice(recent, REFERRERS, p=odds / odds.sum()):
            referrals.append((ids[referrer], ids[customer]))
    return pd.DataFrame(referrals, columns=["source", "target"])


def main() -> None:
    rng = np.random.default_rng(0)
    ids = np.array([f"{number:04d}" for number in range(CUSTOMERS)])
    plan = rng.choice(len(PLANS), CUSTOMERS, p=PLAN_SHARES)
    here = Path(__file__).parent
    draw_customers(ids, plan, rng).to_csv(here / "nodes.csv", index=False)
    draw_referrals(ids, plan, rng).to_csv(here / "edges.csv", index=False)


if __name__ == "__main__":
    main()
