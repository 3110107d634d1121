// Finds a read and a write of the same byte of shared memory that no barrier orders, even where the
// order in which the threads happened to run gave the right value.

namespace emu {

EMU_UNCHECKED static bool precedes(const EmuTouch &earlier, const EmuTouch &now) {
    if (earlier.cluster != now.cluster || earlier.arrivals < self->waits)
        return true;
    if (earlier.rank != now.rank)
        return false;
    return earlier.index == now.index || earlier.barriers != now.barriers ||
           (earlier.index / EMU_WARP == now.index / EMU_WARP &&
            earlier.warp_barriers != now.warp_barriers);
}

// `first` counts bytes through the shared memory of the whole cluster.
EMU_UNCHECKED static void note_shared_access(unsigned long first, unsigned long address,
                                             unsigned long bytes, bool is_write) {
    const EmuTouch now = {grid->first_block + 1,       self->barriers,
                          self->warp_barriers,         self->arrivals,
                          (unsigned short)self->index, (unsigned short)self->rank};
    for (EmuHistory *byte = grid->history + first; byte < grid->history + first + bytes; byte++) {
        // Threads often write one value together, so two writes are not held against each other.
        const EmuTouch *rival = !is_write                       ? &byte->write
                                : precedes(byte->reads[0], now) ? &byte->reads[1]
                                                                : &byte->reads[0];
        if (!precedes(*rival, now)) {
            grid->rival = *rival;
            fault(EMU_RACE, nullptr, address, bytes, is_write);
        }
        if (!is_write && (byte->reads[0].index != now.index || byte->reads[0].rank != now.rank))
            byte->reads[1] = byte->reads[0];
        (is_write ? byte->write : byte->reads[0]) = now;
    }
}

} // namespace emu
