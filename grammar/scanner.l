/* Tokens. All memory comes from the arena, so an error may jump out at any point. */
%option reentrant bison-bridge bison-locations prefix="fx" extra-type="Parse *"
%option noyywrap nounput noinput nodefault never-interactive 8bit noyyalloc noyyrealloc noyyfree

%{
#include "parser.h"

#include <math.h>

#define YYSTYPE FXSTYPE
#define YYLTYPE Location
#define CX (yyget_extra(yyscanner)->cx)
#define YY_FATAL_ERROR(message) fail(CX, FAIL_INTERNAL, "internal error in the scanner: %s", message)
#define YY_USER_ACTION *yylloc = CX->at = yyextra->next; yyextra->next.column += yyextra->is_own ? 0 : (int)yyleng;
#define WORD(token) return yylval->TOKEN_##token = name_copy(CX, yytext, (size_t)yyleng), TOKEN_##token
#define LITERAL(kind, ...) return yylval->TOKEN_LITERAL = literal(CX, kind, (Scalar){__VA_ARGS__}), TOKEN_LITERAL
#define STRAY fail(CX, FAIL_GRAPH, "syntax error: unexpected '%c'; a graph line is `name = op(arguments)`", yytext[0])

// Flex defines this, which exits, even though YY_FATAL_ERROR replaces it.
static void yy_fatal_error(const char *, yyscan_t) __attribute__((unused));

static Term *literal(Context *cx, TermKind kind, Scalar value) {
    Term *term = term_new(cx, kind, cx->at, NULL);
    term->value = value;
    return term;
}

// Numbers are real, so 2j is a tensor of no dimensions, which promotes as that number would.
static Term *imaginary(Context *cx, double value) {
    Term *parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = TERM(cx, TERM_CALL, cx->at, "scalar_tensor", literal(cx, TERM_FLOAT, (Scalar){.f = i ? value : 0}));
    return TERM(cx, TERM_CALL, cx->at, "complex", parts[0], parts[1]);
}

// 2^63 is let through so that the least int64 can be written.
static int64_t integer(Context *cx, const char *digits) {
    uint64_t value = 0;
    for (; *digits; digits++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *digits - '0', &value) || value > (uint64_t)1 << 63)
            fail(cx, FAIL_GRAPH, "this integer does not fit in 64 bits; write it as a float");
    return (int64_t)value;
}

static Term *string(Context *cx, const char *quoted, size_t length) {
    char *text = arena_alloc(cx, length, 1);
    for (size_t from = 1, to = 0; from + 1 < length; from++) {
        from += quoted[from] == '\\';
        text[to++] = quoted[from];
    }
    return term_new(cx, TERM_STRING, cx->at, text);
}
%}

WORD     [A-Za-z_][A-Za-z0-9_]*
DIGITS   [0-9]+
EXPONENT [eE][-+]?{DIGITS}

%%

[ \t\r\f]+|#[^\n]*     ;
\\?\r?\n               yyextra->next = (Location){yyextra->next.line + 1, 1};

"def"                  return TOKEN_DEF;
"return"               return TOKEN_RETURN;
"True"|"False"         LITERAL(TERM_BOOL, .i = yytext[0] == 'T');
"None"                 LITERAL(TERM_NONE, 0);
("math."|"torch.")?inf LITERAL(TERM_FLOAT, .f = INFINITY);
("math."|"torch.")?nan LITERAL(TERM_FLOAT, .f = NAN);
{WORD}("."[A-Za-z0-9_]+)* WORD(NAME);
"."{WORD}              WORD(METHOD);
"$"{WORD}              if (yyextra->is_own) WORD(NAME); else STRAY;

{DIGITS}               LITERAL(TERM_INT, .i = integer(CX, yytext));
({DIGITS}"."[0-9]*|"."{DIGITS}){EXPONENT}?|{DIGITS}{EXPONENT} LITERAL(TERM_FLOAT, .f = float_from_text(yytext));
({DIGITS}("."[0-9]*)?{EXPONENT}?)j return yylval->TOKEN_LITERAL = imaginary(CX, float_from_text(yytext)), TOKEN_LITERAL;

\"([^"\\\n]|\\.)*\"|'([^'\\\n]|\\.)*' {
    yylval->TOKEN_LITERAL = string(CX, yytext, (size_t)yyleng);
    return TOKEN_LITERAL;
}
["']                   fail(CX, FAIL_GRAPH, "syntax error: this string does not end; add the closing quote");

"->"                   return TOKEN_ARROW;
"**"                   return TOKEN_POWER;
"<<"|">>"              WORD(SHIFT);
[<>=!]"="|[<>]         WORD(COMPARISON);
"//"|[/%@]             WORD(PRODUCT);
[][(){},:;=+*&|^~-]      return yytext[0];

[!-~]                  STRAY;
.                      fail(CX, FAIL_GRAPH, "syntax error: unexpected byte 0x%02X; save the graph as plain text", (unsigned char)yytext[0]);
<<EOF>>                { *yylloc = yyextra->next; return TOKEN_END; }

%%

void *yyalloc(yy_size_t size, yyscan_t yyscanner) {
    return arena_alloc(CX, 1, size);
}

// Only the stack of buffers grows, and this scanner has one buffer.
void *yyrealloc(void *pointer, yy_size_t size, yyscan_t yyscanner) {
    (void)pointer;
    YY_FATAL_ERROR(format(CX, "asked to grow to %zu bytes", size));
}

void yyfree(void *pointer, yyscan_t yyscanner) {
    (void)pointer;
    (void)yyscanner;
}

static StatementList parse_text(Context *cx, const char *text, size_t length, Location at, bool is_own) {
    Parse parse = {.cx = cx, .next = at, .is_own = is_own};
    cx->at = at;
    if (length > MAX_LINE_BYTES)
        fail(cx, FAIL_GRAPH, "this statement is over the limit of %d MB; is a bracket left open?", MAX_LINE_BYTES >> 20);
    yyscan_t scanner;
    yylex_init_extra(&parse, &scanner);
    yy_scan_bytes(text, (int)length, scanner);
    fxparse(scanner, &parse);
    return parse.statements;
}

StatementList parse_statements(Context *cx, const char *text, size_t length, Location at) {
    return parse_text(cx, text, length, at, false);
}

StatementList parse_own(Context *cx, const char *text, Location at) {
    return parse_text(cx, text, strlen(text), at, true);
}
