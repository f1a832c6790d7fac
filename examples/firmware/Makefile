# make run: builds the firmware around detector.c, and plays recording.f32 through it in QEMU.

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -std=c99 -O2 -Wall -Wextra -Werror -DDETECTOR_SELF_TEST
LDFLAGS = -T qemu.ld -nostartfiles -specs=nano.specs -specs=rdimon.specs -u _printf_float -Wl,--gc-sections

firmware.elf: main.c qemu.c detector.c board.h detector.h qemu.ld
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) -lm -o $@

.PHONY: run
run: firmware.elf
	@qemu-system-arm -machine mps2-an386 -nographic -monitor none -serial none -semihosting -icount shift=0 -kernel $<
