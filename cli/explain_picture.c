// Steps stand in columns, each to the right of all that it reads.
#include "describe.h"
#include "explain_page.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 176,
    HEIGHT = 44,
    ACROSS = WIDTH + 72,
    DOWN = HEIGHT + 22,
    MARGIN = 18,
    LETTERS = 22
};

typedef struct {
    int x, y;
} Point;

// Returns the far corner of the picture.
static Point place_steps(const fxcc_report *report, Point *corners) {
    int *filled = allocate((size_t)report->step_count, sizeof *filled);
    Point far = {0};
    for (int i = 0; i < report->step_count; i++) {
        const fxcc_report_step *step = report->steps[i];
        int column = 0;
        for (int n = 0; n < step->source_count; n++) {
            int after = corners[step->sources[n]].x / ACROSS + 1;
            column = after > column ? after : column;
        }
        corners[i] = (Point){MARGIN + column * ACROSS, MARGIN + filled[column]++ * DOWN};
        far.x = corners[i].x > far.x ? corners[i].x : far.x;
        far.y = corners[i].y > far.y ? corners[i].y : far.y;
    }
    free(filled);
    return (Point){far.x + WIDTH + MARGIN, far.y + HEIGHT + MARGIN};
}

static void print_edge(FILE *out, const fxcc_report *report, const Point *corners, int to, int n) {
    enum { BEND = (ACROSS - WIDTH) / 2 };
    int from = report->steps[to]->sources[n];
    Point a = {corners[from].x + WIDTH, corners[from].y + HEIGHT / 2};
    Point b = {corners[to].x, corners[to].y + HEIGHT / 2};
    Phrase bytes = bytes_text((double)report->steps[to]->source_bytes[n]);
    markup(out, "<g class='edge' data-steps='%d %d'><title>%s", from, to, bytes.text);
    for (int i = 0; i < report->boundary_count; i++)
        if (report->boundaries[i]->from_step == from && report->boundaries[i]->to_step == to)
            markup(out, "\n%s", report->boundaries[i]->reason);
    markup(out, "</title><path d='M%d %d", a.x, a.y);
    // An edge that passes columns runs in the gap between two rows.
    Point turn = a;
    if (b.x - a.x > ACROSS) {
        turn = (Point){b.x - 2 * BEND, a.y - DOWN / 2};
        markup(out, "C%d %d %d %d %d %dH%d", a.x + BEND, a.y, a.x + BEND, turn.y, a.x + 2 * BEND,
               turn.y, turn.x);
    }
    markup(out, "C%d %d %d %d %d %d'/>", turn.x + BEND, turn.y, b.x - BEND, b.y, b.x, b.y);
    if (turn.y == b.y)
        markup(out, "<text x='%d' y='%d'>%s</text>", b.x - BEND, b.y - 5, bytes.text);
    markup(out, "</g>\n");
}

static void print_box(FILE *out, const fxcc_report_step *step, int index, Point at) {
    Phrase label = strlen(step->name) > LETTERS ? phrase("%.*s..", LETTERS - 2, step->name)
                                                : phrase("%s", step->name);
    markup(out,
           "<a href='#step-%d' class='box hue%d%s' data-steps='%d'><title>%s</title>"
           "<rect x='%d' y='%d' width='%d' height='%d' rx='6'/>",
           index, index % HUES, step->routine ? " library" : "", index, step->name, at.x, at.y,
           WIDTH, HEIGHT);
    markup(
        out,
        "<text x='%d' y='%d'>%s</text><text x='%d' y='%d' class='bytes'>%d: %s moved</text></a>\n",
        at.x + 8, at.y + 18, label.text, at.x + 8, at.y + 35, index,
        bytes_text((double)step->bytes).text);
}

void print_picture(FILE *out, const fxcc_report *report) {
    Point *corners = allocate((size_t)report->step_count, sizeof *corners);
    Point far = place_steps(report, corners);
    markup(out,
           "<nav><svg width='%d' height='%d' aria-label='The kernel graph'>\n"
           "<marker id='tip' viewBox='0 0 8 8' refX='8' refY='4' markerWidth='8' markerHeight='8' "
           "markerUnits='userSpaceOnUse' orient='auto'><path d='M0 0L8 4L0 8z'/></marker>\n",
           far.x, far.y);
    for (int i = 0; i < report->step_count; i++)
        for (int n = 0; n < report->steps[i]->source_count; n++)
            print_edge(out, report, corners, i, n);
    for (int i = 0; i < report->step_count; i++)
        print_box(out, report->steps[i], i, corners[i]);
    markup(out, "</svg></nav>\n");
    free(corners);
}
