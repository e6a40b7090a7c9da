"""Does the detector learn a rule from 500 corrections, and keep the rest? `python benchmarks/adaptation.py`

The rule is that prepositions are never metaphors. Corrections come from VUA-20's training texts, and the result is
measured on its development texts.
"""

import random
import tempfile
from pathlib import Path

import numpy as np

from tropekit import pipeline
from tropekit.cli import main
from tropekit.corpus.english import BENCHMARKS

CORRECTIONS = 500

train, dev = (list(BENCHMARKS["vua20"][split]()) for split in ("train", "dev"))
random.Random(0).shuffle(train)
corrections = [
    f"{number}\t0\t{' '.join(row['words'])}\tADP\t{index}"
    for number, row in enumerate(train)
    for index, (label, pos) in enumerate(zip(row["labels"], row["pos"], strict=True))
    if label and pos == "ADP"
][:CORRECTIONS]


def flags(model: str) -> np.ndarray:
    annotations = pipeline("metaphor-detection", model).annotate({"words": row["words"]} for row in dev)
    return np.concatenate([annotation.labels for annotation in annotations])


with tempfile.TemporaryDirectory() as folder:
    data = Path(folder, "corrections.tsv")
    data.write_text("\n".join(["index\tlabel\tsentence\tPOS\tw_index", *corrections]), encoding="utf-8")
    main(["train", "melbert", "--data", str(data), "--from", "melbert", "-o", f"{folder}/model"])
    before, after = flags("melbert"), flags(f"{folder}/model")

gold, tags = (np.concatenate([row[column] for row in dev]) for column in ("labels", "pos"))
ruled, others = before & (tags == "ADP"), (tags != "ADP") & (tags != "")
print(f"Prepositions flagged before: {ruled.sum()}. No longer flagged: {100 * (~after[ruled]).mean():.1f}%.")
for name, found in (("before", before), ("after", after)):
    f1 = 2 * (found & (gold == 1))[others].sum() / (found[others].sum() + gold[others].sum())
    print(f"F1 on the {others.sum():,} other words {name}: {100 * f1:.1f}")
