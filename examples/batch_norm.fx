# A training batch norm and ReLU on channels-last data: statistics down columns, then a map.
batch = 256

def forward(x: "bf16[batch, 256, 28, 28][200704, 1, 7168, 256]", weight: "f32[256, 1, 1]", bias: "f32[256, 1, 1]"):
    wide = convert_element_type(x, torch.float32)
    stats = var_mean(wide, [0, 2, 3], correction=0, keepdim=True)
    normed = mul(sub(wide, stats[1]), rsqrt(add(stats[0], 1e-05)))
    return (relu(convert_element_type(add(mul(normed, weight), bias), torch.bfloat16)),)
