/* The subcommands. Each takes "latmap NAME" as argv[0] and returns the exit status. */
#pragma once

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_EXCEEDED = 3, /* diff --fail-over */
    EXIT_NO_DATA = 22,
};

#define DEFAULT_WORKDIR "latmap.data"

int command_record(int argc, char **argv);
int command_top(int argc, char **argv);
int command_push(int argc, char **argv);
int command_doctor(int argc, char **argv);

int command_render(int argc, char **argv);
int command_report(int argc, char **argv);
int command_export(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_import(int argc, char **argv);
