/* The kernel's struct pt_regs as an array of words. Its layout is part of the ptrace ABI. */
#pragma once

enum {
    PT_X86_R14 = 1,
    PT_X86_BP = 4,
    PT_X86_IP = 16,
    PT_X86_CS = 17,
    PT_X86_SP = 19,
    PT_X86_WORDS = 21,
    PT_X86_CS_USER = 3,
    PT_X86_CS_32_BIT = 0x23,

    PT_ARM_SP = 13,
    PT_ARM64_X28 = 28,
    PT_ARM64_FP = 29,
    PT_ARM64_SP = 31,
    PT_ARM64_PC = 32,
    PT_ARM64_STATE = 33,
    PT_ARM64_WORDS = 34,
    PT_ARM64_STATE_32_BIT = 0x10,
};
