"""A night for a finished fine-tune, from its folder to a new one."""

import gc
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from slowwave.consolidation.language.estimate import seconds_of_night
from slowwave.consolidation.language.report import TextSleepReport
from slowwave.consolidation.language.summary import EFFORTS, TextSummary
from slowwave.consolidation.language.workspace import Workspace
from slowwave.consolidation.memory import Memory
from slowwave.consolidation.sleep import sleep
from slowwave.core.checks import number
from slowwave.core.errors import InputError, needs_extra
from slowwave.data.readers.texts import read_examples
from slowwave.models.forward import eval_mode
from slowwave.models.language.batches import read_passages
from slowwave.models.language.fine_tune import FineTune
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.processes import Processes
from slowwave.models.language.samples import checked_prompts
from slowwave.models.language.tokens import Tokens


@dataclass(frozen=True)
class Repair:
    """The arguments of `slowwave sleep`."""

    tuned: str
    out: Path
    base: str | None = None
    data: Path | None = None
    encoding: str = "utf-8"
    balance: float | None = None
    effort: float = 1
    prompts: Sequence[str] | None = None
    device: str | None = None
    seed: int = 0

    def run(self, say: Callable[[str], None]) -> TextSleepReport | None:
        """Whatever can be refused is refused before the long work. One process gives the report."""
        number("--effort", self.effort, **EFFORTS)
        if self.balance is not None:
            number("--balance", self.balance, above=0, below=1)
        accelerator, device = _placement(self.device)
        processes = Processes(accelerator)
        is_first = processes.rank == 0
        say = say if is_first else lambda line: None

        examples = read_examples(self.data, self.encoding) if self.data else None
        fine_tune, workspace = FineTune(self.tuned, self.base), Workspace(self.out, processes)
        data = [self.data.expanduser().resolve()] if self.data else []
        workspace.check([*(source.folder for source in fine_tune.sources), *data])
        weights, tokens = fine_tune.base_weights(), Tokens(fine_tune.tokenizer)
        checked_prompts(self.prompts, tokens)
        if examples:
            read_passages(examples, None, CausalModel(fine_tune.tuned("cpu")), tokens, 1, self.seed)
            say(f"Examples in {self.data}: {len(examples):,}.")

        processes.wait()
        with workspace.opened(self._plan(fine_tune, data, processes)):
            if processes.first(workspace.memory.exists):
                say("Going on with the night that was interrupted.")
            else:
                self._remember(fine_tune, device, accelerator, workspace, say)
            gc.collect()  # the base must have left the device before the fine-tune comes
            processes.wait()
            summary = Memory.load(workspace.memory).summary
            assert isinstance(summary, TextSummary)
            parts: dict[str, Any] = {"weights": weights, "tokenizer": fine_tune.tokenizer}
            summary = replace(summary, processes=processes, workspace=workspace, **parts)
            say("The fine-tuned model sleeps.")
            model = fine_tune.tuned(device)
            report: TextSleepReport = sleep(
                model,
                Memory.holding(summary),
                recent=examples,
                seed=self.seed,
                balance=self.balance,
                prompts=self.prompts,
                progress=is_first,
            )
            if not is_first:
                return None
            with workspace.publishing() as folder:
                fine_tune.save(model, folder)
            return report

    def _remember(
        self,
        fine_tune: FineTune,
        device: str,
        accelerator: Any,
        workspace: Workspace,
        say: Callable[[str], None],
    ) -> None:
        """The base is on the device only for this. Its weights stay in their own files."""
        base, processes = fine_tune.base(device), Processes(accelerator)
        with eval_mode(base):
            minutes = seconds_of_night(CausalModel(base), self.effort, processes.count) / 60
            say(f"The night will take about {max(1, round(minutes))} min on {device}.")
            say("The base model dreams.")
            tokenizer, is_first = fine_tune.base_tokenizer, processes.rank == 0
            summary = TextSummary.of(
                base, tokenizer, self.effort, self.seed, accelerator, is_first, weights={}
            )
        if is_first:
            Memory.holding(summary).save(workspace.memory)

    def _plan(self, fine_tune: FineTune, data: list[Path], processes: Processes) -> dict[str, Any]:
        return {
            "version": version("slowwave"),
            "models": [source.stamp() for source in fine_tune.sources],
            "data": [[str(path), path.stat().st_size, path.stat().st_mtime_ns] for path in data],
            "options": [self.encoding, self.balance, self.effort, self.seed, processes.count],
        }


def _placement(device: str | None) -> tuple[Any, str]:
    """Accelerate's state, if it launched several processes, and this process's device."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        with needs_extra("language"):
            from accelerate import PartialState

        state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available())
        return state, "cpu" if state.device.type == "cpu" else str(state.device)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(1, device="cpu" if device == "auto" else device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"--device {device} cannot be used: {cause}") from error
    return None, device
