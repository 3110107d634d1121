"""Exports a Hugging Face encoder with mean pooling, at any batch and length, for embed.c."""

import argparse

import torch
import transformers


class Encoder(torch.nn.Module):
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        states = self.model(input_ids, attention_mask).last_hidden_state
        total = (states * attention_mask[..., None]).sum(1)
        return {"embeddings": torch.nn.functional.normalize(total)}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a name on the hub, or a folder")
parser.add_argument("output", help="the .pt2 file to write")
options = parser.parse_args()
loaded = transformers.AutoModel.from_pretrained(options.model)
example = torch.ones(2, 8, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64)
length = torch.export.Dim.DYNAMIC(max=loaded.config.max_position_embeddings)
sizes = {0: torch.export.Dim("batch", max=128), 1: length}
with torch.no_grad():
    program = torch.export.export(Encoder(loaded), example, dynamic_shapes=(sizes, sizes))
torch.export.save(program, options.output)
