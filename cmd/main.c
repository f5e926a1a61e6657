#include <argp.h>
#include <stdio.h>

#include "cmd/common/messages.h"
#include "commands.h"

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
};

static const struct command commands[] = {
    {"record", command_record, "Record a process, a command, a cgroup or the whole system"},
    {"top", command_top, "Show where the time goes now, second by second"},
    {"render", command_render, "Draw a recording as a flame graph"},
    {"report", command_report, "Say what limits a service, and where its time goes"},
    {"export", command_export,
     "Write the stacks as JSON, folded lines, pprof, speedscope or a trace"},
    {"diff", command_diff, "Compare two recordings, and fail a build that got slower"},
    {"import", command_import,
     "Turn a perf.data, 'perf script' text or folded stacks into a workdir"},
    {"push", command_push, "Send a recording to ClickHouse or Pyroscope"},
    {"doctor", command_doctor, "Show what this machine lets you record, and how to get the rest"},
    {NULL, NULL, NULL},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: latmap COMMAND [OPTION...]\n"
          "Shows where a program's time went, on the CPU and off it, in one flame graph.\n\n",
          stream);
    for (const struct command *command = commands; command->name; command++)
        fprintf(stream, "  %-8s %s\n", command->name, command->purpose);
    fputs(
        "\nExamples:\n"
        "  sudo latmap record -p 1234 -d 10s\n"
        "  latmap render latmap.data > latency.svg\n\n"
        "'latmap COMMAND --help' has each command's options. 'latmap --version' has the version.\n",
        stream);
}

static int run(const struct command *command, int argc, char **argv)
{
    AUTO_FREE char *name = string_format("latmap %s", command->name);
    argv[0] = name;
    argp_err_exit_status = EXIT_USAGE;
    return command->run(argc, argv);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (argc == 3 && !strcmp(argv[1], "help")) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts("latmap " LATMAP_VERSION);
        return EXIT_DONE;
    }
    for (const struct command *command = commands; command->name; command++)
        if (!strcmp(argv[1], command->name))
            return run(command, argc - 1, argv + 1);
    say("'%s' is not a command; 'latmap --help' lists them", argv[1]);
    return EXIT_USAGE;
}
