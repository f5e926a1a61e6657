/* The pieces of the JVM's code cache: compiled methods, and stubs. */
#pragma once

#include "symbol/elf/machine_code.h"
#include "symbol/runtime/code_cache.h"
#include "vm.h"

/* Where a compiled method describes its scopes: at each call, and at each safepoint. */
struct scope_place {
    int32_t pc_offset, scope, objects, flags;
};

struct blob {
    struct cached_code cached;
    uint64_t identity_at, identity; /* its compile id or its name */
    uint64_t checked_at;            /* the time of the latest stack that found it in place */
    uint64_t trusted_from;          /* an earlier stack may have been in the one that it replaced */
    uint64_t frame_size;            /* in bytes, with the return address; 0 if it has none */
    uint64_t frame_complete;        /* the address from which it has that frame, or 0 */
    struct code code;
    bool is_called_natively; /* by C++, and not by way of the call stub */

    /* Only a compiled method has these. */
    uint64_t method, stubs;
    int32_t saved_pc_offset; /* in its frame, once that has been deoptimised */
    const struct scope_place *places;
    const uint64_t *metadata;
    const uint8_t *scopes;
    size_t place_count, metadata_count, scopes_size;
};

/* All zeroes is an empty one. */
struct blobs {
    struct code_cache cache;
    struct buffer tables;
};

/* NULL if it is not known what was at the address. It holds until the next call. */
const struct blob *blob_at(struct blobs *blobs, const struct vm *vm, uint64_t address);

/* The first at or after `pc`, or NULL. */
const struct scope_place *blob_place_from(const struct blob *blob, uint64_t pc);

struct scope {
    uint64_t method, bytecode;
    uint32_t caller; /* the scope that it is inlined in, or 0 */
};

bool blob_scope(const struct blob *blob, const struct vm *vm, uint32_t offset, struct scope *scope);

void blobs_free(struct blobs *blobs);
