"""Gather the data and pretrained weights that record.py trains on, in one file for each grid.

    python benchmarks/transformer_grids/prepare.py data --fashion-mnist DIR --tweeteval DIR \
        --banking DIR

A grid whose source is not given is left out. pretrain__python needs none: its text is this
Python's standard library. The two grids of fine-tuning download all-MiniLM-L6-v2, and need
huggingface-hub, safetensors and tokenizers.
"""

import argparse
import csv
import gzip
import sysconfig
from pathlib import Path

import numpy as np

# A row of text is 128 bytes to read, and one more so that each has a next.
ROW_BYTES, TEXT_ROWS = 129, 12_000
MODEL, TOKENS, EXAMPLES = "sentence-transformers/all-MiniLM-L6-v2", 24, 2400
VOCABULARY = "embeddings.word_embeddings.weight"


def shuffled(count):
    return np.random.default_rng(0).permutation(count)


def corpus(files):
    """Rows of ASCII bytes, in a random order."""
    text = np.frombuffer(b"".join(file.read_bytes() for file in files), np.uint8).clip(0, 127)
    rows = text[: len(text) // ROW_BYTES * ROW_BYTES].reshape(-1, ROW_BYTES)
    return {"rows": rows[shuffled(len(rows))[:TEXT_ROWS]]}


def fashion_mnist(folder):
    """Its 10,000 test images, which are enough for both training and validation."""
    images = gzip.decompress((folder / "t10k-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / "t10k-labels-idx1-ubyte.gz").read_bytes())
    return {
        "images": np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28),
        "labels": np.frombuffer(labels, np.uint8, offset=8),
    }


def lines(file):
    return file.read_text(encoding="utf-8").rstrip("\n").split("\n")


def emotions(tweeteval):
    folder = tweeteval / "datasets" / "emotion"
    texts, labels = lines(folder / "train_text.txt"), lines(folder / "train_labels.txt")
    return list(zip(texts, labels, strict=True))


def banking_questions(clone):
    with open(clone / "banking_data" / "train.csv", encoding="utf-8", newline="") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


def classification(examples):
    """A sample of labelled texts as tokens, with the weights of the model that reads them."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    sample = [examples[place] for place in shuffled(len(examples))[:EXAMPLES]]
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    tokens = np.array([tokenizer.encode(text).ids for text, _ in sample])
    _, labels = np.unique([label for _, label in sample], return_inverse=True)

    # Only the tokens that occur are kept. Padding is among them, and stays number 0.
    used = np.union1d([0], tokens)
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    weights[VOCABULARY] = weights[VOCABULARY][used]
    arrays = {"tokens": np.searchsorted(used, tokens), "labels": labels}
    for name, weight in weights.items():
        arrays[name] = weight.astype(np.float16)
    return arrays


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fashion-mnist", type=Path, help="a folder with its t10k-*.gz files")
    parser.add_argument("--tweeteval", type=Path, help="a clone of cardiffnlp/tweeteval")
    parser.add_argument("--banking", type=Path, help="a clone of PolyAI-LDN/task-specific-datasets")
    args = parser.parse_args()

    library = Path(sysconfig.get_path("stdlib"))
    data = {"pretrain__python": corpus(sorted(library.glob("*.py")))}
    if args.tweeteval:
        names = "sentiment/test_text.txt", "offensive/train_text.txt"
        data["pretrain__tweets"] = corpus([args.tweeteval / "datasets" / name for name in names])
        data["finetune__emotion"] = classification(emotions(args.tweeteval))
    if args.banking:
        data["finetune__banking"] = classification(banking_questions(args.banking))
    if args.fashion_mnist:
        data["vision__1000"] = data["vision__4000"] = fashion_mnist(args.fashion_mnist)

    args.folder.mkdir(parents=True, exist_ok=True)
    for name, arrays in data.items():
        np.savez_compressed(args.folder / f"{name}.npz", **arrays)
        print(f"Wrote {args.folder / name}.npz")


if __name__ == "__main__":
    main()
