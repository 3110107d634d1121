// Other names of ops.
#include "passes/lower/call.h"

// clang-format off
#define SAME(name, other) {name, "same as " other, NULL, 0, other}

const OpRow synonym_ops[] = {
    SAME("__and__", "bitwise_and"),            SAME("__iand__", "bitwise_and_"),
    SAME("__or__", "bitwise_or"),              SAME("__ior__", "bitwise_or_"),
    SAME("__xor__", "bitwise_xor"),            SAME("__ixor__", "bitwise_xor_"),
    SAME("__lshift__", "bitwise_left_shift"),  SAME("__ilshift__", "bitwise_left_shift_"),
    SAME("__rshift__", "bitwise_right_shift"), SAME("__irshift__", "bitwise_right_shift_"),
    SAME("multiply", "mul"),      SAME("divide", "div"),        SAME("subtract", "sub"),
    SAME("negative", "neg"),      SAME("absolute", "abs"),      SAME("fix", "trunc"),
    SAME("greater", "gt"),        SAME("greater_equal", "ge"),  SAME("not_equal", "ne"),
    SAME("less", "lt"),           SAME("less_equal", "le"),     SAME("clip", "clamp"),
    SAME("arcsin", "asin"),       SAME("arccos", "acos"),       SAME("arctan", "atan"),
    SAME("arcsinh", "asinh"),     SAME("arccosh", "acosh"),     SAME("arctanh", "atanh"),
    SAME("arctan2", "atan2"),     SAME("ger", "outer"),         SAME("linalg_matmul", "matmul"),
    SAME("concat", "cat"),        SAME("concatenate", "cat"),   SAME("row_stack", "vstack"),
    SAME("swapaxes", "transpose"), SAME("swapdims", "transpose"), SAME("moveaxis", "movedim"),
    SAME("unsafe_chunk", "chunk"), SAME("unsafe_split_with_sizes", "split_with_sizes"),
    SAME("positive", "alias"),    SAME("resolve_conj", "alias"), SAME("resolve_neg", "alias"),
    SAME("special_expit", "sigmoid"),   SAME("special_logit", "logit"),
    SAME("special_erf", "erf"),         SAME("special_erfc", "erfc"),
    SAME("special_exp2", "exp2"),       SAME("special_expm1", "expm1"),
    SAME("special_log1p", "log1p"),     SAME("special_sinc", "sinc"),
    SAME("special_xlogy", "xlogy"),     SAME("special_logsumexp", "logsumexp"),
    SAME("special_softmax", "softmax"), SAME("special_log_softmax", "log_softmax"),
    SAME("nll_loss", "nll_loss_nd"),    SAME("nll_loss2d", "nll_loss_nd"),
    SAME("conj_physical", "conj"),      SAME("_conj_physical", "conj"),
    SAME("_is_all_true", "all"),        SAME("_is_any_true", "any"),
    SAME("native_channel_shuffle", "channel_shuffle"),
    {0},
};
// clang-format on
