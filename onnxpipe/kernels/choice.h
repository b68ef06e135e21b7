// Chooses the best tokens from a row of logits, and makes rough logits exact where they matter.
#pragma once

#include "product.h"

// A weight's low half is about uniform over sixteen values, so leaving it out is an error with this
// standard deviation. A sum of such errors passes six of its own less than once in 10^7 times.
static const float LOW_HALF_DEVIATION = 4.61f, DEVIATIONS = 6;

// The largest of a panel's logits, each raised by its scale times `margin`. A NaN is passed over.
INLINE float panel_peak(const Choice *job, const float *logits, int64_t panel, float margin) {
    const Floats lowest = all(-__builtin_inff());
    const int64_t outputs = job->product.outputs, start = panel * PANEL;
    const int is_plain = start + PANEL <= outputs && (uint64_t)(job->banned - start) >= PANEL;
    Floats peaks = lowest;
    for (int64_t at = start; at < smaller(start + PANEL, outputs); at += LANES) {
        Floats v = load_some(logits + at, outputs - at);
        if (margin)
            v += margin * load(job->product.scales + at);
        const Ints ids = LANE + (int32_t)at;
        if (!is_plain)
            v = choose((ids < (int32_t)outputs) & (ids != (int32_t)job->banned), v, lowest);
        peaks = larger(v, peaks);
    }
    return largest(peaks);
}

// Multiplies again, with whole weights, each panel that may hold the row's best token.
static void rescore(const Choice *job, int64_t row) {
    const Product *product = &job->product;
    const float *logits = product->y + row * product->outputs;
    const uint8_t *steps = product->steps + row * product->stride;
    int32_t sum = 0, squares = 0;
    for (int64_t at = 0; at < product->padded_inputs; at++)
        sum += steps[at] - 128, squares += (steps[at] - 128) * (steps[at] - 128);
    // The first pass takes each low half to be 8, which is 0.5 over their mean.
    const float error =
        DEVIATIONS * LOW_HALF_DEVIATION * __builtin_sqrtf(squares) + 0.5f * abs(sum);
    int64_t likeliest = 0;
    float best = -__builtin_inff();
    for (int64_t panel = 0; panel < product->panels; panel++) {
        const float peak = panel_peak(job, logits, panel, 0);
        if (peak > best)
            best = peak, likeliest = panel;
    }
    multiply(product, row, row + 1, likeliest);
    best = panel_peak(job, logits, likeliest, 0);
    for (int64_t panel = 0; panel < product->panels; panel++)
        if (panel != likeliest &&
            panel_peak(job, logits, panel, error * product->row_scales[row]) >= best) {
            multiply(product, row, row + 1, panel);
            best = __builtin_fmaxf(best, panel_peak(job, logits, panel, 0));
        }
}

// Gives the best tokens in order, and the first of equal ones. Their scores are log-probabilities,
// or for a greedy choice logits.
static void choose_best(const Choice *job, int64_t row) {
    const int64_t outputs = job->product.outputs, count = job->count;
    float *logits = job->product.y + row * outputs, *scores = job->scores + row * count;
    int64_t *ids = job->ids + row * count, found = 0;
    const float banned_logit = job->banned < 0 ? 0 : logits[job->banned];
    if (job->banned >= 0)
        logits[job->banned] = -__builtin_inff();
    for (int64_t start = 0; start < outputs; start += PANEL) {
        if (found == count && panel_peak(job, logits, start / PANEL, 0) <= scores[count - 1])
            continue;
        for (int64_t id = start; id < smaller(start + PANEL, outputs); id++) {
            if (found == count && !(logits[id] > scores[count - 1]))
                continue;
            int64_t place = found < count ? found++ : count - 1;
            for (; place && logits[id] > scores[place - 1]; place--)
                scores[place] = scores[place - 1], ids[place] = ids[place - 1];
            scores[place] = logits[id], ids[place] = id;
        }
    }
    if (!job->is_greedy) {
        const float peak = scores[0];
        Floats sum = {0};
        for (int64_t at = 0; at < outputs; at += LANES) {
            const Floats shares = exponential(load_some(logits + at, outputs - at) - peak);
            sum += choose(LANE < (int32_t)(outputs - at), shares, all(0));
        }
        for (int64_t place = 0; place < count; place++)
            scores[place] = scores[place] - peak - __builtin_logf(total(sum));
    }
    if (job->banned >= 0)
        logits[job->banned] = banned_logit;
}
