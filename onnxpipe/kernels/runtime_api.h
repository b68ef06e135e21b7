// The little of ONNX Runtime's C interface that the operators use.
//
// Its wheel has no header. The interface is a table of functions that only grows, so each one is
// named here by its place in that table.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { API_VERSION = 17, INVALID_ARGUMENT = 2, MOST_TENSORS = 11 };
enum ElementType { FLOAT = 1, INT8 = 3, UINT16 = 4, INT32 = 6, INT64 = 7, FLOAT16 = 10 };

typedef struct Status *Status; // It is NULL for success.
typedef void (*Function)(void);
typedef struct {
    const Function *(*get_api)(uint32_t version);
} ApiBase;

static const Function *api;

#define API(place, result, ...) ((result (*)(__VA_ARGS__))api[place])
#define CreateStatus API(0, Status, int, const char *)
#define CreateCustomOpDomain API(26, Status, const char *, void **)
#define CustomOpDomain_Add API(27, Status, void *, const void *)
#define AddCustomOpDomain API(28, Status, void *, void *)
#define GetTensorMutableData API(51, Status, const void *, void **)
#define GetDimensionsCount API(61, Status, const void *, size_t *)
#define GetDimensions API(62, Status, const void *, int64_t *, size_t)
#define GetTensorTypeAndShape API(65, Status, const void *, void **)
#define KernelInfoGetAttribute_float API(85, Status, const void *, const char *, float *)
#define KernelInfoGetAttribute_int64 API(86, Status, const void *, const char *, int64_t *)
#define KernelContext_GetInputCount API(88, Status, const void *, size_t *)
#define KernelContext_GetInput API(90, Status, const void *, size_t, const void **)
#define KernelContext_GetOutput API(91, Status, void *, size_t, const int64_t *, size_t, void **)
#define ReleaseStatus API(93, void, Status)
#define ReleaseTensorTypeAndShapeInfo API(99, void, void *)
#define KernelInfo_GetInputCount API(230, Status, const void *, size_t *)
#define KernelInfoGetConstantInput_tensor                                                          \
    API(249, Status, const void *, size_t, int *, const void **)
#define KernelContext_ParallelFor                                                                  \
    API(274, Status, const void *, void (*)(void *, size_t), size_t, size_t, void *)

// ONNX Runtime's description of a custom operator, and after it our own.
typedef struct Operator Operator;
struct Operator {
    uint32_t version;
    Function old_create;
    const char *(*get_name)(const Operator *);
    const char *(*get_provider)(const Operator *);
    int (*get_input_type)(const Operator *, size_t);
    size_t (*get_input_count)(const Operator *);
    int (*get_output_type)(const Operator *, size_t);
    size_t (*get_output_count)(const Operator *);
    Function old_compute;
    void (*destroy)(void *);
    int (*is_input_optional)(const Operator *, size_t);
    int (*is_output_optional)(const Operator *, size_t);
    int (*get_input_memory)(const Operator *, size_t);
    Function variadic[4];
    Status (*create)(const Operator *, const void *api, const void *info, void **kernel);
    Status (*compute)(void *kernel, void *context);
    Function unused[16];

    const char *name;
    size_t required_inputs, input_count, output_count;
    int input_types[MOST_TENSORS], output_types[3];
};
