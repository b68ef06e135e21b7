// Multiplies a band of many rows by one panel, on processors without VNNI.
//
// Such a processor multiplies bytes into 16-bit sums, and spends a second multiplication on
// widening each sum. Here a whole run of inputs is added up before that. Each 16-bit lane then
// holds eight products, whose sum is at most the norm of their inputs times the norm of their
// weights (Cauchy-Schwarz). A run whose bound passes 16 bits is widened step by step, so all sums
// are exact. The weights' norms are stored with them.
#pragma once

#include "weights.h"

enum {
    BAND_ROWS = 64,       // Their sums and inputs stay in the first-level cache.
    LEAST_BAND_ROWS = 10, // With fewer, preparing each run costs more than it saves.
    NORM_PREFETCH_BYTES = 128,
    RUN_STEPS = RUN / 4,
    PARTS = SUMS / 4, // The registers across the panel whose weights are held for a run.
};

typedef int32_t Sums[PANEL];

#define EACH_PART(part) UNROLLED for (int part = 0; part < PARTS; part++)
#define EACH_STEP(step) UNROLLED for (int step = 0; step < RUN_STEPS; step++)

INLINE int uses_bands(int64_t rows) { return !HAS_VNNI && rows >= LEAST_BAND_ROWS; }

// A run has two norms: one of its even pairs of inputs, and one of its odd pairs. This keeps the
// largest squares of each among a task's quantized rows, which must come in order.
INLINE void measure_runs(const Product *job, int64_t row) {
    const uint8_t *steps = job->steps + row * job->stride;
    int32_t *squares = job->squares + row / ROWS_IN_TASK * (job->padded_inputs / RUN * 2);
    const __m256i zero = _mm256_set1_epi16(zero_of(job));
    for (int64_t at = 0; at < job->padded_inputs; at += RUN, squares += 2) {
        __m256i x = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(steps + at)));
        x = _mm256_sub_epi16(x, zero), x = _mm256_madd_epi16(x, x);
        __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
        sums = _mm_add_epi32(sums, _mm_srli_si128(sums, 8));
        if (row % ROWS_IN_TASK)
            sums = _mm_max_epi32(sums, _mm_loadl_epi64((const void *)squares));
        _mm_storel_epi64((void *)squares, sums);
    }
}

// Finds the largest squared norms that weights may have, for both runs of the block at `at`.
INLINE void find_limits(const Product *job, int64_t first, int64_t rows, int64_t at,
                        int32_t limits[4]) {
    __m128i most = _mm_set1_epi32(1);
    for (int64_t task = first / ROWS_IN_TASK; task * ROWS_IN_TASK < first + rows; task++) {
        const int32_t *squares = job->squares + (task * job->padded_inputs + at) / RUN * 2;
        most = _mm_max_epi32(most, _mm_loadu_si128((const void *)squares));
    }
    // The weights' squares saturate at UINT16_MAX, so that value is never allowed.
    const __m128 bounds = _mm_div_ps(_mm_set1_ps(32760.0f * 32760), _mm_cvtepi32_ps(most));
    _mm_storeu_si128((void *)limits,
                     _mm_cvttps_epi32(_mm_min_ps(bounds, _mm_set1_ps(UINT16_MAX - 1))));
}

// Compares a run's two `limits` with the squared norms of the weights that its registers hold.
INLINE int are_within(const uint16_t *norms, const int32_t *limits) {
    int are = 1;
    UNROLLED for (int each = 0; each < 2 * PARTS * SUMS / NORM_OUTPUTS; each++) {
        are &= norms[each] <= limits[each % 2];
    }
    return are;
}

// Adds a run's products to each row's sums. `is_short` is a constant where this is inlined.
INLINE void add_run(int is_short, const uint8_t *x, int64_t stride, int64_t rows, int zero,
                    Register weights[RUN_STEPS][PARTS], int32_t *sums) {
    const Register ones = X86(set1_epi16)(1), minus_zero = X86(set1_epi16)(-zero);
    // The inputs' zero is taken off first. A short sum may wrap around, but it ends in range.
    Register starts[PARTS];
    EACH_PART(part) {
        Register own = {0};
        EACH_STEP(step) {
            own = X86(add_epi16)(own, X86(maddubs_epi16)(X86(set1_epi8)(1), weights[step][part]));
        }
        starts[part] =
            is_short ? X86(mullo_epi16)(own, minus_zero) : X86(madd_epi16)(own, minus_zero);
    }
    _Pragma("GCC unroll 4") for (int64_t row = 0; row < rows; row++, x += stride, sums += PANEL) {
        Register own[PARTS];
        EACH_PART(part) own[part] = starts[part];
        EACH_STEP(step) {
            const Register four = four_of(x + 4 * step);
            EACH_PART(part) {
                const Register these = weights[step][part];
                own[part] = is_short ? X86(add_epi16)(own[part], X86(maddubs_epi16)(four, these))
                                     : add_products(own[part], four, these);
                __asm__("" : "+v"(own[part])); // Another order would need more registers.
            }
        }
        EACH_PART(part) {
            Register *to = (Register *)sums + part;
            *to = X86(add_epi32)(*to, is_short ? X86(madd_epi16)(own[part], ones) : own[part]);
        }
    }
}

INLINE void sum_band_of(int form, const Product *job, int64_t first, int64_t rows, int64_t panel,
                        Sums *sums) {
    const int64_t stride = job->stride, zero = zero_of(job);
    const uint16_t *norms = job->norms + panel * norms_in_panel(job);
    Panel block = panel_of(job, panel);
    for (int64_t at = 0; at < job->padded_inputs; at += INPUT_STEP) {
        int32_t limits[4];
        find_limits(job, first, rows, at, limits);
        prefetch(norms, NORM_PREFETCH_BYTES);
        for (int run = 0; run < INPUT_STEP / RUN; run++) {
            const uint8_t *x = job->steps + first * stride + at + run * RUN;
            for (int column = 0; column < PANEL; column += PARTS * SUMS) {
                prefetch_step(form, block, run * RUN_STEPS + column / (PARTS * SUMS));
                Register weights[RUN_STEPS][PARTS];
                EACH_PART(part) {
                    const int own = column + part * SUMS;
                    const Grid grid = grid_of(form, block, own);
                    EACH_STEP(step) {
                        weights[step][part] =
                            weights_of(form, block, grid, run * RUN_STEPS + step, own);
                    }
                }
                if (are_within(norms + 2 * column / NORM_OUTPUTS, limits + 2 * run))
                    add_run(1, x, stride, rows, zero, weights, sums[0] + column);
                else
                    add_run(0, x, stride, rows, zero, weights, sums[0] + column);
            }
            norms += 2 * PANEL / NORM_OUTPUTS;
        }
        block = next_block(form, block);
    }
}

// Sums the products of up to BAND_ROWS rows, less their zero, with a panel.
__attribute__((noinline)) static void sum_band(const Product *job, int64_t first, int64_t rows,
                                               int64_t panel, Sums *sums) {
    memset(sums, 0, sizeof(Sums) * rows);
    UNROLLED for (int form = BYTES; form <= HALVES; form++) {
        if (job->form == form)
            sum_band_of(form, job, first, rows, panel, sums);
    }
}
