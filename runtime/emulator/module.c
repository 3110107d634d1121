// Compiles an executable's kernels with the host's C++ compiler, and loads them.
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

static const char *module_source(Context *cx, const Executable *executable) {
    Text kernels = {0}, entries = {0};
    EACH (step, executable->steps) {
        if (step->kind != STEP_KERNEL)
            continue;
        text_printf(cx, &kernels, "%s\n", step->code);
        text_printf(cx, &entries,
                    "EMU_EXPORT EMU_UNCHECKED void emu_entry_%s(const emu::Argument *emu_list) {\n"
                    "    %s(",
                    step->name, step->name);
        for (int i = 0; i < kernel_arguments(NULL, step, NULL); i++)
            text_printf(cx, &entries, "%semu_list[%d]", i ? ", " : "", i);
        text_printf(cx, &entries, ");\n}\n");
    }
    return format(cx, "#define __CUDA_ARCH__ %d0\n%s#line 1 \"kernels.cu\"\n%s\n%s",
                  executable->target.arch, twin_text,
                  with_prelude(cx, text_string(&kernels), false), text_string(&entries));
}

typedef struct {
    char *directory, *source, *library, *log;
} Build;

static void write_source(Context *cx, const Build *build, const char *text) {
    FILE *file = fopen(build->source, "we");
    bool written = file && fputs(text, file) >= 0;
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

static void remove_build(void *data) {
    const Build *build = data;
    const char *paths[] = {build->source, build->library, build->log, build->directory};
    for (int i = 0; i < COUNT_OF(paths); i++)
        if (paths[i])
            (void)remove(paths[i]);
}

void *emulator_load(Context *cx, fxcc_device *device, const Executable *executable) {
    if (!executable->steps.count)
        return NULL;
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    Build build = {format(cx, "%s/fxcc-XXXXXX", parent)};
    if (!mkdtemp(build.directory))
        fail(cx, FAIL_RUNTIME, "cannot make a folder in %s: %s; set TMPDIR to a writable one",
             parent, strerror(errno));
    DEFER(cx, remove_build, &build);
    build.source = format(cx, "%s/twin.cpp", build.directory);
    build.library = format(cx, "%s/kernels.so", build.directory);
    build.log = format(cx, "%s/log", build.directory);
    write_source(cx, &build, module_source(cx, executable));
    run_compiler(cx, &build);
    int count = executable->steps.count;
    EmuModule *module = heap_alloc(cx, 1, sizeof *module + (size_t)count * sizeof(EmuEntry *));
    pthread_mutex_init(&module->lock, NULL);
    ON_FAILURE(cx, emulator_unload, module);
    module->library = dlopen(build.library, RTLD_NOW | RTLD_LOCAL);
    if (!module->library)
        fail(cx, FAIL_UNAVAILABLE,
             "cannot load the emulated kernels: %s; TMPDIR must allow programs to run", dlerror());
    module->resume = (EmuResume *)dlsym(module->library, "emu_resume");
    for (int i = 0; i < count; i++)
        module->entries[i] = (EmuEntry *)dlsym(
            module->library, format(cx, "emu_entry_%s", executable->steps.items[i].name));
    return module;
}

void emulator_unload(void *module) {
    EmuModule *own = module;
    if (own->library)
        dlclose(own->library);
    pthread_mutex_destroy(&own->lock);
    free(own);
}
