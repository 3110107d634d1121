// Nodes: p, u, token
// Schedule: split-row vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=49 blocks=8 occupancy=0 compute_bound=1
// Launch: 392 blocks of 256 threads, 144 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_split_row_token(const float *in_logits, unsigned char *tmp_states,
    long long *__restrict__ out_token, Control *control, unsigned long long given_seed,
    int has_seed) {
    wait_for_earlier_kernels();
    const unsigned long long seed = has_seed ? given_seed : control->random_state;
    const int inner_thread = threadIdx.x;
    const int share = blockIdx.x % 49;
    const int group = blockIdx.x / 49;
    const int first = share * 256;
    const int outer = group;
    Packet<float, 4> logits;
    const int inner = first + inner_thread;
    if (inner < 12500) {
        logits = load<4>(&in_logits[outer * 50000 + inner * 4]);
    }
    const long long u_seed = splitmix64(seed, 0);
    ArgmaxExp<int> token_argmax_exp = {-0x1.fffffep127f, 0x1.fffffep127f};
    token_argmax_exp.scale = exp2_scale(1.0f);
    if (inner < 12500) {
        float top = -infinity();
        #pragma unroll
        for (int element = 0; element < 4; element++) {
            top = maximum(top, logits[element]);
        }
        if (token_argmax_exp.may_lose_to(top, 5.9604645e-08f) || token_argmax_exp.scale == 0) {
            float u_elements[4];
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                const float u = random_uniform</*COMPUTE_BOUND=*/true>(u_seed, outer * 50000 + inner * 4, element);
                u_elements[element] = u;
            }
            bool close[4], any_close = false;
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                const float token_sub = 1.0f - u_elements[element];
                any_close |= close[element] = token_argmax_exp.may_lose_to(logits[element], token_sub);
            }
            if (any_close) {
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    const float token_log = logf(u_elements[element]);
                    const float token_neg = -token_log;
                    token_argmax_exp.add(logits[element], token_neg, inner * 4 + element);
                }
            }
        }
    }
    merge_lanes<32>(token_argmax_exp);
    auto *const token_by_warp = shared_array<ArgmaxExp<int>, 8, /*FROM=*/0, /*TO=*/128>();
    if (inner_thread % 32 == 0) {
        token_by_warp[quotient(inner_thread, 32)] = token_argmax_exp;
    }
    __syncthreads();
    auto *const token_merged = shared_array<ArgmaxExp<int>, 1, /*FROM=*/128, /*TO=*/144>();
    merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/8, /*BATCH=*/1>(
        token_merged, token_by_warp, /*rows=*/8, /*row_stride=*/1, /*cell_stride=*/1, {-0x1.fffffep127f, 0x1.fffffep127f});
    __syncthreads();
    auto *const token_by_block = (ArgmaxExp<int> *)tmp_states + group * 49;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 1; cell += 256) {
        token_by_block[cell * 49 + share] = token_merged[cell];
    }
    if (arrives_last(&control->tickets[group], 49)) {
        merge_table</*THREADS=*/256, /*CELLS=*/1, /*TEAM=*/32, /*BATCH=*/2>(
            token_merged, token_by_block, /*rows=*/49, /*row_stride=*/1, /*cell_stride=*/49, {-0x1.fffffep127f, 0x1.fffffep127f});
        __syncthreads();
        token_argmax_exp = token_merged[0];
        if (inner_thread == 0) {
            const long long token = (long long)token_argmax_exp.winner(1.0f);
            out_token[outer] = token;
        }
    }
    if (!has_seed) advance_seed(control, seed);
}
