"""Exports one greedy step of a Hugging Face language model, for generate.c."""

import argparse
import inspect

import torch
import transformers


class Step(torch.nn.Module):
    """The KV cache and its length are buffers, so the export keeps them as its state."""

    def __init__(self, model: transformers.PreTrainedModel, context: int) -> None:
        super().__init__()
        self.model = model
        count = model.config.get_text_config().num_hidden_layers
        self.cache = transformers.Cache([transformers.StaticLayer(context) for _ in range(count)])
        ends = model.generation_config.eos_token_id
        self.register_buffer("ends", torch.tensor(-1 if ends is None else ends).view(-1))
        self(torch.tensor([0]))  # which allocates the cache
        self.cache.reset()
        for number, layer in enumerate(self.cache.layers):
            for name in ("keys", "values", "cumulative_length"):
                self.register_buffer(f"{name}_{number}", getattr(layer, name))

    def forward(self, token: torch.Tensor) -> dict[str, torch.Tensor]:
        """Returns the next token, and whether that ends the text."""
        is_renamed = "cache" in inspect.signature(self.model.forward).parameters
        cache = {"cache" if is_renamed else "past_key_values": self.cache}
        logits = self.model(token[None], use_cache=True, **cache).logits
        best = logits[0, -1].argmax()
        return {"next": torch.stack([best, (best == self.ends).any()])}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a name on the hub, or a folder")
parser.add_argument("output", help="the .pt2 file to write")
parser.add_argument("--context", type=int, default=1024, help="the most tokens, with the prompt")
parser.add_argument("--dtype", default="auto", help="such as float32; the default is the model's")
options = parser.parse_args()
with torch.no_grad():
    loaded = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype)
    program = torch.export.export(Step(loaded, options.context), (torch.tensor([0]),))
torch.export.save(program, options.output)
