#include "cmd/record/run.h"
#include "commands.h"

int command_record(int argc, char **argv)
{
    struct record_request request = record_request_defaults();
    int status = argp_parse(&record_parser, argc, argv, ARGP_IN_ORDER, NULL, &request)
                     ? EXIT_USAGE
                     : record_run(&request);
    record_request_free(&request);
    return status;
}
