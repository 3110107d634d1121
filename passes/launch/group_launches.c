// Groups kernels into launches: small ones that do not depend on each other share a grid, and a
// small map rides in the grid of any other.
#include "ir/mapping.h"
#include "ir/routine.h"
#include "ir/scan_sort.h"
#include "ir/uses.h"
#include "passes/schedule/schedule.h"

enum { MOST_PARTS = 16, MOST_ARGUMENTS = 200, LOOK_BACK = 8 };

// A short, flat map needs few registers and can do with blocks of any size.
static bool can_ride(Context *cx, const Plan *plan, const Kernel *rider, const Kernel *carrier) {
    enum { FEW_NODES = 32, FULL_BLOCK = 128 };
    const Schedule *own = &rider->schedule, *other = &carrier->schedule;
    if (!is_brief(cx, &plan->target, rider) || own->preset != PRESET_MAP || own->vector_outer ||
        own->outer_threads > 1 || !own->resident || kernel_nodes(cx, rider, 0).count > FEW_NODES)
        return false;
    if (carrier->kind != KERNEL_LOOPS || other->dots || other->cluster > 1 || other->staged)
        return false;
    return 3 * kernel_bytes(cx, rider) < kernel_bytes(cx, carrier) ||
           (is_brief(cx, &plan->target, carrier) && block_threads(other) >= FULL_BLOCK);
}

static void fit_rider(Context *cx, Kernel *rider, int threads) {
    Schedule *schedule = &rider->schedule;
    schedule->inner_threads = threads;
    schedule->splits = index_ceil_div(cx, schedule_steps(cx, rider, true),
                                      index_const(cx, (int64_t)threads * schedule->unroll));
}

static bool has_room(Context *cx, const Launch *launch, const Kernel *kernel) {
    if (launch->parts.count == MOST_PARTS)
        return false;
    int64_t tickets = 0, arguments = 0;
    for (int i = 0; i <= launch->parts.count; i++) {
        const Kernel *part = i < launch->parts.count ? launch->parts.items[i] : kernel;
        tickets += part->split_states ? part->schedule.blocks->hi : part->schedule.paced;
        arguments += kernel_reads(cx, part).count + part->stores.count;
    }
    return tickets <= MAX_TICKETS && arguments <= MOST_ARGUMENTS;
}

static const char *launch_name(Context *cx, int number, const Kernel *kernel) {
    if (kernel->scan_sort)
        return format(cx, "k%d_%s_%s", number, phase_name(kernel->scan_sort->phase),
                      kernel_writes(cx, kernel).items[0]->name);
    if (kernel->kind == KERNEL_CALL)
        return kernel->routine->row->name;
    if (kernel->routine)
        return format(cx, "k%d_%s_%s", number, kernel->routine->row->name,
                      kernel_writes(cx, kernel).items[0]->name);
    const Store *largest = kernel->stores.items;
    EACH (store, kernel->stores)
        largest = planned(cx, store->buffer->elements) >= planned(cx, largest->buffer->elements)
                      ? store
                      : largest;
    return format(cx, "k%d_%s_%s", number, safe_name(cx, preset_name(kernel->schedule.preset)),
                  largest->buffer->name);
}

// Riders stand before their carrier, so that they do not wait for its blocks to end.
static bool join(Context *cx, const Plan *plan, Launch *launch, Kernel *kernel) {
    Kernel *last = launch->parts.items[launch->parts.count - 1];
    bool shares = can_share_grid(cx, &plan->target, last, kernel);
    bool rides = !shares && can_ride(cx, plan, kernel, last);
    // A long kernel is not moved past others for the sake of a short one.
    bool carries = !shares && launch == &plan->launches.items[plan->launches.count - 1] &&
                   EVERY(part, launch->parts, can_ride(cx, plan, *part, kernel));
    if (!(shares || rides || carries) || !has_room(cx, launch, kernel))
        return false;
    if (rides)
        launch->parts.items[launch->parts.count - 1] = kernel;
    PUSH(cx, launch->parts, rides ? last : kernel);
    if (carries) {
        launch->name = launch_name(cx, (int)(launch - plan->launches.items), kernel);
        launch->threads = block_threads(&kernel->schedule);
    }
    launch->blocks = index_const(cx, 0);
    EACH (part, launch->parts) {
        if (block_threads(&(*part)->schedule) != launch->threads)
            fit_rider(cx, *part, launch->threads);
        launch->blocks = index_add(cx, launch->blocks, schedule_blocks(cx, *part));
    }
    return true;
}

static int place(Context *cx, Plan *plan, Kernel *kernel, int earliest) {
    for (int at = MAX(earliest, plan->launches.count - LOOK_BACK); at < plan->launches.count; at++)
        if (join(cx, plan, &plan->launches.items[at], kernel))
            return at;
    Launch launch = {.name = launch_name(cx, plan->launches.count, kernel)};
    PUSH(cx, launch.parts, kernel);
    if (kernel->kind != KERNEL_CALL && !kernel->scan_sort) {
        launch.threads = block_threads(&kernel->schedule);
        launch.cluster = kernel->schedule.cluster;
        launch.blocks = schedule_blocks(cx, kernel);
    } else if (kernel->scan_sort) {
        launch.threads = kernel->scan_sort->threads;
        launch.cluster = 1;
        launch.blocks = scan_sort_blocks(cx, kernel->scan_sort);
    }
    PUSH(cx, plan->launches, launch);
    return plan->launches.count - 1;
}

void group_launches(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    int *launch_of = NEW_ARRAY(cx, int, plan->kernels.count);
    for (int at = 0; at < plan->kernels.count; at++) {
        bool is_setup = at < plan->setup_kernels;
        int earliest = is_setup ? 0 : plan->setup_launches;
        EACH (step, steps_before(cx, &uses, at))
            earliest = MAX(earliest, launch_of[*step] + 1);
        launch_of[at] = place(cx, plan, plan->kernels.items[at], earliest);
        plan->setup_launches = is_setup ? plan->launches.count : plan->setup_launches;
    }
    // Most runs start after the setup, and so after work that is not the plan's. A library's kernel
    // lets the next in so early that its blocks are in the way.
    for (int i = 0; plan->target.arch >= 90 && i < plan->launches.count; i++) {
        Launch *launch = &plan->launches.items[i];
        bool is_first = i == plan->setup_launches;
        launch->is_chained = launch->threads && i && !is_first && launch[-1].threads;
        launch->overlaps = launch->is_chained || (launch->threads && is_first);
    }
}
