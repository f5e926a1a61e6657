#include "frames.h"

#include "base/units.h"

#define MODULE "[Java]"
#define SLOT UINT64_C(8)
#define MOST_INLINED 256
/* How far above the stack pointer an interpreted frame's arguments and operands may reach. */
#define OPERANDS_REACH (64 * KIB)
#define LOST_FRAME_REACH 256
#define STUB_PUSHES 3
#define LONGEST_PROLOGUE 64

/* An interpreted frame's slots, below its frame pointer. */
#define SENDER_SP (1 * SLOT)
#define METHOD (3 * SLOT)
#define BYTECODE ((ARCH_NATIVE == ARCH_ARM64 ? 9 : 8) * SLOT)

/* DWARF numbers of the registers in which the interpreter keeps these. */
#define IS_X86 (ARCH_NATIVE == ARCH_X86_64)
#define METHOD_REGISTER (IS_X86 ? 3 : 12)
#define BYTECODE_REGISTER (IS_X86 ? 13 : 22)
#define SENDER_REGISTER 13
#define RETURN_REGISTER (IS_X86 ? 0 : 30)

/* A frame that is waiting for a call to return. A frame pointer of 0 is not known. */
struct caller {
    uint64_t pc, sp, fp;
    bool calls_java; /* so its return address has a scope of its own */
};

struct java_walk {
    struct java_stacks *stacks;
    const struct vm *vm;
    struct generated_step *step;
    const struct instruction_set *set;
    uint64_t place;
};

static uint64_t slot_at(const struct java_walk *walk, uint64_t address)
{
    uint64_t value;
    return stack_copy_read(walk->step->copy, address, &value) ? value : 0;
}

static uint64_t register_of(const struct java_walk *walk, unsigned number)
{
    uint64_t value;
    return register_read(&walk->step->registers, number, &value) ? value : 0;
}

static bool is_within(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static void add_frame(struct java_walk *walk, frame_id frame)
{
    ARRAY_PUSH(&walk->stacks->frames, frame);
}

static frame_id frame_of(struct java_walk *walk, const struct java_method *method,
                         uint64_t bytecode)
{
    struct runtime *runtime = walk->stacks->runtime;
    if (!method)
        return runtime_unknown_frame(runtime);
    frame_id *frame =
        runtime_frame_entry(runtime, (struct runtime_frame_key){method->serial, bytecode});
    return *frame = *frame
                        ?: runtime_add_frame(
                               runtime,
                               (struct runtime_frame){method->name, MODULE, method->file,
                                                      java_line_at(method, walk->vm, bytecode)});
}

static const struct java_method *method_at(struct java_walk *walk, uint64_t address)
{
    return java_method_at(&walk->stacks->methods, walk->vm, address);
}

/* A compiled method keeps its methods loaded, so each of its scopes is looked up only once. */
static void add_scope(struct java_walk *walk, const struct blob *blob, uint32_t offset,
                      struct scope scope)
{
    struct runtime *runtime = walk->stacks->runtime;
    struct runtime_frame_key key = {blob->identity_at, blob->identity << 32 | offset};
    frame_id frame = *runtime_frame_entry(runtime, key);
    if (!frame) {
        const struct java_method *method = method_at(walk, scope.method);
        frame = frame_of(walk, method, scope.bytecode);
        *runtime_frame_entry(runtime, key) = method ? frame : 0;
    }
    add_frame(walk, frame);
}

/* Between two described places, the next one stands in, as in the JVM's own profilers. */
static void add_compiled(struct java_walk *walk, const struct blob *blob,
                         const struct scope_place *place)
{
    struct scope scope = {.caller = place ? (uint32_t)place->scope : 0};
    size_t count = 0;
    for (uint32_t offset; (offset = scope.caller) && count < MOST_INLINED &&
                          blob_scope(blob, walk->vm, offset, &scope);
         count++)
        add_scope(walk, blob, offset, scope);
    if (!count || scope.caller)
        add_scope(walk, blob, 0, (struct scope){blob->method});
}

static struct caller caller_above(const struct java_walk *walk, uint64_t sp, bool is_java)
{
    return (struct caller){slot_at(walk, sp - SLOT), sp, slot_at(walk, sp - 2 * SLOT), is_java};
}

static bool is_interpreted_frame(struct java_walk *walk, uint64_t fp, uint64_t sp)
{
    return fp >= sp && fp % SLOT == 0 && slot_at(walk, fp - SENDER_SP) - fp - 1 < OPERANDS_REACH &&
           vm_heap_of(walk->vm, slot_at(walk, fp + SLOT) & walk->set->address_mask);
}

/* /proc gives no frame pointer, and native code that leaves it alone does not save it. */
static uint64_t find_interpreted_frame(struct java_walk *walk, uint64_t sp)
{
    for (uint64_t fp = sp + BYTECODE; fp < sp + LOST_FRAME_REACH * SLOT; fp += SLOT)
        if (is_interpreted_frame(walk, fp, sp) && method_at(walk, slot_at(walk, fp - METHOD)))
            return fp;
    return 0;
}

/* `bytecode` is an address, and 0 for the one that the frame has saved. */
static bool leave_interpreted(struct java_walk *walk, struct caller *at, uint64_t bytecode)
{
    uint64_t fp = at->fp ?: find_interpreted_frame(walk, at->sp);
    if (!is_interpreted_frame(walk, fp, at->sp))
        return false;
    const struct java_method *method = method_at(walk, slot_at(walk, fp - METHOD));
    if (method && !is_within(method->bytecodes, bytecode))
        bytecode = slot_at(walk, fp - BYTECODE);
    bool is_placed = method && is_within(method->bytecodes, bytecode);
    add_frame(walk, frame_of(walk, method, is_placed ? bytecode - method->bytecodes.start : 0));
    *at = caller_above(walk, fp + 2 * SLOT, true);
    at->sp = slot_at(walk, fp - SENDER_SP);
    return true;
}

static bool follows_call(const struct java_walk *walk, const struct blob *blob, uint64_t pc)
{
    uint64_t offset = pc - blob->code.address, size = lesser(offset, MAX_CALL_SIZE), target;
    return offset <= blob->code.size &&
           walk->set->last_call((struct code){pc - size, blob->code.bytes + offset - size, size},
                                &target);
}

static bool leave_compiled(struct java_walk *walk, const struct blob *blob, struct caller *at)
{
    /* A deoptimised frame returns to a handler among the stubs, and has saved where it was. */
    uint64_t saved = slot_at(walk, at->sp + (uint64_t)blob->saved_pc_offset), pc = at->pc;
    const struct scope_place *place = blob_place_from(blob, pc);
    bool is_exact = place && blob->code.address + (uint64_t)place->pc_offset == pc;
    if (!is_exact && pc >= blob->stubs && is_within(blob->cached.range, saved)) {
        place = blob_place_from(blob, pc = saved);
        is_exact = place && blob->code.address + (uint64_t)place->pc_offset == pc;
    }
    /* The entry of a continuation and the wrapper of a native method describe no scopes. */
    if (!is_exact && ((at->calls_java && blob->place_count) || !follows_call(walk, blob, pc)))
        return false;
    add_compiled(walk, blob, place);
    *at = caller_above(walk, at->sp + blob->frame_size, true);
    return true;
}

static struct caller caller_by_frame_pointer(const struct java_walk *walk, uint64_t fp)
{
    struct caller caller = caller_above(walk, fp + 2 * SLOT, false);
    /* The barrier at a method's entry keeps a word of its own above its frame. */
    if (!vm_heap_of(walk->vm, caller.pc & walk->set->address_mask))
        caller = (struct caller){slot_at(walk, caller.sp), caller.sp + SLOT, caller.fp};
    return caller;
}

static bool leave_stub(struct java_walk *walk, const struct blob *blob, struct caller *at)
{
    if (at->calls_java || (!blob->frame_size && at->fp < at->sp))
        return false;
    *at = blob->frame_size ? caller_above(walk, at->sp + blob->frame_size, false)
                           : caller_by_frame_pointer(walk, at->fp);
    return true;
}

static bool return_to_native(struct java_walk *walk, struct caller caller)
{
    struct registers *registers = &walk->step->registers;
    *registers = (struct registers){ARCH_NATIVE, .pc = caller.pc & walk->set->address_mask};
    register_write(registers, walk->set->frame_pointer, caller.fp);
    register_write(registers, walk->set->stack_pointer, caller.sp);
    return caller.pc;
}

/* Whether the frames lead all the way to the call from C++. */
static bool walk_callers(struct java_walk *walk, struct caller at)
{
    for (uint64_t floor = walk->place; at.sp >= floor;) {
        at.pc &= walk->set->address_mask;
        if (at.pc == walk->vm->call_stub)
            return at.fp >= at.sp &&
                   return_to_native(walk, caller_above(walk, at.fp + 2 * SLOT, false));
        if (walk->stacks->frames.count > MAX_USER_FRAMES)
            return false;
        floor = at.sp + 1;
        const struct blob *blob = NULL;
        if (is_within(walk->vm->interpreter, at.pc)) {
            if (!leave_interpreted(walk, &at, 0))
                return false;
        } else if (!(blob = blob_at(&walk->stacks->blobs, walk->vm, at.pc)) ||
                   !(blob->method ? leave_compiled : leave_stub)(walk, blob, &at)) {
            return false;
        }
    }
    return false;
}

/* For a frame that is being built or taken down: a guess counts only if all above it is sound. */
static bool try_caller(struct java_walk *walk, struct caller guess)
{
    size_t count = walk->stacks->frames.count;
    if (vm_heap_of(walk->vm, guess.pc & walk->set->address_mask) && walk_callers(walk, guess))
        return true;
    walk->stacks->frames.count = count;
    return false;
}

/* Code without a frame has its return address on top, under what it has pushed, or in a register.
 */
static bool try_frameless(struct java_walk *walk, struct caller top, bool is_java)
{
    uint64_t sender = register_of(walk, SENDER_REGISTER), held = register_of(walk, RETURN_REGISTER);
    bool has_sender = sender - top.sp < OPERANDS_REACH;
    for (uint64_t sp = top.sp + SLOT; IS_X86 && sp <= top.sp + STUB_PUSHES * SLOT; sp += SLOT) {
        struct caller guess = {slot_at(walk, sp - SLOT), sp, top.fp, is_java};
        if (try_caller(walk, guess) ||
            (has_sender && try_caller(walk, (struct caller){guess.pc, sender, top.fp, is_java})))
            return true;
    }
    return (has_sender && try_caller(walk, (struct caller){held, sender, top.fp, is_java})) ||
           try_caller(walk, (struct caller){held, top.sp, top.fp, is_java});
}

static bool walk_from_interpreter(struct java_walk *walk, struct caller top)
{
    uint64_t sender = register_of(walk, SENDER_REGISTER);
    uint64_t held = register_of(walk, METHOD_REGISTER);
    /* At a method's entry that register is a stack pointer, and only then a bytecode's address. */
    bool is_entering = IS_X86 && sender - top.sp < OPERANDS_REACH;
    bool is_partial = top.fp >= top.sp && top.fp - top.sp < METHOD;
    if (is_entering || is_partial) {
        size_t count = walk->stacks->frames.count;
        const struct java_method *method = method_at(walk, held);
        if (method)
            add_frame(walk, frame_of(walk, method, 0));
        struct caller caller = caller_above(walk, top.fp + 2 * SLOT, true);
        caller.sp = is_entering ? sender : slot_at(walk, top.fp - SENDER_SP);
        if ((is_partial && try_caller(walk, caller)) || try_frameless(walk, top, true))
            return true;
        walk->stacks->frames.count = count;
    }
    /* A return pops its address, and has the caller's stack pointer where the method was. */
    for (int has_popped = 0; IS_X86 && has_popped < 2 && held - top.sp < OPERANDS_REACH;
         has_popped++) {
        uint64_t pc = has_popped ? sender : slot_at(walk, top.sp);
        if (!is_within(walk->vm->interpreter, pc) &&
            try_caller(walk, (struct caller){pc, held, top.fp, true}))
            return true;
    }
    return leave_interpreted(walk, &top, register_of(walk, BYTECODE_REGISTER)) &&
           walk_callers(walk, top);
}

static bool has_bytes(const struct blob *blob, uint64_t address, const char *bytes)
{
    uint64_t offset = address - blob->code.address;
    return offset < blob->code.size && strlen(bytes) <= blob->code.size - offset &&
           !memcmp(blob->code.bytes + offset, bytes, strlen(bytes));
}

/* Whether x86 code has yet to move its stack pointer down, or has moved it back up. */
static bool lacks_frame(const struct blob *blob, uint64_t pc)
{
    if (pc < blob->frame_complete) {
        for (uint64_t at = pc - 4; IS_X86 && at + LONGEST_PROLOGUE > pc; at--)
            if (has_bytes(blob, at, "\x48\x83\xec") || has_bytes(blob, at, "\x48\x81\xec"))
                return false;
        return true;
    }
    /* pop %rbp; then a poll, by a load and a test or by a compare and a jump; then ret. */
    static const uint8_t polls[] = {0, 3, 6, 7, 10, 13};
    for (size_t i = 0; IS_X86 && i < COUNT_OF(polls); i++)
        for (uint64_t pop = pc - polls[i] - 1; pop <= pc; pop++)
            if (has_bytes(blob, pop, "\x5d") && has_bytes(blob, pop + 1 + polls[i], "\xc3"))
                return true;
    return IS_X86 && has_bytes(blob, pc, "\xc3");
}

static bool walk_from_blob(struct java_walk *walk, struct caller top)
{
    const struct blob *blob = blob_at(&walk->stacks->blobs, walk->vm, top.pc);
    if (!blob)
        return false;
    bool is_java = blob->method && blob->frame_size;
    bool has_frame = blob->frame_size && blob->frame_complete && !lacks_frame(blob, top.pc);
    struct caller framed = caller_above(walk, top.sp + blob->frame_size, is_java);
    if (is_java)
        add_compiled(walk, blob, has_frame ? blob_place_from(blob, top.pc + 1) : NULL);
    /* A prologue may save the frame pointer last. */
    if (top.pc < blob->frame_complete && top.fp - top.sp >= blob->frame_size)
        framed.fp = top.fp;
    bool has_size = blob->frame_size;
    if ((has_frame && try_caller(walk, framed)) || try_frameless(walk, top, is_java) ||
        (!has_frame && has_size && try_caller(walk, framed)) ||
        (!is_java && try_caller(walk, caller_by_frame_pointer(walk, top.fp))))
        return true;
    /* As much as there is, such as of a stack whose copy was cut. */
    return has_frame && walk_callers(walk, framed);
}

/* These run before the JVM is ready, and have no frame that it describes. */
static bool is_in_native_stub(struct java_stacks *stacks, const struct generated_step *step)
{
    const struct blob *blob =
        IS_X86 && step->was_interrupted && vm_heap_of(&stacks->vm, step->registers.pc)
            ? blob_at(&stacks->blobs, &stacks->vm, step->registers.pc)
            : NULL;
    return blob && blob->is_called_natively;
}

bool java_unwind(struct java_stacks *stacks, struct generated_step *step)
{
    const struct instruction_set *set = instruction_set_of(ARCH_NATIVE);
    struct java_walk walk = {stacks, &stacks->vm, step, set, step->place};
    if (step->registers.architecture != ARCH_NATIVE)
        return false;
    bool is_ready =
        vm_prepare(&stacks->vm, stacks->runtime) && vm_heap_of(walk.vm, step->registers.pc);
    step->is_plain_stub = (!is_ready || !is_within(walk.vm->interpreter, step->registers.pc)) &&
                          is_in_native_stub(stacks, step);
    if (!is_ready && !step->is_plain_stub)
        return false;
    /* Those of an earlier stack go, and of an earlier try at this run. */
    size_t kept = 0;
    for (size_t runs = 0; runs < step->earlier_runs && kept < stacks->frames.count;)
        runs += !stacks->frames.items[kept++];
    stacks->frames.count = kept;
    struct caller top = {step->registers.pc, register_of(&walk, set->stack_pointer) ?: walk.place,
                         register_of(&walk, set->frame_pointer)};
    if (!step->is_plain_stub)
        step->goes_on = !step->was_interrupted ? walk_callers(&walk, top)
                        : is_within(walk.vm->interpreter, top.pc)
                            ? walk_from_interpreter(&walk, top)
                            : walk_from_blob(&walk, top);
    /* This ends the run. */
    add_frame(&walk, 0);
    return true;
}
