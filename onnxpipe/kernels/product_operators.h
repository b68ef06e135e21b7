// The operators that work row by row: `Linear`, `OutputLayer` and `Norm`.
#pragma once

#include "tensors.h"

enum {
    BYTES_IN_TASK = 1 << 16, // The least weights that one task multiplies a few rows by.
    CACHED_BYTES = 3 << 17,  // The quantized rows that should stay in the cache beside a panel.
    MOST_ROUGH_ROWS = 4,     // With more, the time goes into multiplying, and not into reading.
};

static Status read_rows(const Kernel *kernel, const Tensor *x, const Tensor *factors,
                        const Tensor *offsets, Rows *rows) {
    REQUIRE(x->width > 0 && x->width <= MOST_INPUTS, "the input's width is out of range");
    REQUIRE(is_absent_or_of(factors, x->width) && is_absent_or_of(offsets, x->width),
            "the factors or offsets don't fit the input");
    *rows = (Rows){x->data,  factors->data, offsets->data,  x->size / x->width,
                   x->width, kernel->norm,  kernel->epsilon};
    return NULL;
}

typedef struct {
    const Arithmetic *arithmetic;
    Product job;
    int64_t rows_in_task, panels_in_task, tasks_across;
} ProductWork;

static void quantize_task(void *given, size_t task) {
    const ProductWork *work = given;
    const int64_t first = task * ROWS_IN_TASK;
    for (int64_t row = first; row < smaller(first + ROWS_IN_TASK, work->job.in.rows); row++)
        work->arithmetic->quantize(&work->job, row);
}

static void multiply_task(void *given, size_t task) {
    const ProductWork *work = given;
    const int64_t row = task / work->tasks_across * work->rows_in_task;
    const int64_t last_row = smaller(row + work->rows_in_task, work->job.in.rows);
    const int64_t first = task % work->tasks_across * work->panels_in_task;
    const int64_t last = smaller(first + work->panels_in_task, work->job.panels);
    for (int64_t panel = first; panel < last; panel++)
        work->arithmetic->multiply(&work->job, row, last_row, panel);
}

// The caller frees the job's `row_scales`, which begin the memory for the quantized rows.
static Status run_product(ProductWork *work, void *context) {
    Product *job = &work->job;
    const int64_t rows = job->in.rows, width = job->padded_inputs;
    const int64_t blocks = parts_of(rows * width, CACHED_BYTES);
    work->rows_in_task = parts_of(parts_of(rows, blocks), 6) * 6;
    work->panels_in_task = rows > ROWS_IN_TASK ? 1 : parts_of(BYTES_IN_TASK, PANEL * width);
    work->tasks_across = parts_of(job->panels, work->panels_in_task);
    // An odd number of cache lines keeps the rows from competing for the same sets of the cache.
    job->stride = (parts_of(width, 64) | 1) * 64;
    const int64_t squares = parts_of(rows, ROWS_IN_TASK) * (width / RUN * 2);
    job->row_scales = malloc(rows * (sizeof(float) * 2 + job->stride) + sizeof(int32_t) * squares);
    REQUIRE(job->row_scales, "there is no memory for the quantized rows");
    job->row_shifts = job->row_scales + rows;
    job->squares = (int32_t *)(job->row_shifts + rows);
    job->steps = (uint8_t *)(job->squares + squares);
    const int64_t tasks = parts_of(rows, work->rows_in_task) * work->tasks_across;
    TRY(share(context, quantize_task, parts_of(rows, ROWS_IN_TASK), work));
    return share(context, multiply_task, tasks, work);
}

enum { X, WEIGHTS, SUMS, SCALES, RUN_NORMS, BIAS, FACTORS, OFFSETS, PRODUCT_INPUTS };

static Status read_product(const Kernel *kernel, const Tensor *in, Product *job) {
    TRY(read_rows(kernel, in + X, in + FACTORS, in + OFFSETS, &job->in));
    job->rotates = kernel->rotates, job->nonnegative = kernel->nonnegative;
    job->activation = kernel->activation, job->gated = kernel->gated;
    job->outputs = kernel->width, job->form = kernel->form;
    REQUIRE(job->outputs > 0 && job->outputs <= in[SUMS].size, "the outputs are out of range");
    job->padded_inputs = parts_of(job->in.width, INPUT_STEP) * INPUT_STEP;
    job->panels = parts_of(job->outputs, PANEL);
    const int64_t columns = job->panels * PANEL * (job->gated ? 2 : 1);
    const int64_t blocks = columns / PANEL * (job->padded_inputs / INPUT_STEP);
    REQUIRE(in[WEIGHTS].size == blocks * block_bytes(job->form), "the weights don't fit the input");
    REQUIRE(in[SUMS].size == columns && in[SCALES].size == columns &&
                is_absent_or_of(in + BIAS, columns),
            "the sums, scales or bias don't fit the weights");
    REQUIRE(in[RUN_NORMS].size == columns / PANEL * norms_in_panel(job),
            "the norms don't fit the weights");
    job->weights = in[WEIGHTS].data, job->sums = in[SUMS].data, job->scales = in[SCALES].data;
    job->norms = in[RUN_NORMS].data, job->bias = in[BIAS].data;
    return NULL;
}

static Status linear(void *given, void *context) {
    enum { RESIDUAL = PRODUCT_INPUTS, COUNT };
    const Kernel *kernel = given;
    Tensor in[COUNT] = {0};
    ProductWork work = {.arithmetic = kernel->arithmetic};
    Product *job = &work.job;
    TRY(read_inputs(kernel, context, in, COUNT));
    TRY(read_product(kernel, in, job));
    REQUIRE(is_absent_or_of(in + RESIDUAL, job->in.rows * job->outputs),
            "the residual doesn't fit the output");
    REQUIRE(!job->gated || job->outputs % PANEL == 0, "a gate needs whole panels");
    job->residual = in[RESIDUAL].data;
    TRY(make_output(context, 0, in[X], job->outputs, &job->y));
    Status status = job->in.rows ? run_product(&work, context) : NULL;
    free(job->row_scales);
    return status;
}

typedef struct {
    const Arithmetic *arithmetic;
    Choice job;
    int is_rough;
} ChoiceWork;

static void choice_task(void *given, size_t row) {
    const ChoiceWork *work = given;
    if (work->is_rough)
        work->arithmetic->rescore(&work->job, row);
    work->arithmetic->choose_best(&work->job, row);
}

static Status output_layer(void *given, void *context) {
    enum { MEANS = PRODUCT_INPUTS, ROUGH_SUMS, TOP_K, COUNT };
    const Kernel *kernel = given;
    Tensor in[COUNT] = {0};
    ProductWork first = {.arithmetic = kernel->arithmetic};
    Product *job = &first.job;
    TRY(read_inputs(kernel, context, in, COUNT));
    TRY(read_product(kernel, in, job));
    REQUIRE(job->form == HALVES && !job->gated && in[ROUGH_SUMS].size == in[SUMS].size &&
                in[MEANS].size == job->padded_inputs,
            "the form, sums or means don't fit the weights");
    const int64_t top_k = in[TOP_K].size == 1 ? *(int64_t *)in[TOP_K].data : -1;
    REQUIRE(top_k >= 0 && top_k <= job->outputs && kernel->banned < job->outputs,
            "top_k or the banned token is out of range");
    job->means = in[MEANS].data;
    ChoiceWork work = {
        .arithmetic = kernel->arithmetic,
        .job = {.count = top_k ? top_k : 1, .banned = kernel->banned, .is_greedy = !top_k},
        .is_rough = !top_k && job->in.rows <= MOST_ROUGH_ROWS};
    TRY(make_output(context, 0, in[X], job->outputs, &job->y));
    TRY(make_output(context, 1, in[X], work.job.count, &work.job.scores));
    TRY(make_output(context, 2, in[X], work.job.count, &work.job.ids));
    if (work.is_rough)
        job->form = HIGH_HALVES, job->sums = in[ROUGH_SUMS].data;
    Status status = job->in.rows ? run_product(&first, context) : NULL;
    work.job.product = *job, work.job.product.form = HALVES, work.job.product.sums = in[SUMS].data;
    status = status ? status : share(context, choice_task, job->in.rows, &work);
    free(job->row_scales);
    return status;
}

typedef struct {
    const Arithmetic *arithmetic;
    Rows job;
    float *y;
} NormWork;

static void norm_task(void *given, size_t task) {
    const NormWork *work = given;
    const int64_t first = task * ROWS_IN_TASK;
    for (int64_t row = first; row < smaller(first + ROWS_IN_TASK, work->job.rows); row++)
        work->arithmetic->normalize(&work->job, row, work->y + row * work->job.width);
}

static Status norm(void *given, void *context) {
    const Kernel *kernel = given;
    Tensor in[3] = {0};
    NormWork work = {.arithmetic = kernel->arithmetic};
    TRY(read_inputs(kernel, context, in, 3));
    TRY(read_rows(kernel, in, in + 1, in + 2, &work.job));
    TRY(make_output(context, 0, in[0], work.job.width, &work.y));
    return share(context, norm_task, parts_of(work.job.rows, ROWS_IN_TASK), &work);
}
