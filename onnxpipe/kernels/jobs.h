// The work that the operators hand to the arithmetic, which is compiled for each instruction set.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PANEL = 64,        // The outputs whose weights lie together. See packing.py.
    INPUT_STEP = 32,   // The inputs are padded to a multiple of this, which is also rotated as one.
    RUN = 16,          // The inputs whose products may be summed in 16 bits. See bands.h.
    NORM_OUTPUTS = 16, // The outputs of which only the largest norms in a run are stored.
    MOST_INPUTS = 16384, // A row is prepared on the stack.
    ROWS_IN_TASK = 16,   // Up to this many rows are prepared by the calling thread alone.
    MOST_HEAD_SIZE = 256,
    TILE_QUERIES = 4, // The queries that share one reading of a cache.
};

// How a panel stores its weights. packing.py describes each. HIGH_HALVES reads half of HALVES.
enum Form { BYTES, NIBBLES, HALVES, HIGH_HALVES };

enum Norm { NO_NORM, RMS_NORM, LAYER_NORM, NORM_COUNT };
enum Activation { IDENTITY, RELU, GELU, GELU_TANH, SILU, QUICK_GELU, ACTIVATION_COUNT };

// Rows that are normalized, and then multiplied by `factors` and moved by `offsets` where given.
typedef struct {
    const float *x, *factors, *offsets;
    int64_t rows, width, norm;
    float epsilon;
} Rows;

// A product of rows with int8 weights. graphs/fused.py describes its steps.
typedef struct {
    Rows in;
    int64_t form, rotates, nonnegative, activation, gated;
    int64_t padded_inputs, outputs, panels; // If gated, half of the panels count.
    const int8_t *weights;
    const int32_t *sums;
    const uint16_t *norms;
    const float *scales, *bias, *residual, *means;
    uint8_t *steps; // The quantized rows, which lie `stride` bytes apart.
    int64_t stride;
    int32_t *squares;               // For each task of those, two squared norms a RUN.
    float *row_scales, *row_shifts; // What else quantizing gives for each row.
    float *y;
} Product;

// The `count` best of each row of `product`'s logits, but for `banned` if that isn't negative.
typedef struct {
    Product product;
    int64_t count, banned, is_greedy; // A greedy choice needs no softmax.
    int64_t *ids;
    float *scores;
} Choice;

// The attention heads, and any bias for each by a key's offset from its query. `biases` has `span`
// values for a head. The offset 0 is in their middle, and the last sixteen at each end are equal.
typedef struct {
    int64_t count, size, causal, span;
    const float *biases;
    float scale;
} Heads;

// Self-attention within each text. Each token has its queries, keys and values side by side.
typedef struct {
    Heads heads;
    const float *qkv;
    float *y;
} Attention;

// Attention from `tokens` tokens in each row to that row's cache of 16-bit floats. If it is causal,
// the tokens are the last of the row's length, and each has keys and values after its queries.
// With `norms`, each query and key gets an RMSNorm. The keys' factors follow the queries'.
typedef struct {
    Heads heads;
    int64_t tokens, width, kv_heads, capacity;
    const float *x, *cos, *sin, *norms;
    float epsilon;
    const int64_t *lengths;
    uint16_t *keys, *values;
    float *y;
} CachedAttention;

typedef struct {
    void (*normalize)(const Rows *job, int64_t row, float *y);
    void (*quantize)(const Product *job, int64_t row);
    void (*multiply)(const Product *job, int64_t first_row, int64_t last_row, int64_t panel);
    void (*rescore)(const Choice *job, int64_t row);
    void (*choose_best)(const Choice *job, int64_t row);
    void (*append)(const CachedAttention *job, int64_t row, int64_t token);
    // These two return 0 if memory runs out.
    int (*attend)(const Attention *job, int64_t start, int64_t count, int64_t head);
    int (*attend_cached)(const CachedAttention *job, int64_t row, int64_t kv_head, int64_t first,
                         int64_t last);
} Arithmetic;

extern const Arithmetic arithmetic_avx2, arithmetic_avx512, arithmetic_vnni;

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

static inline int zero_of(const Product *job) { return job->nonnegative ? 0 : 128; }

static inline int64_t norms_in_panel(const Product *job) {
    return job->padded_inputs / RUN * (PANEL / NORM_OUTPUTS) * 2;
}

// The bytes that a panel takes for each INPUT_STEP inputs. With halves, they lie in two places.
static inline int64_t block_bytes(int64_t form) {
    return form == NIBBLES ? PANEL * (2 + INPUT_STEP / 2) : PANEL * INPUT_STEP;
}
