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
 * Only a session that uses rseq may come here: in any other, the offset may be to anything. With
 * another thread on the same core, each instruction shows in the cost of a hook.
 *
 *     rseq.cs = &descriptor
 * 1:  if (rseq.cpu >= session.rseq_cpu_limit) goto restarted
 *     ring = session.by_cpu[rseq.cpu]
 *     if (head + size > limit) goto at_limit
 *     data[head & mask] = rdtsc(), the key's upper half and the tag, payload
 *     head += size      the commit: x86 keeps stores in order, so this releases the record
 * 2:  rseq.cs = NULL    so that nothing dangles if this code is unloaded
 */
/* clang-format off */
#define BB_RSEQ_APPEND(end_in_rdx, copy_payload, ...)                                              \
    __asm__ goto(".pushsection __rseq_cs, \"aw\"\n"                                                \
                 ".balign 32\n"                                                                    \
                 "3: .long 0, 0\n"                                                                 \
                 ".quad 1f, 2f - 1f, 4f\n"                                                         \
                 ".popsection\n"                                                                   \
                 "leaq 3b(%%rip), %%rax\n"                                                         \
                 "movq %%rax, %%fs:8(%[rseq])\n"                                                   \
                 "1: movl %%fs:4(%[rseq]), %%ecx\n"                                                \
                 "cmpl 8(%[session]), %%ecx\n"                                                     \
                 "jae 4f\n"                                                                        \
                 "shlq $5, %%rcx\n"                                                                \
                 "addq 16(%[session]), %%rcx\n"                                                    \
                 "movq (%%rcx), %%r10\n"                                                           \
                 "movq (%%r10), %%rax\n"                                                           \
                 end_in_rdx                                                                        \
                 "cmpq 8(%%r10), %%rdx\n"                                                          \
                 "ja 5f\n"                                                                         \
                 "andq 16(%%rcx), %%rax\n"                                                         \
                 "movq 8(%%rcx), %%rcx\n"                                                          \
                 "addq %%rax, %%rcx\n"                                                             \
                 "rdtsc\n"                                                                         \
                 "movl %%eax, (%%rcx)\n"                                                           \
                 "movl %%edx, 4(%%rcx)\n"                                                          \
                 "movq %[key], 8(%%rcx)\n"                                                         \
                 "movl %k[tag], 8(%%rcx)\n"                                                        \
                 copy_payload                                                                      \
                 "addq %[size], (%%r10)\n"                                                         \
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
                 : [session] "r"(session), [rseq] "r"(session->rseq_offset), [key] "r"(key),       \
                   [tag] "ri"(tag), [signature] "i"(RSEQ_SIG), __VA_ARGS__                         \
                 : "rax", "rcx", "rdx", "r10", "cc", "memory"                                      \
                 : restarted, at_limit);                                                           \
    return BB_WRITTEN;                                                                             \
restarted:                                                                                         \
    return BB_RESTARTED;                                                                           \
at_limit:                                                                                          \
    return BB_AT_LIMIT

#define BB_RSEQ_APPEND_FEW(size_bytes, copy_payload, ...) \
    BB_RSEQ_APPEND("leaq %c[size](%%rax), %%rdx\n", copy_payload, [size] "i"(size_bytes), __VA_ARGS__)
/* clang-format on */

_Static_assert(offsetof(struct rseq, cpu_id) == 4 && offsetof(struct rseq, rseq_cs) == 8 &&
                   offsetof(struct bb_session, rseq_cpu_limit) == 8 &&
                   offsetof(struct bb_session, by_cpu) == 16 &&
                   offsetof(struct bb_ring_state, head) == 0 &&
                   offsetof(struct bb_ring_state, limit) == 8 && sizeof(struct bb_ring) == 32 &&
                   offsetof(struct bb_ring, state) == 0 && offsetof(struct bb_ring, data) == 8 &&
                   offsetof(struct bb_ring, mask) == 16 && BB_RECORD_FRONT_BYTES == 16,
               "the assembly spells these offsets out");

/* Payloads of up to two words go straight from registers. The upper half of a key is the thread's
 * reference. */
BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_0(const struct bb_session *session, uint64_t key,
                                                  uint32_t tag)
{
    BB_RSEQ_APPEND_FEW(16, "", "i"(0));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_1(const struct bb_session *session, uint64_t key,
                                                  uint32_t tag, uint64_t first)
{
    BB_RSEQ_APPEND_FEW(24, "movq %[first], 16(%%rcx)\n", [first] "r"(first));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_2(const struct bb_session *session, uint64_t key,
                                                  uint32_t tag, uint64_t first, uint64_t second)
{
    BB_RSEQ_APPEND_FEW(32,
                       "movq %[first], 16(%%rcx)\n"
                       "movq %[second], 24(%%rcx)\n",
                       [first] "r"(first), [second] "r"(second));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append(const struct bb_session *session, uint64_t key,
                                                uint32_t tag, const uint64_t *words)
{
    /* for (at = 16; at < size; at += 8) copy a word */
    BB_RSEQ_APPEND("leaq (%%rax, %[size]), %%rdx\n",
                   "movl $16, %%edx\n"
                   "jmp 7f\n"
                   "6: movq -16(%[words], %%rdx), %%rax\n"
                   "movq %%rax, (%%rcx, %%rdx)\n"
                   "addq $8, %%rdx\n"
                   "7: cmpq %[size], %%rdx\n"
                   "jb 6b\n",
                   [size] "r"((uint64_t)bb_tag_bytes(tag)), [words] "r"(words));
}

BB_ALWAYS_INLINE enum bb_attempt bb_rseq_append_few(const struct bb_session *session, uint64_t key,
                                                    uint32_t tag, size_t count, uint64_t first,
                                                    uint64_t second)
{
    if (count == 0)
        return bb_rseq_append_0(session, key, tag);
    return count == 1 ? bb_rseq_append_1(session, key, tag, first)
                      : bb_rseq_append_2(session, key, tag, first, second);
}

#else

/* No session uses rseq, so the appends are never reached. */
#define bb_rseq_offset() 0
#define bb_rseq_cpu(session) UINT32_MAX
#define bb_rseq_append(...) BB_RESTARTED
#define bb_rseq_append_few(...) BB_RESTARTED

#endif

#endif
