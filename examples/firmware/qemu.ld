/* The emulated board has megabytes. The firmware is held to what an nRF52832 has. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; } > RAM

    /* The heap is for stdio. The stack is enough for three sensors. */
    .heap (NOLOAD) : { end = .; . += 4K; } > RAM
    .stack (NOLOAD) : { stack_start = .; . += 40K; stack_end = .; } > RAM
}
