// Nodes: p, u, token
// Schedule: split-row vector=4 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=49 blocks=8 occupancy=0 compute_bound=1
// Launch: 392 blocks of 256 threads, 144 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_split_row_token(const float *__restrict__ in_logits, unsigned char *tmp_states,
    long long *__restrict__ out_token, Control *control, unsigned long long given_seed,
    int has_seed) {
    const unsigned long long seed = has_seed ? given_seed : control->random_state;
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x % 49;
    const int group = blockIdx.x / 49;
    const int first = (int)share * 256;
    const int outer = group + outer_thread;
    Packet<float, 4> from_in_logits_0;
    {
        const int inner = first + inner_thread;
        if (inner < 12500) {
            from_in_logits_0 = load<4>(&in_logits[outer * 50000 + inner * 4]);
        }
    }
    const long long seed_1 = splitmix64(seed, 0);
    ArgmaxExp<int> argmax_exp_2 = {-0x1.fffffep127f, 0x1.fffffep127f};
    argmax_exp_2.scale = exp2_scale(1.0f);
    {
        const int inner = first + inner_thread;
        if (inner < 12500) {
            float top_3 = -infinity();
            #pragma unroll
            for (int element = 0; element < 4; element++) {
                top_3 = maximum(top_3, from_in_logits_0[element]);
            }
            if (argmax_exp_2.may_lose_to(top_3, 5.9604645e-08f) || argmax_exp_2.scale == 0) {
                float elements_5[4];
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    const float random_6 = random_uniform<true>(seed_1, outer * 50000 + inner * 4 + element);
                    elements_5[element] = random_6;
                }
                bool close_4[4], any_close_4 = false;
                #pragma unroll
                for (int element = 0; element < 4; element++) {
                    const float sub_7 = 1.0f - elements_5[element];
                    any_close_4 |= close_4[element] = argmax_exp_2.may_lose_to(from_in_logits_0[element], sub_7);
                }
                if (any_close_4) {
                    #pragma unroll
                    for (int element = 0; element < 4; element++) {
                        {
                            const float log_8 = logf(elements_5[element]);
                            const float neg_9 = -log_8;
                            argmax_exp_2.add(from_in_logits_0[element], neg_9, inner * 4 + element);
                        }
                    }
                }
            }
        }
    }
    merge_lanes<1, 32>(argmax_exp_2);
    ArgmaxExp<int> *const by_warp_10 = (ArgmaxExp<int> *)(shared_memory() + 0);
    if (inner_thread % 32 == 0) {
        by_warp_10[inner_thread / 32 * 1 + outer_thread] = argmax_exp_2;
    }
    __syncthreads();
    ArgmaxExp<int> *const merged_11 = (ArgmaxExp<int> *)(shared_memory() + 128);
    merge_table<256, 1, 8, 1>(merged_11, by_warp_10, 8, 1, 1, {-0x1.fffffep127f, 0x1.fffffep127f});
    __syncthreads();
    ArgmaxExp<int> *const by_block_12 = (ArgmaxExp<int> *)&tmp_states[0] + group * 49 * 1;
    #pragma unroll 1
    for (int cell = threadIdx.x; cell < 1; cell += 256) {
        by_block_12[cell * 49 + share] = merged_11[cell];
    }
    if (arrives_last(&control->tickets[group], 49)) {
        merge_table<256, 1, 32, 2>(merged_11, by_block_12, 49, 1, 49, {-0x1.fffffep127f, 0x1.fffffep127f});
        __syncthreads();
        argmax_exp_2 = merged_11[outer_thread];
        if (inner_thread == 0) {
            const long long cast_13 = (long long)argmax_exp_2.winner(1.0f);
            out_token[outer] = cast_13;
        }
    }
    if (!has_seed) advance_seed(control, seed);
}
