// A decoder's attention to its own cache or to an encoder's, which both hold 16-bit floats.
//
// A query's sums are taken in the same order alone as in a tile. So a token's result is the same
// in a prompt, in any chunk of one, and in a decoding step.
#pragma once

#include <stdlib.h>

#include "rows.h"
#include "softmax.h"

enum { CACHE_PREFETCH_BYTES = 2048 };

// Copies a token's query or key, with its norm and rotary position embeddings if there are any.
INLINE void read_head(const CachedAttention *job, const float *x, int is_key, int64_t position,
                      float *y) {
    const int64_t size = job->heads.size, half = size / 2;
    float normalized[MOST_HEAD_SIZE];
    if (job->norms) {
        const Rows head = {x, job->norms + is_key * size, NULL, 1, size, RMS_NORM, job->epsilon};
        normalize(&head, 0, normalized);
        x = normalized;
    }
    if (!job->cos) {
        memcpy(y, x, sizeof(float) * size);
        return;
    }
    for (int64_t at = 0; at < half; at += 8) {
        const __m256 cos = _mm256_loadu_ps(job->cos + position * half + at);
        const __m256 sin = _mm256_loadu_ps(job->sin + position * half + at);
        const __m256 first = _mm256_loadu_ps(x + at), second = _mm256_loadu_ps(x + half + at);
        _mm256_storeu_ps(y + at, _mm256_fmsub_ps(first, cos, second * sin));
        _mm256_storeu_ps(y + half + at, _mm256_fmadd_ps(second, cos, first * sin));
    }
}

// Writes a new token's keys and values into its row's cache.
static void append(const CachedAttention *job, int64_t row, int64_t token) {
    const int64_t size = job->heads.size, position = job->lengths[row] - job->tokens + token;
    const float *keys = job->x + (row * job->tokens + token) * job->width + job->heads.count * size;
    for (int64_t head = 0; head < job->kv_heads; head++) {
        const int64_t place = ((row * job->kv_heads + head) * job->capacity + position) * size;
        float rotated[MOST_HEAD_SIZE];
        read_head(job, keys + head * size, 1, position, rotated);
        store_halves(job->keys + place, rotated, size);
        store_halves(job->values + place, keys + (job->kv_heads + head) * size, size);
    }
}

// Scores `count` keys for `tile` queries, which are 1 or 4. It takes sixteen pairs at a time.
// The values are asked for meanwhile, since two places are read from memory faster than one.
INLINE void score(int tile, const float *queries, const uint16_t *keys, const uint16_t *values,
                  int64_t count, int64_t size, float *scores, int64_t stride) {
    for (int64_t first = 0; first < count; first += LANES / tile) {
        for (int64_t line = 0; line < 2 * size * LANES / tile; line += 64) {
            prefetch(keys + first * size, CACHE_PREFETCH_BYTES + line);
            prefetch(values + first * size, line);
        }
        Floats fours[4];
        UNROLLED for (int group = 0; group < 4; group++) {
            Floats sums[4] = {0};
            for (int64_t at = 0; at < size; at += LANES) {
                UNROLLED for (int each = 0; each < 4; each++) {
                    const int64_t key = smaller(first + group + (tile == 1) * 4 * each, count - 1);
                    const float *query = queries + (tile > 1) * each * size;
                    sums[each] += load(query + at) * load_halves(keys + key * size + at);
                }
            }
            const Floats even = FOLDED(sums[0], sums[2], 8), odd = FOLDED(sums[1], sums[3], 8);
            fours[group] = FOLDED(even, odd, 4);
        }
        const Floats even = FOLDED(fours[0], fours[2], 2), odd = FOLDED(fours[1], fours[3], 2);
        float sixteen[LANES];
        store(sixteen, FOLDED(even, odd, 1));
        UNROLLED for (int query = 0; query < tile; query++) {
            memcpy(scores + query * stride + first, sixteen + 4 * query, sizeof sixteen / tile);
        }
    }
}

// Sums `count` values by each query's weights, `vectors` vectors of a head at a time.
INLINE void weigh(int tile, int vectors, const float *weights, int64_t stride,
                  const uint16_t *values, int64_t count, int64_t size, float *y) {
    for (int64_t at = 0; at < size; at += vectors * LANES) {
        Floats sums[TILE_QUERIES][4] = {0};
        for (int64_t key = 0; key < count; key++) {
            UNROLLED for (int part = 0; part < vectors; part++) {
                const uint16_t *own = values + key * size + at + part * LANES;
                UNROLLED for (int query = 0; query < tile; query++) {
                    sums[query][part] += weights[query * stride + key] * load_halves(own);
                }
            }
        }
        UNROLLED for (int query = 0; query < tile; query++) {
            UNROLLED for (int part = 0; part < vectors; part++) {
                store(y + query * size + at + part * LANES, sums[query][part]);
            }
        }
    }
}

// Attends from `real` queries, from `first` on. They are counted by token, and then by head.
INLINE void attend_tile(int tile, int64_t size, const CachedAttention *job, int64_t row,
                        int64_t kv_head, int64_t first, int64_t real, float *scores) {
    const Heads *heads = &job->heads;
    const int64_t group = heads->count / job->kv_heads;
    const int64_t length = job->lengths ? job->lengths[row] : job->capacity;
    const int64_t past = length - job->tokens,
                  cache = (row * job->kv_heads + kv_head) * job->capacity * size;
    const int64_t count = heads->causal ? past + (first + real - 1) / group + 1 : length;
    const int64_t stride = parts_of(count, LANES) * LANES;
    for (int64_t line = 0; line < CACHE_PREFETCH_BYTES; line += 64)
        prefetch(job->keys + cache, line);
    _Alignas(64) float queries[TILE_QUERIES * MOST_HEAD_SIZE], sums[TILE_QUERIES];
    int64_t tokens[TILE_QUERIES], own_heads[TILE_QUERIES];
    for (int each = 0; each < tile; each++) {
        const int64_t query = first + smaller(each, real - 1);
        tokens[each] = query / group, own_heads[each] = kv_head * group + query % group;
        const float *x = job->x + (row * job->tokens + tokens[each]) * job->width;
        float *own = queries + each * size;
        read_head(job, x + own_heads[each] * size, 0, past + tokens[each], own);
        for (int64_t at = 0; at < size; at += LANES)
            store(own + at, load(own + at) * heads->scale);
    }
    score(tile, queries, job->keys + cache, job->values + cache, count, size, scores, stride);
    for (int each = 0; each < real; each++)
        sums[each] = exponentiate(heads, own_heads[each], past + tokens[each],
                                  scores + each * stride, count, stride);
    // Sixteen vectors of sums need AVX-512's registers.
    if (size % (4 * LANES) == 0 && (tile == 1 || VECTOR_REGISTERS > 16))
        weigh(tile, 4, scores, stride, job->values + cache, count, size, queries);
    else
        weigh(tile, 1, scores, stride, job->values + cache, count, size, queries);
    for (int each = 0; each < real; each++) {
        float *y =
            job->y + ((row * job->tokens + tokens[each]) * heads->count + own_heads[each]) * size;
        for (int64_t at = 0; at < size; at += LANES)
            store(y + at, load(queries + each * size + at) * (count ? 1 / sums[each] : 0));
    }
}

static int attend_cached(const CachedAttention *job, int64_t row, int64_t kv_head, int64_t first,
                         int64_t last) {
    const int64_t size = job->heads.size, length = job->lengths ? job->lengths[row] : job->capacity;
    float *scores = malloc(sizeof(float) * TILE_QUERIES * (length + LANES));
    if (!scores)
        return 0;
    for (; first < last; first += TILE_QUERIES) {
        const int64_t real = smaller(TILE_QUERIES, last - first);
        if (size != 64) // The usual size has its loops unrolled.
            attend_tile(TILE_QUERIES, size, job, row, kv_head, first, real, scores);
        else if (real == 1)
            attend_tile(1, 64, job, row, kv_head, first, 1, scores);
        else
            attend_tile(TILE_QUERIES, 64, job, row, kv_head, first, real, scores);
    }
    free(scores);
    return 1;
}
