// The attention operators: `SelfAttention`, `CrossAttention` and `CachedAttention`.
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "tensors.h"

enum { QUERIES_IN_TASK = 8 * TILE_QUERIES };

static Status read_heads(const Kernel *kernel, int64_t size, const Tensor *biases, Heads *heads) {
    REQUIRE(size > 0 && size % 16 == 0 && size <= MOST_HEAD_SIZE, "a head's size is out of range");
    REQUIRE(!biases->axes || (biases->width > 32 && biases->size == kernel->heads * biases->width),
            "the biases don't fit the heads");
    *heads =
        (Heads){kernel->heads, size, kernel->causal, biases->width, biases->data, kernel->scale};
    return NULL;
}

typedef struct {
    const Arithmetic *arithmetic;
    Attention job;
    const int64_t *lengths;
    int64_t length; // Of each text with its padding, or 0 if they are packed without any.
    atomic_int has_failed;
} AttentionWork;

static void attention_task(void *given, size_t task) {
    AttentionWork *work = given;
    const int64_t text = task / work->job.heads.count, head = task % work->job.heads.count;
    const int64_t count = work->lengths ? work->lengths[text] : work->length;
    const int64_t size = work->job.heads.size, width = work->job.heads.count * size;
    int64_t start = text * work->length;
    for (int64_t each = 0; !work->length && each < text; each++)
        start += work->lengths[each];
    for (int64_t token = start + count; token < start + work->length; token++)
        memset(work->job.y + token * width + head * size, 0, sizeof(float) * size);
    if (count && !work->arithmetic->attend(&work->job, start, count, head))
        work->has_failed = 1;
}

static Status self_attention(void *given, void *context) {
    enum { QKV, LENGTHS, BIASES, COUNT };
    const Kernel *kernel = given;
    Tensor in[COUNT] = {0}, *qkv = in + QKV;
    TRY(read_inputs(kernel, context, in, COUNT));
    REQUIRE(qkv->axes == 3 && qkv->shape[1] < INT32_MAX && kernel->heads > 0 &&
                kernel->heads <= qkv->width && qkv->width % (3 * kernel->heads) == 0,
            "the input doesn't fit the heads");
    AttentionWork work = {.arithmetic = kernel->arithmetic,
                          .job.qkv = qkv->data,
                          .lengths = in[LENGTHS].data,
                          .length = kernel->packed ? 0 : qkv->shape[1]};
    TRY(read_heads(kernel, qkv->width / 3 / kernel->heads, in + BIASES, &work.job.heads));
    const int64_t texts = kernel->packed ? in[LENGTHS].size : qkv->shape[0];
    int64_t tokens = 0;
    for (int64_t text = 0; text < in[LENGTHS].size; tokens += work.lengths[text++])
        REQUIRE(work.lengths[text] >= 0 && work.lengths[text] <= qkv->shape[1],
                "a length is out of range");
    REQUIRE(kernel->packed ? tokens == qkv->size / qkv->width
                           : is_absent_or_of(in + LENGTHS, texts),
            "the lengths don't fit the input");
    TRY(make_output(context, 0, *qkv, qkv->width / 3, &work.job.y));
    TRY(share(context, attention_task, qkv->size ? texts * kernel->heads : 0, &work));
    REQUIRE(!work.has_failed, "there is no memory for the keys");
    return NULL;
}

typedef struct {
    const Arithmetic *arithmetic;
    CachedAttention job;
    int64_t rows, queries; // The queries are those of one row that share a head of the cache.
    atomic_int has_failed;
} CacheWork;

static void append_task(void *given, size_t task) {
    const CacheWork *work = given;
    const int64_t first = task * ROWS_IN_TASK, tokens = work->job.tokens;
    for (int64_t each = first; each < smaller(first + ROWS_IN_TASK, work->rows * tokens); each++)
        work->arithmetic->append(&work->job, each / tokens, each % tokens);
}

static void cache_task(void *given, size_t task) {
    CacheWork *work = given;
    const int64_t parts = parts_of(work->queries, QUERIES_IN_TASK), head = task / parts;
    const int64_t first = task % parts * QUERIES_IN_TASK, kv_heads = work->job.kv_heads;
    const int64_t last = smaller(first + QUERIES_IN_TASK, work->queries);
    if (!work->arithmetic->attend_cached(&work->job, head / kv_heads, head % kv_heads, first, last))
        work->has_failed = 1;
}

enum { QUERIES, KEYS, VALUES, LENGTHS, BIASES, COS, SIN, NORMS, CACHE_INPUTS };

// The tokens are shared evenly among the cache's rows, so that a source's beams read one row.
static Status read_cache(const Kernel *kernel, void *context, int is_own, Tensor *in,
                         CacheWork *work) {
    TRY(read_inputs(kernel, context, in, CACHE_INPUTS));
    const Tensor *x = in + QUERIES, *keys = in + KEYS;
    const int64_t rows = keys->shape[0], kv_heads = keys->shape[1], size = keys->width;
    REQUIRE(keys->axes == 4 && in[VALUES].size == keys->size && keys->shape[2] < INT32_MAX,
            "the values don't fit the keys");
    REQUIRE(kernel->heads > 0 && kernel->heads <= x->width && kv_heads > 0 &&
                kernel->heads % kv_heads == 0,
            "the cache doesn't fit the heads");
    CachedAttention *job = &work->job;
    TRY(read_heads(kernel, size, in + BIASES, &job->heads));
    REQUIRE(x->width == size * (kernel->heads + is_own * 2 * kv_heads) && rows > 0 &&
                x->size / x->width % rows == 0,
            "the input doesn't fit the cache");
    REQUIRE(is_absent_or_of(in + LENGTHS, rows), "the lengths don't fit the cache");
    job->heads.causal = is_own, job->tokens = x->size / x->width / rows, job->width = x->width;
    job->kv_heads = kv_heads, job->capacity = keys->shape[2], job->lengths = in[LENGTHS].data;
    job->x = x->data, job->keys = keys->data, job->values = in[VALUES].data;
    for (int64_t row = 0; row < in[LENGTHS].size; row++)
        REQUIRE(job->lengths[row] >= is_own * job->tokens && job->lengths[row] <= job->capacity,
                "a length is out of range");
    work->arithmetic = kernel->arithmetic, work->rows = rows;
    work->queries = job->tokens * (kernel->heads / kv_heads);
    return make_output(context, 0, *x, kernel->heads * size, &job->y);
}

static Status run_on_cache(void *context, CacheWork *work) {
    const int64_t parts = parts_of(work->queries, QUERIES_IN_TASK);
    TRY(share(context, cache_task, work->rows * work->job.kv_heads * parts, work));
    REQUIRE(!work->has_failed, "there is no memory for the scores");
    return NULL;
}

static Status cross_attention(void *given, void *context) {
    Tensor in[CACHE_INPUTS] = {0};
    CacheWork work = {0};
    TRY(read_cache(given, context, 0, in, &work));
    return run_on_cache(context, &work);
}

static Status cached_attention(void *given, void *context) {
    Tensor in[CACHE_INPUTS] = {0};
    CacheWork work = {0};
    CachedAttention *job = &work.job;
    TRY(read_cache(given, context, 1, in, &work));
    job->cos = in[COS].data, job->sin = in[SIN].data;
    job->norms = in[NORMS].data, job->epsilon = ((const Kernel *)given)->epsilon;
    REQUIRE(in[SIN].size == in[COS].size, "the sines don't fit the cosines");
    REQUIRE(is_absent_or_of(in + NORMS, 2 * job->heads.size), "the norms don't fit the heads");
    for (int64_t row = 0; in[COS].axes && row < work.rows; row++)
        REQUIRE(job->lengths[row] * job->heads.size / 2 <= in[COS].size,
                "a position is out of range");
    // A caller that binds an output to its input's memory has the cache changed where it lies.
    TRY(make_output(context, 1, in[KEYS], in[KEYS].width, &job->keys));
    TRY(make_output(context, 2, in[KEYS], in[KEYS].width, &job->values));
    if (job->keys != in[KEYS].data)
        memcpy(job->keys, in[KEYS].data, sizeof(uint16_t) * in[KEYS].size);
    if (job->values != in[VALUES].data)
        memcpy(job->values, in[VALUES].data, sizeof(uint16_t) * in[KEYS].size);
    TRY(share(context, append_task, parts_of(work.rows * job->tokens, ROWS_IN_TASK), &work));
    return run_on_cache(context, &work);
}
