"""`python -m tropekit`, which `accelerate launch -m tropekit` and `torchrun -m tropekit` also run."""

import sys

from .cli import program

sys.exit(program())
