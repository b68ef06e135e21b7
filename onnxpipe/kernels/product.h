// Multiplies quantized rows by one panel of weights, and finishes the outputs while they are in
// cache.
#pragma once

#include <stdlib.h>

#include "bands.h"
#include "single_row.h"

// A tile is four registers wide, and has as many rows as leave a few registers free.
enum { TILE_ROWS = HAS_VNNI ? 6 : SUMS == 16 ? 5 : 3 };

typedef Sums Tile[TILE_ROWS];

// `rows`, `form` and `is_first` are constants where this is inlined. The first tile brings the
// panel into the cache, and the others the next panel, so that memory is never idle.
INLINE void sum_rows(int rows, int form, int is_first, const uint8_t *x, int64_t stride,
                     int64_t width, Panel panel, Upcoming *upcoming, Tile tile) {
    // A single row has registers for the whole panel, which is then read in one pass.
    const int parts = rows == 1 ? PANEL / SUMS : 4;
    Upcoming next = *upcoming;
    for (int column = 0; column < PANEL; column += parts * SUMS) {
        Register sums[TILE_ROWS][PANEL / SUMS] = {0};
        Panel block = panel;
        for (int64_t at = 0; at < width; at += INPUT_STEP, block = next_block(form, block)) {
            if (!is_first)
                prefetch_more(&next);
            Grid grids[PANEL / SUMS];
            UNROLLED for (int part = 0; part < parts; part++) {
                grids[part] = grid_of(form, block, column + part * SUMS);
            }
            _Pragma("GCC unroll 2") for (int step = 0; step < INPUT_STEP / 4; step++) {
                if (is_first && !column)
                    prefetch_step(form, block, step);
                Register weights[PANEL / SUMS];
                UNROLLED for (int part = 0; part < parts; part++) {
                    weights[part] =
                        weights_of(form, block, grids[part], step, column + part * SUMS);
                }
                UNROLLED for (int row = 0; row < rows; row++) {
                    const Register four = four_of(x + row * stride + at + 4 * step);
                    UNROLLED for (int part = 0; part < parts; part++) {
                        sums[row][part] = add_products(sums[row][part], four, weights[part]);
                    }
                }
            }
        }
        UNROLLED for (int row = 0; row < rows; row++) {
            UNROLLED for (int part = 0; part < parts; part++) {
                Register sum = sums[row][part];
                memcpy(tile[row] + column + part * SUMS, &sum, sizeof sum);
            }
        }
    }
    *upcoming = next;
}

__attribute__((noinline)) static void sum_tile(const uint8_t *x, int64_t stride, int64_t width,
                                               int64_t rows, int is_first, Panel panel,
                                               Upcoming *upcoming, Tile tile) {
    if (rows == TILE_ROWS && !is_first && panel.form == BYTES)
        return sum_rows(TILE_ROWS, BYTES, 0, x, stride, width, panel, upcoming, tile);
    if (rows == 1 && panel.form != HALVES)
        return sum_single_row(x, width, panel, tile[0]);
    UNROLLED for (int form = BYTES; form <= HIGH_HALVES; form++) {
        UNROLLED for (int count = form == HALVES ? 1 : 2; count <= TILE_ROWS; count++) {
            if (panel.form == form && rows == count)
                sum_rows(count, form, 1, x, stride, width, panel, upcoming, tile);
        }
    }
}

enum { VECTORS = PANEL / LANES };
#define EACH_VECTOR(at) UNROLLED for (int at = 0; at < VECTORS; at++)

// Turns a row's integer sums for a panel into floats, with their bias. `zero` is what the sums
// still have in each input.
INLINE void dequantize(const Product *job, int zero, const int32_t *sums, int64_t row,
                       int64_t column, Floats y[VECTORS]) {
    const float row_scale = job->row_scales[row], shift = job->row_shifts[row];
    EACH_VECTOR(at) {
        Ints exact, of_weights;
        memcpy(&exact, sums + at * LANES, sizeof exact);
        memcpy(&of_weights, job->sums + column + at * LANES, sizeof exact);
        exact -= of_weights * zero;
        y[at] = __builtin_convertvector(exact, Floats) * row_scale *
                    load(job->scales + column + at * LANES) +
                shift;
    }
    if (job->bias)
        EACH_VECTOR(at) y[at] += load(job->bias + column + at * LANES);
}

// Makes a row's outputs from `start` on out of their sums, and those of the values that they gate.
INLINE void finish(const Product *job, int zero, const int32_t *sums, const int32_t *gated_sums,
                   int64_t row, int64_t start) {
    Floats y[VECTORS], values[VECTORS];
    dequantize(job, zero, sums, row, start, y);
    UNROLLED for (int activation = RELU; activation < ACTIVATION_COUNT; activation++) {
        if (job->activation == activation)
            EACH_VECTOR(at) y[at] = activated(y[at], activation);
    }
    if (job->gated) {
        dequantize(job, zero, gated_sums, row, start + job->outputs, values);
        EACH_VECTOR(at) y[at] *= values[at];
    }
    const int64_t place = row * job->outputs + start, columns = job->outputs - start;
    if (columns < PANEL) {
        float some[PANEL];
        EACH_VECTOR(at) store(some + at * LANES, y[at]);
        for (int64_t at = 0; at < columns; at++)
            job->y[place + at] = some[at] + (job->residual ? job->residual[place + at] : 0);
        return;
    }
    if (job->residual)
        EACH_VECTOR(at) y[at] += load(job->residual + place + at * LANES);
    EACH_VECTOR(at) store(job->y + place + at * LANES, y[at]);
}

INLINE void prefetch_outputs(const Product *job, int64_t first, int64_t rows, int64_t panel) {
    for (int64_t row = first; row < first + rows; row++)
        EACH_VECTOR(at) prefetch(job->y + row * job->outputs, 4 * (panel * PANEL + at * LANES));
}

// Asks for what `dequantize` reads, which is as far from the cache as the weights are.
INLINE void prefetch_scales(const Product *job, int64_t panel) {
    EACH_VECTOR(at) {
        const int64_t offset = 4 * (panel * PANEL + at * LANES);
        prefetch(job->sums, offset), prefetch(job->scales, offset);
        if (job->bias)
            prefetch(job->bias, offset);
    }
}

INLINE void multiply_bands(const Product *job, int64_t first, int64_t last_row, int64_t panel) {
    _Alignas(64) Sums sums[2][BAND_ROWS];
    for (int64_t left = parts_of(last_row - first, BAND_ROWS); left; left--) {
        const int64_t rows = (last_row - first) / left;
        for (int64_t each = 0; each < (job->gated ? 2 : 1); each++)
            sum_band(job, first, rows, panel + each * job->panels, sums[each]);
        for (int64_t row = 0; row < rows; row++, first++) {
            prefetch_outputs(job, first + 4, 1, panel);
            finish(job, 0, sums[0][row], sums[1][row], first, panel * PANEL);
        }
    }
}

static void multiply(const Product *shared, int64_t first_row, int64_t last_row, int64_t panel) {
    // No store can change a copy, so it stays in registers.
    const Product own = *shared, *job = &own;
    if (uses_bands(last_row - first_row))
        return multiply_bands(job, first_row, last_row, panel);
    const int64_t width = job->padded_inputs, count = job->gated ? 2 : 1;
    // Weights that several tiles read are turned into bytes once, if there is memory for that.
    const int is_reread = job->form != BYTES && last_row - first_row > TILE_ROWS;
    int8_t *bytes = is_reread ? aligned_alloc(64, count * PANEL * width) : NULL;
    Panel panels[2];
    Upcoming upcoming[2];
    for (int64_t each = 0; each < count; each++) {
        panels[each] = panel_of(job, panel + each * job->panels);
        prefetch_scales(job, panel + each * job->panels);
        upcoming[each] = after(panels[each], width);
        if (bytes)
            panels[each] = as_bytes(panels[each], width, bytes + each * PANEL * width);
    }
    _Alignas(64) Tile tiles[2];
    for (int64_t first = first_row; first < last_row; first += TILE_ROWS) {
        const int64_t rows = smaller(TILE_ROWS, last_row - first);
        prefetch_outputs(job, first, rows, panel);
        for (int64_t each = 0; each < count; each++)
            sum_tile(job->steps + first * job->stride, job->stride, width, rows,
                     first == first_row && !bytes, panels[each], upcoming + each, tiles[each]);
        for (int64_t row = 0; row < rows; row++)
            finish(job, zero_of(job), tiles[0][row], tiles[1][row], first + row, panel * PANEL);
    }
    free(bytes);
}
