// The layouts of DLPack 1.x, which frameworks use to lend each other tensors.
#pragma once

#include <stdint.h>

enum { DLPACK_HOST = 1, DLPACK_CUDA = 2 };
enum { DLPACK_READ_ONLY = 1, DLPACK_COPIED = 2 };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} DlType;

typedef struct {
    void *data;
    int32_t device_type, device_id, rank;
    DlType type;
    int64_t *sizes, *strides; // strides may be NULL, for row-major
    uint64_t byte_offset;
} DlTensor;

typedef struct DlOldLoan {
    DlTensor tensor;
    void *context;
    void (*release)(struct DlOldLoan *);
} DlOldLoan;

typedef struct DlLoan {
    uint32_t major, minor;
    void *context;
    void (*release)(struct DlLoan *);
    uint64_t flags;
    DlTensor tensor;
} DlLoan;

// What a tensor type's `__dlpack_c_exchange_api__` holds.
typedef struct {
    uint32_t major, minor;
    void *previous, *allocate, *from_object, *to_object;
    // Zero if it worked. The description is valid until control returns to Python.
    int (*describe)(void *object, DlTensor *tensor);
} DlExchange;

static inline char *dlpack_address(const DlTensor *tensor) {
    return tensor->data ? (char *)tensor->data + tensor->byte_offset : (char *)0;
}
