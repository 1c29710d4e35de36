"""All that touches a causal language model of transformers, or its tokenizer."""
