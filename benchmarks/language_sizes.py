"""The memory that repairing a saved model takes for each parameter, on the CPU.

The models are Llamas with random bfloat16 weights, and noise stands in for the fine-tune. They have
an eighth of the width of Llama 3 8B, and so the adapter's rank, the whitening directions and the
tokens in a step are an eighth of the usual too. The figure is the rise in the process's peak from
8 layers to 24, so what does not grow with the model drops out. The peak includes the pages of the
checkpoints' files that the process has mapped.
"""

import os
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import print_table, run_python

LAYERS, SCALE = (8, 24), 8
KINDS = {"whole": "Whole", "lora": "LoRA of rank 16"}
NOISE = {"whole": 0.02, "lora": 0.1}
SHAPE = {
    "vocab_size": 1024,
    "hidden_size": 4096 // SCALE,
    "intermediate_size": 14336 // SCALE,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "max_position_embeddings": 16,
}


def make(root):
    import torch
    from tokenizers import Tokenizer, models
    from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

    from slowwave.experiments.language.training import with_lora

    words = Tokenizer(models.WordLevel({str(i): i for i in range(SHAPE["vocab_size"])}, "0"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, bos_token="1", eos_token="2")
    for layers in LAYERS:
        folder, config = root / str(layers), LlamaConfig(**SHAPE, num_hidden_layers=layers)
        base = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        base.save_pretrained(folder / "base")
        tokenizer.save_pretrained(folder / "base")
        (folder / "parameters").write_text(str(base.num_parameters()))
        for kind in KINDS:
            model = with_lora(base, 16 // SCALE, seed=0) if kind == "lora" else base
            for weight in model.parameters():
                if weight.requires_grad:
                    weight.data += NOISE[kind] * torch.randn_like(weight)
            model.save_pretrained(folder / kind)


def night(tuned):
    from slowwave.consolidation.language.repair import Repair
    from slowwave.consolidation.objectives import next_token
    from slowwave.models.language import moments, whitening

    # As in a model of billions, the second moments then take a quarter of the weights' size.
    moments.LEAST_MOMENT_BYTES = 0
    whitening.DIRECTIONS //= SCALE
    next_token.BATCH_TOKENS //= SCALE
    warnings.simplefilter("ignore")
    out, base = tuned.with_suffix(".slept"), str(tuned.with_name("base"))
    if not Repair(str(tuned), out, base, effort=0.01, prompts=[], device="cpu").run(print).stages:
        sys.exit("The noise was too slight to call for a night.")


def main():
    # glibc then gives freed tensors back at once, as it does with those of a large model.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = str(1 << 17)
    rows = []
    with TemporaryDirectory() as root:
        run_python(__file__, "make", root)
        folders = [Path(root, str(layers)) for layers in LAYERS]
        few, many = (int((folder / "parameters").read_text()) for folder in folders)
        for kind, name in KINDS.items():
            low, high = (1e6 * run_python(__file__, "night", one / kind)[1] for one in folders)
            each = (high - low) / (many - few)
            totals = (f"{(high + each * (size - many)) / 1e9:.0f}" for size in (1e9, 8e9))
            rows.append([name, f"{each:.1f}", *totals])
    header = "Fine-tune", "Bytes a parameter", "1B parameters (GB)", "8B parameters (GB)"
    print_table("Peak memory of a repair, for bfloat16 weights", header, rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        {"make": make, "night": night}[sys.argv[1]](Path(sys.argv[2]))
    else:
        main()
