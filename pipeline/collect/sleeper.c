#include "sleeper.h"

#include <sys/uio.h>

#include "latmap/base/file.h"

/* The line ends in the stack pointer and the program counter. */
static void parse_registers(char *line, struct registers *registers)
{
    char *pc = strrchr(line, ' ');
    if (!pc)
        return;
    *pc++ = '\0';
    const char *stack_pointer = strrchr(line, ' ');
    registers->pc = strtoull(pc, NULL, 16);
    if (!stack_pointer || !registers->pc)
        return;
    unsigned number = dwarf_stack_pointer(ARCH_NATIVE);
    registers->architecture = ARCH_NATIVE;
    registers->value[number] = strtoull(stack_pointer, NULL, 16);
    registers->known = UINT32_C(1) << number;
}

/* Fails if the thread has woken. Without the right to read them, they just stay unknown. */
static bool read_registers(struct task task, struct registers *registers)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    *registers = (struct registers){0};
    if (!file_read(&line, "/proc/%u/task/%u/syscall", task.pid, task.tid))
        return true;
    if (!strncmp(buffer_text(&line), "running", strlen("running")))
        return false;
    parse_registers(line.bytes, registers);
    return true;
}

bool sleeper_capture(struct task task, size_t stack_size, struct sleeper *sleeper)
{
    struct task_status status;
    if (!procfs_status(task, &status) || status.has_exited || status.state == STATE_RUNNING ||
        !read_registers(task, &sleeper->registers))
        return false;
    sleeper->state = status.state;
    sleeper->stack.size = 0;
    if (!file_read(&sleeper->kernel_text, "/proc/%u/task/%u/stack", task.pid, task.tid))
        sleeper->kernel_text.size = 0;
    if (!sleeper->registers.known)
        return true;

    uintptr_t address = sleeper->registers.value[dwarf_stack_pointer(ARCH_NATIVE)];
    struct iovec local = {buffer_reserve(&sleeper->stack, stack_size), stack_size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
    struct iovec remote = {(void *)address, stack_size};
    ssize_t got = process_vm_readv((pid_t)task.tid, &local, 1, &remote, 1, 0);
    sleeper->stack.size = got > 0 ? (size_t)got : 0;
    return true;
}

void sleeper_free(struct sleeper *sleeper)
{
    buffer_free(&sleeper->kernel_text);
    buffer_free(&sleeper->stack);
}
