// `GatedConvolution`: a causal depthwise convolution between two gates, as LFM2 has it.
#pragma once

#include <string.h>

#include "tensors.h"

// Each token has its input gates, its output gates and its values side by side. `states` has each
// channel's last `taps` gated values, and is updated token by token.
typedef struct {
    const float *x, *weights, *bias;
    float *states, *y;
    int64_t tokens, channels, taps;
} Convolution;

static inline void convolve_row(const Convolution *job, int64_t row, int64_t taps) {
    const int64_t channels = job->channels;
    for (int64_t token = row * job->tokens; token < (row + 1) * job->tokens; token++) {
        const float *x = job->x + token * 3 * channels;
        for (int64_t at = 0; at < channels; at++) {
            float *state = job->states + (row * channels + at) * taps;
            float sum = job->bias ? job->bias[at] : 0;
            for (int64_t tap = 0; tap < taps; tap++) {
                state[tap] = tap + 1 < taps ? state[tap + 1] : x[at] * x[2 * channels + at];
                sum += state[tap] * job->weights[at * taps + tap];
            }
            job->y[token * channels + at] = sum * x[channels + at];
        }
    }
}

static void convolution_task(void *given, size_t row) {
    const Convolution *job = given;
    if (job->taps == 3) // The usual size has its loop unrolled.
        convolve_row(job, row, 3);
    else
        convolve_row(job, row, job->taps);
}

static Status gated_convolution(void *kernel, void *context) {
    Tensor in[4] = {0}, *x = in, *past = in + 1, *weights = in + 2, *bias = in + 3;
    TRY(read_inputs(kernel, context, in, 4));
    REQUIRE(x->axes == 3 && past->axes == 3 && x->shape[0] == past->shape[0] &&
                x->width == 3 * past->shape[1],
            "the input doesn't fit the states");
    Convolution job = {.x = x->data,
                       .weights = weights->data,
                       .bias = bias->data,
                       .tokens = x->shape[1],
                       .channels = past->shape[1],
                       .taps = past->width};
    REQUIRE(weights->size == job.channels * job.taps && is_absent_or_of(bias, job.channels),
            "the weights or bias don't fit the states");
    TRY(make_output(context, 0, *x, job.channels, &job.y));
    TRY(make_output(context, 1, *past, job.taps, &job.states));
    if (past->size)
        memmove(job.states, past->data, sizeof(float) * past->size);
    return share(context, convolution_task, x->shape[0], &job);
}
