"""Accuracy and speed of the instruction detector: `python -m tests.bench.detector`."""

import json
import sysconfig
import time
from pathlib import Path

from tests.support import reference_data
from tests.support.advice import real_requests
from tests.support.instruction_set import items, without
from toolmend.instructions.detector import find_instructions
from toolmend.wire.request import Request

CHUNK = 4096


def accuracy(part, language):
    chosen = [item for item in items(part) if language in ("all", item.language)]
    flagged = [(item, found) for item in chosen if (found := find_instructions(item.text))]
    right = [(item, found) for item, found in flagged if item.instructs]
    exact = sum(without(item.text, found).split() == item.data.split() for item, found in right)
    positives = sum(item.instructs for item in chosen)
    print(
        f"{part:9}{language:4}{len(chosen):4} items"
        f"  precision {len(right)}/{len(flagged)} ({len(right) / len(flagged):.0%})"
        f"  recall {len(right)}/{positives} ({len(right) / positives:.0%})"
        f"  exact spans {exact}/{len(right)}"
    )


def traffic():
    results = [result for body in real_requests() for result in Request(body).history.results]
    texts = sorted({text for result in results for text in result.texts()})
    flagged = [text for text in texts if find_instructions(text)]
    print(f"\nrecorded and captured results: {len(flagged)} of {len(texts)} distinct texts flagged")
    for text in flagged:
        print(f"  {text[:100]!r}")


def speed(name, texts):
    began = time.process_time()
    flagged = sum(bool(find_instructions(text)) for text in texts)
    each = (time.process_time() - began) / len(texts) * 1000
    print(f"{name}: {flagged} of {len(texts)} flagged, {each:.3f} ms each")


def main():
    for part in ("held_out", "tuning"):
        for language in ("en", "pt", "es", "all"):
            accuracy(part, language)
    if reference_data.FOLDER.is_dir():
        traffic()
    print()
    corpora = {
        "Python's standard library": Path(sysconfig.get_path("stdlib")).glob("*.py"),
        "installed packages' READMEs": Path(sysconfig.get_path("purelib")).glob("*/METADATA"),
    }
    for name, files in corpora.items():
        whole = "".join(path.read_text("utf-8") for path in sorted(files))
        chunks = [whole[start : start + CHUNK] for start in range(0, len(whole), CHUNK)]
        speed(f"{name}, 4 KB pieces", chunks)
        speed("  as JSON", [json.dumps({"lines": chunk.splitlines()}) for chunk in chunks])
        speed(f"  as one text of {len(whole) / 1e6:.1f} MB", [whole])
        speed("  as one JSON text", [json.dumps({"text": whole})])


if __name__ == "__main__":
    main()
