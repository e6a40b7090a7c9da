"""The end of every training stage: save, discard the checkpoint, publish."""

import shlex
import sys
from pathlib import Path
from typing import Any

from ..errors import TropekitError
from ..hub_cards.folders import check_replaceable
from ..hub_cards.publish import check_repo_id, publish
from .loop import discard_checkpoint


def check_output(output: str | Path, kind: str | None = None, push_to_hub: str | None = None) -> None:
    """Fail now, before any training, if a result of this `kind` could not be saved there or pushed under that name."""
    check_replaceable(Path(output), kind)
    if push_to_hub:
        check_repo_id(push_to_hub)


def finish(artifact: Any, output: str | Path, accelerator: Any, push_to_hub: str | None = None) -> None:
    """On the main process only, save anything that has `save_pretrained`, and push it if a repository is named."""
    if accelerator.is_main_process:
        artifact.save_pretrained(output)
        discard_checkpoint(Path(output))
        print(f"Saved to {output}.", file=sys.stderr)
    accelerator.wait_for_everyone()  # a later stage may load it
    if push_to_hub and accelerator.is_main_process:
        try:
            publish(Path(output), push_to_hub)
        except (TropekitError, ValueError, OSError) as error:
            retry = shlex.join(["tropekit", "push", str(output), push_to_hub])
            raise TropekitError(
                f"{error} The result is saved, so there is no need to train again: `{retry}`."
            ) from error
