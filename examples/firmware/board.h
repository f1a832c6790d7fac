/* What the firmware needs of its hardware. qemu.c is one board: write another for yours. */
#ifndef BOARD_H
#define BOARD_H

#include "detector.h"

void board_start(void);

/* Wait for the next half second: at 64 Hz, in g, with gravity, NaN where missing. False if none will come. */
bool board_read(float accel_g[DETECTOR_SENSORS][DETECTOR_SAMPLES][3]);

void board_cue(detector_decision decision);
void board_stop(void);
void board_fail(const char *reason);

#endif
