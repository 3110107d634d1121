// A launch's whole text: its comment, its signature, and the bodies of the kernels that share it.
#include "codegen/emitter.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 100 };

// C++'s keywords, and the macros that compilers and C libraries spell in lower case.
static const char reserved[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename typeof union unsigned using virtual void "
    "volatile wchar_t while xor xor_eq errno linux math_errhandling stderr stdin stdout unix";

// Capitals and leading underscores are left to macros and built-ins.
static const char *plain_name(Context *cx, const char *stem) {
    stem += strspn(stem, "_");
    char *name = (char *)format(cx, isalpha((unsigned char)*stem) ? "%s" : "v%s", stem);
    for (char *c = name; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    return name;
}

// Names the buffers, the symbols and then the variables. None gets a word of the `anonymous` text,
// or the name of another that is in sight, so none hides anything that the kernel uses. Without
// that text, they are only numbered.
static const char **choose_names(const Emitter *em, const char *anonymous) {
    static const char *const prefixes[] = {
        [BUFFER_TEMPORARY] = "tmp", [BUFFER_INPUT] = "in", [BUFFER_OUTPUT] = "out"};
    Context *cx = em->cx;
    const Launch *launch = em->launch;
    int buffers = launch->buffers.count, arguments = buffers + launch->symbols.count;
    const char **names = NEW_ARRAY(cx, const char *, arguments + em->variables.count);
    SCRATCH(scratch, cx);
    Map words = {0}, owners = {0};
    if (anonymous) {
        note_words(scratch, &words, reserved, reserved + strlen(reserved));
        note_words(scratch, &words, anonymous, anonymous + strlen(anonymous));
    }
    for (int i = 0; i < arguments + em->variables.count; i++) {
        if (!anonymous) {
            names[i] = format(cx, "V%d", i);
            continue;
        }
        Variable *own = i < arguments ? NEW(cx, Variable) : &em->variables.items[i - arguments];
        const char *stem =
            i < buffers ? format(cx, "%s_%s", prefixes[launch->buffers.items[i]->kind],
                                 launch->buffers.items[i]->name)
            : i < arguments
                ? format(cx, "dim_%s",
                         safe_name(cx, cx->symbols.items[launch->symbols.items[i - buffers]].name))
                : plain_name(cx, own->stem);
        // `add_2` would read as another node of the graph, hence the v.
        Variable *eldest = NULL;
        for (names[i] = stem;; names[i] = format(cx, "%s_v%d", stem, ++eldest->namesakes + 1)) {
            Variable *owner = names_get(&owners, names[i]);
            if (owner && owner->scope && owner->scope->end && owner->scope->end <= i - arguments)
                owner = NULL;
            if (!owner && !names_get(&words, names[i]))
                break;
            eldest = eldest ? eldest : owner ? owner : own;
        }
        names_put(scratch, &owners, names[i], own);
        if (eldest == own)
            names_put(scratch, &owners, stem, own);
    }
    return names;
}

static void expand_marks(Context *cx, Text *out, const char *text, const Launch *launch,
                         const char **names) {
    for (const char *mark; (mark = strchr(text, '@'));) {
        char *end;
        long number = strtol(mark + 2, &end, 10);
        int before =
            (mark[1] != 'b') * launch->buffers.count + (mark[1] == 'v') * launch->symbols.count;
        text_append(cx, out, text, (size_t)(mark - text));
        text_add(cx, out, mark[1] == 'n' ? format(cx, "%ld", number) : names[before + number]);
        text = end + 1;
    }
    text_add(cx, out, text);
}

static void write_wrapped(Context *cx, Text *out, const char *start, const char *continuation,
                          const char **items, int count) {
    text_add(cx, out, start);
    size_t column = strlen(start);
    for (int i = 0; i < count; i++) {
        bool wraps = i && column + strlen(items[i]) + 4 > WIDTH;
        text_printf(cx, out, "%s%s",
                    !i      ? ""
                    : wraps ? format(cx, ",\n%s", continuation)
                            : ", ",
                    items[i]);
        column = (wraps ? strlen(continuation) : column + 2) + strlen(items[i]);
    }
}

static void write_comment(Context *cx, Text *out, const Plan *plan, const Launch *launch) {
    EACH (part, launch->parts) {
        IntList nodes = plan_source_nodes(cx, plan, *part);
        const char **names = NEW_ARRAY(cx, const char *, nodes.count + 1);
        for (int i = 0; i < nodes.count; i++)
            names[i] = safe_name(cx, plan->graph->nodes.items[nodes.items[i]].name);
        write_wrapped(cx, out, "// Nodes: ", "//   ", names, nodes.count);
        text_printf(cx, out, "\n// Schedule: %s\n", schedule_text(cx, *part));
    }
    text_printf(cx, out, "// Launch: %s blocks of %d threads, %d bytes of dynamic shared memory\n",
                expr_text(cx, launch->blocks), launch->threads, launch->shared_bytes);
}

static const char *parameter_text(const Emitter *em, const Map *written, int at, const char *name) {
    Context *cx = em->cx;
    const Launch *launch = em->launch;
    if (at >= launch->buffers.count) {
        const Symbol *symbol =
            &cx->symbols.items[launch->symbols.items[at - launch->buffers.count]];
        return format(cx, "%s %s", symbol->hi > INT32_MAX ? "long long" : "int", name);
    }
    const Buffer *buffer = launch->buffers.items[at];
    bool is_written = map_get(written, buffer);
    // A restricted read may be moved above the wait for the kernel that writes it, or below it.
    bool is_settled = buffer->kind == BUFFER_INPUT
                          ? !buffer->is_mutated && (launch->is_chained || !launch->overlaps)
                          : !launch->overlaps;
    bool is_restricted =
        is_written ? buffer->kind != BUFFER_INPUT && buffer->dtype != DT_U8 : is_settled;
    return format(cx, "%s%s *%s%s", is_written ? "" : "const ", element_type(buffer->dtype),
                  is_restricted && !em->waits_late ? "__restrict__ " : "", name);
}

// With names where the text without them is given.
static const char *whole_text(const Emitter *em, const char *anonymous) {
    Context *cx = em->cx;
    const Launch *launch = em->launch;
    Text text = {0};
    Map written = {0};
    int occupancy = 0, count = launch->buffers.count + launch->symbols.count;
    EACH (part, launch->parts) {
        EACH (buffer, kernel_writes(cx, *part))
            map_add(cx, &written, (*buffer)->memory);
        occupancy = MAX(occupancy, (*part)->schedule.occupancy);
    }
    const char **names = choose_names(em, anonymous),
               **parameters = NEW_ARRAY(cx, const char *, count + 3);
    for (int i = 0; i < count; i++)
        parameters[i] = parameter_text(em, &written, i, names[i]);
    if (launch->uses_control)
        parameters[count++] = "Control *control";
    if (launch->uses_seed) {
        parameters[count++] = "unsigned long long given_seed";
        parameters[count++] = "int has_seed";
    }
    if (anonymous)
        write_comment(cx, &text, em->plan, launch);
    text_printf(cx, &text, "extern \"C\" __global__ void __launch_bounds__(%d%s)%s\n",
                launch->threads, occupancy > 1 ? format(cx, ", %d", occupancy) : "",
                launch->cluster > 1 ? format(cx, " __cluster_dims__(%d, 1, 1)", launch->cluster)
                                    : "");
    write_wrapped(cx, &text, format(cx, "%s(", anonymous ? launch->name : "kernel"), "    ",
                  parameters, count);
    text_printf(cx, &text, ") {\n");
    expand_marks(cx, &text, text_string(&em->text), launch, names);
    text_printf(cx, &text, "}\n");
    return text.data;
}

static bool draws_seeds(const Launch *launch) {
    return ANY(part, launch->parts, kernel_has(*part, HAS_SEED));
}

// L2 holds the end of a large buffer that the launch before went through, so its reader starts
// there. It then leaves the start of its own buffers for the next launch.
static bool may_run_backwards(Context *cx, const Target *target, const Launch *launch) {
    double cached_bytes = 0.48 * target->cache_bytes; // each half of L2 has a copy
    const Kernel *kernel = launch->parts.items[launch->parts.count - 1];
    if (launch->cluster > 1 || kernel->kind != KERNEL_LOOPS || kernel->schedule.dots)
        return false;
    const Kernel *before = launch[-1].parts.items[launch[-1].parts.count - 1];
    BufferList cached = kernel_writes(cx, before);
    EACH (read, launch[-1].threads ? kernel_reads(cx, before) : (BufferList){0})
        PUSH(cx, cached, *read);
    return ANY(buffer, cached,
               planned_bytes(cx, *buffer) > cached_bytes &&
                   ANY(read, kernel_reads(cx, kernel), (*read)->memory == (*buffer)->memory));
}

static void emit_parts(Emitter *em, bool runs_backwards) {
    Context *cx = em->cx;
    KernelList parts = em->launch->parts;
    if (parts.items[0]->kind == KERNEL_SCAN_SORT) {
        emit_scan_sort(em, parts.items[0]->scan_sort);
        return;
    }
    if (parts.items[0]->kind == KERNEL_ATTENTION) {
        emit_attention(em, parts.items[0]);
        return;
    }
    if (parts.items[0]->kind == KERNEL_GROUPED) {
        emit_grouped(em, parts.items[0]);
        return;
    }
    const char *from_end = "(gridDim.x - 1 - blockIdx.x)";
    if (parts.count == 1) {
        emit_kernel(em, parts.items[0], runs_backwards ? from_end : "blockIdx.x");
        return;
    }
    Expr *start = index_const(cx, 0);
    EACH (part, parts) {
        Expr *end = index_add(cx, start, schedule_blocks(cx, *part));
        const char *first = value(em, start), *limit = value(em, end);
        open_scope(em, "if (%sblockIdx.x < %s)",
                   is_int(start, 0) ? "" : format(cx, "blockIdx.x >= %s && ", first), limit);
        const char *block =
            is_int(start, 0) ? "blockIdx.x" : format(cx, "(blockIdx.x - %s)", first);
        bool is_last = part == &parts.items[parts.count - 1];
        emit_kernel(em, *part, runs_backwards && is_last ? from_end : block);
        close_scope(em);
        start = end;
    }
}

static bool loads_weights(const Launch *launch) {
    const Kernel *first = launch->parts.items[0];
    return launch->is_chained && (first->schedule.dots || first->kind == KERNEL_ATTENTION) &&
           !draws_seeds(launch);
}

static bool waits_late(Context *cx, const Launch *launch) {
    return loads_weights(launch) ||
           (launch->is_chained && !draws_seeds(launch) && has_early_loads(cx, launch));
}

// A kernel that is let in holds its blocks' places, and counts as running in a profile, from then
// on. So a long launch lets it in only when its loops are done, or by ending if it has none.
static bool is_long(const Launch *launch) {
    enum { MICROSECONDS = 10 };
    double time = 0;
    EACH (part, launch->parts)
        time += (*part)->kind == KERNEL_LOOPS ? (*part)->estimate.by_kind[TIME_MEMORY] : 0;
    return time > MICROSECONDS;
}

// `next` is the launch that this one lets start early, or NULL. If it has weights to load
// meanwhile, it is let in at once, and so may run beside any number of launches before it. Only the
// first of a chain waits first, since others' kernels may still write those weights.
static Admission admission_of(const Launch *launch, const Launch *next) {
    if (!next)
        return ADMIT_NONE;
    if (loads_weights(next))
        return launch->is_chained ? ADMIT_FIRST : ADMIT_AFTER_WAIT;
    if (is_long(launch))
        return ADMIT_AFTER_LOOPS;
    return loads_weights(launch) ? ADMIT_FIRST : ADMIT_AFTER_WAIT;
}

static void generate_launch(Context *cx, Plan *plan, Launch *launch, const Launch *next,
                            bool runs_backwards) {
    Emitter em = {.cx = cx,
                  .plan = plan,
                  .launch = launch,
                  .scope = &(Scope){.depth = 1},
                  .admission = admission_of(launch, next),
                  .waits_late = waits_late(cx, launch)};
    admit_if(&em, ADMIT_FIRST);
    if (!em.waits_late)
        wait_for_earlier(&em);
    if (draws_seeds(launch)) {
        launch->uses_seed = launch->uses_control = true;
        line(&em, "const unsigned long long seed = has_seed ? given_seed : control->random_state;");
    }
    emit_parts(&em, runs_backwards);
    if (launch->advances_seed)
        line(&em, "if (!has_seed) advance_seed(control, seed);");
    INVARIANT(cx, launch->shared_bytes <= plan->target.shared_bytes);
    launch->synchronizes |= launch->advances_seed || launch->cluster > 1;
    launch->anonymous = whole_text(&em, NULL);
    launch->code = whole_text(&em, launch->anonymous);
}

void generate_code(Context *cx, Plan *plan) {
    bool seed_is_drawn_later = false, *backwards = NEW_ARRAY(cx, bool, plan->launches.count + 1);
    for (int i = 1; i < plan->launches.count; i++)
        backwards[i] =
            !backwards[i - 1] && may_run_backwards(cx, &plan->target, &plan->launches.items[i]);
    for (int i = plan->launches.count - 1; i >= 0; i--) {
        Launch *launch = &plan->launches.items[i];
        if (launch->parts.items[0]->kind == KERNEL_CALL)
            continue;
        launch->advances_seed = !seed_is_drawn_later && draws_seeds(launch);
        seed_is_drawn_later |= launch->advances_seed;
        generate_launch(cx, plan, launch,
                        i + 1 < plan->launches.count && launch[1].is_chained ? launch + 1 : NULL,
                        backwards[i]);
    }
}
