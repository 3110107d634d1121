// Bytes to plain text, in two steps: the encoding, then each look-alike or invisible character.
#include "grammar/decode.h"

#include "grammar/limits.h"

#include <string.h>

enum { SAMPLE_BYTES = 4096, ESCAPE = 0x1B };

typedef enum { NARROW, UTF16_LITTLE, UTF16_BIG } Encoding;

// Without a byte-order mark, UTF-16 shows in the zero half of nearly every unit.
static Encoding encoding_of(const unsigned char *bytes, size_t length) {
    if (length < 2)
        return NARROW;
    if (!memcmp(bytes, "\xFF\xFE", 2) || !memcmp(bytes, "\xFE\xFF", 2))
        return bytes[0] == 0xFF ? UTF16_LITTLE : UTF16_BIG;
    size_t units = MIN(length, SAMPLE_BYTES) / 2, little = 0, big = 0;
    for (size_t i = 0; i < units; i++) {
        little += bytes[2 * i] && !bytes[2 * i + 1];
        big += !bytes[2 * i] && bytes[2 * i + 1];
    }
    return little > units * 3 / 4 ? UTF16_LITTLE : big > units * 3 / 4 ? UTF16_BIG : NARROW;
}

// Surrogates can only be in comments and strings, so each becomes a question mark.
static size_t narrow_into(char *out, const unsigned char *bytes, size_t length, Encoding encoding) {
    char *to = out;
    int high = encoding == UTF16_LITTLE;
    for (size_t i = 0; i + 1 < length; i += 2) {
        unsigned unit = (unsigned)bytes[i + high] << 8 | bytes[i + 1 - high];
        if (unit < 0x80 || (unit & 0xF800) == 0xD800) {
            *to++ = (char)(unit < 0x80 ? unit : '?');
            continue;
        }
        if (unit >= 0x800)
            *to++ = (char)(0xE0 | unit >> 12);
        *to++ = (char)(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3F) : 0xC0 | unit >> 6);
        *to++ = (char)(0x80 | (unit & 0x3F));
    }
    return (size_t)(to - out);
}

static bool is_binary(const char *text, size_t length) {
    size_t sample = MIN(length, SAMPLE_BYTES), controls = 0;
    for (size_t i = 0; i < sample; i++)
        controls += (unsigned char)text[i] < ' ' && !strchr("\t\n\r\f\b\a\x1B", text[i]);
    return controls > sample / 32 + 2 || memchr(text, '\0', length);
}

// ESC [ parameters letter
static size_t colour_code_length(const char *at) {
    if (at[1] != '[')
        return 0;
    size_t length = 2 + strspn(at + 2, "0123456789;:?");
    return at[length] >= '@' && at[length] <= '~' ? length + 1 : 0;
}

// How many bytes at `at` stand for `*plain`, which is NUL if they stand for nothing; or zero.
static size_t disguise_length(const char *at, char *plain) {
    static const struct {
        const char *text;
        char plain;
    } disguises[] = {
        {"\r\r\n", '\n'},       {"\r\n", '\n'},         {"\r", '\n'},
        {"\xC2\xA0", ' '},      {"\xE2\x80\xAF", ' '},  {"\xE3\x80\x80", ' '},
        {"\xE2\x80\x82", ' '},  {"\xE2\x80\x83", ' '},  {"\xE2\x80\x87", ' '},
        {"\xE2\x80\x89", ' '},  {"\xEF\xBB\xBF", '\0'}, {"\xE2\x80\x8B", '\0'},
        {"\xE2\x80\x9C", '"'},  {"\xE2\x80\x9D", '"'},  {"\xE2\x80\x98", '\''},
        {"\xE2\x80\x99", '\''}, {"\xE2\x88\x92", '-'},  {"&quot;", '"'},
        {"&#39;", '\''},        {"&#x27;", '\''},       {"&lt;", '<'},
        {"&gt;", '>'},          {"&amp;", '&'},         {"&nbsp;", ' '},
    };
    *plain = '\0';
    if (*at == ESCAPE)
        return colour_code_length(at);
    for (int i = 0; i < COUNT_OF(disguises); i++) {
        const char *text = disguises[i].text;
        if (*text == *at && !strncmp(at, text, strlen(text))) {
            *plain = disguises[i].plain;
            return strlen(text);
        }
    }
    return 0;
}

static void make_plain(char *text) {
    char *to = text;
    unsigned char before = 0;
    for (const char *at = text; *at;) {
        unsigned char byte = (unsigned char)*at;
        char plain = *at;
        bool is_suspect = byte >= 0xC2 || byte == '&' || byte == '\r' || byte == ESCAPE;
        size_t length = is_suspect ? disguise_length(at, &plain) : 0;
        if (!length)
            plain = (char)(byte == 0xA0 && before < 0x80 ? ' ' : byte); // Latin-1's hard space
        before = (unsigned char)plain;
        at += MAX(length, 1);
        if (plain)
            *to++ = plain;
    }
    *to = '\0';
}

const char *decode_text(Context *cx, const char *name, const char *bytes, size_t length) {
    if (length > MAX_TEXT_BYTES)
        fail(cx, FAIL_GRAPH, "%s is over the limit of %d MB; cut the graph out of it", name,
             MAX_TEXT_BYTES >> 20);
    Encoding encoding = encoding_of((const unsigned char *)bytes, length);
    char *text = NULL;
    if (encoding != NARROW) {
        text = arena_alloc(cx, length / 2 * 3 + 1, 1);
        length = narrow_into(text, (const unsigned char *)bytes, length, encoding);
    }
    if (is_binary(text ? text : bytes, length))
        fail(cx, FAIL_GRAPH,
             "%s is a binary file; fxcc reads the text that PyTorch prints, the .pt2 files of "
             "torch.export.save, and bundles",
             name);
    text = text ? text : arena_string(cx, bytes, length);
    make_plain(text);
    return text;
}
