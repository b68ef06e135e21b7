// Multiplies one row by a panel, as a decoding step does. Its time goes into reading the weights.
//
// A core reads several places in memory at once faster than it reads one, so a panel is cut into
// STREAMS parts that are read in turn. Integer sums are the same in any order.
#pragma once

#include "weights.h"

enum { STREAMS = 4, STREAM_PREFETCH_BYTES = 512, BLOCK_STEPS = INPUT_STEP / 4 };

INLINE void sum_bytes(const uint8_t *x, int64_t width, const int8_t *bytes, int32_t *sums) {
    const int64_t length = width / STREAMS;
    Register own[PANEL / SUMS] = {0};
    for (int64_t first = 0; first < length; first += 4) {
        // After its end, a stream goes on with its part of the next panel.
        const int is_ending = (length - first) * PANEL <= STREAM_PREFETCH_BYTES;
        const int64_t ahead = STREAM_PREFETCH_BYTES + is_ending * (width - length) * PANEL;
        _Pragma("GCC unroll 1") for (int64_t at = first; at < width; at += length) {
            const Register four = four_of(x + at);
            UNROLLED for (int part = 0; part < PANEL / SUMS; part++) {
                const int8_t *from = bytes + at * PANEL + part * sizeof(Register);
                if (part * sizeof(Register) % 64 == 0)
                    prefetch(from, ahead);
                own[part] = add_products(own[part], four, read_register(from));
            }
        }
    }
    memcpy(sums, own, sizeof own);
}

// Gives each output's spacing and start as two 16-bit numbers. High halves all have one grid.
INLINE Register grid_pairs(int form, const int8_t *block, int column) {
    if (form == HIGH_HALVES)
        return X86(set1_epi32)(16 - 120 * (1 << 16));
    HalfRegister pairs;
    memcpy(&pairs, block + 2 * column, sizeof pairs);
    return X86(cvtepi8_epi16)(pairs);
}

// A block's 4-bit weights are `start + count * spacing`. So the inputs are multiplied by the counts
// as they are, and the grid is applied once. `x_sum` is the inputs' sum in each high 16 bits.
INLINE Register block_products(int form, const Register fours[BLOCK_STEPS], Register x_sum,
                               const int8_t *block, int column) {
    const int8_t *counts = block + (form == NIBBLES) * 2 * PANEL + 4 * column;
    Register even = {0}, odd = {0}; // Half of a block's products fit in 16 bits.
    UNROLLED for (int step = 0; step < BLOCK_STEPS; step += 2) {
        Register both = read_register(counts + step / 2 * STEP_BYTES);
        if (form == HIGH_HALVES)
            both ^= X86(set1_epi8)((char)0x88); // They have signs, and are to count from -8.
        const Register low = both & X86(set1_epi8)(15);
        const Register high = X86(srli_epi16)(both, 4) & X86(set1_epi8)(15);
        even = X86(add_epi16)(even, X86(maddubs_epi16)(fours[step], low));
        odd = X86(add_epi16)(odd, X86(maddubs_epi16)(fours[step + 1], high));
    }
    const Register grid = grid_pairs(form, block, column), first = X86(slli_epi32)(grid, 16);
    const Register spacing = first | X86(srli_epi32)(first, 16);
    return X86(add_epi32)(
        X86(add_epi32)(X86(madd_epi16)(even, spacing), X86(madd_epi16)(odd, spacing)),
        X86(madd_epi16)(grid, x_sum));
}

INLINE void sum_counts(int form, const uint8_t *x, int64_t width, const int8_t *bytes,
                       int32_t *sums) {
    const int64_t blocks = width / INPUT_STEP, length = parts_of(blocks, STREAMS);
    const int64_t size = stride_of(form), share = size / BLOCK_STEPS;
    memset(sums, 0, sizeof(int32_t) * PANEL);
    for (int64_t turn = 0; turn < length * STREAMS; turn++) {
        const int64_t first = turn / STREAMS, block = first + turn % STREAMS * length;
        if (block >= blocks)
            continue;
        // Each turn prefetches a quarter of every stream's next block.
        const int64_t ahead =
            (first + 1 < length ? first + 1 : blocks) * size + turn % STREAMS * (size / STREAMS);
        const uint8_t *own = x + block * INPUT_STEP;
        const __m256i eights = _mm256_sad_epu8(_mm256_loadu_si256((const void *)own), (__m256i){0});
        const Register x_sum =
            X86(set1_epi32)((eights[0] + eights[1] + eights[2] + eights[3]) << 16);
        Register fours[BLOCK_STEPS];
        UNROLLED for (int step = 0; step < BLOCK_STEPS; step++) fours[step] =
            four_of(own + 4 * step);
        UNROLLED for (int part = 0; part < PANEL / SUMS; part++) {
            const int64_t stream = part % STREAMS * length * size;
            UNROLLED for (int line = 0; line < share * SUMS / 8; line += 64) {
                prefetch(bytes, ahead + stream + part / STREAMS * share + line);
            }
            Register *to = (Register *)sums + part;
            *to = X86(add_epi32)(
                *to, block_products(form, fours, x_sum, bytes + block * size, part * SUMS));
        }
    }
}

// Sums a row's products with a panel in any form but HALVES, which already lies in two places.
INLINE void sum_single_row(const uint8_t *x, int64_t width, Panel panel, int32_t *sums) {
    if (panel.form == BYTES)
        sum_bytes(x, width, panel.bytes, sums);
    else if (panel.form == NIBBLES)
        sum_counts(NIBBLES, x, width, panel.bytes, sums);
    else
        sum_counts(HIGH_HALVES, x, width, panel.bytes, sums);
}
