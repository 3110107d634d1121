def forward(x: "f32[5, 12, 2]", angle: "f32[12]"):
    z = view_as_complex(x)
    turn = polar(ones_like(angle), angle)
    turned = mul(z, _conj(turn))
    return (view_as_real(turned), div(add(z, 1 - 2j), turned), abs(z), sum(turned, [1]))
