// What compiled code prints. It goes to `stdout` a line at a time, since a vector is printed in many pieces, which
// other threads' must not come between.

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cpu.h"

// Room for any number.
enum { NumberBytes = 32 };

void tegula_flush_line(Line *line) {
    if (line->length > 0) fwrite(line->text, 1, line->length, stdout);
    line->length = 0;
}

void tegula_printString(const char *text) {
    Line *line = &tegula_workspace->line;
    size_t length = strlen(text);
    if (length == 0) return;
    line->text = tegula_grow(line->text, &line->capacity, line->length + length, 1);
    memcpy(line->text + line->length, text, length);
    line->length += length;
    if (text[length - 1] == '\n') tegula_flush_line(line);
}

void tegula_printI64(int64_t value) {
    char text[NumberBytes];
    snprintf(text, sizeof text, "%" PRId64, value);
    tegula_printString(text);
}

void tegula_printU64(uint64_t value) {
    char text[NumberBytes];
    snprintf(text, sizeof text, "%" PRIu64, value);
    tegula_printString(text);
}

void tegula_printF64(double value) {
    char text[NumberBytes];
    snprintf(text, sizeof text, "%g", value);
    tegula_printString(text);
}

void tegula_printF32(float value) { tegula_printF64(value); }
void tegula_printF16(uint16_t bits) { tegula_printF64(tegula_widen_f16(bits)); }
void tegula_printBF16(uint16_t bits) { tegula_printF64(tegula_widen_bf16(bits)); }
void tegula_printOpen(void) { tegula_printString("( "); }
void tegula_printClose(void) { tegula_printString(" )"); }
void tegula_printComma(void) { tegula_printString(", "); }
void tegula_printNewline(void) { tegula_printString("\n"); }
