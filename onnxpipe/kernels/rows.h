// Prepares a row of activations: its norm, its rotation, and its rounding to bytes.
#pragma once

#include "bands.h"

static void normalize(const Rows *job, int64_t row, float *y) {
    const int64_t width = job->width;
    const float *x = job->x + row * width, *factors = job->factors, *offsets = job->offsets;
    float mean = 0, gain = 1;
    if (job->norm == LAYER_NORM) {
        Floats sum = {0};
        for (int64_t at = 0; at < width; at += LANES)
            sum += load_some(x + at, width - at);
        mean = total(sum) / width;
    }
    if (job->norm != NO_NORM) {
        Floats sum = {0};
        for (int64_t at = 0; at < width; at += LANES) {
            Floats v = load_some(x + at, width - at) - mean;
            v = width - at < LANES ? choose(LANE < (int32_t)(width - at), v, all(0)) : v;
            sum += v * v;
        }
        gain = 1 / __builtin_sqrtf(total(sum) / width + job->epsilon);
    }
    for (int64_t at = 0; at < width; at += LANES) {
        Floats v = (load_some(x + at, width - at) - mean) * gain;
        if (factors)
            v *= load_some(factors + at, width - at);
        if (offsets)
            v += load_some(offsets + at, width - at);
        store_some(y + at, v, width - at);
    }
}

#define BUTTERFLY(v, b) (SWAPPED(v, b) + (v) * choose((LANE & b) != 0, all(-1), all(1)))

// Multiplies sixteen values by Sylvester's Hadamard matrix.
INLINE Floats hadamard(Floats v) {
    v = BUTTERFLY(v, 1), v = BUTTERFLY(v, 2), v = BUTTERFLY(v, 4);
    return BUTTERFLY(v, 8);
}

static void quantize(const Product *job, int64_t row) {
    const int64_t width = job->padded_inputs;
    float x[width];
    memset(x + width - INPUT_STEP, 0, sizeof(float) * INPUT_STEP);
    normalize(&job->in, row, x);
    Floats shift = {0};
    for (int64_t at = 0; job->means && at < width; at += LANES)
        shift += load(x + at) * load(job->means + at);
    job->row_shifts[row] = total(shift);
    Floats peaks = {0}, poison = {0}; // The second becomes NaN if any input isn't finite.
    for (int64_t at = 0; at < width; at += 2 * LANES) {
        Floats a = load(x + at), b = load(x + at + LANES);
        if (job->rotates) {
            Floats sum = hadamard(a + b);
            b = hadamard(a - b), a = sum;
            store(x + at, a), store(x + at + LANES, b);
        }
        peaks = larger(peaks, larger(magnitude(a), magnitude(b)));
        poison += (a + b) * 0;
    }
    const float peak = largest(peaks), levels = job->nonnegative ? 255 : 127;
    const float gain = peak > 1e-30f ? levels / peak : 0, zero = zero_of(job);
    uint8_t *steps = job->steps + row * job->stride;
    for (int64_t at = 0; at < width; at += LANES) {
        Bytes bytes =
            __builtin_convertvector((Ints)(load(x + at) * gain + (ROUNDER + zero)), Bytes);
        memcpy(steps + at, &bytes, LANES);
    }
    job->row_scales[row] = peak / levels + total(poison);
    if (uses_bands(job->in.rows))
        measure_runs(job, row);
}
