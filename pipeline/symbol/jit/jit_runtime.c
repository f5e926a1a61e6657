#include "jit_runtime.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"

static const struct {
    const char *module, *advice;
    const char *files[3];
} runtimes[RUNTIME_COUNT] = {
    [RUNTIME_OTHER] = {"", "have its runtime write /tmp/perf-PID.map or a jitdump (.NET: "
                           "DOTNET_PerfMapEnabled=1; Erlang: +JPperf true; Ruby: --yjit-perf)"},
    [RUNTIME_NODE] = {"[Node JIT]",
                      "record Node 20, 22 or 24 with sudo, or start node with --perf-basic-prof "
                      "--interpreted-frames-native-stack",
                      {"node", "nodejs", "libnode.so*"}},
    [RUNTIME_JAVA] = {"[Java JIT]",
                      "record Java 11, 17, 21 or 25 as its user or with sudo; or run 'jcmd PID "
                      "Compiler.perfmap' before the recording ends, or start java "
                      "with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
                      {"libjvm.so"}},
    [RUNTIME_PYTHON] = {"[Python JIT]",
                        "start Python 3.12 or later with -X perf, and let it write to /tmp",
                        {"python", "python3*", "libpython3*"}},
    [RUNTIME_MISSED] = {"[JIT of a brief process]",
                        "its process exited before latmap could look for a map, which a container "
                        "takes with it; keep it running for half a second"},
};

enum jit_runtime jit_runtime_of_file(const char *path)
{
    const char *name = basename(path);
    for (enum jit_runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        for (size_t i = 0; i < COUNT_OF(runtimes->files) && runtimes[runtime].files[i]; i++)
            if (!fnmatch(runtimes[runtime].files[i], name, 0))
                return runtime;
    return RUNTIME_OTHER;
}

const char *jit_runtime_module(enum jit_runtime runtime)
{
    return runtimes[runtime].module;
}

enum jit_runtime jit_runtime_of_module(const char *module)
{
    for (enum jit_runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        if (!strcmp(module, runtimes[runtime].module))
            return runtime;
    return RUNTIME_OTHER;
}

const char *jit_runtime_advice(enum jit_runtime runtime)
{
    return runtimes[runtime].advice;
}
