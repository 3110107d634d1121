// The hazards between steps, and the verifier that holds every pass to them.
#include "ir/uses.h"

#include "ir/index.h"
#include "tests/unit/unit.h"

static Buffer *add_buffer(Context *cx, Plan *plan, BufferKind kind) {
    Buffer *buffer = plan_add_buffer(cx, plan, "b", DT_F32, index_const(cx, 1), -1);
    buffer->kind = kind;
    return buffer;
}

static Kernel *add_copy(Context *cx, Plan *plan, Buffer *to, Buffer *from) {
    Kernel *kernel = NEW(cx, Kernel);
    Expr *zero = index_const(cx, 0);
    PUSH(cx, kernel->stores, (Store){to, zero, expr_load(cx, from, zero), expr_bool(cx, true)});
    PUSH(cx, plan->kernels, kernel);
    return kernel;
}

// before = x; x = y; after = x
static Plan *read_write_read(Context *cx) {
    Plan *plan = NEW(cx, Plan);
    Buffer *x = add_buffer(cx, plan, BUFFER_INPUT), *y = add_buffer(cx, plan, BUFFER_INPUT);
    Buffer *later = plan_add_version(cx, plan, x);
    add_copy(cx, plan, add_buffer(cx, plan, BUFFER_OUTPUT), x);
    add_copy(cx, plan, later, y);
    add_copy(cx, plan, add_buffer(cx, plan, BUFFER_OUTPUT), later);
    return plan;
}

static void a_write_stands_between_the_reads_of_two_versions(Context *cx) {
    Plan *plan = read_write_read(cx);
    Uses uses = find_uses(cx, plan);
    for (int step = 0; step < 3; step++) {
        IntList before = steps_before(cx, &uses, step);
        assert_int_equal(before.count, step > 0);
        EACH (earlier, before)
            assert_int_equal(*earlier, step - 1);
    }
    assert_int_equal(reads_last_until(cx, &uses, plan->kernels.items[0]), 1);
    assert_true(reads_last_until(cx, &uses, plan->kernels.items[2]) > 2);
}

static void pieces_need_no_order_among_themselves(Context *cx) {
    Plan plan = {0};
    Buffer *x = add_buffer(cx, &plan, BUFFER_INPUT), *all = add_buffer(cx, &plan, BUFFER_OUTPUT);
    for (int i = 0; i < 3; i++)
        add_copy(cx, &plan, all, x)->stores.items->is_piece = i < 2;
    Uses uses = find_uses(cx, &plan);
    assert_int_equal(steps_before(cx, &uses, 1).count, 0);
    assert_int_equal(steps_before(cx, &uses, 2).count, 2);
}

static void verify(Context *cx, void *plan) {
    plan_verify(cx, plan, "test");
}

static void the_verifier_sees_a_read_that_crosses_a_write(Context *cx) {
    for (int first = 0; first < 2; first++) {
        Plan *plan = read_write_read(cx);
        assert_true(context_try(cx, verify, plan));
        Kernel **pair = plan->kernels.items + first, *moved = pair[0];
        pair[0] = pair[1];
        pair[1] = moved;
        assert_contains(failure_of(cx, verify, plan), "after it is overwritten");
    }
}

static void the_verifier_sees_a_read_in_the_grid_of_a_write(Context *cx) {
    Plan *plan = read_write_read(cx);
    PUSH(cx, plan->launches, (Launch){.parts = {plan->kernels.items, 2}});
    PUSH(cx, plan->launches, (Launch){.parts = {plan->kernels.items + 2, 1}});
    assert_contains(failure_of(cx, verify, plan), "after it is overwritten");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_write_stands_between_the_reads_of_two_versions),
        CONTEXT_TEST(pieces_need_no_order_among_themselves),
        CONTEXT_TEST(the_verifier_sees_a_read_that_crosses_a_write),
        CONTEXT_TEST(the_verifier_sees_a_read_in_the_grid_of_a_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
