"""Print the table of `docs/speed.md`: `python benchmarks/run.py [SECTION...]`, on an otherwise idle machine."""

import argparse
import platform

import chinese
import commands
import english
import torch
import transformers
import waits

SECTIONS = {
    section.__name__: section
    for section in (
        english.throughput,
        english.latency,
        english.consistency,
        english.explanations,
        chinese.components,
        commands.startup,
        commands.study,
        commands.files,
        commands.scale,
        waits.training,
        waits.similarity,
        waits.evaluation,
        waits.llms,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"{', '.join(SECTIONS)} (default: all)")
parser.add_argument("--words", type=int, default=200_000 if english.GPU else 8000, help="the size of the text")
args = parser.parse_args()

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
cpu = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
print(f"{torch.cuda.get_device_name() if english.GPU else cpu}; torch {torch.__version__}\n")
print("| what | measured | ratio |\n|---|---|---|")
for name in args.sections or SECTIONS:
    SECTIONS[name](args.words)
