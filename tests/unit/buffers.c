// Placing temporaries in one workspace.
#include "ir/index.h"
#include "ir/scalar.h"
#include "passes/passes.h"
#include "runtime/workspace.h"
#include "tests/unit/unit.h"

static Buffer *temporary(Context *cx, Plan *plan, Expr *floats, int first, int last) {
    Buffer *buffer = plan_add_buffer(cx, plan, "t", DT_F32, floats, 0);
    buffer->first_use = first;
    buffer->last_use = last;
    return buffer;
}

static void a_chain_needs_two_buffers(Context *cx) {
    Plan plan = {0};
    PUSH(cx, cx->symbols, (Symbol){"n", 1, 1 << 20});
    for (int i = 0; i < 10; i++)
        temporary(cx, &plan, index_symbol(cx, 0), i, i + 1);
    int64_t offsets[10];
    assert_int_equal(place_buffers(cx, plan.buffers, (int64_t[]){1024}, 0, offsets), 2 * 4096);
    assert_int_equal(place_buffers(cx, plan.buffers, (int64_t[]){1025}, 0, offsets),
                     2 * (4096 + 256));
}

static void only_live_temporaries_take_room(Context *cx) {
    Plan plan = {0};
    Expr *floats = index_const(cx, 1000);
    temporary(cx, &plan, floats, -1, -1);
    temporary(cx, &plan, floats, 0, 0)->kind = BUFFER_INPUT;
    temporary(cx, &plan, floats, 0, 0)->kind = BUFFER_OUTPUT;
    assert_int_equal(place_buffers(cx, plan.buffers, NULL, 0, (int64_t[3]){0}), 0);
}

static void live_buffers_never_overlap(Context *cx) {
    enum { BUFFERS = 24 };
    for (uint64_t seed = 0; seed < 300; seed++) {
        Plan plan = {0};
        int64_t offsets[BUFFERS], bytes[BUFFERS], unshared = 0;
        for (int i = 0; i < BUFFERS; i++) {
            uint64_t random = splitmix64(seed, (uint64_t)i);
            int first = (int)(random % 12), floats = (int)(random >> 32) & 1023;
            temporary(cx, &plan, index_const(cx, floats), first, first + (int)(random >> 8 & 3));
            unshared += bytes[i] = 4 * (int64_t)floats;
        }
        int64_t total = place_buffers(cx, plan.buffers, NULL, 0, offsets);
        assert_true(total < unshared);
        for (int i = 0; i < BUFFERS; i++) {
            assert_int_equal(offsets[i] % 256, 0);
            assert_true(offsets[i] >= 0 && offsets[i] + bytes[i] <= total);
            for (int j = 0; j < i; j++) {
                const Buffer *a = plan.buffers.items[i], *b = plan.buffers.items[j];
                bool together = a->first_use <= b->last_use && b->first_use <= a->last_use;
                int64_t end = MIN(offsets[i] + bytes[i], offsets[j] + bytes[j]);
                assert_false(together && MAX(offsets[i], offsets[j]) < end);
            }
        }
    }
}

static void place_one(Context *cx, void *plan) {
    place_buffers(cx, ((Plan *)plan)->buffers, NULL, 0, (int64_t[1]){0});
}

static void an_absurd_size_is_an_error(Context *cx) {
    Plan plan = {0};
    temporary(cx, &plan, index_const(cx, INT64_MAX / 2), 0, 1);
    assert_contains(failure_of(cx, place_one, &plan), "use smaller sizes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_chain_needs_two_buffers),
        CONTEXT_TEST(only_live_temporaries_take_room),
        CONTEXT_TEST(live_buffers_never_overlap),
        CONTEXT_TEST(an_absurd_size_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
