"""Writes the graph of one decoding step of a small or large language model."""

from dataclasses import dataclass


@dataclass
class Decoder:
    batch: int | str = 1
    context: int | str = 160
    layers: int = 1
    vocabulary: int = 200
    width: int = 256
    hidden: int = 384
    head: int = 64
    groups: int = 2
    dtype: str = "bf16"
    weights: str = ""  # "i8", "i4" or "f8e4m3fn"; by default `dtype`
    is_transposed: bool = False  # the weights are [depth, columns]
    samples: bool = False

    def input(self, name, dtype, *shape):
        self.inputs.append(f'{name}: "{dtype}[{", ".join(map(str, shape))}]"')
        return name

    def node(self, name, text):
        self.lines.append(f"    {name} = {text}")
        return name

    def linear(self, name, x, depth, columns):
        if self.weights == "i4":
            w = self.input(f"w_{name}", "i32", columns // 8, depth // 128, 32, 4)
            table = self.input(f"s_{name}", self.dtype, depth // 128, columns, 2)
            return self.node(name, f"_weight_int4pack_mm({x}, {w}, 128, {table})")
        shape = (depth, columns) if self.is_transposed else (columns, depth)
        w = self.input(f"w_{name}", self.weights or self.dtype, *shape)
        w = f"type_as({w}, {x})" if self.weights else w
        product = f"mm({x}, {w if self.is_transposed else f't({w})'})"
        if self.weights:
            return self.node(
                name, f"mul({product}, {self.input(f's_{name}', self.dtype, columns)})"
            )
        return self.node(name, product)

    def norm(self, name, x):
        gain = self.input(f"g_{name}", self.dtype, self.width)
        return self.node(name, f"rms_norm({x}, [{self.width}], {gain}, 1e-05)")

    def heads(self, name, x, count):
        x = self.linear(name, x, self.width, count * self.head)
        return f"transpose(view({x}, [-1, 1, {count}, {self.head}]), 1, 2)"

    def rotated(self, name, x):
        low, high = f"slice({x}, 3, 0, {self.head // 2})", f"slice({x}, 3, {self.head // 2})"
        return self.node(name, f"add(mul({x}, cos), mul(cat([neg({high}), {low}], 3), sin))")

    def cached(self, name, x):
        cache = self.input(name, self.dtype, self.batch, self.groups, self.context, self.head)
        self.writes.append(f"    _{name} = copy_({cache}, new_{name})")
        return self.node(f"new_{name}", f"index_copy({cache}, 2, position, {x})")

    def layer(self, n, x):
        normed = self.norm(f"normed{n}", x)
        q = self.rotated(f"query{n}", self.heads(f"q{n}", normed, self.width // self.head))
        k = self.rotated(f"key{n}", self.heads(f"k{n}", normed, self.groups))
        k = self.cached(f"keys{n}", k)
        v = self.cached(f"values{n}", self.heads(f"v{n}", normed, self.groups))
        mixed = f"scaled_dot_product_attention({q}, {k}, {v}, seen, enable_gqa=True)"
        mixed = f"reshape({self.node(f'mixed{n}', mixed)}, [-1, {self.width}])"
        x = self.node(f"mid{n}", f"add({x}, {self.linear(f'o{n}', mixed, self.width, self.width)})")
        normed = self.norm(f"renormed{n}", x)
        gate, up = (self.linear(f"{w}{n}", normed, self.width, self.hidden) for w in ("gate", "up"))
        gated = self.node(f"gated{n}", f"mul(silu({gate}), {up})")
        down = self.linear(f"down{n}", gated, self.hidden, self.width)
        return self.node(f"end{n}", f"add({x}, {down})")

    def text(self):
        self.inputs, self.lines, self.writes = [], [], []
        x = self.input("x", self.dtype, self.batch, self.width)
        self.input("position", "i64", 1)
        for name in ("cos", "sin"):
            table = self.input(f"{name}_table", self.dtype, self.context, self.head)
            self.node(name, f"index({table}, [position])")
        self.node("seen", "view(le(arange(size(cos_table, 0)), position), [1, 1, 1, -1])")
        for n in range(self.layers):
            x = self.layer(n, x)
        x = self.linear("logits", self.norm("last", x), self.width, self.vocabulary)
        if self.samples:
            x = self.node("token", f"argmax({x}, -1)")
        head = f"def forward({', '.join(self.inputs)}):"
        return "\n".join([head, *self.lines, *self.writes, f"    return ({x},)", ""])
