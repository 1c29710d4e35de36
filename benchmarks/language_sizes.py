"""The bytes that dream replay takes for each parameter, on Llamas with random bfloat16 weights.

It is the rise in peak memory from 2 layers to 10, so what does not grow with the model drops out.
Noise stands in for the fine-tune. On a GPU the peak is the device's, and else the process's.
"""

import gc
import resource
import warnings

import torch
from timing import megabytes, print_table
from tokenizers import Tokenizer, models
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

import slowwave as sw
from slowwave.experiments.language.training import with_lora

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHAPE = {
    "vocab_size": 1024,
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_key_value_heads": 8,
}


def night(layers, lora_rank):
    """The model's parameters, and the peak in bytes so far."""
    config = LlamaConfig(**SHAPE, num_hidden_layers=layers, max_position_embeddings=16)
    with torch.device(DEVICE):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    count = model.num_parameters()
    model = with_lora(model, lora_rank, seed=0) if lora_rank else model
    words = Tokenizer(models.WordLevel({str(i): i for i in range(config.vocab_size)}, "0"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, bos_token="1", eos_token="2")
    memory = sw.Memory.of(model, tokenizer=tokenizer, effort=0.01)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.002 * torch.randn_like(weight)
    sw.sleep(model, memory, stages=[sw.DreamReplay(steps=2)], force=True, prompts=[])
    gc.collect()
    if DEVICE == "cuda":
        return count, torch.cuda.max_memory_allocated()
    return count, 1e6 * megabytes(resource.getrusage(resource.RUSAGE_SELF))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # In the order of their peaks, since a peak never falls.
    runs = {rank: [night(layers, rank) for layers in (2, 10)] for rank in (16, 0)}
    rows = []
    for rank, ((few, low), (many, high)) in runs.items():
        each = (high - low) / (many - few)
        rows.append([f"LoRA, rank {rank}" if rank else "Whole", f"{each:.1f}", f"{8 * each:.0f}"])
    print_table(f"Memory on {DEVICE}", ("Fine-tune", "Bytes a parameter", "GB for 8B"), rows)
