// Clean-ups run once and innermost first, however their block is left.
#include "unit.h"

static char trail[8];

static void mark(void *letter) {
    trail[strlen(trail)] = *(const char *)letter;
}

static void work(Context *cx, void *fails) {
    memset(trail, 0, sizeof trail);
    DEFER(cx, mark, "a");
    ON_FAILURE(cx, mark, "b");
    SCRATCH(scratch, cx);
    DEFER(scratch, mark, "c");
    if (fails)
        fail(scratch, FAIL_GRAPH, "it broke");
}

static void a_return_runs_only_the_deferred(Context *cx) {
    work(cx, NULL);
    assert_string_equal(trail, "ca");
    assert_null(cx->cleanups);
}

static void a_failure_runs_all_up_to_its_try(Context *cx) {
    {
        DEFER(cx, mark, "d");
        assert_string_equal(failure_of(cx, work, cx), "error: it broke\n");
        assert_string_equal(trail, "cba");
    }
    assert_string_equal(trail, "cbad");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_return_runs_only_the_deferred),
        CONTEXT_TEST(a_failure_runs_all_up_to_its_try),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
