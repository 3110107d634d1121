// An output is written beside its final name and renamed once it is complete.
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A signal handler can reach nothing but globals.
static char draft_path[PATH_MAX];
static volatile sig_atomic_t has_draft;

static bool is_standard(const char *path) {
    return !strcmp(path, "-");
}

const char *input_name(const char *path) {
    return is_standard(path) ? "<stdin>" : path;
}

static bool read_all(int file, size_t most, fxcc_bytes *bytes) {
    enum { LEAST_CAPACITY = 1 << 16 };
    struct stat about;
    size_t expected = !fstat(file, &about) && S_ISREG(about.st_mode) ? (size_t)about.st_size : 0;
    for (size_t capacity = expected + LEAST_CAPACITY;; capacity *= 2) {
        errno = EFBIG;
        if (expected > most || bytes->length > most)
            return false;
        capacity = capacity > most ? most + 1 : capacity;
        char *grown = realloc(bytes->data, capacity);
        if (!grown)
            return false;
        bytes->data = grown;
        while (bytes->length < capacity) {
            ssize_t count = read(file, grown + bytes->length, capacity - bytes->length);
            if (count <= 0) {
                grown[bytes->length] = '\0';
                return count == 0;
            }
            bytes->length += (size_t)count;
        }
    }
}

bool read_file(Problem *problem, const char *path, size_t most, fxcc_bytes *bytes) {
    *bytes = (fxcc_bytes){0};
    int file = is_standard(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    bool done = file >= 0 && read_all(file, most, bytes);
    if (!done) {
        if (errno == EFBIG)
            complain(problem, EXIT_BAD_INPUT,
                     "'%s' is over the limit of %zu MB; cut the graph out of it, or if it is an "
                     "archive or a bundle, name its file",
                     input_name(path), most >> 20);
        complain(problem, errno == ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT, "cannot read '%s': %s",
                 input_name(path), strerror(errno));
        free(bytes->data);
        *bytes = (fxcc_bytes){0};
    }
    if (file >= 0 && !is_standard(path))
        close(file);
    return done;
}

bool map_file(Problem *problem, const char *path, size_t most, Contents *contents) {
    *contents = (Contents){0};
    struct stat about;
    if (is_standard(path) ? fstat(STDIN_FILENO, &about) || lseek(STDIN_FILENO, 0, SEEK_CUR)
                          : stat(path, &about))
        return read_file(problem, path, most, &contents->bytes);
    int file = !S_ISREG(about.st_mode) ? -1
               : is_standard(path)     ? dup(STDIN_FILENO)
                                       : open(path, O_RDONLY | O_CLOEXEC);
    size_t length = (size_t)about.st_size;
    void *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
    if (file >= 0)
        close(file);
    if (start == MAP_FAILED)
        return read_file(problem, path, most, &contents->bytes);
    *contents = (Contents){{start, length}, true};
    return true;
}

void contents_free(Contents *contents) {
    if (contents->is_mapped)
        munmap(contents->bytes.data, contents->bytes.length);
    else
        free(contents->bytes.data);
    *contents = (Contents){0};
}

static void drop_draft(void) {
    if (has_draft)
        unlink(draft_path);
    has_draft = false;
}

static bool cannot_write(Problem *problem, const Output *output) {
    return complain(problem, EXIT_FAILED, "cannot write '%s': %s",
                    is_standard(output->path) ? "<stdout>" : output->path, strerror(errno));
}

static FILE *open_draft(const char *final_path, mode_t mode) {
    const char *slash = strrchr(final_path, '/');
    int folder_length = slash ? (int)(slash + 1 - final_path) : 0;
    if (snprintf(draft_path, sizeof draft_path, "%.*s.fxcc-XXXXXX", folder_length, final_path) >=
        (int)sizeof draft_path) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int file = mkostemp(draft_path, O_CLOEXEC);
    has_draft = file >= 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (file < 0)
        return NULL;
    fchmod(file, mode); // some file systems have no modes
    return fdopen(file, "wb");
}

static mode_t new_file_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

bool output_open(Problem *problem, Output *output, const char *path) {
    *output = (Output){.path = path};
    struct stat about;
    bool exists = !stat(path, &about);
    if (is_standard(path)) {
        output->stream = stdout;
    } else if (exists && !S_ISREG(about.st_mode)) {
        output->stream = fopen(path, "wbe");
    } else if (exists ? !access(path, W_OK) : errno == ENOENT) {
        // Through a symbolic link, the file that it names is replaced and the link stays.
        output->final_path = exists ? realpath(path, NULL) : formatted("%s", path);
        if (output->final_path)
            output->stream =
                open_draft(output->final_path, exists ? about.st_mode & 0777 : new_file_mode());
    }
    return output->stream || cannot_write(problem, output);
}

bool output_write(Problem *problem, Output *output, const void *data, size_t bytes) {
    return !bytes || fwrite(data, 1, bytes, output->stream) == bytes ||
           cannot_write(problem, output);
}

bool output_close(Problem *problem, Output *output) {
    FILE *stream = output->stream;
    if (stream && !problem->status &&
        (fflush(stream) || (output->final_path && fsync(fileno(stream)) && errno != EINVAL)))
        cannot_write(problem, output);
    if (stream && stream != stdout && fclose(stream))
        cannot_write(problem, output);
    if (output->final_path && !problem->status) {
        if (rename(draft_path, output->final_path))
            cannot_write(problem, output);
        else
            has_draft = false;
    }
    drop_draft();
    free(output->final_path);
    *output = (Output){0};
    return !problem->status;
}

#define INTERRUPTED "error: interrupted\n"
#define CRASHED "error: internal error: fxcc crashed; please report this graph\n"

static const struct {
    int number;
    const char *message; // NULL: ignored, so that the write fails and says why
} signals[] = {
    {SIGPIPE, NULL},       {SIGXFSZ, NULL},        {SIGINT, INTERRUPTED},  {SIGTERM, INTERRUPTED},
    {SIGHUP, INTERRUPTED}, {SIGQUIT, INTERRUPTED}, {SIGXCPU, INTERRUPTED}, {SIGALRM, INTERRUPTED},
    {SIGSEGV, CRASHED},    {SIGBUS, CRASHED},      {SIGFPE, CRASHED},      {SIGILL, CRASHED},
    {SIGABRT, CRASHED},    {SIGTRAP, CRASHED},
};

// ASan allocates before a call that does not return, which deadlocks if the signal came inside its
// allocator.
__attribute__((no_sanitize_address)) static void on_signal(int number) {
    drop_draft();
    for (int i = 0; i < COUNT_OF(signals); i++)
        if (signals[i].number == number && signals[i].message)
            (void)!write(STDERR_FILENO, signals[i].message, strlen(signals[i].message));
    _exit(EXIT_FAILED);
}

void guard_process(void) {
    static char spare_stack[1 << 16];
    stack_t stack;
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    for (int i = 0; i < COUNT_OF(signals); i++) {
        // What nohup ignores stays ignored, and a sanitizer keeps its handlers.
        struct sigaction before, action = {.sa_handler = signals[i].message ? on_signal : SIG_IGN,
                                           .sa_flags = SA_ONSTACK};
        if (!sigaction(signals[i].number, NULL, &before) && before.sa_handler == SIG_DFL)
            sigaction(signals[i].number, &action, NULL);
    }
    if (atexit(drop_draft))
        out_of_memory();
}
