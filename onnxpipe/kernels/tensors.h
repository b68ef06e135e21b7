// What the operators share: reading a node's tensors, refusing bad ones, and sharing out work.
#pragma once

#include <stdlib.h>

#include "jobs.h"
#include "runtime_api.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        Status failure = call;                                                                     \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)
#define REQUIRE(holds, problem) TRY((holds) ? NULL : CreateStatus(INVALID_ARGUMENT, problem))

enum { MOST_AXES = 6 };

// An input. One that is left out has no data and a size of 0.
typedef struct {
    void *data;
    size_t axes;
    int64_t shape[MOST_AXES], size, width;
} Tensor;

// A node's attributes. Any that it lacks is 0, but for `banned`. Its constant inputs are described
// once, since that takes a good part of a small product's time.
typedef struct {
    const Arithmetic *arithmetic;
    int64_t width, norm, rotates, nonnegative, activation, gated, form, banned, heads, causal,
        packed;
    float epsilon, scale;
    Tensor constants[MOST_TENSORS];
} Kernel;

static Status describe(const void *value, Tensor *tensor) {
    void *description;
    TRY(GetTensorMutableData(value, &tensor->data));
    TRY(GetTensorTypeAndShape(value, &description));
    Status status = GetDimensionsCount(description, &tensor->axes);
    status = status ? status : GetDimensions(description, tensor->shape, MOST_AXES);
    ReleaseTensorTypeAndShapeInfo(description);
    TRY(status);
    REQUIRE(tensor->axes && tensor->axes <= MOST_AXES, "an input has no axes, or too many");
    tensor->size = 1, tensor->width = tensor->shape[tensor->axes - 1];
    for (size_t axis = 0; axis < tensor->axes; axis++)
        tensor->size *= tensor->shape[axis];
    return NULL;
}

static Status read_constants(const void *info, Kernel *kernel) {
    size_t count;
    TRY(KernelInfo_GetInputCount(info, &count));
    for (size_t index = 0; index < count && index < MOST_TENSORS; index++) {
        int is_constant;
        const void *value;
        TRY(KernelInfoGetConstantInput_tensor(info, index, &is_constant, &value));
        if (is_constant)
            TRY(describe(value, kernel->constants + index));
    }
    return NULL;
}

static Status read_inputs(const Kernel *kernel, void *context, Tensor *tensors, size_t wanted) {
    size_t count;
    TRY(KernelContext_GetInputCount(context, &count));
    for (size_t index = 0; index < count && index < wanted; index++) {
        const void *value = NULL;
        tensors[index] = kernel->constants[index];
        if (!tensors[index].axes)
            TRY(KernelContext_GetInput(context, index, &value));
        if (value)
            TRY(describe(value, tensors + index));
    }
    return NULL;
}

static int is_absent_or_of(const Tensor *tensor, int64_t size) {
    return !tensor->axes || tensor->size == size;
}

// Makes an output of the shape of `like`, but for its last axis. `data` is a pointer's address.
static Status make_output(void *context, size_t index, Tensor like, int64_t width, void *data) {
    void *value;
    like.shape[like.axes - 1] = width;
    TRY(KernelContext_GetOutput(context, index, like.shape, like.axes, &value));
    return GetTensorMutableData(value, data);
}

static Status share(void *context, void (*task)(void *, size_t), int64_t count, void *work) {
    if (count == 1)
        task(work, 0);
    return count > 1 ? KernelContext_ParallelFor(context, task, count, 0, work) : NULL;
}
