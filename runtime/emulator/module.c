// Compiles a plan's kernels with the host's C++ compiler, and loads them.
#include "codegen/codegen.h"
#include "runtime/emulator/emulator.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char twin_text[];

static bool repeats_earlier(const Plan *plan, const Launch *launch) {
    for (const Launch *earlier = plan->launches.items; earlier < launch; earlier++)
        if (!strcmp(earlier->name, launch->name))
            return true;
    return false;
}

static const char *module_source(Context *cx, const Plan *plan) {
    Text kernels = {0}, entries = {0};
    EACH (launch, plan->launches) {
        if (!launch->code || repeats_earlier(plan, launch))
            continue;
        text_printf(cx, &kernels, "%s\n", launch->code);
        text_printf(cx, &entries,
                    "EMU_EXPORT EMU_UNCHECKED void emu_entry_%s(const emu::Argument *emu_list) {\n"
                    "    %s(",
                    launch->name, launch->name);
        int count = launch->buffers.count + launch->symbols.count + launch->uses_control +
                    2 * launch->uses_seed;
        for (int i = 0; i < count; i++)
            text_printf(cx, &entries, "%semu_list[%d]", i ? ", " : "", i);
        text_printf(cx, &entries, ");\n}\n");
    }
    return format(cx, "#define __CUDA_ARCH__ %d0\n%s#line 1 \"kernels.cu\"\n%s\n%s",
                  plan->target.arch, twin_text, with_prelude(cx, text_string(&kernels), false),
                  text_string(&entries));
}

typedef struct {
    const char *text;
    char *directory, *source, *library, *log;
    EmuModule *module;
} Build;

static void write_source(Context *cx, const Build *build) {
    FILE *file = fopen(build->source, "we");
    bool written = file && fputs(build->text, file) >= 0;
    if ((file && fclose(file)) || !written)
        fail(cx, FAIL_RUNTIME, "cannot write %s: %s; set TMPDIR to a folder with room",
             build->source, strerror(errno));
}

static const char *start_of_log(Context *cx, const Build *build) {
    enum { MOST = 4000 };
    char *text = NEW_ARRAY(cx, char, MOST + 1);
    FILE *file = fopen(build->log, "re");
    if (file) {
        text[fread(text, 1, MOST, file)] = '\0';
        (void)fclose(file);
    }
    return text;
}

static void run_compiler(Context *cx, const Build *build) {
    char *compiler = getenv("FXCC_CXX");
    compiler = compiler && *compiler ? compiler : "c++";
    // The sanitizers only place calls, which twin_guards.cuh answers; their libraries stay out.
    // clang-format off
    char *arguments[] = {
        compiler, "-std=c++17", "-O1", "-w", "-pipe", "-fPIC", "-fvisibility=hidden",
        "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno", "-fno-exceptions",
        "-fno-stack-protector", "-fsanitize=thread,integer-divide-by-zero",
        "-shared", "-nostdlib", "-Wl,-Bsymbolic", "-o", build->library, build->source,
        "-lm", "-lc", "-lgcc", NULL};
    // clang-format on
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, build->log,
                                                 O_WRONLY | O_CREAT, 0600);
        if (!error)
            error = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
        if (!error)
            error = posix_spawnp(&child, compiler, &actions, NULL, arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (error)
        fail(cx, FAIL_UNAVAILABLE,
             "the emulator needs a C++ compiler, and '%s' did not start: %s; install g++, or name "
             "a compiler in FXCC_CXX",
             compiler, strerror(error));
    // A host that ignores SIGCHLD loses the status, and then the library's absence tells.
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status || access(build->library, R_OK))
        fail(cx, FAIL_INTERNAL,
             "'%s' could not compile the kernels for the emulator; if it is a working GCC or "
             "Clang, please report this graph\n%s",
             compiler, start_of_log(cx, build));
}

static void build_library(Context *cx, void *data) {
    Build *build = data;
    build->source = format(cx, "%s/twin.cpp", build->directory);
    build->library = format(cx, "%s/kernels.so", build->directory);
    build->log = format(cx, "%s/log", build->directory);
    write_source(cx, build);
    run_compiler(cx, build);
    build->module->library = dlopen(build->library, RTLD_NOW | RTLD_LOCAL);
    if (!build->module->library)
        fail(cx, FAIL_UNAVAILABLE,
             "cannot load the emulated kernels: %s; TMPDIR must allow programs to run", dlerror());
}

static void remove_build(const Build *build) {
    const char *paths[] = {build->source, build->library, build->log, build->directory};
    for (int i = 0; i < COUNT_OF(paths); i++)
        if (paths[i])
            (void)remove(paths[i]);
}

EmuModule *emulator_compile(Context *cx, const Plan *plan) {
    EmuModule *module = NEW(cx, EmuModule);
    if (!plan->launches.count)
        return module;
    module->entries = NEW_ARRAY(cx, EmuEntry *, plan->launches.count);
    VEC(char *) names = {0};
    EACH (launch, plan->launches)
        PUSH(cx, names, format(cx, "emu_entry_%s", launch->name));

    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    Build build = {.text = module_source(cx, plan),
                   .directory = format(cx, "%s/fxcc-XXXXXX", parent),
                   .module = module};
    if (!mkdtemp(build.directory))
        fail(cx, FAIL_RUNTIME, "cannot make a folder in %s: %s; set TMPDIR to a writable one",
             parent, strerror(errno));
    bool built = context_try(cx, build_library, &build);
    remove_build(&build);
    if (!built)
        escape(cx);

    pthread_mutex_init(&module->lock, NULL);
    module->resume = (EmuResume *)dlsym(module->library, "emu_resume");
    for (int i = 0; i < names.count; i++)
        module->entries[i] = (EmuEntry *)dlsym(module->library, names.items[i]);
    return module;
}

void emulator_unload(void *module) {
    EmuModule *own = module;
    if (!own->library)
        return;
    pthread_mutex_destroy(&own->lock);
    dlclose(own->library);
}
