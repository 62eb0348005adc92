/* Walks the stack by cached rules. The compiler's unwinder interprets the tables at every frame,
 * takes a mutex once a JIT has registered code, and crashes on a table that is wrong. */
#include "preload/unwind.h"

#include <gnu/libc-version.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/memo.h"
#include "preload/shim.h"

enum { PAGE_BYTES = 4096, MAX_OWN_FRAMES = 12, MAX_FRAME_BYTES = 1 << 22 };

struct frame {
    uint64_t pc;
    uint64_t stack_pointer;
    uint64_t frame_pointer;
};

static struct bb_memo rules;

/* A run of pages on which the thread has lately stood, all known to be readable. */
static __thread uint64_t stack_low, stack_high;

void bb_unwind_forget(void)
{
    bb_memo_clear(&rules);
}

/* The kernel reads the new mask before it refuses the operation, so the error tells which failed.
 */
BB_COLD static bool probe(uint64_t page)
{
    BB_KEEP_ERRNO;
    if (!page || syscall(SYS_rt_sigprocmask, -1L, page, 0L, sizeof(uint64_t)) == 0 ||
        errno != EINVAL)
        return false;
    if (page == stack_high)
        stack_high += PAGE_BYTES;
    return true;
}

/* A frame of a few pages is probed throughout, so that the next walk needs no system call. */
static bool is_readable(uint64_t address)
{
    if (BB_LIKELY(address >= stack_low && address < stack_high))
        return true;
    uint64_t page = address & ~(uint64_t)(PAGE_BYTES - 1);
    while (page > stack_high && page - stack_high <= UINT64_C(64) * PAGE_BYTES)
        if (!probe(stack_high))
            return false;
    return probe(page);
}

BB_EARLY static bool load(uint64_t cfa, int64_t slot, uint64_t *word)
{
    uint64_t address = cfa + (uint64_t)slot * sizeof *word;
    if (!is_readable(address))
        return false;
    *word = *(const uint64_t *)bb_pointer(address);
    return true;
}

/* The C library's frames are nearly always the start of the thread, so a stack ends at them. */
BB_COLD static union bb_unwind_rule learn_rule(uint64_t pc)
{
    /* A return address may lie past the end of the function that made the call. */
    union bb_unwind_rule rule = bb_unwind_rule_at(pc - 1);
    if (rule.base == BB_BASE_NONE)
        return rule;
    uintptr_t module = bb_module_of(bb_pointer(pc));
    if (module == bb_module_of((const void *)gnu_get_libc_version))
        return (union bb_unwind_rule){.base = BB_BASE_NONE, .is_hidden = true};
    rule.is_hidden = module == bb_module_of((const void *)learn_rule);
    return rule;
}

static union bb_unwind_rule rule_for(uint64_t pc)
{
    uint64_t key = bb_memo_key(0, pc);
    union bb_unwind_rule rule = {.bits = bb_memo_get(&rules, key)};
    if (BB_UNLIKELY(!rule.bits)) {
        rule = learn_rule(pc);
        bb_memo_put(&rules, key, rule.bits);
    }
    return rule;
}

BB_ALWAYS_INLINE bool step(struct frame *frame, union bb_unwind_rule rule)
{
    if (rule.base == BB_BASE_NONE)
        return false;
    uint64_t base =
        rule.base == BB_BASE_STACK_POINTER ? frame->stack_pointer : frame->frame_pointer;
    uint64_t cfa = base + (uint64_t)(int64_t)rule.cfa_offset;
    if (cfa % sizeof(uint64_t) || cfa - frame->stack_pointer - 1 >= MAX_FRAME_BYTES)
        return false;
    if (!load(cfa, rule.return_slot, &frame->pc) ||
        (rule.frame_slot && !load(cfa, rule.frame_slot, &frame->frame_pointer)))
        return false;
    frame->stack_pointer = cfa;
#ifdef __aarch64__
    frame->pc &= (UINT64_C(1) << 48) - 1; /* The rest may hold a signature. */
#endif
    return frame->pc != 0;
}

size_t bb_unwind(const void *caller, uint64_t *frames, size_t capacity)
{
    struct frame frame = {0};
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=a"(frame.pc), "=c"(frame.stack_pointer), "=d"(frame.frame_pointer));
#elif defined(__aarch64__)
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, ."
                     : "=r"(frame.pc), "=r"(frame.stack_pointer), "=r"(frame.frame_pointer));
#endif
    uint64_t page = frame.stack_pointer & ~(uint64_t)(PAGE_BYTES - 1);
    if (page < stack_low || page >= stack_high) {
        stack_low = page;
        stack_high = page + PAGE_BYTES;
    }

    size_t depth = 0;
    for (size_t steps = 0; steps < capacity + MAX_OWN_FRAMES; steps++) {
        union bb_unwind_rule rule = rule_for(frame.pc);
        if (depth ? !rule.is_hidden : frame.pc == (uintptr_t)caller)
            frames[depth++] = frame.pc;
        if (depth == capacity || !step(&frame, rule))
            break;
    }
    frames[0] = (uintptr_t)caller;
    return BB_MAX(depth, 1);
}
