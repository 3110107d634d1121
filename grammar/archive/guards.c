// Where a model branched on its sizes, its export holds one side, and a line of Python that says
// when that is right, such as `(L['x'].size()[0] % 3) == 0`. Each becomes an assertion.
#include "grammar/archive/schema.h"

#include "grammar/lines.h"

#include <ctype.h>

typedef struct {
    Context *cx;
    const Map *inputs;
    const char *at;
    Text out;
} Translation;

// L['pair'][0].size()[1] is sym_size(pair_0, 1).
static bool translate_input(Translation *t) {
    Text name = {0};
    for (t->at += strlen("L");
         *t->at == '[' || (*t->at == '.' && !starts_with(t->at, ".size()["));) {
        const char *key = t->at + 1 + (t->at[1] == '\'');
        size_t length = *t->at == '.' ? name_length(key, false) : strcspn(key, "']");
        text_add(t->cx, &name, name.length ? "_" : "");
        for (size_t i = 0; i < length; i++)
            text_printf(t->cx, &name, "%c",
                        isalnum((unsigned char)key[i]) ? tolower((unsigned char)key[i]) : '_');
        t->at = key + length + (key[length] == '\'');
        t->at += *t->at == ']';
    }
    if (!names_get(t->inputs, text_string(&name)))
        return false;
    if (*t->at != '.') {
        text_add(t->cx, &t->out, name.data);
        return true;
    }
    t->at += strlen(".size()[");
    int digits = (int)strspn(t->at, "0123456789");
    text_printf(t->cx, &t->out, "sym_size(%s, %.*s)", name.data, digits, t->at);
    t->at += digits;
    return *t->at && *t->at++ == ']';
}

// The grammar has `&` and `|`, which bind more tightly than `and` and `or`. Doubling every bracket
// makes up for that.
static bool translate_word(Translation *t, bool doubles) {
    size_t length = MAX(name_length(t->at, true), 1);
    const char *word = arena_string(t->cx, t->at, length);
    t->at += length;
    if (!strcmp(word, "and") || !strcmp(word, "or"))
        word = *word == 'a' ? ") & (" : ") | (";
    else if (doubles && strchr("()", *word))
        word = format(t->cx, "%s%s", word, word);
    else if (!strchr("0123456789 ()+-*/%<>=!,.", *word) &&
             !is_one_of(word, length,
                        "min max abs int float round math.floor math.ceil math.trunc"))
        return false;
    text_add(t->cx, &t->out, word);
    return true;
}

static void translate(Context *cx, void *data) {
    Translation *t = data;
    bool doubles = strstr(t->at, " and ") || strstr(t->at, " or ");
    text_printf(cx, &t->out, "(");
    while (*t->at)
        if (!(starts_with(t->at, "L[") ? translate_input(t) : translate_word(t, doubles)))
            fail(cx, FAIL_UNSUPPORTED, "it is not arithmetic on sizes");
    text_printf(cx, &t->out, ")");
    parse_term(cx, t->out.data, t->out.length, (Location){0});
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

// Tracing takes a size to be 2 or more, and asks whether any that might broadcast is 1; fxcc
// decides those anew. It requires the traced strides and offsets anyway.
static bool is_needless(const char *guard) {
    return ends_with(guard, " != 1") || (ends_with(guard, " >= 2") && !strpbrk(guard, "/%")) ||
           strstr(guard, ".stride()") || strstr(guard, ".storage_offset()");
}

void print_guards(const Schema *schema, Text *out, const json_t *guards, const Map *inputs) {
    Context *cx = schema->cx;
    EACH_JSON (guard, guards) {
        const char *shown = string_text(schema, guard), *text = json_string_value(guard);
        if (is_needless(text))
            continue;
        Translation translation = {cx, inputs, text};
        if (context_try(cx, translate, &translation)) {
            text_printf(cx, out, "        _guard_%zu = _assert_scalar(%s, 'the export needs %s)\n",
                        guard_at, translation.out.data, shown + 1);
            continue;
        }
        context_recover(cx);
        warn(cx, "the export in '%s' holds only where %.200s, which fxcc does not check",
             schema->name, shown);
    }
}
