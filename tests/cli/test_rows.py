"""Scans and sorts: their plans, and the order of ties, which PyTorch on the CPU cannot pin."""

import json
import random
import unittest

from command import CommandTest

TOPK = 'def forward(x: "i32[{}]"):\n    y = topk(x, {}, sorted={})\n    return (y[1],)\n'
SORT = 'def forward(x: "f32[2, n]"):\n    return (argsort(x),)\n'


class Ties(CommandTest):
    def places(self, row, k, is_sorted):
        """On which the kernels and the reference agree."""
        graph = TOPK.format(len(row), k, is_sorted)
        reference, kernels = (
            self.results(graph, device=device, x=("I32", [len(row)], row))["out0"][2]
            for device in ("cpu", "emu")
        )
        self.assertEqual(kernels, reference)
        return kernels

    def test_unsorted_results_go_by_place_with_the_kth_value_last(self):
        self.assertEqual(self.places([3, 5, 1, 9, 3, 5, 3], 5, False), [1, 3, 5, 0, 4])

    def test_the_first_places_are_chosen(self):
        row = random.Random(1).choices(range(1500), k=9000)
        stable = sorted(range(len(row)), key=lambda at: -row[at])
        self.assertEqual(self.places(row, 33, True), stable[:33])
        few = self.places(row, 32, True)
        self.assertCountEqual(few, stable[:32])
        self.assertEqual([row[at] for at in few], [row[at] for at in stable[:32]])


class Draws(CommandTest):
    def drawn(self, call):
        graph = f'def forward(x: "f32[4]"):\n    return ({call},)\n'
        return self.results(graph, "--seed", 1, x=("F32", [4], [0, 1, 3, 0]))["out0"][2]

    def test_multinomial_follows_the_weights(self):
        for call in "multinomial(expand(x, [4000, 4]), 1)", "multinomial(x, 4000, True)":
            drawn = self.drawn(call)
            self.assertEqual(set(drawn), {1, 2})
            self.assertAlmostEqual(drawn.count(2) / 4000, 0.75, delta=0.03)
        pairs = self.drawn("multinomial(expand(x, [4000, 4]), 2)")
        self.assertEqual(set(zip(pairs[::2], pairs[1::2], strict=True)), {(1, 2), (2, 1)})
        self.assertAlmostEqual(pairs[::2].count(2) / 4000, 0.75, delta=0.03)

    def test_randperm_shuffles(self):
        drawn = self.drawn("randperm(1000)")
        self.assertCountEqual(drawn, range(1000))
        self.assertAlmostEqual(sum(drawn[:500]) / 500, 500, delta=40)


class Plans(CommandTest):
    def test_stages_are_kernels_and_a_variant_serves_one_power_of_two(self):
        graph = self.write("g.fx", SORT)
        found = json.loads(self.fxcc("explain", graph, "--json", "--dim", "n=3000"))
        self.assertEqual(found["library_calls"], [])
        stages = [kernel["parts"][0]["schedule"].split()[0] for kernel in found["kernels"]]
        self.assertEqual(stages, ["sort", "rank"])
        self.assertRegex(" ".join(found["guards"]), "409[67].*204[89]")

    def test_k_beyond_the_row(self):
        graph = self.write("g.fx", TOPK.format(4, 5, True))
        self.refuses(2, "cannot take 5 of the 4 elements", "run", graph, "--device", "cpu")


if __name__ == "__main__":
    unittest.main()
