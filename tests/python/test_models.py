"""Whole models under the backend, against eager PyTorch."""

import copy
import functools
import gc
import os
import re
import tempfile
import unittest
import warnings

import models
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import fxcc
from fxcc.backend import Backend

# What may run in PyTorch.
HEAVY = "mm|convolution|attention"


class OnCpu(unittest.TestCase):
    place, width, image, llama_width = "cpu", 2, 32, 16

    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()
        warnings.simplefilter("error", fxcc.FallbackWarning)
        self.backend = Backend()

    def compile(self, model, **options):
        return torch.compile(copy.deepcopy(model), backend=self.backend, fullgraph=True, **options)

    def tearDown(self):
        self.backend.check()
        self.assertTrue(self.backend.graphs and all(graph.parts for graph in self.backend.graphs))
        for fallback in self.backend.fallbacks:
            self.assertRegex(fallback.op, HEAVY, fallback.reason)

    @torch.no_grad()
    def test_llama_at_changing_sizes(self):
        model = models.llama().to(self.place)
        compiled = self.compile(model, dynamic=True)
        for sizes in ((2, 7), (3, 12)):
            tokens = torch.randint(models.VOCABULARY, sizes, device=self.place)
            assert_close(compiled(tokens), model(tokens), rtol=1e-4, atol=1e-4)
        self.assertEqual(len(self.backend.graphs), 1)

    @torch.no_grad()
    def test_resnet18(self):
        model = models.resnet18(self.width, 10).eval().to(self.place)
        images = torch.randn(2, 3, self.image, self.image, device=self.place)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            assert_close(self.compile(model)(images), model(images), rtol=1e-4, atol=1e-4)

    def test_a_gpt_trains_as_in_eager(self):
        model = models.Gpt().to(self.place)
        got, wanted = (models.losses(m, self.place) for m in (self.compile(model), model))
        assert_close(got, wanted, rtol=1e-3, atol=0)
        self.assertLess(got[-1], got[0] / 2)
        self.assertEqual([graph.kind for graph in self.backend.graphs], ["forward", "backward"])

    def test_a_padded_llama_follows_eagers_loss_under_adamw(self):
        model = models.llama(self.llama_width, 1).to(self.place)
        ours = self.compile(model)
        compile_step = functools.partial(torch.compile, backend=self.backend)
        rate = 0.25 / self.llama_width  # much more, and rounding alone sends eager elsewhere
        got = models.padded_losses(ours, self.place, rate, compile_step)
        wanted = models.padded_losses(model, self.place, rate, lambda step: step)
        assert_close(got, wanted, rtol=0.02, atol=0.01)
        self.assertLess(got[-1], got[0] / 4)
        kinds = [graph.kind for graph in self.backend.graphs]
        self.assertEqual(kinds, ["forward", "backward", "inference"])


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(OnCpu):
    place, width, image, llama_width = "cuda", 64, 224, 128


def train_as_a_rank(rank):
    warnings.simplefilter("error", fxcc.FallbackWarning)
    torch.manual_seed(0)
    model, backend = models.Gpt(layers=1), Backend()
    # Small buckets make Dynamo cut the model, so that reductions overlap the backward pass.
    dist._DEFAULT_FIRST_BUCKET_BYTES = 4096
    ours = DistributedDataParallel(copy.deepcopy(model), bucket_cap_mb=0.008)
    got = models.losses(torch.compile(ours, backend=backend), "cpu", seed=rank)
    wanted = models.losses(DistributedDataParallel(model), "cpu", seed=rank)
    assert_close(got, wanted, rtol=1e-3, atol=0)
    assert got[-1] < got[0], got
    assert sum(graph.kind == "backward" and bool(graph.parts) for graph in backend.graphs) > 1

    weights = torch.nn.utils.parameters_to_vector(ours.parameters()).detach()
    both = [torch.empty_like(weights) for _ in range(2)]
    dist.all_gather(both, weights)
    assert torch.equal(*both)

    def mean_of_squares(x):
        squares = x * x
        dist.all_reduce(squares)
        return squares / 2

    backend = Backend()
    mean = torch.compile(mean_of_squares, backend=backend, fullgraph=True)
    assert_close(mean(torch.full((5,), rank + 1.0)), torch.full((5,), 2.5))
    for op in "all_reduce", "wait_tensor":
        assert any(op in fallback.op for fallback in backend.fallbacks), op


def train_in_shards(rank):
    """FSDP2 gathers a layer's weights in hooks around it. Tensor parallelism is in the graph."""
    mesh = init_device_mesh("cpu", (2,))
    plan = {"feed.1": ColwiseParallel(), "feed.3": RowwiseParallel()}
    for shard, seed, collectives in (
        (lambda model: [fully_shard(m, mesh=mesh) for m in (model.layers[0], model)], rank, False),
        (lambda model: parallelize_module(model.layers[0], mesh, plan), 0, True),
    ):
        torch.compiler.reset()
        backend, found = Backend(), []
        for compiles in True, False:
            torch.manual_seed(0)
            model = models.Gpt(layers=1)
            shard(model)
            if compiles:
                model.layers[0].compile(backend=backend)
            found.append(models.losses(model, "cpu", 6, seed))
        assert_close(*found, rtol=1e-3, atol=0)
        assert [graph.kind for graph in backend.graphs if graph.parts] == ["forward", "backward"]
        others = {f.op for f in backend.fallbacks if not re.search(HEAVY, f.op)}
        assert bool(others) == collectives and all("c10d" in op for op in others), others


def run_rank(rank, meeting_place):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting_place}", rank=rank, world_size=2)
    train_as_a_rank(rank)
    train_in_shards(rank)
    # A wrapper that outlives the group can deadlock: it holds the GIL while it joins Gloo's
    # threads, which need the GIL to free their last tensors.
    gc.collect()
    dist.destroy_process_group()


class Distributed(unittest.TestCase):
    def test_two_ranks_train_as_in_eager(self):
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(run_rank, (f"{folder}/store",), nprocs=2)
