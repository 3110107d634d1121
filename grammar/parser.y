/* The grammar of one logical line: assignments, a return, or the head of a def. */
%require "3.6"
%define api.pure full
%define api.prefix {fx}
%define api.value.type union
%define api.location.type {Location}
%define api.token.prefix {TOKEN_}
%define parse.error custom
%locations
%param {void *scanner}
%parse-param {Parse *parse}
%expect 0

%code requires {
#include "grammar/syntax.h"
}

%code provides {
int fxlex(FXSTYPE *value, Location *at, void *scanner);
}

%code {
#include <string.h>

#define CX (parse->cx)
#define YYMALLOC(size) arena_alloc(CX, 1, size)
#define CHAINED "a node has one name; assign the others on lines of their own"
#define YYFREE(pointer) ((void)(pointer))
#define YYLLOC_DEFAULT(here, parts, count) ((here) = YYRHSLOC(parts, (count) ? 1 : 0))

static void fxerror(const Location *at, void *scanner, Parse *parse, const char *message);

static Statement *statement(Parse *parse, StatementKind kind, Location at, const char *name, Term *annotation, Term *value) {
    Statement *made = NEW(CX, Statement);
    *made = (Statement){.kind = kind, .at = at, .name = name, .annotation = annotation, .value = value};
    return made;
}

static Term *retag(Term *list, TermKind kind, Location at, const char *text) {
    list->kind = kind;
    list->at = at;
    list->text = text;
    return list;
}

static Term *applied(Parse *parse, TermKind kind, const char *text, Term *base, const Term *rest) {
    Term *term = term_add(CX, term_new(CX, kind, base->at, text), base);
    EACH (item, rest->items)
        term_add(CX, term, *item);
    return term;
}

static Statement *assignment(Parse *parse, Term *target, Term *value) {
    if (value == parse->chained && value->kind != TERM_NONE)
        fxerror(&target->at, NULL, parse, CHAINED);
    if (target->kind == TERM_NAME)
        return statement(parse, STATEMENT_ASSIGN, target->at, target->text, NULL, value);
    Statement *made = statement(parse, STATEMENT_UNPACK, target->at, NULL, NULL, value);
    bool are_names = target->kind == TERM_LIST;
    EACH (item, target->items) {
        are_names &= (*item)->kind == TERM_NAME;
        PUSH(CX, made->parameters, statement(parse, STATEMENT_ASSIGN, (*item)->at, (*item)->text, NULL, NULL));
    }
    if (!are_names)
        fxerror(&target->at, NULL, parse, "only names can be assigned to; use `copy_` to write into a tensor");
    return made;
}
}

%token END 0 "end of line"
%token DEF "def" RETURN "return" ARROW "->" POWER "**"
%token <const char *> NAME "name" METHOD "method" COMPARISON "comparison" SHIFT "shift" PRODUCT "operator"
%token <Term *> LITERAL "value"
%type <Term *> term atom assigned items some_items item tuple targets some_targets entries some_entries annotation default
%type <Statement *> statement parameter parameters some_parameters

%left COMPARISON
%left '|'
%left '^'
%left '&'
%left SHIFT
%left '+' '-'
%left '*' PRODUCT
%precedence PREFIX
%right POWER

%%

line:
    statements | statements ';'
  | "def" NAME '(' parameters ')' result ':' {
        $4->at = @1;
        $4->name = $2;
        PUSH(CX, parse->statements, $4);
    }

result: %empty | "->" term

parameters:
    %empty { $$ = statement(parse, STATEMENT_DEF, @$, NULL, NULL, NULL); }
  | some_parameters
  | some_parameters ','

some_parameters:
    parameter {
        $$ = statement(parse, STATEMENT_DEF, @$, NULL, NULL, NULL);
        PUSH(CX, $$->parameters, $1);
    }
  | some_parameters ',' parameter { $$ = $1; PUSH(CX, $$->parameters, $3); }

parameter:
    NAME annotation default { $$ = statement(parse, STATEMENT_ASSIGN, @1, $1, $2, $3); }
  | '*' NAME annotation { $$ = statement(parse, STATEMENT_ASSIGN, @2, $2, $3, NULL); }

annotation: %empty { $$ = NULL; } | ':' term { $$ = $2; }

default: %empty { $$ = NULL; } | '=' term { $$ = $2; }

statements:
    statement { PUSH(CX, parse->statements, $1); }
  | statements ';' statement { PUSH(CX, parse->statements, $3); }

statement:
    targets '=' assigned { $$ = assignment(parse, $1, $3); }
  | NAME ':' term default { $$ = statement(parse, STATEMENT_ASSIGN, @1, $1, $3, $4); }
  | term { $$ = statement(parse, STATEMENT_EXPRESSION, @1, NULL, NULL, $1); }
  | "return" tuple { $$ = statement(parse, STATEMENT_RETURN, @1, NULL, NULL, $2); }

targets: term | some_targets | some_targets term { $$ = term_add(CX, $1, $2); }

some_targets:
    term ',' { $$ = term_add(CX, term_new(CX, TERM_LIST, @1, NULL), $1); }
  | some_targets term ',' { $$ = term_add(CX, $1, $2); }

/* Printed graphs chain assignments only to free names: `a = b = None`. */
assigned:
    term
  | assigned '=' term {
        if ($1->kind != TERM_NAME || ($3->kind != TERM_NONE && $3->kind != TERM_NAME))
            fxerror(&@1, scanner, parse, CHAINED);
        $$ = $3;
        parse->chained = $3;
    }

/* A dict is the list of its values. */
entries:
    %empty { $$ = term_new(CX, TERM_LIST, @$, NULL); }
  | some_entries
  | some_entries ','

some_entries:
    term ':' term { $3->key = $1->text; $$ = term_add(CX, term_new(CX, TERM_LIST, @1, NULL), $3); }
  | some_entries ',' term ':' term { $5->key = $3->text; $$ = term_add(CX, $1, $5); }

tuple:
    some_items { $$ = $1->items.count == 1 ? $1->items.items[0] : $1; }
  | some_items ','

items:
    %empty { $$ = term_new(CX, TERM_LIST, @$, NULL); }
  | some_items
  | some_items ','

some_items:
    item { $$ = term_add(CX, term_new(CX, TERM_LIST, @1, NULL), $1); }
  | some_items ',' item { $$ = term_add(CX, $1, $3); }

item: term | NAME '=' term { $$ = $3; $$->keyword = $1; }

term:
    atom
  | '-' term %prec PREFIX { $$ = term_operator(CX, @1, "-", $2, NULL); }
  | '~' term %prec PREFIX { $$ = term_operator(CX, @1, "~", $2, NULL); }
  | '+' term %prec PREFIX { $$ = $2; }
  | term COMPARISON term { $$ = term_operator(CX, @2, $2, $1, $3); }
  | term '|' term { $$ = term_operator(CX, @2, "|", $1, $3); }
  | term '^' term { $$ = term_operator(CX, @2, "^", $1, $3); }
  | term '&' term { $$ = term_operator(CX, @2, "&", $1, $3); }
  | term SHIFT term { $$ = term_operator(CX, @2, $2, $1, $3); }
  | term '+' term { $$ = term_operator(CX, @2, "+", $1, $3); }
  | term '-' term { $$ = term_operator(CX, @2, "-", $1, $3); }
  | term '*' term { $$ = term_operator(CX, @2, "*", $1, $3); }
  | term PRODUCT term { $$ = term_operator(CX, @2, $2, $1, $3); }
  | term "**" term { $$ = term_operator(CX, @2, "**", $1, $3); }

atom:
    LITERAL
  | NAME { $$ = term_new(CX, TERM_NAME, @1, $1); }
  | NAME '(' items ')' { $$ = term_without_getattr(CX, retag($3, TERM_CALL, @1, $1)); }
  | '[' items ']' { $$ = retag($2, TERM_LIST, @1, NULL); }
  | '(' ')' { $$ = term_new(CX, TERM_LIST, @1, NULL); }
  | '(' tuple ')' { $$ = $2; }
  | '{' entries '}' { $$ = retag($2, TERM_LIST, @1, NULL); }
  | atom '[' items ']' { $$ = applied(parse, TERM_INDEX, NULL, $1, $3); }
  | atom METHOD { $$ = term_attribute(CX, $1, $2 + 1); }
  | atom METHOD '(' items ')' { $$ = applied(parse, TERM_CALL, $2, $1, $4); }

%%

static void fxerror(const Location *at, void *scanner, Parse *parse, const char *message) {
    (void)scanner;
    CX->at = *at;
    fail(CX, FAIL_GRAPH, "%s", strcmp(message, "memory exhausted") ? message : "this line nests too deep; split it");
}

// Operators may follow almost anything, so naming them would bury the bracket that is missing.
static int yyreport_syntax_error(const yypcontext_t *context, void *scanner, Parse *parse) {
    yysymbol_kind_t expected[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, expected, YYNTOKENS);
    Text wanted = {0};
    for (int i = 0; i < count; i++) {
        const char *name = yysymbol_name(expected[i]);
        if (expected[i] == YYSYMBOL_LITERAL) {
            wanted = (Text){.data = "a name or a value"};
            break;
        }
        if (count <= 3 || expected[i] == YYSYMBOL_YYEOF || (name[0] == '\'' && strchr(",)]", name[1])))
            text_printf(CX, &wanted, "%s%s", wanted.length ? " or " : "", name);
    }
    fxerror(yypcontext_location(context), scanner, parse,
            format(CX, "syntax error: unexpected %s; expected %s", yysymbol_name(yypcontext_token(context)), wanted.data ? wanted.data : "':'"));
    return 0;
}
