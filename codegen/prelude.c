// Picks the paragraphs of the device prelude that a kernel needs, so that the emitted text is short
// to read and quick to compile.
#include "codegen/emitter.h"

#include <ctype.h>
#include <string.h>

extern const char primitives_text[], prelude_text[];

typedef struct {
    const char *start, *name;
    size_t length;
    bool wanted;
} Paragraph;
typedef VEC(Paragraph) ParagraphList;

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// A paragraph defines the name just before the first `(`, `{` or `=` after its comment and
// template.
static const char *defined_name(Context *cx, const char *at, const char *end) {
    while (at < end && (!strncmp(at, "//", 2) || !strncmp(at, "template", strlen("template"))))
        at += strcspn(at, "\n") + 1;
    if (at >= end)
        return NULL;
    const char *last = at + strcspn(at, "({=");
    while (!is_word(last[-1]))
        last--;
    const char *first = last;
    while (is_word(first[-1]))
        first--;
    return arena_string(cx, first, (size_t)(last - first));
}

static void split(Context *cx, const char *text, ParagraphList *paragraphs) {
    while (*text) {
        const char *end = strstr(text, "\n\n");
        while (end && end[2] == ' ')
            end = strstr(end + 2, "\n\n");
        end = end ? end + 1 : text + strlen(text);
        const char *name = defined_name(cx, text, end);
        if (name)
            PUSH(cx, *paragraphs, (Paragraph){text, name, (size_t)(end - text), false});
        text = end + strspn(end, "\n");
    }
}

void note_words(Context *cx, Map *words, const char *at, const char *end) {
    char word[64];
    for (bool is_member = false; at < end;) {
        size_t length = 0;
        while (is_word(at[length]))
            length++;
        if (length && length < sizeof word && !is_member) {
            memcpy(word, at, length);
            word[length] = '\0';
            if (!names_get(words, word))
                names_put(cx, words, arena_string(cx, at, length), at);
        }
        is_member = *at == '.';
        at += length ? length : !strncmp(at, "//", 2) ? strcspn(at, "\n") : 1;
    }
}

const char *with_prelude(Context *cx, const char *kernels, bool with_primitives) {
    ParagraphList paragraphs = {0};
    if (with_primitives)
        split(cx, primitives_text, &paragraphs);
    split(cx, prelude_text, &paragraphs);
    Map words = {0};
    note_words(cx, &words, kernels, kernels + strlen(kernels));
    for (int i = paragraphs.count - 1; i >= 0; i--) {
        Paragraph *paragraph = &paragraphs.items[i];
        paragraph->wanted = names_get(&words, paragraph->name);
        if (paragraph->wanted)
            note_words(cx, &words, paragraph->start, paragraph->start + paragraph->length);
    }
    Text text = {0};
    text_printf(cx, &text,
                "// The prelude: what the kernels call. They follow the line of equals signs.\n\n");
    EACH (paragraph, paragraphs) {
        if (!paragraph->wanted)
            continue;
        text_append(cx, &text, paragraph->start, paragraph->length);
        text_add(cx, &text, "\n");
    }
    text_add(cx, &text, "// ==================== Kernels ====================\n\n");
    text_add(cx, &text, kernels);
    return text.data;
}
