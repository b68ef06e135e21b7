// Registers our operators with ONNX Runtime, and chooses their instruction set.
#include <cpuid.h>

#include "attention_operators.h"
#include "convolution_operator.h"
#include "product_operators.h"

#define EXPORTED __attribute__((visibility("default")))

static const Arithmetic *const ARITHMETICS[] = {&arithmetic_avx2, &arithmetic_avx512,
                                                &arithmetic_vnni};
static const Arithmetic *chosen;

static void allow_absence(Status status) {
    if (status)
        ReleaseStatus(status);
}

static Status create(const Operator *, const void *, const void *info, void **made) {
    Kernel kernel = {.arithmetic = chosen, .banned = -1};
#define READ(type, name) allow_absence(KernelInfoGetAttribute_##type(info, #name, &kernel.name))
    READ(int64, width), READ(int64, norm), READ(int64, rotates), READ(int64, nonnegative);
    READ(int64, activation), READ(int64, gated), READ(int64, form);
    READ(int64, banned), READ(int64, heads), READ(int64, causal), READ(int64, packed);
    READ(float, epsilon), READ(float, scale);
    REQUIRE(kernel.norm >= 0 && kernel.norm < NORM_COUNT, "the norm is unknown");
    REQUIRE(kernel.form >= BYTES && kernel.form <= HALVES, "the form of the weights is unknown");
    REQUIRE(kernel.activation >= 0 && kernel.activation < ACTIVATION_COUNT,
            "the activation is unknown");
    TRY(read_constants(info, &kernel));
    REQUIRE(*made = malloc(sizeof kernel), "there is no memory for the operator");
    *(Kernel *)*made = kernel;
    return NULL;
}

static const char *name_of(const Operator *op) { return op->name; }
static const char *on_cpu(const Operator *) { return NULL; }
static int input_type(const Operator *op, size_t index) { return op->input_types[index]; }
static size_t input_count(const Operator *op) { return op->input_count; }
static int is_optional(const Operator *op, size_t index) { return index >= op->required_inputs; }
static int output_type(const Operator *op, size_t index) { return op->output_types[index]; }
static size_t output_count(const Operator *op) { return op->output_count; }
static int as_usual(const Operator *, size_t) { return 0; }

#define COUNTED(kind, ...)                                                                         \
    .kind##_count = sizeof((int[]){__VA_ARGS__}) / sizeof(int), .kind##_types = {__VA_ARGS__}
#define INPUTS(required, ...) .required_inputs = required, COUNTED(input, __VA_ARGS__)
#define OUTPUTS(...) COUNTED(output, __VA_ARGS__)
#define OPERATOR(title, function, ...)                                                             \
    {.version = API_VERSION,                                                                       \
     .get_name = name_of,                                                                          \
     .get_provider = on_cpu,                                                                       \
     .get_input_type = input_type,                                                                 \
     .get_input_count = input_count,                                                               \
     .get_output_type = output_type,                                                               \
     .get_output_count = output_count,                                                             \
     .destroy = free,                                                                              \
     .is_input_optional = is_optional,                                                             \
     .is_output_optional = as_usual,                                                               \
     .get_input_memory = as_usual,                                                                 \
     .create = create,                                                                             \
     .compute = function,                                                                          \
     .name = title,                                                                                \
     __VA_ARGS__}
#define PRODUCT FLOAT, INT8, INT32, FLOAT, UINT16, FLOAT, FLOAT, FLOAT

static const Operator OPERATORS[] = {
    OPERATOR("Linear", linear, INPUTS(5, PRODUCT, FLOAT), OUTPUTS(FLOAT)),
    OPERATOR("OutputLayer", output_layer, INPUTS(5, PRODUCT, FLOAT, INT32, INT64),
             OUTPUTS(FLOAT, FLOAT, INT64)),
    OPERATOR("Norm", norm, INPUTS(1, FLOAT, FLOAT, FLOAT), OUTPUTS(FLOAT)),
    OPERATOR("SelfAttention", self_attention, INPUTS(1, FLOAT, INT64, FLOAT), OUTPUTS(FLOAT)),
    OPERATOR("CrossAttention", cross_attention, INPUTS(3, FLOAT, FLOAT16, FLOAT16, INT64),
             OUTPUTS(FLOAT)),
    OPERATOR("CachedAttention", cached_attention,
             INPUTS(4, FLOAT, FLOAT16, FLOAT16, INT64, FLOAT, FLOAT, FLOAT, FLOAT),
             OUTPUTS(FLOAT, FLOAT16, FLOAT16)),
    OPERATOR("GatedConvolution", gated_convolution, INPUTS(3, FLOAT, FLOAT, FLOAT, FLOAT),
             OUTPUTS(FLOAT, FLOAT)),
};

// Counts the instruction sets, in the order of ARITHMETICS, that the processor and its system
// allow.
static int count_instruction_sets(void) {
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_FMA) || !(c & bit_F16C))
        return 0;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2) || (saved & 0x06) != 0x06)
        return 0;
    const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    if ((b & avx512) != avx512 || (saved & 0xe0) != 0xe0)
        return 1;
    return c & bit_AVX512VNNI ? 3 : 2;
}

// Has later sessions use the best of the first `most` instruction sets. Returns its number, or 0.
EXPORTED int choose_instruction_set(int most) {
    const int number = smaller(most, count_instruction_sets());
    if (number > 0)
        chosen = ARITHMETICS[number - 1];
    return number;
}

// ONNX Runtime calls this for each session, one at a time, since Python's lock is held.
EXPORTED Status RegisterCustomOps(void *options, const ApiBase *base) {
    static void *domain;
    api = base->get_api(API_VERSION);
    REQUIRE(chosen || choose_instruction_set(3), "the processor lacks AVX2");
    if (!domain) {
        TRY(CreateCustomOpDomain("onnxpipe", &domain));
        for (size_t each = 0; each < sizeof OPERATORS / sizeof *OPERATORS; each++)
            TRY(CustomOpDomain_Add(domain, OPERATORS + each));
    }
    return AddCustomOpDomain(options, domain);
}
