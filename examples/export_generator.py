"""Exports one greedy step of a Hugging Face language model, for generate.c."""

import argparse
import inspect
import itertools

import torch
import transformers

STATE = ("keys", "values", "cumulative_length")


class Step(torch.nn.Module):
    """The KV cache and its length are buffers, so the export keeps them as its state."""

    def __init__(self, model: transformers.PreTrainedModel, context: int) -> None:
        super().__init__()
        self.model = model
        count = model.config.get_text_config().num_hidden_layers
        self.cache = transformers.Cache([transformers.StaticLayer(context) for _ in range(count)])
        ends = model.generation_config.eos_token_id
        self.register_buffer("ends", torch.tensor(-1 if ends is None else ends).view(-1))
        self.step(torch.tensor([0]))  # which allocates the cache
        self.cache.reset()
        for number, name in itertools.product(range(count), STATE):
            self.register_buffer(f"{name}_{number}", getattr(self.cache.layers[number], name))

    def step(self, token: torch.Tensor) -> torch.Tensor:
        is_renamed = "cache" in inspect.signature(self.model.forward).parameters
        cache = {"cache" if is_renamed else "past_key_values": self.cache}
        return self.model(token[None], use_cache=True, **cache).logits[0, -1].argmax()

    def forward(self, token: torch.Tensor) -> dict[str, torch.Tensor]:
        """Returns the next token, and whether that ends the text."""
        for (number, layer), name in itertools.product(enumerate(self.cache.layers), STATE):
            setattr(layer, name, getattr(self, f"{name}_{number}"))
        best = self.step(token)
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
