// Which of an entry's codes this processor can run.

#include <pthread.h>

#include "cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>

enum { Eax = 0, Ecx = 2, KeptAnswers = 16 };

static struct Answer {
    unsigned leaf, subleaf, words[4];
} answers[KeptAnswers];

// A hypervisor answers each `cpuid` itself, which is slow, so no leaf is asked for twice.
static unsigned ask(unsigned leaf, unsigned subleaf, unsigned word) {
    static unsigned count;
    for (unsigned at = 0; at < count && at < KeptAnswers; at++) {
        if (answers[at].leaf == leaf && answers[at].subleaf == subleaf) return answers[at].words[word];
    }
    struct Answer *answer = &answers[count++ % KeptAnswers];
    *answer = (struct Answer){leaf, subleaf, {0}};
    __cpuid_count(leaf, subleaf, answer->words[0], answer->words[1], answer->words[2], answer->words[3]);
    return answer->words[word];
}

static uint64_t saved_registers(void) {
    enum { OsXsave = 1 << 27 };
    uint32_t low = 0, high = 0;
    if (ask(1, 0, Ecx) & OsXsave) __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}

static bool is_present(const Feature *feature) {
    // The first leaf of a range gives its last, and so does the first subleaf.
    unsigned leaf = feature->leaf, subleaf = feature->subleaf;
    bool exists = leaf <= ask(leaf & 0x80000000, 0, Eax) && subleaf <= ask(leaf, 0, Eax);
    return exists && ask(leaf, subleaf, feature->word) >> feature->bit & 1 && !(feature->state & ~saved_registers());
}

#else
#include <sys/auxv.h>

static bool is_present(const Feature *feature) {
    return getauxval(feature->word == 1 ? AT_HWCAP : AT_HWCAP2) >> feature->bit & 1;
}
#endif

static void detect(void) {
    for (Feature *feature = tegula_features; feature->name; feature++) feature->is_present = is_present(feature);
}

static bool runs_here(const CpuCode *code) {
    const Feature *const *feature = code->features;
    while (*feature && (*feature)->is_present) feature++;
    return !*feature;
}

Status tegula_choose_code(const CpuFunction *function, const CpuCode **code) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    for (size_t at = 0; at < function->code_count; at++) {
        if (runs_here(*code = &function->codes[at])) return Success;
    }
    // The last asks for least.
    tegula_error(Unsupported, "this processor cannot run `%s`: its code for %s needs", function->signature.name,
                 (*code)->target);
    const char *separator = " ";
    for (const Feature *const *feature = (*code)->features; *feature; feature++) {
        if ((*feature)->is_present) continue;
        tegula_explain("%s%s", separator, (*feature)->name);
        separator = ", ";
    }
    return Unsupported;
}
