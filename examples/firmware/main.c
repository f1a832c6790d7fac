/* A wearable that cues its wearer through a freeze. Everything particular to the hardware is in board.h. */

#include "board.h"
#include "detector.h"

static detector_state state;
static float accel_g[DETECTOR_SENSORS][DETECTOR_SAMPLES][3];

int main(void) {
    board_start();
    if (!detector_self_test(&state)) {
        board_fail("This build does not give the gateway's decisions. Check the compiler's options.");
    }
    detector_reset(&state);
    while (board_read(accel_g)) {
        board_cue(detector_step(&state, accel_g));
    }
    board_stop();
}
