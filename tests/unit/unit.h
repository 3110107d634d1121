// What the unit tests share: cmocka, and a context for each test.
#pragma once

#include "ir/context.h"

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole = (text);                                                                \
        whole = whole ? whole : "(null)";                                                          \
        if (!strstr(whole, part))                                                                  \
            fail_msg("\"%s\" is not in: %s", part, whole);                                         \
    } while (0)

// cmocka's macro would hide the compiler's own fail().
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

typedef struct {
    void (*body)(Context *cx);
} ContextTest;

static inline void run_test_body(Context *cx, void *test) {
    ((ContextTest *)test)->body(cx);
}

static inline void run_in_context(void **state) {
    Context cx = {0};
    if (!context_try(&cx, run_test_body, *state))
        fail_msg("%s", text_string(&cx.errors));
    context_release(&cx);
}

// A test of the form `void test(Context *)`. It fails if the context does.
#define CONTEXT_TEST(test)                                                                         \
    {                                                                                              \
        .name = #test, .test_func = run_in_context, .initial_state = &(ContextTest) {              \
            test                                                                                   \
        }                                                                                          \
    }

// The message with which `body` fails; the test fails if it does not.
static inline const char *failure_of(Context *cx, void (*body)(Context *, void *), void *data) {
    assert_false(context_try(cx, body, data));
    const char *message = format(cx, "%s", text_string(&cx->errors));
    context_recover(cx);
    return message;
}

// The seeds are fixed, so a failure repeats; FXCC_FUZZ_ROUNDS asks for a longer search.
static inline uint64_t fuzz_rounds(void) {
    const char *asked = getenv("FXCC_FUZZ_ROUNDS");
    return asked ? strtoull(asked, NULL, 10) : 1500;
}
