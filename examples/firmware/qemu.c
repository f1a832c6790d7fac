/* QEMU's mps2-an386, a Cortex-M4F. Through semihosting, a file stands in for the sensor and stdout for the cue. */

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "board.h"

#if DETECTOR_SENSORS > 3
#error "The stack in qemu.ld holds three sensors. Each more needs 13 KB of RAM."
#endif

/* Registers of the ARMv7-M architecture. */
#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define SYST_CSR (*(volatile uint32_t *)0xE000E010)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018)
#define SYST_MAX 0xFFFFFFu

/* With -icount shift=0 an instruction takes 1 ns, and this board's clock runs at 25 MHz. */
#define INSTRUCTIONS_A_TICK 40

#define UNTOUCHED 0xA5A5A5A5u

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_start[], stack_end[];
void initialise_monitor_handles(void);
int main(void);

static FILE *recording;
static uint32_t started, most_ticks, most_stack_bytes;
static uint32_t *caller_stack;

static void reset(void) {
    CPACR |= 0xFu << 20; /* turns the floating-point unit on */
    __asm volatile("dsb\n isb");
    memcpy(data_start, data_image, (size_t)(data_end - data_start) * 4);
    memset(bss_start, 0, (size_t)(bss_end - bss_start) * 4);
    main();
}

static void fault(void) {
    board_fail("The processor faulted.");
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_end, reset, fault, fault};

void board_start(void) {
    initialise_monitor_handles();
    if (!(recording = fopen("recording.f32", "rb"))) {
        board_fail("There is no recording.f32. Make it with record.py.");
    }
    SYST_RVR = SYST_MAX;
    SYST_CSR = 5; /* counts the processor's clock, with no interrupt */
    puts("score,cue");
}

bool board_read(float accel_g[DETECTOR_SENSORS][DETECTOR_SAMPLES][3]) {
    bool whole = fread(accel_g, sizeof *accel_g, DETECTOR_SENSORS, recording) == DETECTOR_SENSORS;

    /* From here to board_cue is one decision. The free stack is marked, to see how much of it that takes. */
    __asm volatile("mov %0, sp" : "=r"(caller_stack));
    for (volatile uint32_t *word = stack_start; word < caller_stack; word++) {
        *word = UNTOUCHED;
    }
    started = SYST_CVR;
    return whole;
}

void board_cue(detector_decision decision) {
    uint32_t ticks = (started - SYST_CVR) & SYST_MAX, *deepest = stack_start;
    while (*deepest == UNTOUCHED) {
        deepest++;
    }
    uint32_t stack_bytes = (uint32_t)(stack_end - deepest) * 4;
    most_ticks = ticks > most_ticks ? ticks : most_ticks;
    most_stack_bytes = stack_bytes > most_stack_bytes ? stack_bytes : most_stack_bytes;

    if (!isnan(decision.score)) {
        printf("%.6f", (double)decision.score);
    }
    printf(",%d\n", decision.cue);
}

void board_stop(void) {
    fprintf(stderr, "At most %lu instructions and %lu bytes of stack a decision.\n",
            most_ticks * INSTRUCTIONS_A_TICK, most_stack_bytes);
    fflush(stdout);
    _Exit(0);
}

void board_fail(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    _Exit(1);
}
