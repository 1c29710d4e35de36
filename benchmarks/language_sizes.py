"""The memory and time of a night on large Llama shapes, with random weights in bfloat16.

    python benchmarks/language_sizes.py 1B 1B-lora 8B-lora

Noise stands in for the fine-tune, so this measures cost and says nothing of quality. Without a GPU,
try `small` and `small-lora`, for which the peak is that of the whole process.
"""

import gc
import resource
import sys
import time
import warnings

import torch
from tokenizers import Tokenizer, models
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

import slowwave as sw
from slowwave.experiments.language.training import with_lora

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NAMES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
SHAPES = {
    "small": (512, 64, 128, 2),
    "1B": (128_256, 2048, 8192, 16),
    "8B": (128_256, 4096, 14_336, 32),
    "8B/4": (128_256, 4096, 14_336, 8),
}


def night(case):
    shape, _, lora = case.partition("-")
    sizes = dict(zip(NAMES, SHAPES[shape], strict=True))
    config = LlamaConfig(**sizes, num_key_value_heads=8, tie_word_embeddings=shape == "1B")
    with torch.device(DEVICE):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    count = model.num_parameters()
    model = with_lora(model, rank=16, seed=0) if lora else model
    words = Tokenizer(models.WordLevel({str(i): i for i in range(config.vocab_size)}, "0"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, bos_token="1", eos_token="2")

    start = time.perf_counter()
    memory = sw.Memory.of(model, tokenizer=tokenizer)
    remembered = time.perf_counter() - start
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.002 * torch.randn_like(weight)
    report = sw.sleep(model, memory, force=True)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if DEVICE == "cuda" else peak
    stages = ", ".join(f"{stage.name} {stage.seconds:.0f} s" for stage in report.stages)
    print(
        f"{case}: {count / 1e9:.2f}B parameters, peak {peak / 1e9:.1f} GB on {DEVICE} = "
        f"{peak / count:.1f} bytes each; {seconds:.0f} s (remember {remembered:.0f} s, {stages}); "
        f"divergence {report.before.old:.3f} to {report.after.old:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in sys.argv[1:] or ["small", "small-lora"]:
        night(case)
        gc.collect()
        if DEVICE == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
