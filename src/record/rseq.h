/* Appends a record to the current CPU's ring in one restartable sequence. */
#ifndef BB_RECORD_RSEQ_H
#define BB_RECORD_RSEQ_H

#include "arena/record.h"
#include "record/session.h"

enum bb_attempt { BB_WRITTEN, BB_AT_LIMIT, BB_RESTARTED };

#if defined(__x86_64__) && __has_include(<sys/rseq.h>)
#include <sys/rseq.h>

static inline ptrdiff_t bb_rseq_offset(void)
{
    return __rseq_offset;
}

/* Past any CPU's number if this thread has no registration. */
BB_ALWAYS_INLINE uint32_t bb_rseq_cpu(const struct bb_session *session)
{
    uint32_t cpu;
    __asm__ volatile("movl %%fs:%c2(%1), %0"
                     : "=r"(cpu)
                     : "r"(session->rseq_offset), "i"(offsetof(struct rseq, cpu_id)));
    return cpu;
}

/* If the thread is preempted, moved or signalled between labels 1 and 2, the kernel sends it to 4.
 *
 *     rseq.cs = &descriptor
 * 1:  if (rseq.cpu != cpu) goto restarted
 *     ticks = rdtsc()
 *     end = head + size
 *     if (end > limit) goto at_limit
 *     data[head & mask] = ticks, header, payload
 *     head = end        the commit: x86 keeps stores in order, so this releases the record
 * 2:  rseq.cs = NULL    so that nothing dangles if this code is unloaded
 */
/* clang-format off */
#define BB_RSEQ_APPEND(copy_payload, ...)                                                          \
    __asm__ goto(".pushsection __rseq_cs, \"aw\"\n"                                                \
                 ".balign 32\n"                                                                    \
                 "3: .long 0, 0\n"                                                                 \
                 ".quad 1f, 2f - 1f, 4f\n"                                                         \
                 ".popsection\n"                                                                   \
                 "leaq 3b(%%rip), %%rax\n"                                                         \
                 "movq %%rax, %%fs:8(%[rseq])\n"                                                   \
                 "1: cmpl %[cpu], %%fs:4(%[rseq])\n"                                               \
                 "jne 4f\n"                                                                        \
                 "rdtsc\n"                                                                         \
                 "movq (%[state]), %%r10\n"                                                        \
                 "movq %[size], %%r11\n"                                                           \
                 "addq %%r10, %%r11\n"                                                             \
                 "cmpq 8(%[state]), %%r11\n"                                                       \
                 "ja 5f\n"                                                                         \
                 "andq 16(%[ring]), %%r10\n"                                                       \
                 "addq 8(%[ring]), %%r10\n"                                                        \
                 "movl %%eax, (%%r10)\n"                                                           \
                 "movl %%edx, 4(%%r10)\n"                                                          \
                 "movq %[header], 8(%%r10)\n"                                                      \
                 copy_payload                                                                      \
                 "movq %%r11, (%[state])\n"                                                        \
                 "2: movq $0, %%fs:8(%[rseq])\n"                                                   \
                 ".pushsection __rseq_failure, \"ax\"\n"                                           \
                 ".byte 0x0f, 0xb9, 0x3d\n" /* ud1, whose operand is the signature */              \
                 ".long %c[signature]\n"                                                           \
                 "4: movq $0, %%fs:8(%[rseq])\n"                                                   \
                 "jmp %l[restarted]\n"                                                             \
                 "5: movq $0, %%fs:8(%[rseq])\n"                                                   \
                 "jmp %l[at_limit]\n"                                                              \
                 ".popsection\n"                                                                   \
                 :                                                                                 \
                 : [rseq] "r"(session->rseq_offset), [cpu] "r"(cpu), [ring] "r"(ring),             \
                   [state] "r"(ring->state), [header] "r"(header), [signature] "i"(RSEQ_SIG),      \
                   [size] "re"((uint64_t)(BB_RECORD_FRONT_BYTES + 8 * count)), __VA_ARGS__         \
                 : "rax", "rdx", "r10", "r11", "cc", "memory"                                      \
                 : restarted, at_limit);                                                           \
    return BB_WRITTEN;                                                                             \
restarted:                                                                                         \
    return BB_RESTARTED;                                                                           \
at_limit:                                                                                          \
    return BB_AT_LIMIT
/* clang-format on */

_Static_assert(offsetof(struct rseq, cpu_id) == 4 && offsetof(struct rseq, rseq_cs) == 8 &&
                   offsetof(struct bb_ring_state, head) == 0 &&
                   offsetof(struct bb_ring_state, limit) == 8 &&
                   offsetof(struct bb_ring, data) == 8 && offsetof(struct bb_ring, mask) == 16,
               "the assembly spells these offsets out");

/* Payloads of up to two words go straight from registers. */
BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_0(const struct bb_session *session, uint32_t cpu,
                                                  uint64_t header)
{
    const struct bb_ring *ring = &session->by_cpu[cpu];
    const size_t count = 0;
    BB_RSEQ_APPEND("", "i"(0));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_1(const struct bb_session *session, uint32_t cpu,
                                                  uint64_t header, uint64_t first)
{
    const struct bb_ring *ring = &session->by_cpu[cpu];
    const size_t count = 1;
    BB_RSEQ_APPEND("movq %[first], 16(%%r10)\n", [first] "r"(first));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_2(const struct bb_session *session, uint32_t cpu,
                                                  uint64_t header, uint64_t first, uint64_t second)
{
    const struct bb_ring *ring = &session->by_cpu[cpu];
    const size_t count = 2;
    BB_RSEQ_APPEND("movq %[first], 16(%%r10)\n"
                   "movq %[second], 24(%%r10)\n",
                   [first] "r"(first), [second] "r"(second));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append(const struct bb_session *session, uint32_t cpu,
                                                uint64_t header, const uint64_t *words,
                                                size_t count)
{
    const struct bb_ring *ring = &session->by_cpu[cpu];
    /* for (at = 16; at < size; at += 8) copy a word */
    BB_RSEQ_APPEND("movl $16, %%edx\n"
                   "jmp 7f\n"
                   "6: movq -16(%[words], %%rdx), %%rax\n"
                   "movq %%rax, (%%r10, %%rdx)\n"
                   "addq $8, %%rdx\n"
                   "7: cmpq %[size], %%rdx\n"
                   "jb 6b\n",
                   [words] "r"(words));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_few(const struct bb_session *session, uint32_t cpu,
                                                    uint64_t header, size_t count, uint64_t first,
                                                    uint64_t second)
{
    if (count == 0)
        return bb_rseq_append_0(session, cpu, header);
    return count == 1 ? bb_rseq_append_1(session, cpu, header, first)
                      : bb_rseq_append_2(session, cpu, header, first, second);
}

#else

/* No CPU is below the session's limit, so the appends are never reached. */
#define bb_rseq_offset() 0
#define bb_rseq_cpu(session) UINT32_MAX
#define bb_rseq_append(...) BB_RESTARTED
#define bb_rseq_append_few(...) BB_RESTARTED

#endif

#endif
