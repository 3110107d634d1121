// Nodes: y
// Schedule: map vector=1 inner=256 outer=1 unroll=1 resident=1 lean=0 staged=0 cluster=1 splits=16264 blocks=1 occupancy=0
// Launch: 16264 blocks of 256 threads, 0 bytes of dynamic shared memory
extern "C" __global__ void __launch_bounds__(256)
k0_map_y(const float *__restrict__ in_x, float *__restrict__ out_y) {
    const int inner_thread = threadIdx.x, outer_thread = 0;
    const int share = blockIdx.x;
    const int tile = 0;
    const int first = (int)share * 256;
    const int outer = tile + outer_thread;
    float from_in_x_0;
    float from_in_x_1;
    float from_in_x_2;
    float from_in_x_3;
    float from_in_x_4;
    float from_in_x_5;
    float from_in_x_6;
    float from_in_x_7;
    float from_in_x_8;
    float from_in_x_9;
    float from_in_x_10;
    float from_in_x_11;
    float from_in_x_12;
    float from_in_x_13;
    float from_in_x_14;
    float from_in_x_15;
    {
        const int inner = first + inner_thread;
        const int index_16 = modulo(inner, 2033);
        const int index_17 = quotient(inner, 2033);
        from_in_x_0 = in_x[index_16 + index_17 * 2048];
        from_in_x_1 = in_x[index_16 + index_17 * 2048 + 1];
        from_in_x_2 = in_x[index_16 + index_17 * 2048 + 2];
        from_in_x_3 = in_x[index_16 + index_17 * 2048 + 3];
        from_in_x_4 = in_x[index_16 + index_17 * 2048 + 4];
        from_in_x_5 = in_x[index_16 + index_17 * 2048 + 5];
        from_in_x_6 = in_x[index_16 + index_17 * 2048 + 6];
        from_in_x_7 = in_x[index_16 + index_17 * 2048 + 7];
        from_in_x_8 = in_x[index_16 + index_17 * 2048 + 8];
        from_in_x_9 = in_x[index_16 + index_17 * 2048 + 9];
        from_in_x_10 = in_x[index_16 + index_17 * 2048 + 10];
        from_in_x_11 = in_x[index_16 + index_17 * 2048 + 11];
        from_in_x_12 = in_x[index_16 + index_17 * 2048 + 12];
        from_in_x_13 = in_x[index_16 + index_17 * 2048 + 13];
        from_in_x_14 = in_x[index_16 + index_17 * 2048 + 14];
        from_in_x_15 = in_x[index_16 + index_17 * 2048 + 15];
    }
    {
        const int inner = first + inner_thread;
        const float add_18 = from_in_x_0 + from_in_x_1;
        const float add_19 = add_18 + from_in_x_2;
        const float add_20 = add_19 + from_in_x_3;
        const float add_21 = add_20 + from_in_x_4;
        const float add_22 = add_21 + from_in_x_5;
        const float add_23 = add_22 + from_in_x_6;
        const float add_24 = add_23 + from_in_x_7;
        const float add_25 = add_24 + from_in_x_8;
        const float add_26 = add_25 + from_in_x_9;
        const float add_27 = add_26 + from_in_x_10;
        const float add_28 = add_27 + from_in_x_11;
        const float add_29 = add_28 + from_in_x_12;
        const float add_30 = add_29 + from_in_x_13;
        const float add_31 = add_30 + from_in_x_14;
        const float add_32 = add_31 + from_in_x_15;
        const float mul_rounded_33 = add_32 * 0.0625f;
        #pragma unroll
        for (int lane = 0; lane < 1; lane++) {
            out_y[inner] = mul_rounded_33;
        }
    }
}
