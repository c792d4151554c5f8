/* A host kernel called `k` that carries out STATEMENT, with `x` its operand and `y` its result. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>

void entry(void *const *arguments, uint32_t first, uint32_t end) __asm__("k.launch");

void entry(void *const *arguments, uint32_t first, uint32_t end) {
    volatile float *x = arguments[0], *y = arguments[1];
    STATEMENT;
}
