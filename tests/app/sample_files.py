"""Simulated files in the shapes that the app's users upload."""

import csv

import numpy as np
import pandas as pd

ANSWERS = ["No, never", "Sometimes", "Often", "Yes, always"]


def simulate_scores(person_count=120, item_count=6, seed=0):
    """Return a wide table of 0/1 responses under a 2PL, with the id column `person`."""
    rng = np.random.default_rng(seed)
    slopes, easiness = np.linspace(1, 2.5, item_count), np.linspace(1, -1, item_count)
    logits = rng.normal(size=(person_count, 1)) * slopes + easiness
    responses = (logits > rng.logistic(size=logits.shape)).astype(int)
    table = pd.DataFrame(responses, columns=[f"i{k}" for k in range(1, item_count + 1)])
    table.insert(0, "person", np.arange(101, 101 + person_count))
    return table


def simulate_ratings(person_count=150, item_count=5, seed=0):
    """Return ratings from 0 to 3 in `q1`, `q2`, ..., and `female`, which raises the ability."""
    rng = np.random.default_rng(seed)
    female = rng.integers(2, size=person_count)
    latent = 1.8 * (rng.normal(size=person_count) + 0.8 * female - 0.4)[:, None]
    ratings = np.digitize(latent + rng.logistic(size=(person_count, item_count)), [-1.8, 0, 1.8])
    table = pd.DataFrame(ratings, columns=[f"q{k}" for k in range(1, item_count + 1)])
    table.insert(0, "person", np.arange(1, person_count + 1))
    return table.assign(female=female)


def write_survey_export(path, ratings):
    """Write `ratings` as Qualtrics would: three header rows, and answers as text.

    The second item is worded in reverse, one answer is withheld, and one `female` is -99.
    """
    items = ratings.filter(regex=r"^q\d").copy()
    items["q2"] = 3 - items["q2"]
    answers = items.map(ANSWERS.__getitem__).rename(columns=lambda name: f"Q1_{name[1:]}")
    answers.iloc[3, 2] = "Prefer not to say"
    indices = np.arange(len(ratings))
    table = pd.DataFrame(
        {
            "StartDate": [f"2026-03-02 {9 + k // 60:02}:{k % 60:02}:00" for k in indices],
            "Duration (in seconds)": 100 + indices * 7 % 90,
            "ResponseId": [f"R_{k * 7919 % 65536:04x}" for k in indices],
            **answers,
            "female": ratings["female"].where(indices != 5, -99),
        }
    )
    questions = [f"How often does this apply to you? - Statement {x[3:]}" for x in answers]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(table.columns)
        writer.writerow(
            ["Start Date", "Duration (in seconds)", "Response ID", *questions, "Female?"]
        )
        writer.writerow([f'{{"ImportId":"{name}"}}' for name in table.columns])
        writer.writerows(table.itertuples(index=False))
    return path
