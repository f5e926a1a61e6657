#include "unwind.h"

#include <dwarf.h>

#include "lost_frame_pointer.h"

#define SLOT UINT64_C(8)
/* How many slots of a frame without a rule are searched for a caller that has no frame record. */
#define SKIPPED_CALLER_REACH 64
#define MOST_STUB_PUSHES 7

struct unwinder {
    const struct code_map *map;
    const struct raw_stack *raw;
    const struct instruction_set *set;
    struct stack_copy copy;
    struct backtrace *trace;

    /* The frame that has been reached. */
    struct registers registers;
    bool was_interrupted; /* so its pc is not a return address */
    bool has_changed_stack;
    uint64_t floor; /* its stack pointer is at least this */
    size_t runtime_runs;
};

/* A signal handler or a coroutine returns to the very start of a trampoline. */
static bool is_reached_without_call(const struct unwind_rule *rule)
{
    return rule->kind == RULE_SIGNAL || rule->kind == RULE_SIGRETURN || rule->is_planted;
}

const struct unwind_rule *locate_frame(const struct code_map *map, uint64_t pc,
                                       bool is_return_address, struct site *site)
{
    /* A call may be the last instruction of its function. */
    *site = code_map_locate(map, pc - is_return_address);
    site->process_address = pc - is_return_address;
    site->is_in_call = is_return_address;
    const struct unwind_rule *rule = site_rule(site);
    if (is_reached_without_call(rule) || site->kind == SITE_UNREADABLE) {
        site->address += is_return_address;
        site->is_in_call = false;
    }
    return rule;
}

/* A stack of too many frames keeps both its ends, and a frame with no name stands between them. */
static void drop_middle_if_full(struct backtrace *trace)
{
    const size_t dropped = MAX_USER_FRAMES / 4;
    if (trace->count < MAX_USER_FRAMES || trace->spare < dropped)
        return;
    struct site *gap = &trace->sites[MAX_USER_FRAMES / 2];
    trace->spare -= dropped;
    trace->count -= dropped;
    memmove(gap, gap + dropped, (trace->count - MAX_USER_FRAMES / 2) * sizeof(*gap));
    *gap = (struct site){.kind = SITE_UNMAPPED};
}

/* Returns the rule for the new frame, or NULL if there is no code there or no room for it. */
static const struct unwind_rule *add_frame(const struct code_map *map, struct backtrace *trace,
                                           uint64_t pc, bool is_return_address)
{
    struct site site;
    const struct unwind_rule *rule = locate_frame(map, pc, is_return_address, &site);
    drop_middle_if_full(trace);
    if ((site.kind == SITE_UNMAPPED && trace->count) || trace->count == MAX_USER_FRAMES)
        return NULL;
    trace->sites[trace->count++] = site;
    trace->is_whole = rule->kind == RULE_ENTRY;
    return rule;
}

static bool is_return_address(const struct code_map *map, uint64_t pc)
{
    struct site site = code_map_locate(map, pc - 1);
    uint64_t target;
    if (site.kind != SITE_IN_MODULE)
        return site.kind != SITE_UNMAPPED;
    site.is_in_call = true;
    return module_calls_ending_at(site.module, site.address, &target) ||
           is_reached_without_call(site_rule(&site));
}

static bool read_location(const struct location *location, const struct expression_input *input,
                          uint64_t *value)
{
    switch (location->kind) {
    case LOCATION_SAVED:
        return stack_copy_read(input->copy, input->cfa + (uint64_t)location->offset, value);
    case LOCATION_CFA:
        *value = input->cfa + (uint64_t)location->offset;
        return true;
    case LOCATION_REGISTER:
        if (!register_read(input->registers, location->base, value))
            return false;
        *value += (uint64_t)location->offset;
        return true;
    default:
        return expression_evaluate(location->operations, location->operation_count, input, value) &&
               (location->kind == LOCATION_EXPRESSION ||
                stack_copy_read(input->copy, *value, value));
    }
}

static bool is_in_red_zone(const struct location *cfa, const struct instruction_set *set)
{
    const Dwarf_Op *first = cfa->operations;
    return cfa->kind == LOCATION_EXPRESSION && cfa->operation_count > 1 &&
           first->atom == DW_OP_breg0 + set->stack_pointer && (int64_t)first->number < 0 &&
           first[1].atom == DW_OP_deref;
}

static bool find_cfa(struct unwinder *unwinder, const struct unwind_rule *rule, uint64_t *cfa)
{
    struct registers *registers = &unwinder->registers;
    struct expression_input input = {registers, &unwinder->copy, 0};
    if (read_location(&rule->cfa, &input, cfa))
        return true;
    struct stuck_frame frame = {.site = &unwinder->trace->sites[unwinder->trace->count - 1],
                                .is_calling = !unwinder->was_interrupted};
    if (is_in_red_zone(&rule->cfa, unwinder->set))
        return register_read(registers, unwinder->set->stack_pointer, &frame.stack_pointer) &&
               recover_aligned_frame(unwinder->map, &unwinder->copy, &frame, cfa);
    if (!rule->has_frame_record)
        return false;
    uint64_t record;
    if (!register_read(registers, unwinder->set->frame_pointer, &record) &&
        !(register_read(registers, unwinder->set->stack_pointer, &frame.stack_pointer) &&
          recover_frame_pointer(unwinder->map, &unwinder->copy, &frame, &record)))
        return false;
    *cfa = record - (uint64_t)rule->record_offset;
    return true;
}

/* On x86-64 a leaf may save registers below the stack pointer, and a popped slot stays intact. */
static bool is_copied_red_zone(const struct unwinder *unwinder, uint64_t slot)
{
    uint64_t value;
    return unwinder->registers.architecture == ARCH_X86_64 && unwinder->was_interrupted &&
           unwinder->floor - slot <= BPF_RED_ZONE && stack_copy_read(&unwinder->copy, slot, &value);
}

static void restore_registers(const struct unwinder *unwinder, const struct unwind_rule *rule,
                              uint64_t cfa, struct registers *caller)
{
    struct expression_input input = {&unwinder->registers, &unwinder->copy, cfa};
    register_write(caller, unwinder->set->stack_pointer, cfa);
    for (size_t i = 0; i < rule->location_count; i++) {
        const struct location *location = &rule->locations[i];
        /* CFI goes on naming a slot after the epilogue has popped it into its register. */
        uint64_t slot = cfa + (uint64_t)location->offset, value;
        if (location->kind == LOCATION_SAVED && slot < unwinder->floor &&
            !is_copied_red_zone(unwinder, slot))
            continue;
        if (read_location(location, &input, &value))
            register_write(caller, location->target, value);
        else
            caller->known &= ~(1u << location->target);
    }
}

static void move_to_caller(struct unwinder *unwinder, const struct registers *caller,
                           uint64_t floor, bool was_interrupted)
{
    /* A way back down leads to another stack. Reading on in this one could go round in circles. */
    if (floor < unwinder->floor + was_interrupted) {
        unwinder->copy.size = 0;
        /* But the stack that a signal interrupted may have been copied too. */
        if (!was_interrupted || unwinder->has_changed_stack)
            unwinder->copy.ranges.count = 0;
        unwinder->has_changed_stack = true;
    }
    unwinder->registers = *caller;
    unwinder->floor = floor;
    unwinder->was_interrupted = was_interrupted;
}

static bool step_by_rule(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    uint64_t cfa;
    if (!find_cfa(unwinder, rule, &cfa))
        return false;
    /* Only a handler on its own stack, or a function that has no frame yet, need not move up. */
    if (rule->kind != RULE_SIGNAL && cfa < unwinder->floor + !unwinder->was_interrupted)
        return false;
    struct registers caller = unwinder->registers;
    restore_registers(unwinder, rule, cfa, &caller);
    if (!register_read(&caller, rule->return_register, &caller.pc))
        return false;
    caller.pc &= unwinder->set->address_mask;
    if (rule->is_inferred && !is_return_address(unwinder->map, caller.pc))
        return false;
    caller.known &= ~(1u << rule->return_register);
    move_to_caller(unwinder, &caller, caller.value[unwinder->set->stack_pointer],
                   rule->kind == RULE_SIGNAL);
    return true;
}

static bool step_out_of_sigreturn(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    /* The DWARF numbers of the registers in the signal frame. arm64 has them in order. */
    static const uint8_t x86_64[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7};
    static const uint8_t x86[] = {7, 6, 5, 4, 3, 2, 1, 0};
    const struct instruction_set *set = unwinder->set;
    struct registers caller = {.architecture = unwinder->registers.architecture};
    bool is_32_bit = caller.architecture == ARCH_X86;
    const uint8_t *order = set->has_link_register ? NULL : is_32_bit ? x86 : x86_64;
    unsigned count = !order ? DWARF_REGISTER_COUNT : is_32_bit ? sizeof(x86) : sizeof(x86_64);
    uint64_t at, value;
    if (!register_read(&unwinder->registers, set->stack_pointer, &at))
        return false;
    at += (uint64_t)rule->record_offset;
    for (unsigned i = 0; i < count; i++, at += set->word_size) {
        if (!stack_copy_read(&unwinder->copy, at, &value))
            return false;
        register_write(&caller, order ? order[i] : i, value);
    }
    /* On i386, a trap's number and error code come before the pc. */
    if (!stack_copy_read(&unwinder->copy, is_32_bit ? at + 2 * sizeof(uint32_t) : at, &caller.pc))
        return false;
    move_to_caller(unwinder, &caller, caller.value[set->stack_pointer], true);
    return true;
}

static bool current_record(const struct unwinder *unwinder, uint64_t *record)
{
    return register_read(&unwinder->registers, unwinder->set->frame_pointer, record) &&
           *record >= unwinder->floor && !(*record & (unwinder->set->word_size - 1));
}

static bool step_by_frame_pointer(struct unwinder *unwinder)
{
    const struct instruction_set *set = unwinder->set;
    struct registers caller = {.architecture = unwinder->registers.architecture};
    uint64_t record, outer_record;
    if (!current_record(unwinder, &record) ||
        !stack_copy_read(&unwinder->copy, record, &outer_record) ||
        !stack_copy_read(&unwinder->copy, record + set->word_size, &caller.pc))
        return false;
    caller.pc &= set->address_mask;
    register_write(&caller, set->frame_pointer, outer_record);
    uint64_t above = record + 2 * (uint64_t)set->word_size;
    /* With a link register, the record may lie anywhere in its frame. */
    if (!set->has_link_register)
        register_write(&caller, set->stack_pointer, above);
    move_to_caller(unwinder, &caller, above, false);
    return true;
}

/*
 * Python's trampoline on x86-64 calls the interpreter, and returns to it, with a frame of one slot.
 * Some versions save the frame pointer there, and the others leave all registers as they are.
 */
static bool step_out_of_trampoline(struct unwinder *unwinder)
{
    const struct instruction_set *set = unwinder->set;
    const struct backtrace *trace = unwinder->trace;
    if (!unwinder->map->has_trampolines || set->has_link_register || trace->count < 2 ||
        trace->sites[trace->count - 1].kind != SITE_GENERATED)
        return false;
    struct registers caller = unwinder->registers;
    uint64_t top = 0, record;
    if (!register_read(&caller, set->stack_pointer, &top) ||
        (register_read(&caller, set->frame_pointer, &record) && record == top) ||
        !stack_copy_read(&unwinder->copy, top + SLOT, &caller.pc))
        return false;
    struct site site = code_map_locate(unwinder->map, caller.pc - 1);
    uint64_t target;
    if (site.kind != SITE_IN_MODULE || site.module != trace->sites[trace->count - 2].module ||
        !(module_calls_ending_at(site.module, site.address, &target) & CALL_INDIRECT))
        return false;
    register_write(&caller, set->stack_pointer, top + 2 * SLOT);
    move_to_caller(unwinder, &caller, top + 2 * SLOT, false);
    return true;
}

/*
 * Generated code that keeps no frame pointer has a return address at or next to the top of its
 * stack, under the record that the frame pointer leads to. So may a frame with a stale slot.
 */
static bool may_skip_callers(const struct unwinder *unwinder)
{
    uint64_t top, record, value, target;
    if (unwinder->trace->sites[unwinder->trace->count - 1].kind != SITE_GENERATED ||
        unwinder->map->has_known_frames || !current_record(unwinder, &record) ||
        !register_read(&unwinder->registers, unwinder->set->stack_pointer, &top))
        return false;
    for (uint64_t slot = top; slot < record && slot <= top + SLOT; slot += SLOT) {
        if (!stack_copy_read(&unwinder->copy, slot, &value))
            break;
        struct site site = code_map_locate(unwinder->map, value - 1);
        if (site.kind == SITE_GENERATED ||
            (site.kind == SITE_IN_MODULE &&
             module_calls_ending_at(site.module, site.address, &target) & CALL_INDIRECT))
            return true;
    }
    return false;
}

/* In a file's x86 code that shows no way out, the frame pointer may be a caller's, or mere data. */
static bool is_frame_pointer_in_doubt(const struct unwinder *unwinder)
{
    return unwinder->trace->sites[unwinder->trace->count - 1].kind == SITE_IN_MODULE &&
           !unwinder->set->has_link_register && !unwinder->map->has_known_frames;
}

static bool has_caller_below(const struct unwinder *unwinder, uint64_t record)
{
    uint64_t slot = unwinder->floor, value;
    for (size_t i = 0; i < SKIPPED_CALLER_REACH && slot < record; i++) {
        if (stack_copy_read(&unwinder->copy, slot, &value) &&
            code_map_locate(unwinder->map, value - 1).kind == SITE_IN_MODULE &&
            is_return_address(unwinder->map, value))
            return true;
        slot += unwinder->set->word_size;
    }
    return false;
}

static void add_skipped_frame(struct backtrace *trace)
{
    if (trace->count < MAX_USER_FRAMES)
        trace->sites[trace->count++] = (struct site){.kind = SITE_UNMAPPED};
}

static bool step_without_rule(struct unwinder *unwinder)
{
    bool may_skip = may_skip_callers(unwinder);
    uint64_t record, pc;
    if (is_frame_pointer_in_doubt(unwinder) && current_record(unwinder, &record)) {
        if (!stack_copy_read(&unwinder->copy, record + unwinder->set->word_size, &pc) ||
            !is_return_address(unwinder->map, pc))
            return false;
        may_skip = has_caller_below(unwinder, record);
    }
    if (!step_by_frame_pointer(unwinder))
        return false;
    if (may_skip)
        add_skipped_frame(unwinder->trace);
    return true;
}

static bool step(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    if (rule->kind == RULE_STACK_SWITCH)
        return rule->has_frame_record && !unwinder->set->has_link_register &&
               step_by_frame_pointer(unwinder);
    if (rule->kind == RULE_NONE)
        return step_out_of_trampoline(unwinder) || step_without_rule(unwinder);
    return rule->kind == RULE_SIGRETURN ? step_out_of_sigreturn(unwinder, rule)
                                        : step_by_rule(unwinder, rule);
}

/*
 * Repeats the kernel's walk in the copy until it meets the current frame's record, which proves
 * that the two line up. Gives the index of that record's return address in the kernel's chain.
 */
static bool find_in_chain(const struct unwinder *unwinder, size_t *index)
{
    uint64_t wanted, record;
    if (!current_record(unwinder, &wanted) ||
        !register_read(&unwinder->raw->registers, unwinder->set->frame_pointer, &record))
        return false;
    for (*index = 1; *index < unwinder->raw->user.count; ++*index) {
        if (record == wanted)
            return true;
        if (!stack_copy_read(&unwinder->copy, record, &record))
            return false;
    }
    return false;
}

/* On x86-64, such a function has left the frame pointer as its caller had it. */
static bool has_pushed_nothing(const struct unwinder *unwinder, const struct unwind_rule *rule)
{
    return rule->kind == RULE_CALL && rule->cfa.kind == LOCATION_REGISTER &&
           rule->cfa.base == unwinder->set->stack_pointer && rule->cfa.offset == (int64_t)SLOT &&
           unwinder->registers.architecture == ARCH_X86_64;
}

/*
 * Each link is good only if the function before it keeps a frame pointer. Go's functions all do,
 * unless they have no frame at all: the chain then skips their caller, and is good after that.
 */
static void continue_by_chain(struct unwinder *unwinder, const struct unwind_rule *rule, bool is_go)
{
    const struct call_chain *chain = &unwinder->raw->user;
    size_t index;
    if (!find_in_chain(unwinder, &index))
        return;
    for (; rule && index < chain->count; index++) {
        if (is_go && has_pushed_nothing(unwinder, rule))
            add_skipped_frame(unwinder->trace);
        else if (!rule->has_frame_record &&
                 (rule->kind != RULE_NONE || is_frame_pointer_in_doubt(unwinder)))
            return;
        rule = add_frame(unwinder->map, unwinder->trace,
                         chain->addresses[index] & unwinder->set->address_mask, true);
    }
}

/* The copy holds one stack, but the kernel's chain goes on to the next. */
static void cross_to_other_stack(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    size_t index;
    unwinder->floor = 0;
    if (!find_in_chain(unwinder, &index))
        return;
    /* Without a record of its own, the chain skips its caller. */
    if (!rule->has_frame_record)
        add_skipped_frame(unwinder->trace);
    continue_by_chain(unwinder, &(struct unwind_rule){.has_frame_record = true}, true);
}

static bool is_new_thread(const struct unwinder *unwinder, const struct unwind_rule *rule)
{
    uint64_t value;
    if (!rule->is_after_clone || !unwinder->was_interrupted)
        return false;
    if (register_read(&unwinder->registers, unwinder->set->result, &value))
        return value == 0;
    /* A new stack has no return address on top. */
    return !unwinder->set->has_link_register &&
           (!stack_copy_read(&unwinder->copy, unwinder->floor, &value) ||
            code_map_locate(unwinder->map, value).kind == SITE_UNMAPPED);
}

static bool is_described(const struct site *site)
{
    const struct unwind_rule *rule = site_rule(site);
    return rule->kind != RULE_NONE && !rule->is_inferred;
}

static const struct unwind_rule *add_innermost_frame(struct unwinder *unwinder)
{
    uint64_t pc = unwinder->registers.pc;
    struct site site = code_map_locate(unwinder->map, pc);
    bool is_past_end = false;
    /* A system call that does not return, such as sigreturn, may end its function. */
    if (unwinder->raw->kernel.count && !is_described(&site)) {
        site = code_map_locate(unwinder->map, pc - 1);
        is_past_end = is_described(&site);
    }
    return add_frame(unwinder->map, unwinder->trace, pc - is_past_end, false);
}

/* It pushes the frame pointer first if it pushes anything, and then uses it for data. */
static bool step_out_of_plain_stub(struct unwinder *unwinder)
{
    struct registers caller = unwinder->registers;
    uint64_t top = unwinder->floor, target, record;
    for (uint64_t slot = top; slot <= top + MOST_STUB_PUSHES * SLOT &&
                              stack_copy_read(&unwinder->copy, slot, &caller.pc);
         slot += SLOT) {
        struct site site = code_map_locate(unwinder->map, caller.pc - 1);
        if (site.kind != SITE_IN_MODULE ||
            !(module_calls_ending_at(site.module, site.address, &target) & CALL_INDIRECT))
            continue;
        if (slot > top && stack_copy_read(&unwinder->copy, slot - SLOT, &record))
            register_write(&caller, unwinder->set->frame_pointer, record);
        register_write(&caller, unwinder->set->stack_pointer, slot + SLOT);
        move_to_caller(unwinder, &caller, slot + SLOT, false);
        return true;
    }
    return false;
}

/* False if the frame is not the runtime's. */
static bool step_by_runtime(struct unwinder *unwinder, bool *goes_on)
{
    const struct code_map *map = unwinder->map;
    struct site *site = &unwinder->trace->sites[unwinder->trace->count - 1];
    if (site->kind != SITE_GENERATED || !map->unwind_generated)
        return false;
    struct generated_step step = {&unwinder->copy, unwinder->registers, unwinder->was_interrupted,
                                  unwinder->floor, unwinder->runtime_runs};
    if (!map->unwind_generated(map->runtime, &step))
        return false;
    site->kind = SITE_OF_RUNTIME;
    unwinder->runtime_runs++;
    if (step.is_plain_stub)
        *goes_on = step_out_of_plain_stub(unwinder);
    else if ((*goes_on = step.goes_on))
        move_to_caller(unwinder, &step.registers,
                       step.registers.value[unwinder->set->stack_pointer], false);
    return true;
}

static void unwind_from(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    while (rule) {
        bool goes_on = false;
        unwinder->trace->sites[unwinder->trace->count - 1].stack_pointer = unwinder->floor;
        if (unwinder->trace->is_whole || (step_by_runtime(unwinder, &goes_on) && !goes_on))
            return;
        if (!goes_on && is_new_thread(unwinder, rule)) {
            unwinder->trace->is_whole = true;
        } else if (goes_on || step(unwinder, rule)) {
            rule = add_frame(unwinder->map, unwinder->trace, unwinder->registers.pc,
                             !unwinder->was_interrupted);
        } else if (rule->kind == RULE_STACK_SWITCH) {
            cross_to_other_stack(unwinder, rule);
            return;
        } else {
            continue_by_chain(unwinder, rule, false);
            return;
        }
    }
}

static void unwind_copy(struct unwinder *unwinder)
{
    const struct unwind_rule *rule = add_innermost_frame(unwinder);
    struct unwinder start = *unwinder;
    unwind_from(unwinder, rule);
    /* The CFI of hand-written code often misses a push, and then leads nowhere. */
    const struct site *site = unwinder->trace->sites;
    if (unwinder->trace->count > 1 || rule->kind != RULE_CALL || rule->is_inferred ||
        unwinder->trace->is_whole || site->process_address != start.registers.pc)
        return;
    rule = module_inferred_rule(site->module, site->address);
    if (rule->is_inferred)
        unwind_from(&start, rule);
}

/* With nothing to check it against, the chain is believed for as long as it stays in code. */
static void follow_chain(const struct code_map *map, const struct call_chain *chain,
                         struct backtrace *trace)
{
    for (size_t i = 0; i < chain->count && !trace->is_whole; i++)
        if (!add_frame(map, trace, chain->addresses[i], i > 0))
            return;
}

/* /proc tells a sleeping thread's pc and stack pointer, but not that its process is a 32-bit one.
 */
static void narrow_if_32_bit(const struct code_map *map, struct registers *registers)
{
    uint64_t top;
    if (registers->architecture != ARCH_X86_64 || registers->pc > UINT32_MAX ||
        !register_read(registers, x86_64_instructions.stack_pointer, &top) || top > UINT32_MAX)
        return;
    struct site site = code_map_locate(map, registers->pc);
    if (site.kind != SITE_IN_MODULE || site.module->file.architecture != ARCH_X86)
        return;
    *registers = (struct registers){.architecture = ARCH_X86, .pc = registers->pc};
    register_write(registers, i386_instructions.stack_pointer, top);
}

void unwind(const struct code_map *map, const struct raw_stack *raw, struct backtrace *trace)
{
    trace->count = 0;
    trace->read_to = 0;
    trace->spare = stack_ranges_size(&raw->ranges) / SLOT;
    trace->is_whole = false;
    struct registers registers = raw->registers;
    narrow_if_32_bit(map, &registers);
    const struct instruction_set *set = instruction_set_of(registers.architecture);
    uint64_t stack_pointer;
    if (set && register_read(&registers, set->stack_pointer, &stack_pointer)) {
        unwind_copy(&(struct unwinder){
            .map = map,
            .raw = raw,
            .set = set,
            .copy = {stack_pointer, raw->copy, raw->copy ? raw->copy_size : 0, set->word_size == 4,
                     raw->ranges, raw->guessed_top ? &trace->read_to : NULL},
            .trace = trace,
            .registers = registers,
            .was_interrupted = true,
            .floor = stack_pointer,
        });
    } else if (raw->user.count) {
        follow_chain(map, &raw->user, trace);
    } else if (raw->registers.architecture != ARCH_UNKNOWN) {
        add_frame(map, trace, raw->registers.pc, false);
    }
}
