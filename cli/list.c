// fxcc list: the graphs in a file, as a table.
#include "job.h"

#include <stdlib.h>
#include <string.h>

static void print_table(char *list) {
    enum { NUMBER, LINE, LEVEL, STATEMENTS, DEFAULT, TITLE, COLUMNS };
    printf("  graph    line  level     statements  title\n");
    for (char *row; (row = strsep(&list, "\n")) && *row;) {
        const char *cells[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            cells[i] = strsep(&row, "\t");
        printf("%c %5s %7s  %-9s %10s%s%s\n", *cells[DEFAULT] == '-' ? ' ' : '*', cells[NUMBER],
               cells[LINE], cells[LEVEL], cells[STATEMENTS], *cells[TITLE] ? "  " : "",
               cells[TITLE]);
    }
}

ExitStatus list_command(const Options *options) {
    Problem problem = {0};
    GraphFile file = {0};
    fxcc_bytes list = {0};
    if (read_graph_file(&problem, options, options->graphs.items[0], &file)) {
        fxcc_bytes text = file.contents.bytes;
        fxcc_program_options reading = {sizeof reading, file.name};
        if (succeeded(&problem,
                      fxcc_list_graphs(text.data, text.length, &reading, &list, &problem.error)))
            print_table(list.data);
    }
    fxcc_bytes_free(&list);
    graph_file_free(&file);
    return report_problem(&problem);
}
