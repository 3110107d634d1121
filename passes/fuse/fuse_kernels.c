// Fusion: kernels that touch the same buffer are merged, those that share the most bytes first,
// wherever the merge is legal and its estimated time is shorter. Each refusal is recorded.
#include "ir/uses.h"
#include "passes/fuse/fuse.h"

#include <math.h>
#include <stdlib.h>

typedef struct Group Group;
typedef VEC(Group *) GroupList;

struct Group {
    Kernel *kernel;
    Group *merged_into;
    GroupList before; // what must run first
    int position, visit;
};

typedef struct {
    Group *group;
    double bytes;
} Touch;

typedef struct {
    VEC(Touch) readers, writers;
} Traffic;

typedef struct {
    Group *a, *b;
    Buffer *buffer;
    double score;
    int number;
    bool is_flow;
    const char *refusal;
} Candidate;

typedef struct Verdict {
    const Kernel *other;
    const char *refusal;
    Kernel *merged;
    double gain; // in microseconds
    struct Verdict *next;
} Verdict;

typedef struct {
    Context *cx;
    Plan *plan;
    Group **order; // by position; NULL where a group was merged away
    Traffic *traffic;
    VEC(Candidate) candidates;
    Map verdicts; // kernel -> its Verdicts
    int visit;
} Fuser;

enum { NEAREST_SIBLINGS = 6, FARTHEST = 2000, FEW_BETWEEN = 16, MOST_ROUNDS = 8 };

static Group *find(Group *group) {
    while (group->merged_into)
        group = group->merged_into->merged_into
                    ? (group->merged_into = group->merged_into->merged_into)
                    : group->merged_into;
    return group;
}

static double points_of(Context *cx, const Kernel *kernel) {
    return planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel)));
}

static void propose(Fuser *fuser, const Touch *earlier, const Touch *later, Buffer *buffer,
                    bool is_flow) {
    Context *cx = fuser->cx;
    double score = MIN(earlier->bytes, later->bytes) * (is_flow ? 2 : 1);
    // What finishes a reduction's result belongs with it, and stands between it and larger readers.
    const Kernel *reader = later->group->kernel;
    if (is_flow && reader->kind == KERNEL_LOOPS &&
        points_of(cx, reader) <= planned(cx, buffer->elements) &&
        points_of(cx, earlier->group->kernel) > points_of(cx, reader) &&
        !kernel_reductions(cx, reader).count)
        score = INFINITY;
    if (earlier->group != later->group)
        PUSH(cx, fuser->candidates,
             (Candidate){earlier->group, later->group, buffer, score, fuser->candidates.count,
                         is_flow, NULL});
}

static void note_read(Fuser *fuser, Group *group, const Access *access) {
    Traffic *traffic = &fuser->traffic[access->buffer->id];
    Touch touch = {group, access->bytes};
    if (traffic->readers.count && traffic->readers.items[traffic->readers.count - 1].group == group)
        return;
    EACH (writer, traffic->writers)
        propose(fuser, writer, &touch, access->buffer, true);
    for (int i = MAX(0, traffic->readers.count - NEAREST_SIBLINGS); i < traffic->readers.count; i++)
        propose(fuser, &traffic->readers.items[i], &touch, access->buffer, false);
    PUSH(fuser->cx, traffic->readers, touch);
}

// Marks what must run between `first` and `last`. NULL, unless any of it must also follow `first`.
// Far apart, only few may be involved, as where an optimizer's ops each go over all its tensors.
static const char *mark_between(Fuser *fuser, Group *first, Group *last) {
    GroupList pending = {0};
    fuser->visit++;
    PUSH(fuser->cx, pending, last);
    for (int marked = 0; pending.count; marked++) {
        if (marked > FEW_BETWEEN && last->position - first->position > FARTHEST)
            return "they are too far apart in the graph";
        Group *group = pending.items[--pending.count];
        EACH (it, group->before) {
            Group *needed = *it = find(*it);
            if (needed == first && group != last)
                return "another kernel must run between them";
            if (needed == group || needed->position <= first->position ||
                needed->visit == fuser->visit)
                continue;
            needed->visit = fuser->visit;
            PUSH(fuser->cx, pending, needed);
        }
    }
    return NULL;
}

// Gives `first` the needs of `last`, and moves what was marked ahead of it. The place of `last` is
// left empty.
static void take_needs(Fuser *fuser, Group *first, Group *last) {
    Context *cx = fuser->cx;
    GroupList later = {0};
    int next = first->position, end = last->position;
    PUSH(cx, later, first);
    fuser->order[next] = fuser->order[end] = NULL;
    for (int at = next + 1; at < end; at++) {
        Group *group = fuser->order[at];
        fuser->order[at] = NULL;
        if (group && group->visit == fuser->visit)
            fuser->order[group->position = next++] = group;
        else if (group)
            PUSH(cx, later, group);
    }
    EACH (group, later)
        fuser->order[(*group)->position = next++] = *group;
    EACH (needed, last->before)
        if (*needed != first && *needed != last)
            PUSH(cx, first->before, *needed);
}

static Map read_only_by(Fuser *fuser, Group *first, Group *last) {
    Map unread = {0};
    EACH (store, first->kernel->stores)
        if (store->buffer->kind == BUFFER_TEMPORARY &&
            EVERY(reader, fuser->traffic[store->buffer->id].readers,
                  find(reader->group) == first || find(reader->group) == last))
            map_add(fuser->cx, &unread, store->buffer);
    return unread;
}

// The time of the bytes that it must move, with its rows of partial sums.
static double moving_time(Fuser *fuser, const Kernel *kernel) {
    double time = bytes_as_time(&fuser->plan->target, kernel_bytes(fuser->cx, kernel));
    EACH (part, kernel->realized->kernels)
        time += (*part)->estimate.terms.partial_rows;
    return time;
}

static Verdict weigh_merge(Fuser *fuser, Group *first, Group *last) {
    Context *cx = fuser->cx;
    Verdict verdict = {last->kernel};
    Map unread = read_only_by(fuser, first, last);
    verdict.refusal = merge_kernels(cx, first->kernel, last->kernel, &unread, &verdict.merged);
    if (verdict.refusal)
        return verdict;
    const Realized *together = realized(cx, fuser->plan, verdict.merged);
    if (together->refusal)
        return (Verdict){last->kernel, together->refusal};
    double apart = realized(cx, fuser->plan, first->kernel)->time +
                   realized(cx, fuser->plan, last->kernel)->time;
    verdict.gain = apart - together->time;
    // Bytes are counted exactly and instructions only roughly, so those saved count twice. On an
    // H200 that merged too much into clusters.
    if (together->kernels.items[0]->schedule.cluster == 1)
        verdict.gain +=
            fmax(0, moving_time(fuser, first->kernel) + moving_time(fuser, last->kernel) -
                        moving_time(fuser, verdict.merged));
    if (verdict.gain <= 0)
        verdict.refusal = format(cx, "one kernel is estimated at %.1f us, and two at %.1f us",
                                 together->time, apart);
    return verdict;
}

// NULL if it merges them. A merge that gains less than `least_gain` is put off.
static const char *consider(Fuser *fuser, Group *first, Group *last, double least_gain) {
    Context *cx = fuser->cx;
    const char *const put_off = "other merges gain more";
    Verdict *verdicts = map_get(&fuser->verdicts, first->kernel), *verdict = verdicts;
    while (verdict && verdict->other != last->kernel)
        verdict = verdict->next;
    if (verdict && (verdict->refusal || verdict->gain < least_gain))
        return verdict->refusal ? verdict->refusal : put_off;
    const char *obstacle = mark_between(fuser, first, last);
    if (obstacle)
        return obstacle;
    if (!verdict) {
        Verdict weighed = weigh_merge(fuser, first, last);
        weighed.next = verdicts;
        map_put(cx, &fuser->verdicts, first->kernel, verdict = CLONE(cx, weighed));
    }
    if (verdict->refusal || verdict->gain < least_gain)
        return verdict->refusal ? verdict->refusal : put_off;
    take_needs(fuser, first, last);
    last->merged_into = first;
    first->kernel = verdict->merged;
    return NULL;
}

static int best_first(const void *a, const void *b) {
    const Candidate *first = a, *second = b;
    return first->score != second->score ? (first->score < second->score ? 1 : -1)
                                         : first->number - second->number;
}

static bool merge_round(Fuser *fuser, double least_gain) {
    bool merged = false;
    EACH (candidate, fuser->candidates) {
        Group *a = find(candidate->a), *b = find(candidate->b);
        if (a == b)
            continue;
        double least = isinf(candidate->score) ? 0 : least_gain;
        candidate->refusal =
            a->position < b->position ? consider(fuser, a, b, least) : consider(fuser, b, a, least);
        merged |= !candidate->refusal;
    }
    return merged;
}

static void move_reads(Fuser *fuser, const Buffer *buffer, const Group *from, Group *to) {
    EACH (reader, fuser->traffic[buffer->id].readers)
        reader->group = find(reader->group) == from ? to : reader->group;
    EACH (candidate, fuser->candidates) {
        if (candidate->buffer != buffer)
            continue;
        candidate->a = find(candidate->a) == from ? to : candidate->a;
        candidate->b = find(candidate->b) == from ? to : candidate->b;
    }
}

// Moves into `first` the part of `last` that reads the buffer. The rest stays where it is.
static bool try_merge_part(Fuser *fuser, Group *first, Group *last, const Buffer *buffer) {
    Context *cx = fuser->cx;
    Kernel *part, *rest, *merged;
    if (!cut_reader(cx, last->kernel, buffer, &part, &rest) || mark_between(fuser, first, last))
        return false;
    Map unread = read_only_by(fuser, first, last);
    BufferList still_read = kernel_reads(cx, rest);
    EACH (read, still_read)
        map_put(cx, &unread, *read, NULL);
    if (merge_kernels(cx, first->kernel, part, &unread, &merged) ||
        realized(cx, fuser->plan, merged)->refusal || realized(cx, fuser->plan, rest)->refusal ||
        merged->realized->time + rest->realized->time >=
            realized(cx, fuser->plan, first->kernel)->time +
                realized(cx, fuser->plan, last->kernel)->time)
        return false;
    take_needs(fuser, first, last);
    fuser->order[last->position] = last;
    PUSH(cx, last->before, first);
    EACH (read, kernel_reads(cx, part))
        if (EVERY(other, still_read, *other != *read))
            move_reads(fuser, *read, last, first);
        else
            PUSH(cx, fuser->traffic[(*read)->id].readers, (Touch){first});
    first->kernel = merged;
    last->kernel = rest;
    return true;
}

static bool merge_parts(Fuser *fuser) {
    bool merged = false;
    EACH (candidate, fuser->candidates) {
        Group *a = find(candidate->a), *b = find(candidate->b);
        merged |= a->position < b->position && a->kernel->kind == KERNEL_LOOPS &&
                  try_merge_part(fuser, a, b, candidate->buffer);
    }
    return merged;
}

static bool stores_output(const Kernel *kernel) {
    return ANY(store, kernel->stores, store->buffer->kind == BUFFER_OUTPUT);
}

// Whether the kernel leaves memory idle, and has a point for each of the fill's.
static bool hides_fill(Fuser *fuser, Kernel *kernel, const Kernel *fill) {
    Context *cx = fuser->cx;
    return kernel->kind == KERNEL_LOOPS && points_of(cx, kernel) == points_of(cx, fill) &&
           ANY(part, realized(cx, fuser->plan, kernel)->kernels, (*part)->schedule.compute_bound);
}

// A constant that the graph returns is not worth a launch. A kernel near it can store it, if that
// has an output already and so is never hoisted.
static void merge_constants(Fuser *fuser, int count) {
    enum { NEAREST = 3 };
    for (int at = 0; at < count; at++) {
        Group *group = fuser->order[at];
        if (!group || group->kernel->kind != KERNEL_LOOPS ||
            !EVERY(store, group->kernel->stores,
                   store->buffer->kind == BUFFER_OUTPUT && is_const(store->value)))
            continue;
        bool is_merged = false;
        for (int step = 1; step >= -1; step -= 2) {
            for (int near = at + step, tried = 0;
                 !is_merged && near >= 0 && near < count && tried < NEAREST; near += step) {
                Group *other = fuser->order[near];
                tried += other != NULL;
                is_merged = other && stores_output(other->kernel) &&
                            (!kernel_axes(group->kernel) ||
                             hides_fill(fuser, other->kernel, group->kernel)) &&
                            !(step > 0 ? consider(fuser, group, other, 0)
                                       : consider(fuser, other, group, 0));
            }
        }
    }
}

static void record_boundaries(Fuser *fuser) {
    Map listed = {0}; // group -> the groups that it has a boundary with
    EACH (candidate, fuser->candidates) {
        Group *a = find(candidate->a), *b = find(candidate->b);
        Map *others = map_get(&listed, a);
        if (!others)
            map_put(fuser->cx, &listed, a, others = NEW(fuser->cx, Map));
        if (a != b && map_add(fuser->cx, others, b))
            PUSH(fuser->cx, fuser->plan->boundaries,
                 (Boundary){candidate->buffer, kernel_node(a->kernel), kernel_node(b->kernel),
                            candidate->refusal});
    }
}

void fuse_kernels(Context *cx, Plan *plan) {
    int count = plan->kernels.count;
    Fuser fuser = {cx, plan, NEW_ARRAY(cx, Group *, count + 1),
                   NEW_ARRAY(cx, Traffic, plan->buffers.count + 1)};
    Uses uses = find_uses(cx, plan);
    for (int at = 0; at < count; at++) {
        Group *group = fuser.order[at] = NEW(cx, Group);
        *group = (Group){.kernel = plan->kernels.items[at], .position = at};
        if (group->kernel->kind == KERNEL_LOOPS)
            normalize_axes(cx, group->kernel);
        EACH (step, steps_before(cx, &uses, at))
            PUSH(cx, group->before, fuser.order[*step]);
        AccessList accesses = kernel_accesses(cx, group->kernel);
        EACH (access, accesses)
            if (!access->is_store)
                note_read(&fuser, group, access);
        EACH (access, accesses)
            if (access->is_store)
                PUSH(cx, fuser.traffic[access->buffer->id].writers, (Touch){group, access->bytes});
    }
    SORT(fuser.candidates, best_first);
    // A merge that saves little more than a launch can stand in the way of a better one, as where
    // two sums would each join a row's kernel, and not each other. In launches, tuned on an H100.
    const double least_gains[] = {1.5, 0.7};
    for (int i = 0; i < COUNT_OF(least_gains); i++)
        merge_round(&fuser, least_gains[i] * plan->target.rates.launch);
    for (int round = 0; round < MOST_ROUNDS && (merge_round(&fuser, 0) || merge_parts(&fuser));
         round++)
        continue;
    merge_constants(&fuser, count);
    record_boundaries(&fuser);
    plan->kernels.count = 0;
    for (int at = 0; at < count; at++)
        if (fuser.order[at])
            PUSH(cx, plan->kernels, fuser.order[at]->kernel);
}
