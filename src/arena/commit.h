/* The flusher's commit record, which makes "written to the file" and "freed from the rings" one
 * step: whoever goes on from a commit neither repeats an event nor skips one. */
#ifndef BB_ARENA_COMMIT_H
#define BB_ARENA_COMMIT_H

#include "arena/arena.h"

/* Numbers and stores the commit, and only then frees the records below its tails. */
void bb_commit_publish(const struct bb_arena *arena, struct bb_commit *commit);

/* Reads the latest whole commit; any process may, at any time. Fails if both are damaged. */
bool bb_commit_read(const struct bb_arena *arena, struct bb_commit *commit);

/* The part of a commit that this arena uses. */
static inline size_t bb_commit_bytes(const struct bb_arena *arena)
{
    return offsetof(struct bb_commit, tails) + arena->ring_count * sizeof(uint64_t);
}

#endif
