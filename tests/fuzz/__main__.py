"""`make fuzz`: runs one target under atheris. A failing input is saved in findings/, where it is a test."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toolmend"]):
    from tests.fuzz.targets import TARGETS

name, seconds = sys.argv[1:]
((target, seeds),) = (item for item in TARGETS.items() if item[0].__name__ == name)
corpus, findings = Path("build/fuzz", name), Path(__file__).with_name("findings")
corpus.mkdir(parents=True, exist_ok=True)
findings.mkdir(exist_ok=True)
for number, seed in enumerate(seeds):
    (corpus / f"seed-{number}").write_bytes(seed)
options = [f"-max_total_time={seconds}", "-timeout=5", f"-artifact_prefix={findings}/{name}-", "-verbosity=0"]
atheris.Setup([sys.argv[0], str(corpus), *options, "-print_final_stats=1"], target)
atheris.Fuzz()
