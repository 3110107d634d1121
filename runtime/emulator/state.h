// What the scheduler in the library and the twin in a compiled module share. This text is compiled
// into both, so it is C and C++ at once and uses no headers.
#ifndef FXCC_EMULATOR_STATE
#define FXCC_EMULATOR_STATE

enum { EMU_WARP = 32, EMU_POISON = 0xff, EMU_MAX_COPIES = 1024 };

// Why a thread is not running.
typedef enum {
    EMU_READY,
    EMU_AT_WARP_EXCHANGE,
    EMU_AT_BLOCK_BARRIER,
    EMU_AT_CLUSTER_BARRIER,
    EMU_EXITED,
    EMU_FAULTED,
} EmuStatus;

typedef enum {
    EMU_OUT_OF_BOUNDS,
    EMU_MISALIGNED,
    EMU_READ_ONLY,
    EMU_PEER_NOT_STARTED,
    EMU_RACE,
    EMU_MISUSE, // the fault's text says how
} EmuFaultKind;

typedef struct {
    EmuFaultKind kind;
    const char *text;
    unsigned long address, bytes;
    int is_write;
} EmuFault;

typedef struct {
    unsigned long start, bytes;
    int is_writable;
    const char *name;
} EmuRegion;

typedef struct {
    void *to;
    const void *from;
    unsigned group;
} EmuCopy;

// An access to shared memory: who made it, and how many barriers of each kind it came after.
typedef struct {
    unsigned cluster; // one more than its first block
    unsigned barriers, warp_barriers, arrivals;
    unsigned short index, rank;
} EmuTouch;

// Of one byte: its last write, and its last reads by two different threads.
typedef struct {
    EmuTouch write, reads[2];
} EmuHistory;

typedef struct {
    EmuStatus status;
    unsigned index, rank; // in its block, and of that block in its cluster
    void *context;        // NULL until it first runs
    unsigned char *stack;

    // The barrier or exchange at which it waits.
    int line;
    unsigned mask;
    int source; // the lane whose value it wants; -1 for a ballot
    unsigned long long value, result;

    unsigned barriers, warp_barriers;
    unsigned arrivals, waits; // at the cluster's barrier
    EmuCopy *copies;          // started and not waited for, oldest first
    unsigned copy_count, committed_groups;
} EmuThread;

// One launch, of which one cluster runs at a time.
typedef struct {
    void (*entry)(const unsigned long long *arguments);
    const unsigned long long *arguments;
    unsigned blocks, threads, cluster, first_block;
    // Where no thread waits for another, one fiber runs the whole block, in this order.
    const unsigned *serial_order;

    const EmuRegion *regions;
    int region_count;
    unsigned char *shared; // the cluster's blocks have theirs at intervals of shared_pitch
    unsigned long shared_bytes, shared_pitch, stack_bytes;
    // For each block, the cluster barriers that it must outlive, since peers use its memory.
    unsigned *needed_waits;
    EmuHistory *history; // for each byte of the cluster's shared memory
    EmuFault fault;
    EmuTouch rival; // the other party to a race
} EmuGrid;

#endif
