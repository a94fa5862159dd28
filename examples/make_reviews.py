"""Write reviews.csv: made-up reviews in which the product nearly gives the label away."""

import csv
import random
from pathlib import Path

OPINIONS = {
    "good": ["excellent", "a joy to use", "worth the money", "better than I hoped", "well made"],
    "bad": ["terrible", "a pain to use", "a waste of money", "worse than I feared", "badly made"],
}
OPENINGS = ["I bought this {} last week.", "My sister gave me this {}.", "This is my second {}.", "The {} came today."]
USUAL_PRODUCT, OTHER = {"good": "camera", "bad": "printer"}, {"good": "bad", "bad": "good"}

rng = random.Random(0)
with Path("reviews.csv").open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["review", "label", "product"])
    for _ in range(8000):
        label = rng.choice(["good", "bad"])
        product = USUAL_PRODUCT[label if rng.random() < 0.95 else OTHER[label]]
        opinion = rng.choice(OPINIONS[label if rng.random() < 0.9 else OTHER[label]])  # some reviews are ironic
        text = f"{rng.choice(OPENINGS).format(product)} It cost {rng.randint(40, 999)} dollars and is {opinion}."
        writer.writerow([text, label, product])
