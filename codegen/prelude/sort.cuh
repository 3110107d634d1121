// Sorts. An entry is an element's key with its place, so no two are equal and every way of ordering
// them is stable. Spare slots hold `last()`, which follows every entry.

// Unsigned keys that rise as the results do. A float's magnitude beyond GREATEST is NaN, which is
// above every number; an integer has a GREATEST of zero.
template <class T, bool SIGNED, unsigned long long GREATEST, bool DESCENDING>
struct Ordering {
    typedef T Bits;
    static const T ONES = (T)~0ull, SIGN = ONES - (ONES >> 1), FLIP = DESCENDING ? ONES : 0;
    __device__ static T key(T bits) {
        const T magnitude = bits & ~SIGN;
        if (!GREATEST)
            return bits ^ (SIGNED ? +SIGN : 0) ^ FLIP;
        return (magnitude > GREATEST ? +ONES
                : bits & SIGN        ? SIGN - magnitude
                                     : SIGN + magnitude) ^
               FLIP;
    }
    // Both zeros have one key, and so have all NaNs.
    __device__ static bool is_shared(T key) {
        return GREATEST && ((key ^ FLIP) == SIGN || (key ^ FLIP) == ONES);
    }
    __device__ static T bits(T key) {
        const T rising = key ^ FLIP;
        if (!GREATEST)
            return rising ^ (SIGNED ? +SIGN : 0);
        return rising & SIGN ? rising - SIGN : SIGN | (SIGN - rising);
    }
};

template <class Word>
struct PackedEntry {
    static const int HALF = 4 * sizeof(Word);
    Word word;
    __device__ static PackedEntry of(Word key, unsigned place) { return {key << HALF | place}; }
    __device__ static PackedEntry last() { return {~(Word)0}; }
    __device__ unsigned key() const { return word >> HALF; }
    __device__ unsigned place() const { return word << HALF >> HALF; }
    __device__ bool operator<(PackedEntry other) const { return word < other.word; }
};

struct WideEntry {
    alignas(16) unsigned long long high;
    unsigned low;
    __device__ static WideEntry of(unsigned long long key, unsigned place) { return {key, place}; }
    __device__ static WideEntry last() { return {~0ull, ~0u}; }
    __device__ unsigned long long key() const { return high; }
    __device__ unsigned place() const { return low; }
    __device__ bool operator<(WideEntry other) const {
        return (high < other.high) | ((high == other.high) & (low < other.low));
    }
};

// By value: a choice between references would put both in local memory.
template <class Entry>
__device__ inline Entry either(bool first, Entry a, Entry b) {
    if (first)
        b = a;
    return b;
}

template <class Entry, class Order>
struct SortOperand {
    Strided<const typename Order::Bits> row;
    __device__ Entry operator[](long long at) const { return Entry::of(Order::key(row[at]), at); }
};

template <class Entry>
struct SortRuns {
    Entry *entries;
    __device__ void put(long long at, Entry entry) const { entries[at] = entry; }
};

template <class Entry, class Order>
struct SortResults {
    SortOperand<Entry, Order> operand;
    Strided<typename Order::Bits> values;
    Strided<long long> places;
    __device__ void put(long long at, Entry entry) const {
        if (values.base)
            values[at] = Order::is_shared(entry.key()) ? +operand.row[entry.place()]
                                                       : Order::bits(entry.key());
        if (places.base)
            places[at] = entry.place();
    }
};

// A barrier for each `threads` neighbouring threads.
__device__ inline void sync_team(int threads) {
    if (threads > 32)
        __syncthreads();
    else
        __syncwarp();
}

// Reads a team's chunk, and returns how many entries it has.
template <int TEAM, class Entry, int ITEMS, class Source>
__device__ inline int read_chunk(Entry (&own)[ITEMS], Source source, long long chunk,
                                 long long length) {
    const long long first = chunk * (TEAM * ITEMS);
    const int count = min(length - first, (long long)TEAM * ITEMS), rank = threadIdx.x % TEAM;
    if (count == TEAM * ITEMS) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            own[i] = source[first + rank + i * TEAM];
        return count;
    }
    // Spare slots read the row's start too, so that no branch parts the loads.
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const int at = rank + i * TEAM;
        own[i] = either<Entry>(at < count, source[at < count ? first + at : 0], Entry::last());
    }
    return count;
}

// Entries in shared memory, with a gap after each thread's so that their banks differ.
template <class Entry, int ITEMS>
struct SortTile {
    Entry *slots;
    __device__ Entry &operator[](unsigned at) const { return slots[at + at / ITEMS]; }
    __device__ Entry below(int at, int end) const {
        return either(at < end, (*this)[min(at, end - 1)], Entry::last());
    }
    __device__ void put(int rank, const Entry (&own)[ITEMS]) const {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            slots[rank * (ITEMS + 1) + i] = own[i];
    }
    // Takes the entries that follow `skipped` others in the merge of two neighbouring runs.
    __device__ void merge(Entry (&own)[ITEMS], int first, int middle, int end, int skipped) const {
        int low = max(0, skipped - (end - middle)), high = min(skipped, middle - first);
        while (low < high) {
            const int taken = (low + high) >> 1;
            const bool more = (*this)[first + taken] < (*this)[middle + skipped - 1 - taken];
            low = more ? taken + 1 : low;
            high = more ? high : taken;
        }
        int left = first + low, right = middle + skipped - low;
        Entry a = either(left < middle, below(left, end), Entry::last()), b = below(right, end);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            const bool from_left = a < b;
            own[i] = either(from_left, a, b);
            left += from_left;
            right += !from_left;
            const Entry next = below(from_left ? left : right, from_left ? middle : end);
            a = either(from_left, next, a);
            b = either(from_left, b, next);
        }
    }
};

// Hands the first `count` of a team's sorted entries to `sink`, neighbours by neighbouring threads.
template <int TEAM, class Entry, int ITEMS, class Sink>
__device__ inline void write_run(Sink sink, long long first, int count, SortTile<Entry, ITEMS> tile,
                                 const Entry (&own)[ITEMS]) {
    sync_team(TEAM);
    tile.put(threadIdx.x % TEAM, own);
    sync_team(TEAM);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const int at = threadIdx.x % TEAM + i * TEAM;
        if (at < count)
            sink.put(first + at, tile[at]);
    }
}

// Each thread sorts its own entries, and ever wider groups merge theirs.
template <class Entry, int TEAM, int ITEMS, class Source, class Sink>
__device__ inline void sort_chunk(Source source, Sink sink, long long chunk, long long length,
                                  int keep) {
    const int rank = threadIdx.x % TEAM;
    const SortTile<Entry, ITEMS> tile = {(Entry *)shared_memory() +
                                         (threadIdx.x - rank) * (ITEMS + 1)};
    Entry own[ITEMS];
    const int count = read_chunk<TEAM>(own, source, chunk, length);
#pragma unroll
    for (int round = 0; round < ITEMS; round++) {
#pragma unroll
        for (int i = round % 2; i + 1 < ITEMS; i += 2) {
            const Entry a = own[i], b = own[i + 1];
            own[i] = either(a < b, a, b);
            own[i + 1] = either(a < b, b, a);
        }
    }
#pragma unroll 1
    for (int group = 2; group <= TEAM; group *= 2) {
        const int first = (rank & -group) * ITEMS;
        sync_team(group / 2);
        tile.put(rank, own);
        sync_team(group);
        tile.merge(own, first, first + group / 2 * ITEMS, first + group * ITEMS,
                   rank * ITEMS - first);
    }
    write_run<TEAM>(sink, chunk * keep, min(count, keep), tile, own);
}

// For a warp: how many of the first `wanted` entries of the merge of two runs come from the left
// one.
template <class Entry>
__device__ inline int split_runs(const Entry *left, int left_count, int right_count, int wanted) {
    const Entry *const right = left + left_count;
    int low = max(0, wanted - right_count), high = min(wanted, left_count);
    while (low < high) {
        const int step = (high - low + 31) / 32, taken = low + threadIdx.x % 32 * step;
        const bool more = taken < high && left[taken] < right[wanted - 1 - taken];
        const int passed = __popc(__ballot_sync(0xffffffff, more));
        high = min(high, low + passed * step);
        low += passed ? (passed - 1) * step + 1 : 0;
    }
    return low;
}

// A block writes one tile of the merge of two runs of `run` entries, which is cut to `keep`.
template <class Entry, int TEAM, int ITEMS, class Sink>
__device__ inline void merge_runs(const Entry *source, Sink sink, unsigned chunk, long long length,
                                  long long run, int keep) {
    const int TILE = TEAM * ITEMS, tiles = (keep - 1) / TILE + 1, rank = threadIdx.x;
    const long long pair = chunk / tiles, rest = length - 2 * run * pair;
    const int left_count = min(rest, run), right_count = min(rest - left_count, run);
    const int first = chunk % tiles * TILE;
    const int count = min(min(left_count + right_count, keep) - first, TILE);
    if (count <= 0)
        return;
    const Entry *const left = source + 2 * run * pair, *const right = left + left_count;
    const SortTile<Entry, ITEMS> tile = {(Entry *)shared_memory()};
    int *const splits = (int *)(tile.slots + TEAM * (ITEMS + 1));
    if (rank < 64) {
        const int split = split_runs(left, left_count, right_count, first + rank / 32 * count);
        if (rank % 32 == 0)
            splits[rank / 32] = split;
    }
    __syncthreads();
    const int skipped = splits[0], middle = splits[1] - skipped;
    Entry own[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const int at = min(rank + i * TEAM, count - 1);
        own[i] = *(at < middle ? left + skipped + at : right + (first - skipped) + (at - middle));
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        tile[rank + i * TEAM] = own[i];
    __syncthreads();
    tile.merge(own, 0, middle, count, min(rank * ITEMS, count));
    write_run<TEAM>(sink, pair * keep + first, count, tile, own);
}

// A thread moves one entry to its place in the merge of WAYS runs, by searching them all at once.
template <int WAYS, class Entry, class Sink>
__device__ inline void rank_entry(const Entry *source, Sink sink, int at, int length, int run,
                                  int keep) {
    if (at >= length)
        return;
    const Entry entry = source[at];
    const int group = at / (WAYS * run), first = group * WAYS * run;
    int before[WAYS] = {}, place = 0;
#pragma unroll 1
    for (int step = 1 << (31 - __clz(run)); step > 0; step /= 2) {
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            const int start = first + way * run, probe = start + before[way] + step - 1;
            const Entry other = source[probe < min(start + run, length) ? probe : at];
            before[way] += other < entry ? step : 0;
        }
    }
#pragma unroll
    for (int way = 0; way < WAYS; way++)
        place += before[way];
    if (place < keep)
        sink.put(group * keep + place, entry);
}

// A bitonic network over a warp's lanes. BY_KEY, it is blind to places, and exchanges a pair that
// must rise unless it strictly does; that moves ties as eager's topk does on CUDA.
template <bool BY_KEY, class Entry>
__device__ inline Entry sort_lanes(Entry own) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int size = 2; size <= 32; size *= 2) {
#pragma unroll
        for (int step = size / 2; step > 0; step /= 2) {
            const Entry other = from_lane(own, lane ^ step);
            const Entry low = either(lane & step, other, own),
                        high = either(lane & step, own, other);
            const bool rises =
                BY_KEY ? !(high < Entry::last()) || low.key() < high.key() : low < high;
            own = either(rises == ((lane & size) != 0), other, own);
        }
    }
    return own;
}

// For a warp: writes `count` sorted entries in any Arrangement of ir/scan_sort.h but the first.
template <bool NETWORK, class Entry, class Sink>
__device__ inline void write_arranged(Sink sink, const Entry *sorted, int count, Entry *spare) {
    const int lane = threadIdx.x % 32;
    if (NETWORK &&
        !__any_sync(0xffffffff, lane + 1 < count && sorted[lane].key() == sorted[lane + 1].key())) {
        if (lane < count)
            sink.put(lane, sorted[lane]);
        return;
    }
    for (int at = lane; at < count; at += 32) {
        const Entry entry = sorted[at], final = sorted[count - 1];
        int earlier = 0;
        for (int other = 0; sorted[other].key() != final.key(); other++)
            earlier += sorted[other].place() < entry.place();
        spare[entry.key() == final.key() ? at : earlier] = entry;
    }
    __syncwarp();
    if constexpr (NETWORK) {
        Entry entry = Entry::last();
        if (lane < count)
            entry = spare[lane];
        entry = sort_lanes<true>(entry);
        if (lane < count)
            sink.put(lane, entry);
    } else {
        for (int at = lane; at < count; at += 32)
            sink.put(at, spare[at]);
    }
}

// How many of 32 sorted entries precede `entry`.
template <class Entry>
__device__ inline int count_before(const Entry *sorted, Entry entry) {
    int count = 0;
#pragma unroll
    for (int step = 16; step > 0; step /= 2)
        count += sorted[count + step - 1] < entry ? step : 0;
    return count + (sorted[count] < entry);
}

// The first `keep` (at most MOST) entries of a chunk. None of them follows the keep-th of the
// threads' best entries, and few others do not: those are ranked by counting.
template <class Entry, int TEAM, int ITEMS, int MOST, int ARRANGEMENT, class Source, class Sink>
__device__ inline void select_chunk(Source source, Sink sink, long long chunk, long long length,
                                    int keep) {
    const int rank = threadIdx.x % TEAM;
    Entry *const leaders =
        (Entry *)shared_memory() + threadIdx.x / TEAM * (TEAM + MOST * ITEMS + 2);
    Entry *const candidates = leaders + TEAM, *const bound = candidates + MOST * ITEMS;
    int *const found = (int *)(bound + 1);
    Entry own[ITEMS];
    const int count = min(read_chunk<TEAM>(own, source, chunk, length), keep);
    Entry best = own[0];
#pragma unroll
    for (int i = 1; i < ITEMS; i++)
        best = either(own[i] < best, own[i], best);
    leaders[rank] = best = sort_lanes<false>(best);
    if (rank == 0) {
        *bound = Entry::last();
        *found = 0;
    }
    sync_team(TEAM);
    int standing = rank % 32;
#pragma unroll
    for (int first = 0; first < TEAM; first += 32)
        standing += first == (rank & -32) ? 0 : count_before(leaders + first, best);
    if (standing == keep - 1)
        *bound = best;
    sync_team(TEAM);
    const Entry limit = *bound;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (!(limit < own[i]) && own[i] < Entry::last())
            candidates[atomicAdd(found, 1)] = own[i];
    sync_team(TEAM);
    for (int at = rank, total = *found; at < total; at += TEAM) {
        const Entry entry = candidates[at];
        int earlier = 0;
#pragma unroll 4
        for (int other = 0; other < total; other++)
            earlier += candidates[other] < entry;
        if (earlier < keep && ARRANGEMENT)
            leaders[earlier] = entry;
        else if (earlier < keep)
            sink.put(chunk * keep + earlier, entry);
    }
    if constexpr (ARRANGEMENT > 0) {
        sync_team(TEAM);
        if (rank < 32)
            write_arranged<ARRANGEMENT == 2>(sink, leaders, count, candidates);
    }
}
