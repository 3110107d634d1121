// Groups kernels into launches: small ones that do not depend on each other share a grid.
#include "ir/mapping.h"
#include "ir/routine.h"
#include "ir/scan_sort.h"
#include "ir/uses.h"
#include "passes/schedule/schedule.h"

enum { MOST_PARTS = 16, MOST_ARGUMENTS = 200, LOOK_BACK = 8 };

static bool has_room(Context *cx, const Plan *plan, const Launch *launch, const Kernel *kernel) {
    if (launch->parts.count == MOST_PARTS ||
        !can_share_grid(cx, &plan->target, launch->parts.items[0], kernel))
        return false;
    int64_t tickets = 0, arguments = 0;
    for (int i = 0; i <= launch->parts.count; i++) {
        const Kernel *part = i < launch->parts.count ? launch->parts.items[i] : kernel;
        tickets += part->split_states ? part->schedule.blocks->hi : 0;
        arguments += kernel_reads(cx, part).count + part->stores.count;
    }
    return tickets <= MAX_TICKETS && arguments <= MOST_ARGUMENTS;
}

static const char *launch_name(Context *cx, const Plan *plan, const Kernel *kernel) {
    if (kernel->scan_sort)
        return format(cx, "k%d_%s_%s", plan->launches.count, phase_name(kernel->scan_sort->phase),
                      kernel_writes(cx, kernel).items[0]->name);
    if (kernel->kind == KERNEL_CALL)
        return kernel->routine->row->name;
    if (kernel->routine)
        return format(cx, "k%d_%s_%s", plan->launches.count, kernel->routine->row->name,
                      kernel_writes(cx, kernel).items[0]->name);
    const Store *largest = kernel->stores.items;
    EACH (store, kernel->stores)
        largest = planned(cx, store->buffer->elements) >= planned(cx, largest->buffer->elements)
                      ? store
                      : largest;
    return format(cx, "k%d_%s_%s", plan->launches.count,
                  safe_name(cx, preset_name(kernel->schedule.preset)), largest->buffer->name);
}

static int place(Context *cx, Plan *plan, Kernel *kernel, int earliest) {
    for (int at = MAX(earliest, plan->launches.count - LOOK_BACK); at < plan->launches.count;
         at++) {
        Launch *launch = &plan->launches.items[at];
        if (!has_room(cx, plan, launch, kernel))
            continue;
        PUSH(cx, launch->parts, kernel);
        launch->blocks = index_add(cx, launch->blocks, schedule_blocks(cx, kernel));
        return at;
    }
    Launch launch = {.name = launch_name(cx, plan, kernel)};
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
    launch.overlaps = launch.threads && plan->target.arch >= 90 && plan->launches.count &&
                      plan->launches.items[plan->launches.count - 1].threads;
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
    // Most runs start there, after work that is not the plan's.
    if (plan->setup_launches < plan->launches.count)
        plan->launches.items[plan->setup_launches].overlaps = false;
}
