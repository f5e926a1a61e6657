#include "run.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "analysis/summary/jit_advice.h"
#include "base/file.h"
#include "base/sudo.h"
#include "cmd/commands.h"
#include "cmd/common/messages.h"
#include "cmd/top/terminal.h"
#include "collect/target/exit_watch.h"
#include "collect/target/launch.h"
#include "collect/target/prefetch.h"
#include "live_view.h"
#include "outputs.h"
#include "render/common/wording.h"
#include "render/summary.h"
#include "signals.h"
#include "status_line.h"

#define EXIT_RECORDER_FAILED 125
#define PATIENCE_MS 2000
#define CHECK_INTERVAL_MS 100

struct run {
    struct record_request request;
    struct signals signals;
    struct user user;
    struct launch launch;
    bool launch_failed;
    bool was_asked_to_end; /* by a signal */
    struct target target;
    struct exit_watch exit_watch;
    struct recording recording;
    struct catalog *catalog;
    struct record_outputs outputs;
    struct recorder *recorder;
    struct live_view *view; /* of `latmap top`, or NULL */
    uint64_t origin;        /* when the recording began, or 0 */
};

static struct error *choose_target(struct run *run)
{
    const struct record_request *request = &run->request;
    if (request->pids.count)
        return target_of_processes(&run->target, &request->pids, !request->no_children);
    if (request->cgroup)
        return target_of_cgroup(&run->target, request->cgroup);
    if (request->service)
        return target_of_service(&run->target, request->service);
    if (request->program)
        return target_of_program(&run->target, request->program);
    if (request->whole_system)
        target_of_system(&run->target);
    else if (request->command)
        target_of_launch(&run->target, (uint32_t)run->launch.pid, request->command[0],
                         !request->no_children);
    return NULL;
}

/* Before signals are blocked, so that Ctrl-C ends a long download. */
static struct error *fetch_debug_files(struct run *run)
{
    struct debug_finder *finder = run->request.recorder.naming.finder;
    TRY(choose_target(run));
    say("fetching debug files; the recording starts after that");
    struct prefetch_counts counts = prefetch_debug_files(&run->target, finder);
    if (counts.wanted)
        say("found debug files for %u of %u stripped binaries", counts.found, counts.wanted);
    if (debug_finder_failure(finder))
        recording_warn(&run->recording, "debuginfod", "%s", debug_finder_failure(finder));
    target_free(&run->target);
    run->target = (struct target){0};
    return NULL;
}

static struct error *hold_command(struct run *run)
{
    const struct record_request *request = &run->request;
    TRY(user_choose(request->user, &run->user));
    return launch_prepare(&(struct launch_options){request->command, request->cpu,
                                                   record_request_streams(request) ||
                                                       request->folded || request->is_top,
                                                   &run->signals.earlier_mask, &run->user,
                                                   request->is_top && terminal_is_usable()},
                          &run->launch);
}

static struct error *begin(struct run *run)
{
    const struct record_request *request = &run->request;
    if (request->recorder.naming.servers)
        TRY(fetch_debug_files(run));
    if (request->recorder.naming.finder)
        debug_finder_disconnect(request->recorder.naming.finder);
    TRY(signals_open(&run->signals));
    if (request->command)
        TRY(hold_command(run));
    TRY(choose_target(run));
    if (run->target.absence && run->target.absence->number == ENOENT && request->is_top)
        return TAKE(run->target.absence);
    if (request->labels.pairs.count)
        labels_store(&request->labels, &run->recording);
    run->target.command = request->command;
    run->target.user = request->user;
    if (run->target.kind == TARGET_LAUNCHED)
        recording_set_fact(&run->recording, FACT_COMMAND, "running");
    if (run->target.kind == TARGET_PROCESSES)
        exit_watch_begin(&run->exit_watch, &run->target);
    TRY(recorder_attach(&request->recorder, &run->target, run->catalog, &run->recording,
                        &run->recorder));
    if (recorder_caveat(run->recorder))
        say("%s", recorder_caveat(run->recorder));
    TRY(record_outputs_open(&run->outputs, request, run->catalog, &run->recording));
    TRY(recorder_start(run->recorder, tee_sink(&run->outputs.tee), &run->outputs.survivors));
    run->origin = clock_read(CLOCK_MONOTONIC);
    if (run->target.absence && !request->is_top)
        say("waiting for %s to start: %s", run->target.description, run->target.absence->message);
    if (!request->command)
        return NULL;
    struct error *error = launch_release(&run->launch, request->command[0], &run->user);
    run->launch_failed = error != NULL;
    return error;
}

static void pass_on_signal(struct run *run)
{
    struct signals *signals = &run->signals;
    if ((!signals->has_trigger && !run->launch.has_trigger) || !run->outputs.flight)
        return;
    uint32_t sender =
        signals->has_trigger ? signals->trigger_sender : (uint32_t)run->launch.trigger_sender;
    signals->has_trigger = run->launch.has_trigger = false;
    /* A signal that comes after the recording has ended goes into the last snapshot. */
    uint64_t moment =
        recorder_is_done(run->recorder) ? run->recording.end : recorder_elapsed(run->recorder);
    burst_add(flight_recorder_triggers(run->outputs.flight), TRIGGER_SIGNAL, moment,
              sender ? "SIGUSR2 from pid %u" : "SIGUSR2", sender);
}

static struct error *tend_snapshots(struct run *run, struct status_line *status)
{
    struct flight_recorder *flight = run->outputs.flight;
    for (struct trigger_call call; recorder_take_call(run->recorder, &call);)
        burst_add(flight_recorder_triggers(flight), TRIGGER_CALL, call.time,
                  "a call of %s in tid %u", call.symbol, call.tid);
    if (run->view)
        TRY(live_view_work(run->view, recorder_is_done(run->recorder)));
    if (flight_recorder_triggers(flight)->is_pending && run->outputs.workdir.descriptor < 0)
        record_outputs_open_late(&run->outputs);
    if (!recorder_is_done(run->recorder))
        flight_recorder_work(flight, recorder_figures(run->recorder)->has_requests, status);
    return NULL;
}

static struct error *save_last_snapshot(struct run *run)
{
    signals_ask_to_end(&run->signals);
    launch_has_ended(&run->launch);
    pass_on_signal(run);
    const char *name = run->launch.signal ? sigabbrev_np(run->launch.signal) : NULL;
    AUTO_FREE char *ending =
        name ? string_format("the end of the recording (SIG%s killed the command)", name)
             : string_copy("the end of the recording");
    return flight_recorder_finish(run->outputs.flight, ending);
}

static bool is_overdue(const struct run *run)
{
    uint64_t duration = run->request.recorder.duration;
    return duration && clock_read(CLOCK_MONOTONIC) - run->origin >= duration;
}

/* Whether the command that has ended was the target, and was recorded whole. */
static bool ran_to_end(const struct run *run)
{
    return run->target.kind == TARGET_LAUNCHED && !run->launch.signal && !run->was_asked_to_end &&
           !run->outputs.flight && !run->outputs.stop && !is_overdue(run);
}

static bool should_end(struct run *run)
{
    run->was_asked_to_end |= signals_ask_to_end(&run->signals) || live_view_is_over(run->view);
    bool command_has_ended = run->request.command && launch_has_ended(&run->launch);
    pass_on_signal(run);
    if (command_has_ended && ran_to_end(run))
        recording_set_fact(&run->recording, FACT_COMMAND, COMMAND_EXITED);
    return run->was_asked_to_end || run->outputs.folded.line_queue.is_closed || command_has_ended ||
           (run->target.kind == TARGET_PROCESSES && exit_watch_is_over(&run->exit_watch)) ||
           record_outputs_must_stop(&run->outputs);
}

static struct error *keep_recording(struct run *run)
{
    CLEANUP(status_line_clear) struct status_line status = {0};
    /* Folded lines, or what a reader makes of them, may go to this terminal. */
    if (run->request.folded || run->view)
        status.next_update = UINT64_MAX;
    while (!recorder_is_done(run->recorder)) {
        struct recorder_wait wait = recorder_next_wait(run->recorder);
        struct pollfd waits[] = {{wait.records, POLLIN},
                                 {wait.target, POLLIN},
                                 {wait.service, POLLIN},
                                 {run->signals.descriptor, POLLIN},
                                 {exit_watch_descriptor(&run->exit_watch), POLLIN},
                                 {launch_descriptor(&run->launch), POLLIN},
                                 {live_view_descriptor(run->view), POLLIN}};
        poll(waits, COUNT_OF(waits), wait.timeout_ms);
        if (should_end(run))
            recorder_stop(run->recorder, run->was_asked_to_end);
        recorder_set_command_cpu_time(run->recorder, run->launch.cpu_time);
        TRY(recorder_work(run->recorder));
        if (run->outputs.flight)
            TRY(tend_snapshots(run, &status));
        status_line_update(&status, run->recorder, run->request.recorder.duration,
                           record_outputs_bytes(&run->outputs), run->outputs.flight != NULL);
    }
    return record_outputs_finish(&run->outputs, run->was_asked_to_end);
}

/* To be stopped while waiting is no failure, or systemd would take it for one. */
static struct error *explain_absence(const struct run *run)
{
    struct error *error = error_new(ERROR_FAILED, "%s was never seen to run: %s",
                                    run->target.description, run->target.absence->message);
    if (!run->was_asked_to_end || run->request.recorder.duration || run->request.command)
        return error;
    say("%s", error->message);
    error_free(error);
    return NULL;
}

static struct error *sum_up(struct run *run)
{
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    TRY(live_summary_finish(run->outputs.live_summary, &profile));
    if (!profile->threads.count && run->target.kind == TARGET_PROCESSES)
        return error_new(
            ERROR_FAILED,
            "%s exited before the recording began; start it with: latmap record -- COMMAND",
            run->target.description);
    if (!profile->threads.count && run->target.absence)
        return explain_absence(run);
    write_summary(stderr, profile);
    fputc('\n', stderr);
    jit_advise(profile, &run->recording);
    say_warnings(&run->recording);
    if (run->outputs.flight)
        flight_recorder_say_next(run->outputs.flight);
    else
        record_outputs_say_next(&run->outputs, profile);
    return NULL;
}

static struct error *record_snapshots(struct run *run)
{
    uid_t caller;
    gid_t group;
    say("keeping the last %g s in memory; to save a snapshot: %skill -USR2 %d",
        (double)run->request.snapshot.window / 1e9, sudo_caller(&caller, &group) ? "sudo " : "",
        getpid());
    if (run->request.snapshot.request_limit)
        say("a request that takes over %s ms saves one too",
            figure_ms(run->request.snapshot.request_limit).text);
    struct error *failure = keep_recording(run);
    /* What is in memory is worth saving even if the recorder has failed. */
    struct error *unsaved = save_last_snapshot(run);
    if (failure)
        conclude(unsaved);
    return failure ?: unsaved ?: sum_up(run);
}

static struct error *show_top(struct run *run)
{
    struct flight_recorder *flight = run->outputs.flight;
    TRY(live_view_open(&run->outputs, run->catalog, &run->view));
    struct error *failure = keep_recording(run);
    live_view_close(TAKE(run->view));
    say_warnings(&run->recording);
    if (!run->was_asked_to_end && !is_overdue(run) && !failure)
        say("%s has ended", run->target.description);
    /* Only what the user has asked for is saved. */
    struct error *unsaved = flight_recorder_finish(flight, NULL);
    if (failure)
        conclude(unsaved);
    return failure ?: unsaved;
}

static struct error *record(struct run *run)
{
    TRY(begin(run));
    if (run->user.name && !run->request.user)
        say("running %s as %s; --user root would run it as root", run->request.command[0],
            run->user.name);
    if (run->outputs.workdir.renamed)
        say("the earlier recording is now %s", run->outputs.workdir.renamed);
    if (run->request.is_top)
        return show_top(run);
    if (run->outputs.flight)
        return record_snapshots(run);
    struct error *failure = keep_recording(run);
    return failure ? record_outputs_explain(&run->outputs, failure) : sum_up(run);
}

static bool is_command_due_to_end(struct run *run)
{
    return signals_ask_to_end(&run->signals) || run->was_asked_to_end ||
           launch_has_ended(&run->launch) || is_overdue(run);
}

/* A failure of ours is no reason to end the command before its time. */
static void let_command_run_on(struct run *run)
{
    if (is_command_due_to_end(run))
        return;
    say("%s runs on unrecorded; waiting for it to exit (Ctrl-C sends it TERM)",
        run->request.command[0]);
    while (!is_command_due_to_end(run))
        poll(&(struct pollfd){run->signals.descriptor, POLLIN}, 1, CHECK_INTERVAL_MS);
}

/* Returns the command's status. If it ignores TERM, another Ctrl-C leaves it running. */
static int end_command(struct run *run)
{
    launch_cancel(&run->launch);
    launch_signal(&run->launch, SIGTERM);
    launch_signal(&run->launch, SIGCONT); /* or a stopped one would never see it */
    for (bool has_said = false; !launch_has_ended(&run->launch);) {
        struct pollfd waits[] = {{run->signals.descriptor, POLLIN},
                                 {launch_descriptor(&run->launch), POLLIN}};
        if (!poll(waits, COUNT_OF(waits), has_said ? -1 : PATIENCE_MS)) {
            say("waiting for pid %d to exit after TERM; Ctrl-C leaves it running", run->launch.pid);
            has_said = true;
        }
        if (signals_ask_to_end(&run->signals) && has_said && !launch_has_ended(&run->launch))
            return EXIT_RECORDER_FAILED;
    }
    if (run->launch.has_lost_status)
        say("the command's exit status is unknown, because its parent latmap-relay was killed");
    return run->launch.status;
}

int record_run(const struct record_request *request)
{
    struct run run = {*request, .signals.descriptor = -1, .launch = NO_LAUNCH,
                      .outputs = RECORD_OUTPUTS_CLOSED};
    run.catalog = catalog_new();
    int status = conclude(record(&run));
    bool was_cut_short = run.origin && (!recorder_is_done(run.recorder) || run.outputs.stop);
    recorder_free(run.recorder);
    record_outputs_close(&run.outputs);
    if (run.request.command) {
        if (was_cut_short)
            let_command_run_on(&run);
        int command_status = end_command(&run);
        if (status == EXIT_DONE || run.launch_failed)
            status = command_status;
        else if (status != EXIT_USAGE)
            status = EXIT_RECORDER_FAILED;
    }
    launch_close(&run.launch);
    user_free(&run.user);
    catalog_free(run.catalog);
    recording_free(&run.recording);
    exit_watch_free(&run.exit_watch);
    target_free(&run.target);
    descriptor_close(&run.signals.descriptor);
    return status;
}
