// Checks each access before it is made. With -fsanitize=thread the host's compiler calls a hook
// before every load and store; the hooks here stand in for that sanitizer's library.

// The linker's names for the bounds of the module, which holds the kernels' constants.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

namespace emu {

EMU_UNCHECKED static bool inside(unsigned long address, unsigned long bytes, unsigned long start,
                                 unsigned long length) {
    return address - start <= length && bytes <= length - (address - start);
}

EMU_UNCHECKED static bool check_shared(unsigned long address, unsigned long bytes, bool is_write,
                                       bool is_atomic) {
    unsigned long offset = address - (unsigned long)grid->shared;
    if (offset >= grid->cluster * grid->shared_pitch ||
        !inside(offset % grid->shared_pitch, bytes, 0, grid->shared_bytes))
        return false;
    unsigned long owner = offset / grid->shared_pitch;
    if (owner != self->rank && !self->waits)
        fault(EMU_PEER_NOT_STARTED, nullptr, address, bytes, is_write);
    if (owner != self->rank && grid->needed_waits[owner] <= self->arrivals)
        grid->needed_waits[owner] = self->arrivals + 1;
    if (!is_atomic)
        note_shared_access(owner * grid->shared_bytes + offset % grid->shared_pitch, address, bytes,
                           is_write);
    return true;
}

EMU_UNCHECKED __attribute__((noinline)) static void check(const void *pointer, unsigned long bytes,
                                                          unsigned long alignment, bool is_write,
                                                          bool is_atomic = false) {
    unsigned long address = (unsigned long)pointer;
    if (inside(address, bytes, (unsigned long)self->stack, grid->stack_bytes) ||
        inside(address, bytes, (unsigned long)__ehdr_start, _end - __ehdr_start))
        return;
    if (address & (alignment - 1))
        fault(EMU_MISALIGNED, nullptr, address, bytes, is_write);
    if (check_shared(address, bytes, is_write, is_atomic))
        return;
    EmuFaultKind kind = EMU_OUT_OF_BOUNDS;
    for (int i = 0; i < grid->region_count; i++) {
        const EmuRegion &region = grid->regions[i];
        if (!inside(address, bytes, region.start, region.bytes))
            continue;
        if (region.is_writable || !is_write)
            return;
        kind = EMU_READ_ONLY;
    }
    fault(kind, nullptr, address, bytes, is_write);
}

} // namespace emu

#define EMU_HOOK extern "C" EMU_UNCHECKED
#define EMU_ACCESS_HOOKS(kind, bytes, alignment)                                                   \
    EMU_HOOK void __tsan_##kind##read##bytes(void *address) {                                      \
        emu::check(address, bytes, alignment, false);                                              \
    }                                                                                              \
    EMU_HOOK void __tsan_##kind##write##bytes(void *address) {                                     \
        emu::check(address, bytes, alignment, true);                                               \
    }
EMU_ACCESS_HOOKS(, 1, 1)
EMU_ACCESS_HOOKS(, 2, 2)
EMU_ACCESS_HOOKS(, 4, 4)
EMU_ACCESS_HOOKS(, 8, 8)
#ifdef __clang__
// Clang calls these for what is aligned to 8 bytes, too.
EMU_ACCESS_HOOKS(, 16, 8)
EMU_ACCESS_HOOKS(unaligned_, 2, 1)
EMU_ACCESS_HOOKS(unaligned_, 4, 1)
EMU_ACCESS_HOOKS(unaligned_, 8, 1)
EMU_ACCESS_HOOKS(unaligned_, 16, 1)

EMU_HOOK void *__tsan_memmove(void *to, const void *from, unsigned long bytes) {
    emu::check(from, bytes, 1, false);
    emu::check(to, bytes, 1, true);
    for (unsigned long i = 0; i < bytes; i++) {
        unsigned long at = to < from ? i : bytes - 1 - i;
        ((volatile char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

EMU_HOOK void *__tsan_memcpy(void *to, const void *from, unsigned long bytes) {
    return __tsan_memmove(to, from, bytes);
}

EMU_HOOK void *__tsan_memset(void *to, int byte, unsigned long bytes) {
    emu::check(to, bytes, 1, true);
    for (unsigned long i = 0; i < bytes; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}
#else
EMU_ACCESS_HOOKS(, 16, 16)

EMU_HOOK void __tsan_read_range(void *address, long bytes) {
    emu::check(address, bytes, 1, false);
}

EMU_HOOK void __tsan_write_range(void *address, long bytes) {
    emu::check(address, bytes, 1, true);
}
#endif

EMU_HOOK void __tsan_init() {}
EMU_HOOK void __tsan_func_entry(void *) {}
EMU_HOOK void __tsan_func_exit(void *) {}

// A GPU gives rubbish where the host would raise a signal.
EMU_HOOK void __ubsan_handle_divrem_overflow(void *, void *, void *) {
    emu::fault(EMU_MISUSE, "divides an integer by zero");
}
