// The emulator on hand-written kernels: sound ones give the right values, and each kind of mistake
// is reported or spoils the result.
#include "runtime/emulator/emulator.h"
#include "ir/plan.h"

#include "ir/index.h"
#include "tests/unit/unit.h"

enum { BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS };

typedef struct {
    const char *name, *body;
    int (*expected)(int i); // of out[i], where in[i] is i
    const char *error;
    bool spoiled; // it runs, and differs from `expected`
    bool serial;
    int cluster;
} Case;

// clang-format off
static int same(int i) { return i; }
static int plus_symbol_and_seed(int i) { return i + 5 + 70; }
static int mirrored(int i) { return i ^ (THREADS - 1); }
static int warp_sum(int i) { return i / 32 * 32 * 32 + 31 * 16; }
static int lane_below(int i) { return i % 8 ? i - 1 : i; }
static int from_peer(int i) { return i ^ THREADS; }
static int one(int i) { return 1; }

static const Case cases[] = {
    {"arguments", "out[i] = in[i] + n + (has_seed ? seed >> 40 : 0);", plus_symbol_and_seed, .serial = true},
    {"barrier", "s[t] = in[i]; __syncthreads(); out[i] = s[63 - t];", mirrored},
    {"butterfly", "long long v = (long long)in[i] << 32;"
                  "for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);"
                  "out[i] = v >> 32;", warp_sum},
    {"segments", "out[i] = __shfl_up_sync(~0u, (float)in[i], 1, 8);", lane_below},
    {"half_warps", "if (t & 16) out[i] = __shfl_sync(0xffff0000, in[i], t);\n"
                   "else out[i] = __shfl_sync(0xffff, in[i], t);", same},
    {"warp_barrier", "s[t ^ 1] = in[i ^ 1]; __syncwarp(); out[i] = s[t];", same},
    {"shared_atomics", "s[0] = 0; __syncthreads(); atomicAdd(s, 1); __syncthreads(); out[i] = s[0] == 64;", one},
    {"votes", "out[i] = __ballot_sync(~0u, t % 2) == 0xaaaaaaaa && __any_sync(~0u, t % 32 == 3) &&"
              "!__all_sync(~0u, t % 32) && __syncthreads_or(t == 40) && !__syncthreads_or(0);", one},
    {"peers", "s[t] = in[i]; cluster_arrive(); cluster_wait();"
              "out[i] = *cluster_peer(s + t, blockIdx.x % 2 ^ 1); cluster_arrive(); cluster_wait();",
     from_peer, .cluster = 2},
    {"posts", "auto *inbox = (unsigned long long *)s; if (!t) open_inbox(inbox); cluster_join(); cluster_wait();"
              "if (t > 1) post((unsigned *)s + t, (unsigned)in[i], inbox, blockIdx.x % 2 ^ 1);"
              "wait_for_post(inbox, 248); out[i] = t > 1 ? s[t] : in[i ^ 64];", from_peer, .cluster = 2},
    {"copies", "if (t % 4 == 0) copy_async(s + t, in + i); commit_copies(); wait_for_copies<0>();"
               "__syncthreads(); out[i] = s[t];", same},
    {"last_block", "bool last = t == 0 && atomicInc((unsigned *)control + 6, 3) == 3;"
                   "if (__syncthreads_or(last)) for (int j = t; j < 256; j += 64) out[j] = j;", same},
    {"halves", "out[i] = pack_f16(1 + 0x1p-11f, -65520.f) == 0xfc003c00 &&"
               "pack_f16(0x3p-25f, 65519.f) == 0x7bff0002 && widen_f16(0x8001) == -0x1p-24f &&"
               "pack_bf16(1 + 0x3p-8f, -2) == 0xc0003f82 && __byte_perm(0x33221100, 0x77665544, 0x7250) == 0x77225500;",
     one, .serial = true},

    {"stale_shared", "if (blockIdx.x % 2) s[t] = 1; out[i] = s[t];", one, .spoiled = true},
    {"missing_wait", "if (t % 4 == 0) copy_async(s + t, in + i); commit_copies(); wait_for_copies<1>();"
                     "__syncthreads(); out[i] = s[t];", same, .spoiled = true},
    {"missing_store", "if (i) out[i] = i;", same, .spoiled = true},
    {"block_order", "out[i] = blockIdx.x ? out[i - 64] + 64 : i;", same, .spoiled = true},

    {"missing_barrier", "s[t] = in[i]; out[i] = s[63 - t];", .error = "with no barrier between"},
    {"missing_second_barrier", "s[t] = in[i]; __syncthreads(); out[i] = s[63 - t]; s[t] = 0;", .error = "with no barrier between"},
    {"lucky_race", "if (t == 0) s[0] = 1; __any_sync(~0u, 0); if (t == 1) out[i] = s[0];",
     .error = "which thread 0 of block"},
    {"wait_after_barrier", "if (t % 4 == 0) copy_async(s + t, in + i); commit_copies(); __syncthreads();"
                           "wait_for_copies<0>(); out[i] = s[t];", .error = "with no barrier between"},
    {"write_after_arrival", "cluster_arrive(); s[t] = 1; cluster_wait(); out[i] = *cluster_peer(s + t, 0);"
                            "cluster_arrive(); cluster_wait();", .error = "with no barrier between", .cluster = 2},
    {"read_past", "out[i] = in[i + 1];", .error = "reads 4 bytes at offset 1024 of in (1024 bytes), which is out of bounds"},
    {"write_before", "out[i - 1] = 0;", .error = "writes 4 bytes at offset -4 of out", .serial = true},
    {"wild", "out[i] = in[(long long)n << 40];", .error = "out of bounds"},
    {"packet_past", "out[i] = read_aligned<uint4>(in + 256).x;", .error = "reads 16 bytes at offset 1024"},
    {"misaligned", "write_aligned(out + 2, uint4{});", .error = "misaligned"},
    {"shared_past", "s[t + 1] = 0;", .error = "offset 256 of shared memory"},
    {"input_written", "((int *)in)[i] = 0;", .error = "read-only"},
    {"zero_divisor", "out[i] = n / in[i];", .error = "divides an integer by zero"},
    {"early_exit", "if (t == 9) return; __syncthreads();", .error = "for ever, since thread 9"},
    {"two_barriers", "if (t < 32) __syncthreads();\nelse __syncthreads();", .error = "for ever, since thread 32"},
    {"divergent_shuffle", "if (t) __syncwarp(); __syncthreads();", .error = "waits at a shuffle or vote"},
    {"absent_lane", "if (t % 32) out[i] = __shfl_sync(~0u, t, 0);", .error = "lane 0, which takes no part"},
    {"unannounced", "__syncthreads();", .error = "not marked as synchronizing", .serial = true},
    {"peer_too_soon", "*cluster_peer(s, 0) = 1;", .error = "no barrier has shown", .cluster = 2},
    {"peer_too_late", "cluster_arrive(); cluster_wait(); *cluster_peer(s, 0) = 1;", .error = "may exit while", .cluster = 2},
    {"missing_post", "auto *inbox = (unsigned long long *)s; if (!t) open_inbox(inbox); cluster_join(); cluster_wait();"
                     "wait_for_post(inbox, 4);", .error = "than were posted", .cluster = 2},
    {"uneven_clusters", "", .error = "cannot launch", .cluster = 3},
};
// clang-format on

static Executable executable_for(Context *cx, const Case *first, int count) {
    Plan plan = {0};
    plan_add_buffer(cx, &plan, "in", DT_I32, index_const(cx, COUNT), -1)->kind = BUFFER_INPUT;
    plan_add_buffer(cx, &plan, "out", DT_I32, index_const(cx, COUNT), 0)->kind = BUFFER_OUTPUT;
    Executable made = {target_for(cx, 0, 0), .signature.buffers = plan.buffers};
    for (const Case *c = first; c < first + count; c++) {
        Step step = {
            STEP_KERNEL,
            .name = c->name,
            .threads = THREADS,
            .cluster = MAX(c->cluster, 1),
            .blocks = index_const(cx, BLOCKS),
            .buffers = plan.buffers,
            .uses_control = true,
            .uses_seed = true,
            .synchronizes = !c->serial,
            .shared_bytes = THREADS * sizeof(int),
            .code = format(cx,
                           "extern \"C\" __global__ void %s(const int *in, int *out, int n, void "
                           "*control, unsigned long long seed, int has_seed) {\n"
                           "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n"
                           "int *s = (int *)shared_memory();\n%s\n}",
                           c->name, c->body)};
        PUSH(cx, step.symbols, 0);
        PUSH(cx, made.steps, step);
    }
    return made;
}

static void run(Context *cx, void *data) {
    emulator_run(cx, NULL, data);
}

static void check_case(Context *cx, const Case *c, const Executable *steps, EmuModule *module) {
    // Room after each, so that the guards and not the other buffer catch a stray access.
    _Alignas(16) int in[COUNT + 64], out[COUNT + 64] = {0};
    for (int i = 0; i < COUNT; i++)
        in[i] = i;
    Run launch = {.executable = steps,
                  .first_step = steps->steps.count - 1,
                  .end_step = steps->steps.count,
                  .module = module,
                  .symbols = (int64_t[]){5},
                  .addresses = (void *[]){in, out},
                  .control = NEW(cx, Control),
                  .has_seed = true,
                  .seed = 70ULL << 40};
    if (c->error) {
        assert_contains(failure_of(cx, run, &launch), c->error);
        return;
    }
    run(cx, &launch);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += out[i] != c->expected(i);
    if ((wrong > 0) != c->spoiled)
        fail_msg("%s has %d wrong values", c->name, wrong);
}

static void kernels_run_or_are_caught(Context *cx) {
    Executable all = executable_for(cx, cases, COUNT_OF(cases));
    EmuModule *module = emulator_load(cx, NULL, &all);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        all.steps.count = i + 1;
        all.signature.buffers.items[1]->first_use = i; // so that the output starts poisoned
        check_case(cx, cases + i, &all, module);
    }
    emulator_unload(module);
}

static void compile(Context *cx, void *steps) {
    emulator_load(cx, NULL, steps);
}

static void compiler_errors_are_passed_on(Context *cx) {
    Executable steps = executable_for(cx, &(Case){"broken", "no_such_function();"}, 1);
    assert_contains(failure_of(cx, compile, &steps), "no_such_function");
}

static void a_missing_compiler_is_named(Context *cx) {
    Executable steps = executable_for(cx, cases, 1);
    setenv("FXCC_CXX", "no-such-compiler", 1);
    assert_contains(failure_of(cx, compile, &steps), "'no-such-compiler' did not start");
    unsetenv("FXCC_CXX");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(kernels_run_or_are_caught),
        CONTEXT_TEST(compiler_errors_are_passed_on),
        CONTEXT_TEST(a_missing_compiler_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
