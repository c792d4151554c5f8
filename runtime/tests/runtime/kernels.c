/* Host kernels over f32, with one element for each workgroup. */
#include <stdint.h>

#define KERNEL(name, expression) \
    void name(void *const *arguments, uint32_t first, uint32_t end) __asm__(#name ".launch"); \
    void name(void *const *arguments, uint32_t first, uint32_t end) { \
        const float *a = arguments[0], *b = arguments[1]; \
        float *out = arguments[2]; \
        if (((uintptr_t)a | (uintptr_t)b | (uintptr_t)out) % sizeof(float)) __builtin_trap(); \
        for (uint32_t i = first; i < end; i++) out[i] = expression; \
    }

KERNEL(add, a[i] + b[i])
KERNEL(divide, a[i] / b[i])
