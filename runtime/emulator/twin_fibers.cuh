// The module's side of the scheduler: a GPU thread is a fiber, which runs until it must wait. Only
// the module's own code ever runs on a fiber's stack, so a sanitized host need not know of them.

// The twin's own accesses are not the kernel's, and are not checked.
#define EMU_UNCHECKED __attribute__((no_sanitize("thread")))
#define EMU_EXPORT extern "C" __attribute__((visibility("default")))

#if defined(__x86_64__) && !defined(EMU_UCONTEXT)

// Saves the registers that a call must keep, leaves the stack pointer in *from, and does the
// reverse with `to`.
extern "C" __attribute__((visibility("hidden"))) void emu_switch(void **from, void *to);
asm(".pushsection .text; .globl emu_switch; .hidden emu_switch; emu_switch:"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
    "mov %rsp, (%rdi); mov %rsi, %rsp;"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp;"
    "pop %rax; jmp *%rax; .popsection");

EMU_UNCHECKED static void *emu_new_context(unsigned char *stack, unsigned long bytes,
                                           void (*start)()) {
    enum { SAVED_REGISTERS = 6 };
    void **top = (void **)(stack + bytes);
    *--top = nullptr; // where `start` would return to
    *--top = (void *)start;
    return top - SAVED_REGISTERS;
}

#else

#include <ucontext.h>

EMU_UNCHECKED static void emu_switch(void **from, void *to) {
    ucontext_t here;
    here.uc_stack = {};
    *from = &here;
    swapcontext(&here, (ucontext_t *)to);
}

EMU_UNCHECKED static void *emu_new_context(unsigned char *stack, unsigned long bytes,
                                           void (*start)()) {
    ucontext_t *context = (ucontext_t *)(stack + bytes) - 1;
    getcontext(context);
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = bytes - sizeof *context;
    context->uc_link = nullptr;
    makecontext(context, start, 0);
    return context;
}

#endif

struct EmuIndex {
    unsigned x;
};
static EmuIndex threadIdx, blockIdx, blockDim, gridDim;

// The library lets one run at a time into a module.
namespace emu {

static EmuGrid *grid;
static EmuThread *self;
static void *scheduler;

EMU_UNCHECKED static void suspend(EmuStatus status) {
    self->status = status;
    emu_switch(&self->context, scheduler);
}

[[noreturn]] EMU_UNCHECKED __attribute__((noinline)) static void
fault(EmuFaultKind kind, const char *text, unsigned long address = 0, unsigned long bytes = 0,
      bool is_write = false) {
    grid->fault = {kind, text, address, bytes, is_write};
    suspend(EMU_FAULTED);
    __builtin_unreachable();
}

EMU_UNCHECKED static void wait(EmuStatus status, int line) {
    if (grid->serial_order)
        fault(EMU_MISUSE, "waits for other threads in a launch not marked as synchronizing");
    self->line = line;
    suspend(status);
}

EMU_UNCHECKED __attribute__((noinline)) static unsigned long long
exchange(unsigned mask, unsigned long long value, int source, int line) {
    if (!(mask >> self->index % EMU_WARP & 1))
        fault(EMU_MISUSE, "is missing from the mask of its own shuffle or vote");
    self->mask = mask;
    self->value = value;
    self->source = source;
    wait(EMU_AT_WARP_EXCHANGE, line);
    return self->result;
}

// Returns the number of threads that voted.
EMU_UNCHECKED __attribute__((noinline)) static int barrier(bool vote, int line) {
    self->value = vote;
    wait(EMU_AT_BLOCK_BARRIER, line);
    self->barriers++;
    return (int)self->result;
}

EMU_UNCHECKED static void run_fiber() {
    if (!grid->serial_order)
        grid->entry(grid->arguments);
    for (unsigned i = 0; grid->serial_order && i < grid->threads; i++) {
        threadIdx.x = self->index = grid->serial_order[i];
        self->copy_count = 0;
        grid->entry(grid->arguments);
    }
    suspend(EMU_EXITED);
}

// Becomes whichever pointer or integer the kernel's parameter is.
struct Argument {
    unsigned long long bits;
    template <class T>
    EMU_UNCHECKED operator T() const {
        return (T)bits;
    }
};

} // namespace emu

EMU_EXPORT EMU_UNCHECKED void emu_resume(EmuGrid *grid, EmuThread *thread) {
    emu::grid = grid;
    emu::self = thread;
    threadIdx.x = thread->index;
    blockIdx.x = grid->first_block + thread->rank;
    blockDim.x = grid->threads;
    gridDim.x = grid->blocks;
    if (!thread->context)
        thread->context = emu_new_context(thread->stack, grid->stack_bytes, emu::run_fiber);
    emu_switch(&emu::scheduler, thread->context);
}
