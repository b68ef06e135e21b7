// Reads a panel of weights in any of its forms, as registers of int8 values. packing.py writes
// them.
#pragma once

#include "vectors.h"

#ifdef __AVX512BW__
typedef __m512i Register;
typedef __m256i HalfRegister;
#define X86(name) _mm512_##name
#else
typedef __m256i Register;
typedef __m128i HalfRegister;
#define X86(name) _mm256_##name
#endif

#ifdef __AVX512VNNI__
#define HAS_VNNI 1
#else
#define HAS_VNNI 0
#endif

// A register has four inputs for each of SUMS outputs. A step is four inputs for the whole panel.
enum { SUMS = sizeof(Register) / 4, STEP_BYTES = 4 * PANEL, PREFETCH_BYTES = 4096 };

// A panel from some block of INPUT_STEP inputs on. Only halves have `lows`.
typedef struct {
    int64_t form;
    const int8_t *bytes, *lows;
} Panel;

// The sixteen values that a block's nibbles stand for: `start`, and multiples of `spacing` on top.
typedef struct {
    Register spacing, start;
} Grid;

INLINE int64_t stride_of(int form) { return block_bytes(form) / (form >= HALVES ? 2 : 1); }

INLINE Panel panel_of(const Product *job, int64_t panel) {
    const int64_t size = stride_of(job->form) * (job->padded_inputs / INPUT_STEP);
    const int8_t *bytes = job->weights + panel * size;
    return (Panel){job->form, bytes, job->form >= HALVES ? bytes + job->panels * size : bytes};
}

INLINE Panel next_block(int form, Panel panel) {
    return (Panel){form, panel.bytes + stride_of(form), panel.lows + stride_of(form)};
}

INLINE void prefetch_step(int form, Panel block, int step) {
    const int64_t share = stride_of(form) / (INPUT_STEP / 4);
    UNROLLED for (int line = 0; line < share; line += 64) {
        prefetch(block.bytes, PREFETCH_BYTES + step * share + line);
        if (form == HALVES)
            prefetch(block.lows, PREFETCH_BYTES + step * share + line);
    }
}

// What is still to be prefetched of a panel: `left` bytes from each of two addresses.
typedef struct {
    uintptr_t first, second;
    int64_t left;
} Upcoming;

// The panel after this one, which the same thread most likely takes next.
INLINE Upcoming after(Panel panel, int64_t width) {
    const int64_t size = stride_of(panel.form) * (width / INPUT_STEP);
    const uintptr_t bytes = (uintptr_t)panel.bytes + size;
    if (panel.form == HALVES)
        return (Upcoming){bytes, (uintptr_t)panel.lows + size, size};
    return (Upcoming){bytes, bytes + size / 2, size / 2};
}

INLINE void prefetch_more(Upcoming *next) {
    enum { SHARE = 256 };
    if (next->left <= 0)
        return;
    UNROLLED for (int line = 0; line < SHARE; line += 64) {
        __builtin_prefetch((const void *)(next->first + line), 0, 2);
        __builtin_prefetch((const void *)(next->second + line), 0, 2);
    }
    next->first += SHARE, next->second += SHARE, next->left -= SHARE;
}

INLINE Register read_register(const int8_t *from) {
    Register bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

// Fills a register with copies of four inputs.
INLINE Register four_of(const uint8_t *x) {
    int32_t four;
    memcpy(&four, x, sizeof four);
    return X86(set1_epi32)(four);
}

// Without VNNI, pairs of products are summed in 16 bits, which the weights' scales keep from
// saturating.
INLINE Register add_products(Register sums, Register x, Register weights) {
#if HAS_VNNI
    return X86(dpbusd_epi32)(sums, x, weights);
#else
    return X86(add_epi32)(sums,
                          X86(madd_epi16)(X86(maddubs_epi16)(x, weights), X86(set1_epi16)(1)));
#endif
}

INLINE Grid grid_of(int form, Panel block, int column) {
    if (form != NIBBLES)
        return (Grid){0};
    HalfRegister pairs;
    memcpy(&pairs, block.bytes + 2 * column, sizeof pairs);
    const Register wide = X86(cvtepu16_epi32)(pairs), twice = wide | X86(slli_epi32)(wide, 16);
    const Register start = X86(srli_epi16)(twice, 8);
    return (Grid){twice & X86(set1_epi16)(0xFF), start | X86(slli_epi16)(start, 8)};
}

// A byte holds an even step's nibble in its low bits, and the next step's in its high ones.
INLINE Register nibbles(const int8_t *block, int step, int column, int is_high) {
    Register bytes = read_register(block + step / 2 * STEP_BYTES + 4 * column);
    if (step % 2 != is_high)
        bytes = is_high ? X86(slli_epi16)(bytes, 4) : X86(srli_epi16)(bytes, 4);
    return bytes & X86(set1_epi8)(is_high ? -16 : 15);
}

INLINE Register weights_of(int form, Panel block, Grid grid, int step, int column) {
    switch (form) {
    case NIBBLES: { // No byte's product passes 255, so two are multiplied as one.
        const Register counts = nibbles(block.bytes + 2 * PANEL, step, column, 0);
        return X86(add_epi8)(X86(mullo_epi16)(counts, grid.spacing), grid.start);
    }
    case HALVES:
        return nibbles(block.bytes, step, column, 1) | nibbles(block.lows, step, column, 0);
    case HIGH_HALVES:
        return nibbles(block.bytes, step, column, 1) | X86(set1_epi8)(8);
    }
    return read_register(block.bytes + step * STEP_BYTES + 4 * column);
}

INLINE void write_bytes(int form, Panel block, int64_t width, int8_t *to) {
    for (int64_t at = 0; at < width; at += INPUT_STEP, block = next_block(form, block)) {
        UNROLLED for (int step = 0; step < INPUT_STEP / 4; step++) prefetch_step(form, block, step);
        for (int column = 0; column < PANEL; column += SUMS) {
            const Grid grid = grid_of(form, block, column);
            UNROLLED for (int step = 0; step < INPUT_STEP / 4; step++) {
                const Register weights = weights_of(form, block, grid, step, column);
                memcpy(to + at * PANEL + step * STEP_BYTES + 4 * column, &weights, sizeof weights);
            }
        }
    }
}

// Writes a panel of `width` inputs out as bytes, and returns that one.
static Panel as_bytes(Panel panel, int64_t width, int8_t *to) {
    UNROLLED for (int form = NIBBLES; form <= HIGH_HALVES; form++) {
        if (panel.form == form)
            write_bytes(form, panel, width, to);
    }
    return (Panel){BYTES, to, to};
}
