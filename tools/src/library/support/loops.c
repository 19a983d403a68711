// Parallel loops of compiled code.
//
// Each thread owns the same contiguous share of a loop every time it runs. It works through that from the front, and
// then helps the others from the back of theirs.

#include "cpu.h"

enum {
    // Each share is handed out in at most this many pieces.
    Pieces = 64,
    // A thread takes this fraction of the pieces that are left in a share.
    Fraction = 4,
};

// Runs the iterations from `begin` up to `end`, given the address of what the loop uses from outside.
typedef void Body(void *record, uint64_t begin, uint64_t end);

typedef struct {
    // The first piece that is left in the high half, and the end of those that are left in the low half.
    APART _Atomic uint64_t left;
    uint64_t start, count;
    // The iterations in each piece but the last.
    uint64_t piece;
} Share;

typedef struct {
    Body *body;
    void *record;
    Share *shares;
    unsigned threads;
} Loop;

static uint64_t divide_up(uint64_t a, uint64_t b) {
    return a / b + (a % b != 0);
}

static uint64_t boundary(const Share *share, uint64_t piece) {
    uint64_t offset;
    bool is_past = __builtin_mul_overflow(piece, share->piece, &offset) || offset > share->count;
    return share->start + (is_past ? share->count : offset);
}

static bool take(Share *share, bool from_front, uint64_t *begin, uint64_t *end) {
    uint64_t left = atomic_load_explicit(&share->left, memory_order_relaxed), count;
    do {
        count = divide_up((uint32_t)left - (left >> 32), Fraction);
        if (count == 0) return false;
    } while (!atomic_compare_exchange_weak(&share->left, &left, from_front ? left + (count << 32) : left - count));
    uint64_t first = from_front ? left >> 32 : (uint32_t)left - count;
    *begin = boundary(share, first);
    *end = boundary(share, first + count);
    return true;
}

static void run_shares(void *job, unsigned thread) {
    const Loop *loop = job;
    for (unsigned turn = 0; turn < loop->threads; turn++) {
        Share *share = &loop->shares[(thread + turn) % loop->threads];
        for (uint64_t begin, end; take(share, turn == 0, &begin, &end);) loop->body(loop->record, begin, end);
    }
}

void tegula_share_loop(Body *body, void *record, uint64_t count) {
    Call *call = tegula_workspace->call;
    unsigned threads = tegula_reserve_threads(call, count);
    if (threads == 1) {
        if (count > 0) body(record, 0, count);
        return;
    }
    Share shares[threads];
    uint64_t start = 0;
    for (unsigned thread = 0; thread < threads; thread++) {
        uint64_t own = count / threads + (thread < count % threads), piece = divide_up(own, Pieces);
        shares[thread] = (Share){.left = divide_up(own, piece), .start = start, .count = own, .piece = piece};
        start += own;
    }
    tegula_share(call, threads, run_shares, &(Loop){body, record, shares, threads});
    // A thread that ran out of memory has left iterations undone, so what follows the loop must not run.
    if (atomic_load(&call->failure) == tegula_no_memory) tegula_give_up();
}
