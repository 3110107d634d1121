// One phase of a scan or a sort: it finds its team's row, and calls the prelude's template for it.
#include "ir/scan_sort.h"

#include "codegen/emitter.h"

typedef struct {
    Emitter *em;
    const ScanSort *work;
    Expr *row;
    bool has_spare_teams;
} PhaseWriter;

static Expr *row_start(Context *cx, View view, Expr *row) {
    Expr *start = view.offset;
    for (int d = view.rank - 2; d >= 0; d--) {
        start = index_add(
            cx, start, index_mul(cx, d ? index_mod(cx, row, view.size[d]) : row, view.stride[d]));
        row = index_div(cx, row, view.size[d]);
    }
    return start;
}

// C for a pointer to the team's row, read as `type`.
static const char *row_pointer(const PhaseWriter *s, View view, const char *type) {
    Context *cx = s->em->cx;
    return format(cx, "(%s *)&%s", type,
                  place_text(s->em, view.buffer, row_start(cx, view, s->row)));
}

// The initializer of a Strided.
static const char *strided(const PhaseWriter *s, View view, const char *type) {
    if (!view.buffer)
        return "{}";
    const char *pointer = row_pointer(s, view, type);
    return format(s->em->cx, "{%s, /*stride=*/%s}", pointer,
                  bare_value(s->em, view.stride[view.rank - 1]));
}

// How many of a thread's elements one access can move.
static int row_width(const PhaseWriter *s, View view) {
    Context *cx = s->em->cx;
    if (!view.buffer || !is_int(view.stride[view.rank - 1], 1))
        return 1;
    int most = MIN(view.buffer->alignment, PACKET_BYTES) / dtype_size(view.buffer->dtype);
    return index_alignment(cx, row_start(cx, view, s->row), MAX(MIN(most, s->work->items), 1));
}

static const char *state_type(Context *cx, const ScanSort *work) {
    const char *type = element_type(compute_type(work->result));
    // Unsigned integers wrap. A product in double seldom overflows in one chunk and is zero in
    // another.
    const char *wrapping = dtype_size(work->result) == 8 ? "unsigned long long" : "unsigned";
    switch (work->op) {
    case ROW_SUM: return format(cx, "RunningSum<%s>", is_float(work->result) ? type : wrapping);
    case ROW_PRODUCT:
        return format(cx, "RunningProduct<%s>", is_float(work->result) ? "double" : wrapping);
    case ROW_LOG_SUM_EXP: return format(cx, "RunningLogSum<%s>", type);
    default:
        return format(cx, "RunningExtreme<%s, /*GREATEST=*/%s>", type,
                      work->op == ROW_MAX ? "true" : "false");
    }
}

static void emit_scan(const PhaseWriter *s) {
    Emitter *em = s->em;
    Context *cx = em->cx;
    const ScanSort *work = s->work;
    const char *from = element_type(work->dtype), *to = element_type(work->result);
    const char *scan = format(cx, "scan_span</*TEAM=*/%d, /*ITEMS=*/%d>", work->team, work->items);
    em->launch->shared_bytes = work->team > WARP ? work->threads / WARP * SCAN_STATE_BYTES : 0;
    line(em, "using State = %s;", state_type(cx, work));
    line(em, "static_assert(sizeof(State) <= %d);", SCAN_STATE_BYTES);
    line(em, "const ScanOperand<%s, /*WIDTH=*/%d> source = {%s};", from,
         row_width(s, work->operand), strided(s, work->operand, format(cx, "const %s", from)));
    line(em, "State carry = State::empty();");
    if (work->earlier.buffer) {
        line(em, "const ScanTotals<State> totals = {%s};",
             row_pointer(s, work->earlier, "const State"));
        line(em, "%s(carry, totals, NoResults(), /*first=*/0, /*span=*/%s, /*end=*/chunk);", scan,
             bare_value(em, work->chunks));
    }
    if (work->phase == PHASE_TOTALS) {
        line(em, "const NoResults sink = {};");
    } else {
        const char *values = strided(s, work->values, to);
        line(em, "const ScanResults<%s, /*WIDTH=*/%d, /*PLACE_WIDTH=*/%d> sink = {%s, %s};", to,
             row_width(s, work->values), row_width(s, work->places), values,
             strided(s, work->places, "long long"));
    }
    line(em, "const long long span = %s;", bare_value(em, work->span));
    line(em, "%s(carry, source, sink, chunk * span, span, length);", scan);
    if (work->later.buffer)
        line(em, "if (%sthreadIdx.x %% %d == 0) (%s)[chunk] = carry;",
             s->has_spare_teams ? "live && " : "", work->team,
             row_pointer(s, work->later, "State"));
}

static const char *unsigned_type(int bytes) {
    static const char *const types[] = {[1] = "unsigned char",
                                        [2] = "unsigned short",
                                        [4] = "unsigned",
                                        [8] = "unsigned long long"};
    return types[bytes];
}

// The bits of the greatest magnitude that is not NaN; zero where the bits sort as an integer.
static unsigned long long greatest_magnitude(DType dtype) {
    const DTypeInfo *info = dtype_info(dtype);
    if (!is_float(dtype) || dtype == DT_F8E8M0)
        return 0;
    unsigned long long infinity = ((1ULL << info->exponent_bits) - 1) << info->mantissa_bits;
    return dtype == DT_F8E4M3 ? infinity + (1ULL << info->mantissa_bits) - 2 : infinity;
}

static void declare_sort_ends(const PhaseWriter *s) {
    Emitter *em = s->em;
    Context *cx = em->cx;
    const ScanSort *work = s->work;
    const char *bits = unsigned_type(dtype_size(work->dtype));
    line(em, "using Entry = %s;",
         work->entry_bytes > 8 ? "WideEntry"
                               : format(cx, "PackedEntry<%s>", unsigned_type(work->entry_bytes)));
    line(em, "static_assert(sizeof(Entry) == %d);", work->entry_bytes);
    if (work->operand.buffer || !work->later.buffer) {
        line(em,
             "using Order = Ordering<%s, /*SIGNED=*/%s, /*GREATEST=*/0x%llx, /*DESCENDING=*/%s>;",
             bits, dtype_info(work->dtype)->min < 0 ? "true" : "false",
             greatest_magnitude(work->dtype), work->descending ? "true" : "false");
        line(em, "const SortOperand<Entry, Order> operand = {%s};",
             strided(s, work->operand, format(cx, "const %s", bits)));
    }
    if (work->earlier.buffer)
        line(em, "const Entry *const source = %s;", row_pointer(s, work->earlier, "const Entry"));
    else
        line(em, "const auto &source = operand;");
    if (work->later.buffer) {
        line(em, "const SortRuns<Entry> sink = {%s};", row_pointer(s, work->later, "Entry"));
        return;
    }
    const char *values = strided(s, work->values, bits);
    line(em, "const SortResults<Entry, Order> sink = {operand, %s, %s};", values,
         strided(s, work->places, "long long"));
}

// The entries of shared memory that each template lays out are counted here too.
static void emit_sort(const PhaseWriter *s) {
    Emitter *em = s->em;
    const ScanSort *work = s->work;
    declare_sort_ends(s);
    const char *keep = format(em->cx, "/*keep=*/%s", bare_value(em, work->keep)),
               *team = format(em->cx, "Entry, /*TEAM=*/%d, /*ITEMS=*/%d", work->team, work->items);
    int entries = work->team * (work->items + 1);
    if (work->phase == PHASE_SORT) {
        line(em, "sort_chunk<%s>(source, sink, chunk, length, %s);", team, keep);
    } else if (work->phase == PHASE_MERGE) {
        entries += 2;
        line(em, "merge_runs<%s>(source, sink, chunk, length, /*run=*/%s, %s);", team,
             bare_value(em, work->span), keep);
    } else if (work->phase == PHASE_RANK) {
        entries = 0;
        line(em,
             "rank_entry</*WAYS=*/%d>(source, sink, chunk * %d + threadIdx.x, length, /*run=*/%s, "
             "%s);",
             work->items, work->team, bare_value(em, work->span), keep);
    } else {
        entries = work->team + work->most_kept * work->items + 2;
        line(em,
             "select_chunk<%s, /*MOST=*/%d, /*ARRANGEMENT=*/%d>(source, sink, chunk, length, %s);",
             team, work->most_kept, work->arrangement, keep);
    }
    em->launch->shared_bytes = work->threads / work->team * entries * work->entry_bytes;
}

void emit_scan_sort(Emitter *em, const ScanSort *work) {
    Context *cx = em->cx;
    Expr *teams = index_mul(cx, work->rows, work->chunks), *team = index_axis(cx, 0, teams);
    int each = work->threads / work->team;
    // Spare teams see an empty row, and still come to every barrier.
    if (each > 1) {
        line(em, "const long long number = blockIdx.x * %dll + threadIdx.x / %d;", each,
             work->team);
        line(em, "const bool live = number < %s;", value(em, teams));
    }
    if (!is_const(team)) {
        line(em, "const %s team = %s;", value_type(team),
             each > 1 ? "live ? number : 0" : "blockIdx.x");
        bind(em, team, "team");
    }
    Expr *fastest = work->across ? work->rows : work->chunks;
    Expr *near = index_mod(cx, team, fastest), *far = index_div(cx, team, fastest);
    line(em, "const long long chunk = %s;", bare_value(em, work->across ? far : near));
    line(em, each > 1 ? "const long long length = live ? %s : 0;" : "const long long length = %s;",
         value(em, work->length));
    PhaseWriter phase = {em, work, work->across ? near : far, each > 1};
    em->launch->synchronizes = work->op == ROW_SORT ? work->phase != PHASE_RANK : work->team > 1;
    if (work->op == ROW_SORT)
        emit_sort(&phase);
    else
        emit_scan(&phase);
}
