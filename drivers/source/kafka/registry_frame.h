/* Confluent Schema Registry's serializers put a zero byte and a 4-byte schema id before the data. */
#pragma once

#include "base/buf.h"

#define REGISTRY_FRAME_BYTES 5

/* JSON never starts with a zero byte. */
static inline bool has_registry_frame(struct span bytes)
{
    return bytes.len > REGISTRY_FRAME_BYTES && !bytes.data[0];
}

static inline struct span strip_registry_frame(struct span bytes)
{
    if (!has_registry_frame(bytes))
        return bytes;
    return (struct span){bytes.data + REGISTRY_FRAME_BYTES, bytes.len - REGISTRY_FRAME_BYTES};
}
